"""Derived data must not change unless `derived.FORMAT` rises, or stored galleries would go quietly stale.

After raising it, record the new values with `python -m tests.store.test_format`.
"""

import collections
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import warpcore
from examples.orl import orl_faces
from tests.photos import portrait
from warpcore.alignment import mean_face
from warpcore.alignment.model import shipped
from warpcore.alignment.pose import turn
from warpcore.detection.detect import Detector
from warpcore.detection.load import guided
from warpcore.imaging.geometry import Box
from warpcore.imaging.sighting import Detection
from warpcore.recognisers import table
from warpcore.store import derived
from warpcore.warping.conditions import SHIPPED_AVERAGE

RECORD = Path(__file__).with_name("formats.json")


def shipped_files():
    paths = Path(warpcore.__file__).parent.rglob("*.npz")
    return {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in sorted(paths)
        if path != SHIPPED_AVERAGE
    }


def faces():
    """A ready crop and a detected face of each of seven people, and one head near profile."""
    frontal = Detection(Box(62, 85, 115, 125), ((95, 118), (143, 118), (119, 145), (99, 172), (139, 172)))
    turned = Detection(Box(30, 85, 100, 125), ((100, 118), (122, 118), (132, 145), (102, 172), (120, 172)))
    images = orl_faces()[:7, 0]
    photos = [(portrait(image), frontal) for image in images] + [(portrait(images[0]), turned)]
    crops = [warpcore.load_face(image, detect=False) for image in images]
    return crops + [warpcore.Face(pixels, place.box, place) for pixels, place in photos]


def poses(recipe):
    """Where the warp finds each head."""
    guides = (guided(face, Detector(recipe.detector, recipe.model_dir)) for face in faces())
    return np.array([mean_face.turn_to_front(shipped().mean_face, face).pose for face in guides])


def sketches(recipe, recorded_poses):
    """A few random projections of each column, for each face.

    Another processor's rounding can flip a tie in the warp. So here the warp moves no node,
    and gives the recorded pose.
    """
    values, unmoved = collections.defaultdict(list), np.indices((32, 32), np.int32)[::-1].transpose(1, 2, 0)
    for face, pose in zip(faces(), recorded_poses, strict=True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(mean_face, "align_stems", lambda *_: unmoved)
            patch.setattr(mean_face, "_refitted", lambda *_, pose=pose: pose)
            row = recipe.derive(face)
        for column in sorted(row.keys() - {"recipe", "place"}):
            data = np.frombuffer(row[column], np.int8 if column == "signature" else np.uint8)
            axes = np.random.default_rng(0).normal(size=(6, len(data))) / len(data) ** 0.5
            values[f"{column} {len(data)}"].append((axes @ data).round(1).tolist())
    return values


def recipe_of(recogniser, model_dir):
    detector = "yunet" if recogniser == "sface" else "viola-jones"
    return derived.Recipe(detector, table.current(model_dir, recogniser), model_dir)


def record(recipe):
    found = poses(recipe).round(2)
    return {
        "poses": found.view(np.float32).astype(float).round(2).tolist(),
        "columns": sketches(recipe, found),
    }


@pytest.fixture
def recorded():
    return json.loads(RECORD.read_text())[str(derived.FORMAT)]


def test_the_shipped_models_are_those_of_this_format(recorded):
    assert shipped_files() == recorded["files"]


@pytest.mark.parametrize("recogniser", ["codebook", "sface"])
def test_derived_data_is_that_of_this_format(recorded, recogniser, request, tmp_path):
    recipe = recipe_of(
        recogniser, request.getfixturevalue("models_dir") if recogniser == "sface" else tmp_path
    )
    known = np.array(recorded[recogniser]["poses"], np.float32).view(np.complex64)
    assert abs(turn(known[-1])) > 0.65
    assert (abs(poses(recipe) - known).max(axis=1) < 0.05 * abs(known[:, 2])).all()
    now = sketches(recipe, known)
    assert now.keys() == recorded[recogniser]["columns"].keys()
    for name, values in recorded[recogniser]["columns"].items():
        assert abs(np.subtract(now[name], values)).max() < 1.5, name


if __name__ == "__main__":
    assert str(derived.FORMAT) not in json.loads(RECORD.read_text()), "Raise derived.FORMAT first."
    models = {name: record(recipe_of(name, warpcore.Settings().model_dir)) for name in table.RECOGNISERS}
    RECORD.write_text(json.dumps({derived.FORMAT: {"files": shipped_files(), **models}}) + "\n")
