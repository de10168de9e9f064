from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from warpcore import cascade
from warpcore.cascade import codebook
from warpcore.cascade.codebook import describe
from warpcore.cascade.mean_face import align
from warpcore.cascade.observation import DETAIL_SIZE
from warpcore.cascade.visibility import visible
from warpcore.imaging.detect import Detection
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Box

BOX = Box(6, 28, 80, 80)  # around the face in an ORL image


def face(pixels, place=None):
    return Face(np.ascontiguousarray(pixels), Box(0, 0, *pixels.shape[1::-1]), place)


def test_a_template_has_the_stated_sizes_and_is_the_same_on_any_thread(model, heads, templates):
    with ThreadPoolExecutor(2) as pool:
        again = list(pool.map(lambda head: cascade.template(model, head), heads[0][:4]))
    for made, expected in zip(again, templates[0], strict=True):
        assert (made.signature.dtype, made.signature.shape) == (np.int8, (cascade.SIGNATURE_SIZE,))
        assert (made.detail.dtype, made.detail.shape) == (np.uint8, (DETAIL_SIZE,))
        assert all(map(np.array_equal, made, expected))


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
    gallery = np.array([person[0].signature for person in templates])
    probes = [cascade.template(model, kind(person[0])) for person in orl[:10]]
    firsts = [cascade.similarities(probe.signature, gallery).argmax() for probe in probes]
    assert sum(firsts == np.arange(10)) >= 9


def test_the_warp_corrects_a_misplaced_box(model, orl):
    true, moved = (
        align(model.observer.mean_face, face(orl[0, 0], Detection(box))).camera
        for box in (BOX, BOX.moved(1.08, 4, -8))
    )
    assert abs(true[0] - moved[0]) < 1.5
    assert abs(moved[2] / true[2] - 1) < 0.04


def test_a_bar_is_found_where_it_lies(model, heads):
    mean_face, codebook, visibility = model.observer
    aligned = align(mean_face, heads[0][0])
    covered = aligned._replace(image=barred(aligned.image, slice(20, 40)))
    bare, shown = (visible(visibility, describe(codebook, a))[..., 4:] for a in (aligned, covered))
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
def test_what_is_no_face_matches_nobody(model, templates, odd):
    probe = cascade.template(model, odd)
    matches = cascade.compare(model, probe, [person[0] for person in templates], None)
    assert all(0 < match.score < cascade.threshold(model, 0.001, probe, None) for match in matches)


def test_pooled_responses_equal_their_naive_twin():
    random = np.random.default_rng(0)
    white, patterns = (random.standard_normal(shape, np.float32) / 7 for shape in codebook.SHAPES[:2])
    image = random.uniform(0, 255, (80, 80)).astype(np.float32)
    for half, pooled in zip(
        codebook._halves(image), codebook._responses(white, patterns, image), strict=True
    ):
        patches = sliding_window_view(half, (7, 7)).reshape(80, 40, -1) @ white
        responses = patches / np.sqrt((patches**2).sum(2, keepdims=True) + codebook._FLAT) @ patterns
        signed = 2 * np.maximum(np.dstack([responses, -responses]), 0)
        expected = np.einsum("ry,cx,yxp->rcp", codebook._DOWN, codebook._ACROSS, signed, optimize=True)
        np.testing.assert_allclose(pooled**2, expected, atol=1e-5)
