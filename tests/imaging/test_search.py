"""Small, turned and invented faces, with both detectors."""

import json
import math
import shutil
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

import warpcore
from tests.photos import encode, portrait, scene, turned
from warpcore.detection import viola_jones
from warpcore.imaging.decode import decode
from warpcore.imaging.geometry import Box

PEOPLE = [0, 4, 12, 20]  # both detectors see these plainly


def crowd(orl, shape, count, scale, large=()):
    """Heads along a diagonal, so that they meet the tiles' edges in many ways. At 0.5 a face is 40 px."""
    places = np.linspace((1200, 10), (shape[1] - 150, shape[0] - 150), count).astype(int)
    small = [(orl[PEOPLE[n % 4], 0], scale, x, y) for n, (x, y) in enumerate(places)]
    return scene(shape, [*large, *small])


def found_at(faces, boxes):
    return sum(any(face.box.overlap(box) > 0.35 for face in faces) for box in boxes)


def likeness(first, second):
    return np.corrcoef(*(cv2.GaussianBlur(face.crop, (0, 0), 2).ravel() for face in (first, second)))[0, 1]


@pytest.mark.parametrize(
    ("shape", "scale"), [((1080, 1920), 0.5), ((2160, 3840), 0.5), ((2200, 11000), 1), ((4000, 6000), 0.5)]
)
def test_small_faces_in_a_large_photo_are_found_once_and_cut_at_full_size(detector, orl, shape, scale):
    pixels, boxes = crowd(orl, shape, 12, scale)
    faces = warpcore.load_faces(encode(pixels, "JPEG", quality=92), detector=detector)
    assert found_at(faces, boxes) == len(faces) >= 11
    assert all(face.place.box.width == pytest.approx(face.box.width) for face in faces)


def test_small_faces_are_found_beside_a_large_one(yunet, orl):
    pixels, boxes = crowd(orl, (2160, 3840), 8, 0.5, [(orl[4, 0], 8, 50, 900)])
    colour = cv2.transform(pixels, np.array([[1], [0.8], [0.7]]))
    assert found_at(warpcore.load_faces(colour, detector=yunet), boxes) == 9


def test_small_faces_are_found_in_a_large_photo_on_its_side(yunet, orl):
    pixels = crowd(orl, (1500, 3000), 8, 0.5)[0]
    assert len(warpcore.load_faces(np.rot90(pixels), detector=yunet)) == 8


def test_a_box_picks_a_small_face_that_the_search_passes_over(detector, orl):
    pixels, boxes = scene((4000, 6000), [(orl[4, 0], 15, 50, 900), (orl[0, 0], 0.55, 5000, 300)])
    face = warpcore.load_face(pixels, box=boxes[1], detector=detector)
    assert face.confidence and face.place.box.width == pytest.approx(face.box.width)
    assert [box.overlap(boxes[0]) > 0.35 for box in face.others] == [True]


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_photo_turned_by_right_angles_gives_the_upright_face(detector, orl, quarters):
    for person in PEOPLE:
        pixels, (head,) = scene((240, 330), [(orl[person, 0], 1.3, 170, 30)])
        upright = warpcore.load_face(pixels, detector=detector)
        for _ in range(quarters):
            head = Box(head.y, pixels.shape[1] - head.x - head.width, head.height, head.width)
            pixels = np.rot90(pixels)
        face = warpcore.load_face(pixels, detector=detector)
        assert face.box.overlap(head) > 0.5
        assert likeness(face, upright) > 0.7
        assert np.array_equal(warpcore.load_face(pixels, box=head, detector=detector).pixels, face.pixels)
        assert len(json.loads(json.dumps(face.place))) == 2


@pytest.mark.parametrize("degrees", [-45, 45, 70, -135, 160])
def test_a_tilted_head_is_levelled(detector, orl, degrees):
    if detector.name == "viola-jones" and abs(degrees) > 45:
        degrees = math.copysign(30, degrees)  # it is searched for tilts up to 45 only
    photos = [scene((260, 260), [(orl[person, 0], 1.3, 70, 57)])[0] for person in PEOPLE]
    pairs = [[warpcore.load_face(turned(p, d), detector=detector) for d in (0, degrees)] for p in photos]
    assert sum(likeness(*pair) > 0.6 for pair in pairs) >= 3


def test_landmarks_are_given_in_the_original(yunet, orl):
    pixels = cv2.resize(portrait(orl[0, 0]), (4200, 4200))
    upright, over = (warpcore.load_face(p, detector=yunet) for p in (pixels, np.rot90(pixels, 2)))
    assert all(upright.box.holds(point) for point in upright.landmarks)
    assert np.allclose(4200 - np.array(over.landmarks), upright.landmarks, atol=0.08 * upright.box.width)


def test_an_upright_face_keeps_the_place_that_opencv_gives_it(yunet, orl):
    opencv = cv2.FaceDetectorYN.create(str(next(yunet.model_dir.glob("*yunet*"))), "", (150, 160))
    for person in PEOPLE:
        pixels = cv2.resize(portrait(orl[person, 0]), (150, 160))
        ((box, landmarks),) = yunet(pixels)
        assert np.allclose(
            [*box, *np.ravel(landmarks)], opencv.detect(pixels[..., ::-1])[1][0, :14], atol=0.01
        )


def test_gravel_and_print_show_nobody(detector):
    random, page = np.random.default_rng(0), np.full((300, 400), 230, np.uint8)
    for line in range(14):
        text = "".join(random.choice(list("abcdefghilmnoprstu   "), 44))
        cv2.putText(page, text, (4, 20 + 20 * line), cv2.FONT_HERSHEY_COMPLEX, 0.5, 30, 1, cv2.LINE_AA)
    stones = [cv2.resize(random.integers(0, 256, (n, n), np.uint8), (300, 300)) for n in (30, 45, 60)]
    assert [detector(image) for image in (page, *stones)] == [[]] * 4


@pytest.mark.slow
def test_animals_and_food_are_rarely_taken_for_people(detector, bench_data):
    assert sum(bool(detector(decode(path).pixels)) for path in bench_data("not_faces/*.jpg")) <= 3


def test_yunet_refuses_animals_and_keeps_profiles(yunet, bench_data):
    assert sum(bool(yunet.find(decode(path))) for path in bench_data("not_faces/*.jpg")[::3]) <= 1
    profiles = bench_data("pointing04/Person0[1-6]/*[+-][013][05][+-]90.jpg")
    assert sum(bool(yunet.find(decode(path))) for path in profiles) >= 0.98 * len(profiles)


def test_opencv_is_not_given_the_cascades_path(tmp_path, orl, monkeypatch):
    folder = tmp_path / "Zoë 李" / "data"
    shutil.copytree(Path(cv2.__file__).with_name("data"), folder)
    classifier = cv2.CascadeClassifier
    monkeypatch.setattr(cv2, "__file__", str(folder.with_name("__init__.py")))
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda: classifier())  # takes no path
    monkeypatch.setattr(viola_jones, "_per_thread", threading.local())
    assert viola_jones.scan(portrait(orl[0, 0])[..., 0].copy())
