from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from warpcore.alignment import patterns as codebook
from warpcore.alignment.mean_face import align
from warpcore.alignment.patterns import respond
from warpcore.alignment.visibility import visible
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box
from warpcore.imaging.sighting import Detection
from warpcore.search.method import Strictness, verify_against

BOX = Box(6, 28, 80, 80)  # around the face in an ORL image


def face(pixels, place=None):
    return Face(np.ascontiguousarray(pixels), Box(0, 0, *pixels.shape[1::-1]), place)


def test_a_signature_has_the_stated_size_and_is_the_same_on_any_thread(model, heads, templates):
    with ThreadPoolExecutor(2) as pool:
        again = np.concatenate(list(pool.map(lambda head: model.signatures([head]), heads[0][:4])))
    assert (again.dtype, again.shape) == (np.int8, (4, model.signature_size))
    assert np.array_equal(again, templates[0])


def barred(image, rows):
    image = image.copy()
    image[rows] = 0
    return image


@pytest.mark.parametrize(
    "kind",
    [
        lambda image: face(image[36:104, 12:80]),
        lambda image: face(np.pad(image, 20, "edge")),
        lambda image: face(image[:, ::-1]),
        lambda image: face(cv2.resize(np.dstack([image] * 3), None, fx=2.2, fy=2.2)),
        lambda image: face(image, Detection(BOX)),
        lambda image: face(image, Detection(BOX, ((29, 52), (62, 52)))),
        lambda image: face(image, Detection(BOX, ((29, 52), (62, 52), (46, 71), (33, 85), (60, 85)))),
        lambda image: face(barred(image, slice(72, None)), Detection(BOX)),
    ],
    ids=["tight", "loose", "mirrored", "large colour", "box", "eyes", "landmarks", "masked"],
)
def test_faces_of_any_kind_find_their_whole_image(model, orl, templates, kind):
    probes = model.signatures([kind(person[0]) for person in orl[:10]])
    firsts = [model.closeness(probe, templates[:, 0]).argmax() for probe in probes]
    assert sum(firsts == np.arange(10)) >= 9


def test_the_warp_corrects_a_misplaced_box(model, orl):
    true, moved = (
        align(model.extractor.mean_face, face(orl[0, 0], Detection(box))).pose
        for box in (BOX, BOX.moved(1.08, 4, -8))
    )
    assert abs(true[0] - moved[0]) < 1.5
    assert abs(moved[2] / true[2] - 1) < 0.04


def test_a_bar_is_found_where_it_lies(model, heads):
    mean_face, codebook, visibility = model.extractor
    aligned = align(mean_face, heads[0][0])
    covered = aligned._replace(image=barred(aligned.image, slice(20, 40)))
    bare, shown = (visible(visibility, respond(codebook, a))[..., 4:] for a in (aligned, covered))
    assert bare[:, 5:9].mean() > 0.8
    assert shown[:, 5:9].mean() < 0.1
    assert shown[:, 12:16].mean() > 0.8


@pytest.mark.parametrize(
    "odd",
    [
        face(np.zeros((64, 64), np.uint8)),
        face(np.full((1, 1, 3), 255, np.uint8)),
        face(np.random.default_rng(0).integers(0, 256, (256, 9), np.uint8)),
        face(np.eye(64, dtype=np.uint8), Detection(Box(0, 0, 64, 64), ((5, 5),) * 5)),
        face(np.eye(64, dtype=np.uint8), Detection(Box(0, 0, 64, 64), ((5, 5),) * 2)),
    ],
    ids=["black", "one pixel", "noise", "coinciding landmarks", "coinciding eyes"],
)
@pytest.mark.filterwarnings("error")
def test_what_is_no_face_matches_nobody(method, templates, odd):
    (probe,) = method.templates([odd])
    verdicts = [verify_against(method, probe, [person[0]], Strictness(0.001)) for person in templates]
    assert all(0 < verdict.score < verdict.threshold for verdict in verdicts)


@pytest.mark.parametrize("step", [1, 2])
def test_pooled_responses_equal_their_naive_twin(step):
    random = np.random.default_rng(0)
    white, patterns = (random.standard_normal(shape, np.float32) / 7 for shape in codebook.SHAPES[:2])
    image = random.uniform(0, 255, (80, 80)).astype(np.float32)
    roots = np.pad(20 * np.sqrt(image + 2), 3, "symmetric")
    down, across = (window[:, ::step] for window in (codebook._DOWN, codebook._ACROSS))
    halves = roots[:, :46], roots[:, ::-1][:, :46]
    for half, pooled in zip(halves, codebook._responses(white, patterns, image, step), strict=True):
        patches = sliding_window_view(half, (7, 7)).reshape(80, 40, -1)[::step, ::step] @ white
        responses = patches / np.sqrt((patches**2).sum(2, keepdims=True) + codebook._FLAT) @ patterns
        signed = 2 * np.maximum(np.dstack([responses, -responses]), 0)
        sums = np.einsum("ry,cx,yxp->rcp", down, across, signed, optimize=True)
        np.testing.assert_allclose(
            pooled**2, sums / np.outer(down.sum(1), across.sum(1))[..., None], atol=1e-5
        )
