"""Grouping real photos."""

import cv2

import warpcore
from tests.photos import encode, portrait, zipped


def test_copies_of_one_photo_are_no_person_who_recurs(orl, models_dir, tmp_path):
    files = {f"{p} {k}.png": encode(portrait(orl[p, k])) for p, k in [(0, 0), (0, 4), (20, 0), (30, 0)]}
    files |= {"0 copy.png": files["0 0.png"], "20 copy.png": files["20 0.png"]}
    files["30 sent.jpg"] = encode(cv2.resize(portrait(orl[30, 0]), None, fx=0.5, fy=0.5), "JPEG", quality=85)
    (tmp_path / "party.zip").write_bytes(zipped(files))
    (found,) = warpcore.group(tmp_path / "party.zip", settings=warpcore.Settings(model_dir=models_dir)).groups
    assert sorted(face.file for face in found.faces) == ["0 0.png", "0 4.png", "0 copy.png"]
