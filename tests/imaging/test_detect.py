import cv2
import numpy as np
import pytest

from tests.photos import scene
from warpcore.detection.detect import YUNET_FILE, Detector
from warpcore.errors import UnavailableError


@pytest.mark.parametrize("part", [np.s_[:, :], np.s_[34:106, 10:82]], ids=["head", "tight"])
def test_a_face_that_fills_the_frame_is_found_once_and_inside_it(detector, orl, part):
    images = [np.ascontiguousarray(person[0][part]) for person in orl[:20]]
    found = [detector(image) for image in images]
    assert sum(len(faces) == 1 for faces in found) >= 18
    height, width = images[0].shape
    for box in (face.box for faces in found for face in faces):
        assert 0 <= box.x < box.x + box.width <= width + 1e-6
        assert 0 <= box.y < box.y + box.height <= height + 1e-6


def test_large_and_small_faces_in_a_large_photo_come_largest_first(detector, orl):
    heads = [(orl[0, 0], 10, 50, 100), (orl[4, 0], 3, 1200, 200), (orl[12, 0], 1.2, 1500, 1000)]
    pixels, boxes = scene((1500, 2000), heads)
    found = detector(np.dstack([pixels] * 3))
    assert len(found) == 3
    assert all(face.box.overlap(box) > 0.4 for face, box in zip(found, boxes, strict=True))


def test_leaving_out_bystanders_changes_no_subject(tmp_path, orl):
    detector = Detector.open(tmp_path, "viola-jones")
    for person in range(8):
        heads = [(orl[person, 0], 2, 10, 10), (orl[12, 0], 1.4, 220, 10), (orl[4, 0], 0.55, 250, 190)]
        pixels = scene((270, 380), heads)[0]
        everyone, subjects = detector(pixels), detector(pixels, bystanders=False)
        assert (len(everyone), subjects[:2]) == (3, everyone[:2])


def test_everyone_in_a_group_is_found(detector, orl):
    pixels, boxes = scene(
        (480, 640), [(orl[n, 0], 0.6, 20 + n % 6 * 100, 90 + n // 6 * 150) for n in range(12)]
    )
    found = detector(pixels)
    assert len(found) == 12
    assert all(any(face.box.overlap(box) > 0.4 for face in found) for box in boxes)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (31, 31, 3), (250, 250), (900, 20, 3)])
def test_blank_and_noisy_images_of_any_shape_show_nobody(detector, shape):
    assert detector(np.full(shape, 128, np.uint8)) == []
    assert detector(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


def test_yunet_places_the_eyes_in_the_original_pixels(yunet_dir, orl):
    (small,), (large,) = (
        Detector.open(yunet_dir)(cv2.resize(orl[0, 0], None, fx=scale, fy=scale)) for scale in (1, 8)
    )
    assert np.allclose(np.array(large.landmarks[:2]) / 8, small.landmarks[:2], atol=4)


def test_viola_jones_serves_without_yunet_unless_it_is_asked_for(tmp_path):
    assert Detector.open(tmp_path).name == "viola-jones"
    with pytest.raises(UnavailableError, match="models fetch"):
        Detector.open(tmp_path, "yunet")


def test_a_damaged_yunet_file_is_named(tmp_path, orl):
    (tmp_path / YUNET_FILE).write_bytes(b"half a download")
    with pytest.raises(UnavailableError, match="damaged"):
        Detector.open(tmp_path)(orl[0, 0])
