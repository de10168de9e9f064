"""Reading what users trained in the first format of a model's file, which had no cohort.

Such a file measured plain cosines on the user's own people. That still holds, and the shipped weights are
added. If it was adapted from a shipped model, the shipped cohort is moved into its space.
"""

import numpy as np

from warpcore.alignment import conditions
from warpcore.alignment.files import Arrays
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Strangers
from warpcore.recognisers.calibration import Terms
from warpcore.recognisers.cohort import Cohort

FORMAT = 1

_USUAL_DENSITY = 0.5  # the median among press photos is 0.3 under sface, and 0.5 under codebook


def of_network(arrays: Arrays, shipped: Strangers, origin: Floats | None) -> Strangers:
    """Upgrade a network's file. `origin` is the shipped projection, if the file's was made from it."""
    steps, mean, deviation, skew, sensitivity = arrays["calibration"][:5].tolist()
    weights = shipped.calibration.weights
    weights = weights if origin is not None else weights._replace(camera=sensitivity, extreme=sensitivity)
    shipped = shipped._replace(calibration=shipped.calibration._replace(steps=steps, weights=weights))
    return _upgraded(arrays, shipped, origin, arrays["projection"], (mean, deviation, skew), cast=0)


def of_codebook(arrays: Arrays, shipped: Strangers, origin: Floats | None) -> Strangers:
    """Upgrade a file of `codebook` likewise."""
    mean, deviation, skew = (
        float(arrays[f"calibration.{name}"]) for name in ("similarity", "deviation", "skew")
    )
    one_cast = arrays.get("calibration.cast") == 0 or arrays["calibration.shift"] > 0
    return _upgraded(
        arrays, shipped, origin, arrays["embedding.projection"], (mean, deviation, skew), float(one_cast)
    )


def _upgraded(
    arrays: Arrays,
    shipped: Strangers,
    origin: Floats | None,
    projection: Floats,
    tail: tuple[float, float, float],
    cast: float,
) -> Strangers:
    mean, deviation, skew = tail
    if deviation <= 0:
        raise ValueError("deviation")
    usual = Terms(density=_USUAL_DENSITY, cast=cast)
    calibration = shipped.calibration._replace(mean=mean, deviation=deviation, skew=skew, usual=usual)
    if origin is None:
        cohort = Cohort.unknown(projection.shape[1])
    else:
        cohort = shipped.cohort.moved(np.linalg.solve(origin.T.astype(float) @ origin, origin.T @ projection))
    return Strangers(calibration, cohort, conditions.read_usual(arrays, "look"))
