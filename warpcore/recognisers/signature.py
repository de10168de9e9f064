"""The bytes of a signature: a face's vector, then what predicts how alike strangers are to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import conditions
from warpcore.kernels.floats import Floats
from warpcore.kernels.jit import inline
from warpcore.recognisers.protocol import Signatures

# Places, counted from the end of the vector.
COMMONNESS, DENSITY, WEAKNESS, CONDITIONS = range(4)
EXTRA_BYTES = CONDITIONS + conditions.SIZE

DENSITY_STEPS, WEAKNESS_STEPS = 12, 100  # per unit


def pack(
    vector: Floats, commonness: float, density: float, weakness: float, photo: NDArray[np.int8], steps: float
) -> Signatures:
    """Return a signature. The commonness is taken off the vector's cosine with any other."""
    values = np.append(
        vector * steps, [commonness * steps, density * DENSITY_STEPS, weakness * WEAKNESS_STEPS]
    )
    return np.concatenate([np.rint(values).clip(-127, 127).astype(np.int8), photo])


def read_only(rows: NDArray[Any]) -> NDArray[Any]:
    """Return an array as a cache's are, since Numba would compile again for a writable one."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


@inline
def dot(first: NDArray[np.integer], second: NDArray[np.integer]) -> int:
    """Multiply `first` with as many values of `second`."""
    total = np.int32(0)
    for k in range(len(first)):
        total = np.int32(total + first[k] * second[k])  # Numba would widen the sum to 64 bits
    return int(total)
