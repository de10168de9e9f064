import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from tests.warping.problems import seeded
from warpcore.features.filters import correlate

SIZES = st.integers(1, 5)


@seeded(60)
@given(filters=st.tuples(SIZES, SIZES, SIZES, SIZES), spare=st.tuples(st.integers(0, 40), st.integers(0, 40)))
def test_a_filter_bank_equals_its_naive_twin(filters, spare):
    random = np.random.default_rng(0)
    planes = random.standard_normal((filters[1], *np.add(filters[2:], spare)), np.float32)
    bank = random.standard_normal(filters, np.float32)
    expected = np.einsum("pyxab,fpab->fyx", sliding_window_view(planes, filters[2:], axis=(1, 2)), bank)
    np.testing.assert_allclose(correlate(planes, bank), expected, atol=1e-4)
