import numpy as np
import pytest

from warpcore import cascade
from warpcore.cascade import SHIPPED_MODEL, Model
from warpcore.errors import InputError


def test_a_saved_model_loads_unchanged(model, heads, templates, tmp_path):
    model.save(tmp_path / "copy")
    copy = Model.load(tmp_path / "copy")
    assert copy.digest == model.digest
    assert all(map(np.array_equal, cascade.template(copy, heads[0][0]), templates[0][0]))


def test_the_digest_follows_the_content(model):
    assert Model(model.observer, model.embedding, model.calibration._replace(skew=1.0)).digest != model.digest


def test_the_shipped_model_is_small():
    assert SHIPPED_MODEL.stat().st_size <= 15_000_000


@pytest.mark.parametrize("length", [None, 0, 10, 100_000])
def test_a_missing_or_truncated_file_is_named(tmp_path, length):
    if length is not None:
        (tmp_path / "bad.npz").write_bytes(SHIPPED_MODEL.read_bytes()[:length])
    with pytest.raises(InputError, match=r"bad\.npz") as raised:
        Model.load(tmp_path / "bad.npz")
    assert raised.value.code == "invalid_model"


@pytest.mark.parametrize(
    "change",
    [
        {"format": 0},
        {"mean_face.grid": np.zeros((2, 2, 32), np.uint8)},
        {"calibration.weight": np.nan},
        {"calibration.deviation": 0.0},
        {"calibration.skew": np.array(None, object)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_wrong_contents_are_refused(tmp_path, change):
    with np.load(SHIPPED_MODEL) as file:
        np.savez(tmp_path / "bad.npz", **{**file, **change})
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "bad.npz")
