"""The one table of warping algorithms. REST, the command line and the console all read it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from warpcore.errors import explain_invalid, invalid_option
from warpcore.warping.beam import beam_2dw
from warpcore.warping.bounds import column_bound, pixel_bound
from warpcore.warping.columns import pseudo_2d
from warpcore.warping.messages import ctrws
from warpcore.warping.options import Options
from warpcore.warping.problem import Pair, Solution
from warpcore.warping.trees import ctsdp, itsdp, tsdp_w
from warpcore.warping.zero_order import rigid, zow


@dataclass(frozen=True)
class Algorithm:
    """A row of the table."""

    name: str
    summary: str
    solve: Callable[[Pair, Options, int], Solution | None]
    own_defaults: Mapping[str, Any]  # the options that it takes besides the common ones
    bounds: tuple[Callable[[Pair, Options, int], int], ...] = ()  # tried before `solve`, cheapest first
    implied: Mapping[str, Any] = field(default_factory=dict)  # options that it obeys but does not take

    @property
    def ranged(self) -> bool:
        """Whether pixels stay within `warp_range`."""
        return "warp_range" in {*self.own_defaults, *self.implied}

    @property
    def defaults(self) -> dict[str, Any]:
        """Every option that the algorithm takes, with its default."""
        return {name: Options.model_fields[name].default for name in _COMMON} | dict(self.own_defaults)

    def is_costly(self, options: Options) -> bool:
        """Say whether the options widen the search or prolong it, so that one pair may take seconds."""
        defaults = self.defaults
        return options.constraints != defaults.get("constraints", options.constraints) or any(
            getattr(options, name) > defaults[name] for name in _MULTIPLIERS if name in defaults
        )

    def options(self, /, **given: Any) -> Options:
        """Return the defaults overridden by `given`, or raise an error that names the bad option."""
        defaults = self.defaults
        if unknown := sorted(given.keys() - defaults.keys()):
            raise invalid_option(f"{self.name} takes no option {unknown[0]}. It takes {', '.join(defaults)}.")
        try:
            return Options(**defaults | given, **self.implied)
        except ValidationError as error:
            raise invalid_option(explain_invalid(error.errors())) from None


_COMMON = ("features", "grid", "distance", "context", "tau", "reverse", "halves")
_MULTIPLIERS = ("iterations", "beam_width", "skips", "warp_range", "strip_width")  # of the work


def _penalty(weight: float) -> dict[str, Any]:
    return {"penalty": weight, "penalty_kind": "euclidean"}


_ROWS = (
    Algorithm("rigid", "No warping.", rigid, {"context": 1}, implied={"warp_range": 0}),
    Algorithm(
        "zow",
        "Zero-order warping: each pixel moves alone within a range.",
        zow,
        _penalty(0.003) | {"warp_range": 8},
    ),
    Algorithm(
        "p2dhmm",
        "Pseudo-2D hidden Markov model: whole columns move, and borders stay on borders.",
        pseudo_2d,
        _penalty(0.03) | {"skips": 1, "boundary": True, "deviation": False},
    ),
    Algorithm(
        "p2dw",
        "Pseudo-2D warping: whole columns move, with free borders.",
        pseudo_2d,
        _penalty(0.03) | {"skips": 1, "boundary": False},
    ),
    Algorithm(
        "p2dw-fose",
        "Pseudo-2D warping in which a column may wander within a strip.",
        pseudo_2d,
        _penalty(0.01) | {"strip_width": 7},
        (column_bound,),
    ),
    Algorithm(
        "tsdp-w",
        "Tree-serial dynamic programming within a warp range.",
        tsdp_w,
        _penalty(0.1) | {"warp_range": 8, "constraints": "none", "skips": 1},
        (functools.partial(pixel_bound, ranged=True), functools.partial(column_bound, ranged=True)),
    ),
    Algorithm(
        "ctsdp",
        "Tree-serial dynamic programming under hard constraints, with no limit on displacement.",
        ctsdp,
        _penalty(0.1) | {"constraints": "monotone", "skips": 1},
        (column_bound,),
    ),
    Algorithm(
        "itsdp",
        "ctsdp, repeated to bring neighbouring rows into agreement.",
        itsdp,
        _penalty(0.1) | {"iterations": 5},
        (column_bound,),
    ),
    Algorithm(
        "ctrws",
        "Tree-reweighted message passing on the full model; also reports a lower bound.",
        ctrws,
        _penalty(0.1) | {"context": 3, "iterations": 1},
        (column_bound,),
    ),
    Algorithm(
        "beam-2dw",
        "The full model by beam search, for grids of up to 32 a side.",
        beam_2dw,
        _penalty(0.1) | {"grid": 16, "context": 1, "beam_width": 100, "boundary": True},
        (column_bound,),
    ),
)

ALGORITHMS = {row.name: row for row in _ROWS}


def algorithm_named(name: str) -> Algorithm:
    """Look up a warping algorithm."""
    if name not in ALGORITHMS:
        raise invalid_option(f"There is no warping algorithm {name!r}. Choose from {', '.join(ALGORITHMS)}.")
    return ALGORITHMS[name]
