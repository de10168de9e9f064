import pickle

import numpy as np
import pytest

import warpcore
from tests.photos import encode, portrait, scene
from warpcore.detection.load import load_subject
from warpcore.detection.subject import SeveralFacesError
from warpcore.errors import InputError


def test_a_smaller_face_that_is_passed_over_is_listed(detector, orl):
    pixels, heads = scene((1200, 4200), [(orl[0, 0], 9.6, 100, 50), (orl[4, 0], 4, 3000, 300)])
    face = warpcore.load_face(pixels, detector=detector)
    assert face.box.overlap(heads[0]) > 0.4
    assert [box.overlap(heads[1]) > 0.4 for box in face.others] == [True]


def test_a_lone_face_has_a_confidence_and_no_others(detector, orl):
    face = warpcore.load_face(portrait(orl[0, 0]), detector=detector)
    assert face.others == () and 0.5 < face.confidence <= 1
    for options in ({}, {"box": (50, 40, 130, 160)}):
        assert warpcore.load_face(portrait(orl[0, 0]), detect=False, **options).confidence is None


def test_several_faces_are_listed_and_the_largest_can_be_picked(detector, orl):
    pixels, heads = scene((300, 500), [(orl[0, 0], 2, 10, 10), (orl[4, 0], 1.5, 300, 50)])
    with pytest.raises(SeveralFacesError) as refusal:
        warpcore.load_face(pixels, detector=detector)
    boxes = pickle.loads(pickle.dumps(refusal.value)).boxes
    assert [box.overlap(head) > 0.4 for box, head in zip(boxes, heads, strict=True)] == [True, True]
    face = warpcore.load_face(pixels, pick="largest", detector=detector)
    assert [face.box, *face.others] == boxes
    with pytest.raises(InputError, match="largest"):
        warpcore.load_face(pixels, pick="best", detector=detector)


def test_a_stored_faces_image_gives_that_face_despite_a_neighbour(yunet, orl):
    pixels, heads = scene((400, 400), [(orl[4, 0], 1.2, 140, 130), (orl[12, 0], 0.68, 224, 110)])
    stored = warpcore.load_face(pixels, box=heads[0], detector=yunet)
    again = warpcore.load_face(encode(stored.pixels), detector=yunet)
    assert again.box.overlap(stored.place.box) > 0.6
    assert again.others


def test_a_small_image_of_two_faces_is_still_refused(detector, orl):
    with pytest.raises(SeveralFacesError):
        warpcore.load_face(np.hstack([orl[0, 0], orl[4, 0]]), detector=detector)


def test_a_data_sets_subject_is_the_most_central_face(detector, orl):
    pixels, heads = scene((300, 600), [(orl[0, 0], 2, 10, 10), (orl[4, 0], 1, 260, 90)])
    assert load_subject(pixels, detector).box.overlap(heads[1]) > 0.4
    with pytest.raises(InputError, match="No face"):
        load_subject(pixels[:, 400:], detector)
