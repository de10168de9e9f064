"""A short vector of floats, for sums that Numba would not keep in registers.

Products and sums are rounded one by one, so that every processor gives the same result.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from warpcore.kernels.llvm import Value, VectorType, broadcast, pointer, primitive

Floats: TypeAlias = NDArray[np.float32]

RUN = 32
"""Floats in a vector."""

_FLOATS, _RUN = ir.VectorType(ir.FloatType(), RUN), VectorType(32, RUN)


@primitive(lambda *_: _RUN)
def no_floats(builder: Any) -> Value:
    """Zeros."""
    return _RUN.llvm(None)


@primitive(lambda *_: _RUN)
def load_floats(builder: Any, array: Value, at: Value) -> Value:
    """The floats of a contiguous array from a flat index on."""
    return builder.load(pointer(builder, array, at, _RUN.llvm), align=1)


@primitive(lambda *_: types.void)
def store_floats(builder: Any, array: Value, at: Value, x: Value) -> None:
    """The reverse of `load_floats`."""
    builder.store(x, pointer(builder, array, at, _RUN.llvm), align=1)


@primitive(lambda *_: _RUN)
def add_scaled(builder: Any, total: Value, x: Value, factor: Value) -> Value:
    """total + x * factor."""
    product = builder.fmul(builder.bitcast(x, _FLOATS), broadcast(builder, factor, RUN))
    return builder.bitcast(builder.fadd(builder.bitcast(total, _FLOATS), product), _RUN.llvm)
