"""Strangers who were photographed in the same poor way as someone in the gallery."""

import contextlib

import cv2
import numpy as np
import pytest

import warpcore
from benchmarks.kinds import KINDS
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore.recognisers import table
from warpcore.recognisers.scores import level


def press_photo(face, random):
    """An ORL face, framed like an LFW photo and under a light of its own."""
    matrix = np.array([[1.27, 0, 67], [0, 1.27, 49]])
    framed = cv2.warpAffine(face, matrix, (250, 250), borderMode=cv2.BORDER_REPLICATE)
    return (framed[..., None] * (1, 0.85, 0.75) * random.uniform(0.75, 1, 3)).astype(np.uint8)


@pytest.fixture(params=["codebook", "sface"])
def settings(request, tmp_path):
    return warpcore.Settings(
        model_dir=request.getfixturevalue("models_dir") if request.param == "sface" else tmp_path
    )


@pytest.mark.parametrize(
    "kind", [kind if kind == "mask" else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS]
)
def test_a_poor_enrollment_attracts_no_strangers(orl, settings, kind):
    gallery, random = warpcore.Gallery.open("people", settings=settings), np.random.default_rng(0)
    box, named, same = (70, 70, 110, 120), [], []

    def poor(face):
        photo = KINDS[kind](press_photo(face, random), random)
        detector = gallery.catalog.detector()
        return warpcore.load_face(photo, box=np.multiply(box, len(photo) / 250), detector=detector)

    for person in range(10):
        gallery.enroll(press_photo(orl[person, 0], random), f"clean {person}", box=box)
    for photo in range(10):
        with contextlib.suppress(InputError):
            gallery.enroll(poor(orl[10, photo]), "poor")
    for person in range(11, 40):
        with contextlib.suppress(InputError):
            named.append(gallery.identify(stranger := poor(orl[person, 0])).results[0].match)
            same.append(gallery.verify(stranger, "poor").same)
    assert len(same) >= 10
    assert ("poor" in named, sum(same)) == (False, 0)
    assert sum(name is not None for name in named) <= 1


@pytest.mark.parametrize("kind", ["mask", pytest.param("night", marks=pytest.mark.slow)])
def test_a_poor_probe_does_not_hide_the_camera_that_it_shares_with_clean_photos(orl, settings, kind):
    random, recogniser = np.random.default_rng(0), table.current(settings.model_dir)
    detector, box = Detector.open(settings.model_dir), (70, 70, 110, 120)
    clean, poor = (
        recogniser.signatures([warpcore.load_face(photo, box=box, detector=detector) for photo in photos])
        for photos in (
            [press_photo(face, random) for face in orl[:, 0]],
            [KINDS[kind](press_photo(face, random), random) for face in orl[:, 1]],
        )
    )
    passed = np.array([recogniser.similarities(probe, clean) for probe in poor]) >= level(0.01, 1)
    assert passed[~np.eye(len(orl), dtype=bool)].mean() <= 0.02
    assert passed.diagonal().mean() > 0.4


def test_the_order_of_enrollment_changes_no_result(orl):
    random = np.random.default_rng(0)
    faces = [(f"p{p}", press_photo(orl[p, 0], random) if p < 8 else orl[p, 0]) for p in range(16)]

    def results(name, order):
        gallery = warpcore.Gallery.open(name)
        for identity, image in order:
            gallery.enroll(image, identity, detect=False)
        found = gallery.identify(*orl[12:20, 1], detect=False).results
        return [(r.match, r.threshold, [(c.identity, c.score) for c in r.candidates]) for r in found]

    assert results("forwards", faces) == results("backwards", faces[::-1])
