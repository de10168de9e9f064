"""False-match rates."""

import math
import sys


def per_try(rate: float, tries: int) -> float:
    """Return the rate for each of some independent tries at which any of them matches at `rate`."""
    return max(-math.expm1(math.log1p(-rate) / max(tries, 1)), sys.float_info.min)
