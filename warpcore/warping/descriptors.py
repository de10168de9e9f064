"""A researcher's own descriptor."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from warpcore.errors import InputError, invalid_option
from warpcore.imaging.geometry import Pixels

Descriptor: TypeAlias = Callable[[Pixels], NDArray[Any]]
"""From a face's 64x64 grey crop to an array of shape (rows, columns, depth), or (rows, columns)."""


def imported(features: Any) -> Any:
    """Turn `module:function` into that function, and leave any other value as it is.

    This runs the module, so it is for the user's own process and never for a request to a server.
    """
    if not (isinstance(features, str) and ":" in features):
        return features
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        function = pkgutil.resolve_name(features)
    except (ImportError, AttributeError, ValueError) as error:
        raise invalid_option(f"features: cannot import {features}: {error}.") from None
    if not callable(function):
        raise invalid_option(f"features: {features} is not a function.")
    return function


def name_of(descriptor: Descriptor) -> str:
    """Return `module:function`."""
    named: Any = descriptor if hasattr(descriptor, "__qualname__") else type(descriptor)
    return f"{named.__module__}:{named.__qualname__}"


def apply(descriptor: Descriptor, crop: Pixels, side: int) -> NDArray[np.float32]:
    """Return a crop's descriptors, averaged down where their grid is larger than `side`."""
    values = np.asarray(descriptor(crop.copy()))
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        message = f"{name_of(descriptor)} has to return numbers of shape (rows, columns, depth)."
        raise InputError("invalid_input", message)
    planes = np.moveaxis(np.atleast_3d(values).astype(np.float32), 2, 0)
    size = min(side, values.shape[1]), min(side, values.shape[0])
    return np.dstack(
        [np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BOX)) for plane in planes]
    )
