import math

import cv2
import numpy as np
import pytest

import warpcore
from tests.photos import encode, group, portrait
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore.imaging.decode import decode


def refusal(image, **options):
    with pytest.raises(InputError) as caught:
        warpcore.load_face(image, **options)
    return caught.value.code


def test_a_small_ready_crop_is_kept_as_given(orl):
    face = warpcore.load_face(encode(orl[0, 0]), detect=False)
    assert np.array_equal(face.pixels, orl[0, 0])
    assert (face.box, face.crop.shape) == ((0, 0, 92, 112), (64, 64))


def test_a_face_that_fills_the_frame_is_found(orl, detector):
    face = warpcore.load_face(cv2.resize(orl[4, 0, 25:108, 5:87], (400, 400)), detector=detector)
    assert face.box.width > 250


def test_a_48_megapixel_photo_gives_a_box_in_its_own_coordinates(orl, detector):
    small, large = portrait(orl[4, 0]), np.full((6000, 8000, 3), 90, np.uint8)
    large[1000:3480, 3000:5380] = cv2.resize(small, None, fx=10, fy=10)
    face = warpcore.load_face(encode(large, "JPEG"), detector=detector)
    assert face.box.overlap(warpcore.load_face(small, detector=detector).box.moved(10, 300, 100)) > 0.6
    assert face.pixels.shape == (256, 256, 3)


def test_a_group_needs_a_box_to_give_one_face(orl, detector):
    photo = group(orl[[0, 4, 12, 20], 0])
    faces = warpcore.load_faces(photo, detector=detector)
    assert len(faces) == 4
    assert refusal(photo, detector=detector) == "several_faces"
    chosen = warpcore.load_face(photo, box=faces[2].box.rounded(), detector=detector)
    assert np.array_equal(chosen.crop, faces[2].crop)


@pytest.mark.parametrize("box", [(0, 0, 0, 50), (500, 0, 50, 50), (0, 0, 50), (0, 0, float("nan"), 50)])
def test_a_box_outside_the_image_is_refused(orl, box):
    assert refusal(orl[0, 0], box=box) == "invalid_box"


def test_given_eyes_undo_a_rotation(orl):
    photo, eyes = portrait(orl[0, 0]), np.array([[92.0, 117], [145, 117]])
    turn = cv2.getRotationMatrix2D((120, 120), 25, 1)
    level = warpcore.load_face(photo, eyes=eyes.tolist())
    turned = warpcore.load_face(
        cv2.warpAffine(photo, turn, (238, 248)), eyes=(eyes @ turn[:, :2].T + turn[:, 2]).tolist()
    )
    assert np.abs(level.crop.astype(int) - turned.crop).mean() < 4


@pytest.mark.parametrize("detect", [True, False])
def test_blank_and_noise_are_not_faces(detect):
    random = np.random.default_rng(0)
    noises = [random.integers(0, 256, shape, np.uint8) for shape in ((32, 32), (64, 64), (500, 400, 3))]
    grain = random.normal(128, 5, (200, 200)).astype(np.uint8)
    for image in (*(np.full((90, 90), level, np.uint8) for level in (0, 128, 255)), grain, *noises):
        assert refusal(image, detect=detect) == "no_face"


@pytest.mark.parametrize("detect", [True, False])
def test_an_unusable_face_is_refused_with_the_reason(orl, detect, detector):
    face, options = orl[4, 0], {"detect": detect, "detector": detector}
    assert refusal(cv2.resize(face, (12, 14), interpolation=cv2.INTER_AREA), **options) == "face_too_small"
    assert refusal(face // 16, **options) == "face_too_dark"
    assert refusal(cv2.GaussianBlur(face, (0, 0), 8), **options) == "face_too_blurred"


def test_no_ordinary_face_is_refused(orl):
    assert len([warpcore.load_face(face, detect=False) for face in orl.reshape(-1, 112, 92)]) == 400


def test_a_ready_crop_gets_landmarks_and_stays_whole(yunet, orl, tmp_path):
    crop = orl[0, 0, 34:106, 10:82]
    face = warpcore.load_face(crop, detect=False, detector=yunet)
    left, right = face.guide.landmarks[:2]
    assert max(math.dist(left, (19, 18)), math.dist(right, (52, 18))) < 6
    assert (face.place, face.box) == (None, (0, 0, 72, 72))
    assert (
        warpcore.load_face(crop, detect=False, detector=Detector.open(tmp_path, "viola-jones")).guide is None
    )


def test_tight_crops_of_profiles_are_found_where_a_ready_crop_has_them(yunet, bench_data):
    pairs = []
    for path in bench_data("pointing04/Person0[1-7]/*[0-9]+0[+-]90.jpg"):
        x, y, width, height = map(int, path.with_suffix(".txt").read_text().split()[-4:])
        cut = decode(path).pixels[max(y - height // 2, 0) : y + height // 2, x - width // 2 : x + width // 2]
        small = cv2.resize(cut[..., 1], (64, 64), interpolation=cv2.INTER_AREA)
        pairs += [
            (seen, warpcore.load_face(small, detect=False, detector=yunet).guide) for seen in yunet(small)
        ]
    assert len(pairs) >= 12  # of 14
    assert sum(seen.landmarks == ready.landmarks for seen, ready in pairs) >= 10
