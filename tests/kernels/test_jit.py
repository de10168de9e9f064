"""Damaged files in the cache of kernels mend themselves."""

import numpy as np
import pytest

from warpcore.kernels import jit

DAMAGES = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "a hole": lambda data: data[: len(data) // 8] + bytes(64) + data[len(data) // 8 + 64 :],
}


def halve(number):
    return number / 2


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """A function that starts the kernel anew, calls it with some numbers, and counts the compilations."""
    monkeypatch.setattr(jit, "cache_folder", lambda: tmp_path)

    def count(*numbers):
        kernel = jit.kernel(halve)
        assert [kernel(number) for number in numbers] == [number / 2 for number in numbers]
        return kernel.stats.cache_misses.total()

    return count


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_compiled_again_once(compiled, tmp_path, suffix, damage):
    assert (compiled(3), compiled(3)) == (1, 0)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    assert (compiled(3), compiled(3)) == (1, 0)


def test_a_file_that_holds_another_variant_is_not_run(compiled, tmp_path):
    compiled(3, np.float32(5))
    first, second = sorted(tmp_path.rglob("*.nbc"))
    first.write_bytes(second.read_bytes())
    assert compiled(3, np.float32(5)) == 1
