"""`warp`: align two faces or descriptor grids with one of the papers' algorithms."""

import dataclasses
import functools
import math
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpcore import limits
from warpcore.errors import InputError, invalid_option, too_large
from warpcore.features.quantise import fit_range, quantise
from warpcore.features.table import FeatureName
from warpcore.imaging.face import Face
from warpcore.kernels.distances import Grid
from warpcore.kernels.energy import float_costs, local_costs
from warpcore.kernels.volume import Mapping
from warpcore.warping.compare import (
    Outcome,
    Part,
    compare,
    effective_scale,
    face_grid,
    face_pair,
    reference_parts,
)
from warpcore.warping.descriptors import apply
from warpcore.warping.options import Options
from warpcore.warping.problem import Pair, step_limits
from warpcore.warping.table import Algorithm, algorithm_named

_MAX_DEPTH = 512
_FINE = 100  # byte steps per pixel from which the rounding of L1 distances is lost in an energy
_grids = weakref.WeakKeyDictionary[Face, dict[tuple[FeatureName, int], Grid]]()


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a reference was warped onto a probe. With `reverse`, the two change places throughout."""

    algorithm: str
    options: Options
    probe: Face | NDArray[Any] = field(repr=False)
    reference: Face | NDArray[Any] = field(repr=False)
    energy: float
    """Per probe pixel."""
    mapping: Mapping = field(repr=False)
    """[row, column] -> (u, v), the reference's (column, row)."""
    part: Part
    """Which part of the reference won, with `halves`."""
    lower_bound: float | None
    """From `ctrws`: no alignment that obeys the constraints has a lower energy."""
    grids: tuple[tuple[int, ...], tuple[int, ...]] = field(repr=False)
    """The (columns, rows) of the probe's descriptors, and of the reference's."""
    built_in: bool = field(repr=False)
    """Whether the descriptors are those that `options.features` names."""
    _outcome: Outcome = field(repr=False)

    @functools.cached_property
    def local_costs(self) -> NDArray[np.float64]:
        """Each probe pixel's distance to where it went, after the context and `tau`."""
        pair, costs = self._outcome.pair, np.empty(self.mapping.shape[:2], np.int64)
        local_costs(*pair.pixels, pair.metric(self.options), self._outcome.solution.mapping, costs)
        return costs / pair.scale

    @property
    def capped(self) -> NDArray[np.bool_]:
        """Where `tau` capped the local cost."""
        pair = self._outcome.pair
        return self.local_costs >= pair.metric(self.options).cap / pair.scale

    @property
    def violations(self) -> int:
        """How many neighbours in a row break the hard constraints, as separate stems can."""
        back, ahead, across = step_limits(self.options)
        du, dv = np.moveaxis(np.diff(self.mapping, axis=1), 2, 0)
        return int(np.count_nonzero((du - 1 < -back) | (du - 1 > ahead) | (np.abs(dv) > across)))

    def _repr_png_(self) -> bytes:
        from warpcore.explanation import draw

        return draw(self)


def warp(
    probe: Face | NDArray[Any], reference: Face | NDArray[Any], algorithm: str = "ctsdp", **options: Any
) -> Alignment:
    """Warp a reference onto a probe.

    Args:
        probe, reference: Two faces from `load_face`, or two descriptor arrays of shape
            (rows, columns, depth), which may differ in size.
        algorithm: One of the papers', as docs/algorithms.md lists them with the options that each takes.
        features: For faces: `sift`, `sobel`, `dct-all`, `dct-0`, `dct-3`, or a function of your own from
            a 64x64 grey image to an array of shape (rows, columns, depth).
        grid: For faces, the side of the grid that the descriptors are averaged down to.
        distance, context, tau: The local cost: `l1` or `l2`; a patch's side (paper eq. 5); its cap.
        penalty, penalty_kind: The papers' alpha, and how a deformation is measured.
        warp_range, strip_width, skips: The papers' W, and the thesis's Delta and N.
        constraints, boundary, deviation: Hard limits on a step, on the borders and on leaving a column.
        reverse, halves: Warp the probe instead; also try the reference's halves (paper VII-C).
        iterations, beam_width: For `itsdp` and `ctrws`; for `beam-2dw`.

    Returns:
        An `Alignment`, whose `mapping` has shape (probe rows, probe columns, 2).

    >>> reference = np.random.default_rng(0).random((8, 10, 4))
    >>> warp(reference[:, 2:], reference, context=1).mapping[0, 0].tolist()
    [2, 0]
    """
    row = algorithm_named(algorithm)
    own = options.pop("features") if callable(options.get("features")) else None
    chosen = row.options(**options)
    if isinstance(probe, np.ndarray) and isinstance(reference, np.ndarray):
        if unused := {"features", "grid"} & {*options, *(["features"] if own else [])}:
            raise invalid_option(
                f"The option {min(unused)} is for faces; descriptor arrays are used as given."
            )
        return warp_arrays(probe, reference, row, chosen)
    if not (isinstance(probe, Face) and isinstance(reference, Face)):
        raise InputError("invalid_input", "warp takes two faces (see load_face) or two descriptor arrays.")
    if own:
        first, second = (apply(own, face.crop, chosen.grid) for face in (probe, reference))
        return dataclasses.replace(warp_arrays(first, second, row, chosen), probe=probe, reference=reference)
    return _align(
        probe, reference, face_pair(_grid(probe, chosen), _grid(reference, chosen), chosen), row, chosen
    )


