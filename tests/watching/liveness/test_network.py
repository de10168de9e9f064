import cv2
import numpy as np
import pytest

from benchmarks.performers import nuaa
from warpcore import downloads
from warpcore.detection import copies
from warpcore.imaging.geometry import Box, grey, resize


@pytest.fixture(scope="module")
def judge(models_dir, find):
    return lambda pixels: copies.Judge(models_dir).realness(pixels, find(pixels).box)


@pytest.fixture(scope="module")
def held(data):
    return next(nuaa(data / "nuaa/print/person04_session3_still.mp4"))[1]


def test_a_print_scores_low_and_the_person_high(judge, data, held):
    assert judge(held) < copies.EXPOSED < 0.9 < judge(next(nuaa(data / "nuaa/real/person04_session3.mp4"))[1])


def compressed(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_COLOR)


@pytest.mark.parametrize("tint", [None, (1, 1, 1), (1, 0.7, 0.95)])
def test_grey_and_infrared_pictures_are_not_judged(judge, held, tint):
    pixels = compressed((grey(held)[..., None] * tint).astype(np.uint8)) if tint else grey(held)
    assert judge(pixels).code == "grey"


def test_a_grey_print_in_a_colour_picture_is_judged(judge, held):
    pixels = np.hstack(
        [np.dstack([grey(held)] * 3), held[:, :100], np.full_like(held[:, :100], (40, 90, 30))]
    )
    assert judge(pixels) < copies.EXPOSED


def test_small_faces_and_tight_crops_are_not_judged(judge, find, held):
    box = find(held).box
    x, y, width, height = Box.around(box.centre, 1.2 * box.width, 1.2 * box.height).rounded()
    assert isinstance(judge(held[max(y, 0) : y + height]), float)  # a face close to a wide camera is judged
    assert judge(resize(held, 213, 160)).code == "too_small"
    assert judge(held[max(y, 0) : y + height, x : x + width]).code == "tight_crop"


@pytest.mark.parametrize(
    "box", [Box(-30, -30, 150, 180), Box(520, 330, 150, 180), Box(0.5, 0.5, 237.1, 177.8)]
)
def test_a_face_at_the_border_is_judged_by_what_lies_inside(models_dir, held, box):
    assert 0 <= copies.Judge(models_dir).realness(held, box) <= 1


def test_a_missing_or_damaged_model_names_the_remedy_until_it_is_replaced(tmp_path, models_dir, held):
    name, box = downloads.MINIFASNET.name, Box(200, 100, 150, 180)
    assert "models fetch" in copies.Judge(tmp_path).realness(held, box).detail
    (tmp_path / name).write_bytes(b"cut short")
    assert copies.Judge(tmp_path).realness(held, box).code == "no_model"
    (tmp_path / name).write_bytes((models_dir / name).read_bytes())
    assert 0 <= copies.Judge(tmp_path).realness(held, box) <= 1
