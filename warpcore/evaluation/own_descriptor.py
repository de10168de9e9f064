"""Searching with a researcher's own descriptor."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from warpcore.imaging.face import Face
from warpcore.search.by_energy import ByEnergy, Crop
from warpcore.warping.alignment import warp_arrays
from warpcore.warping.descriptors import Descriptor, apply


@dataclass(frozen=True, eq=False)
class _DescribedCrop(Crop):
    descriptor: Descriptor

    @functools.cached_property
    def descriptors(self) -> NDArray[Any]:
        return apply(self.descriptor, self.pixels, self.options.grid)


@dataclass(frozen=True)
class ByOwnDescriptor(ByEnergy):
    """Gives the energies of `warp`. Each pair is rounded to bytes on its own scale, so none is pruned."""

    descriptor: Descriptor = field(kw_only=True)

    def templates(self, faces: Sequence[Face]) -> list[Crop]:
        return [_DescribedCrop(face.crop, self.options, self.descriptor) for face in faces]

    def warp(self, probe: NDArray[Any], reference: NDArray[Any], ceiling: float) -> float:
        return warp_arrays(probe, reference, self.algorithm, self.options).energy

    def threshold(self, probe: Crop, references: Sequence[Crop], rate: float, faces: int) -> None:
        return None