def warp_arrays(
    probe: NDArray[Any], reference: NDArray[Any], algorithm: Algorithm, options: Options
) -> Alignment:
    """`warp` for descriptor arrays and checked options."""
    return _align(probe, reference, _array_pair(probe, reference, options), algorithm, options)


def _align(
    probe: Face | NDArray[Any],
    reference: Face | NDArray[Any],
    pair: Pair,
    algorithm: Algorithm,
    options: Options,
) -> Alignment:
    outcome = compare(algorithm, pair, options)
    assert outcome is not None
    energy, (_, mapping, bound) = outcome.energy, outcome.solution
    part = reference_parts(pair.reference.shape[1], options)[outcome.part]
    coarse = options.distance == "l2" or energy * pair.scale < _FINE
    if coarse and isinstance(probe, np.ndarray) and isinstance(reference, np.ndarray):
        arrays = (reference[:, part], probe) if options.reverse else (probe, reference[:, part])
        penalties = (outcome.solution.energy - outcome.pair.data_term(options, mapping)) / outcome.pair.unit
        energy = penalties + _mean_float_cost(arrays, options, outcome)
    if part.start and not options.reverse:
        mapping = mapping + np.array([part.start, 0], np.int32)
    lower_bound = None if bound is None else min(bound / outcome.pair.unit, energy)
    grids = pair.probe.shape[1::-1], pair.reference.shape[1::-1]
    built_in = isinstance(probe, Face)
    return Alignment(
        algorithm.name,
        options,
        probe,
        reference,
        energy,
        mapping,
        outcome.part,
        lower_bound,
        grids,
        built_in,
        outcome,
    )


def _grid(face: Face, options: Options) -> Grid:
    """A face's descriptors, kept for as long as the face is."""
    known, key = _grids.setdefault(face, {}), (options.features, options.grid)
    if key not in known:
        known[key] = face_grid(face.crop, options)
    return known[key]


def _mean_float_cost(arrays: tuple[NDArray[Any], NDArray[Any]], options: Options, outcome: Outcome) -> float:
    """Paper eq. 5 without rounding."""
    probe, reference = (np.require(array, np.float64, ["C", "W"]) for array in arrays)
    costs = np.empty(probe.shape[:2])
    float_costs(probe, reference, outcome.pair.metric(options), outcome.solution.mapping, costs)
    return float(np.minimum(costs, options.tau or np.inf).mean())


def _array_pair(probe: NDArray[Any], reference: NDArray[Any], options: Options) -> Pair:
    for array in (probe, reference):
        if (
            array.ndim != 3
            or not array.size
            or array.dtype.kind not in "buif"
            or array.shape[2:] != probe.shape[2:]
        ):
            raise InputError(
                "invalid_input", "Descriptor arrays have shape (rows, columns, depth), with one depth."
            )
        if max(array.shape[:2]) > limits.GRID_SIDE:
            raise too_large("The grid", f"{limits.GRID_SIDE} x {limits.GRID_SIDE}")
    if (depth := probe.shape[2]) > _MAX_DEPTH:
        raise too_large("The descriptor depth", str(_MAX_DEPTH))
    kind = np.float32 if probe.dtype == reference.dtype == np.float32 else np.float64
    probe, reference = (np.require(array, kind, ["C", "W"]) for array in (probe, reference))
    scale, centre = fit_range(probe, reference, euclidean=options.distance == "l2")
    if not np.isfinite(centre).all():
        raise InputError("invalid_input", "Descriptor arrays must not hold NaN or infinity.")
    weight = options.penalty * effective_scale(scale, depth, options)
    if weight >= 2:
        scale *= math.floor(weight) / weight  # a straight step's penalty is then free of rounding
    return Pair(
        quantise(probe, scale, centre),
        quantise(reference, scale, centre),
        effective_scale(scale, depth, options),
    )
