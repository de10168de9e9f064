import numpy as np
import pytest

from warpcore.kernels import prepared


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:200], lambda data: data.replace(b"\x07", b"\x08")]
)
def test_arrays_are_prepared_once_for_their_sources_and_again_after_damage(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(prepared, "cache_folder", lambda: tmp_path)
    calls = []

    def get(source):
        arrays = prepared.prepared([source], lambda: calls.append(source) or {"values": np.arange(100)})
        assert arrays["values"].tolist() == list(range(100))

    get(b"first")
    get(b"first")
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for source in (b"first", b"first", b"second"):
        get(source)
    assert calls == [b"first", b"first", b"second"]
