"""Derived data must not change unless `derived.FORMAT` rises, or stored galleries would go quietly stale.

After raising it, record the new values with `python -m tests.store.test_format`.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import warpcore
from examples.orl import orl_faces
from tests.photos import portrait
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


def sketch(model_dir, recogniser, face):
    """A few random projections of each column."""
    values = {}
    place = Detection(Box(62, 85, 115, 125), ((95, 118), (143, 118), (119, 145), (99, 172), (139, 172)))
    faces = {
        "crop": warpcore.load_face(face, detect=False),
        "photo": warpcore.Face(portrait(face), place.box, place),
    }
    for kind, one in faces.items():
        row = derived.Recipe("yunet", table.current(model_dir, recogniser)).derive(one)
        for column in sorted(row.keys() - {"recipe", "place"}):
            data = np.frombuffer(row[column], np.int8 if column == "signature" else np.uint8)
            axes = np.random.default_rng(0).normal(size=(6, len(data))) / len(data) ** 0.5
            values[f"{kind} {column} {len(data)}"] = (axes @ data).round(1).tolist()
    return values


def sketches(model_dir, recogniser):
    each = [sketch(model_dir, recogniser, face) for face in orl_faces()[:7, 0]]
    return {name: [values[name] for values in each] for name in each[0]}


@pytest.fixture
def recorded():
    return json.loads(RECORD.read_text())[str(derived.FORMAT)]


def test_the_shipped_models_are_those_of_this_format(recorded):
    assert shipped_files() == recorded["files"]


@pytest.mark.parametrize("recogniser", ["codebook", "sface"])
def test_derived_data_is_that_of_this_format(recorded, recogniser, request, tmp_path):
    now = sketches(request.getfixturevalue("models_dir") if recogniser == "sface" else tmp_path, recogniser)
    assert now.keys() == recorded[recogniser].keys()
    for name, values in recorded[recogniser].items():
        # Another processor's rounding can flip the warp of some faces; a change in the code moves them all.
        assert (abs(np.subtract(now[name], values)).max(axis=1) < 1.5).sum() >= 3, name


if __name__ == "__main__":
    known = json.loads(RECORD.read_text())
    assert str(derived.FORMAT) not in known, "Raise derived.FORMAT first."
    models = {name: sketches(warpcore.Settings().model_dir, name) for name in table.RECOGNISERS}
    RECORD.write_text(json.dumps({derived.FORMAT: {"files": shipped_files(), **models}}) + "\n")
