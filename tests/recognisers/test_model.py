import numpy as np
import pytest

from tests.networks import recalibrated
from warpcore.errors import InputError
from warpcore.recognisers.codebook.model import SHIPPED_MODEL, CodebookModel


def test_a_saved_model_loads_unchanged_and_its_digest_follows_its_content(model, heads, templates, tmp_path):
    changed = recalibrated(model, skew=1.0)
    changed.save(tmp_path / "copy")
    copy = CodebookModel.load(tmp_path / "copy")
    assert copy.digest == changed.digest != model.digest
    assert copy.strangers.calibration == changed.strangers.calibration
    assert np.array_equal(copy.signatures(heads[0][:4]), templates[0])


def test_the_shipped_model_is_small():
    assert SHIPPED_MODEL.stat().st_size <= 15_000_000


@pytest.mark.parametrize("length", [None, 0, 10, 100_000])
def test_a_missing_or_truncated_file_is_named(tmp_path, length):
    if length is not None:
        (tmp_path / "bad.npz").write_bytes(SHIPPED_MODEL.read_bytes()[:length])
    with pytest.raises(InputError, match=r"bad\.npz") as raised:
        CodebookModel.load(tmp_path / "bad.npz")
    assert raised.value.code == "invalid_model"


@pytest.mark.parametrize(
    "change",
    [
        {"format": 0},
        {"mean_face.grid": np.zeros((2, 2, 32), np.uint8)},
        {"cohort.shares": np.ones(3, np.float32)},
        {"calibration": np.full(25, np.nan)},
        {"calibration": np.zeros(25)},
        {"calibration": np.r_[400, 0, 0.1, -np.ones(22)]},
        {"calibration": np.array(None, object)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_wrong_contents_are_refused(tmp_path, change):
    with np.load(SHIPPED_MODEL) as file:
        np.savez(tmp_path / "bad.npz", **{**file, **change})
    with pytest.raises(InputError, match="damaged"):
        CodebookModel.load(tmp_path / "bad.npz")
