"""Every option of the warping algorithms. `table` says which algorithm takes which."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from warpcore.features.table import FeatureName
from warpcore.kernels.steps import PenaltyKind
from warpcore.limits import GRID_SIDE, SERVICE_GRID_SIDE


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("must be odd")
    return value


class Options(BaseModel):
    """The settings of one comparison."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    features: FeatureName = Field("sift", description="The descriptor that is extracted from a face.")
    grid: int = Field(
        64, ge=4, le=SERVICE_GRID_SIDE, description="The side of the grid that a face's descriptors fill."
    )
    distance: Literal["l1", "l2"] = Field("l1", description="The norm between two descriptors.")
    context: Annotated[int, Field(ge=1, le=5), AfterValidator(_odd)] = Field(
        5, description="The side of the patch that a distance is averaged over: 1, 3 or 5."
    )
    tau: float | None = Field(None, gt=0, description="The occlusion threshold, a cap on each local cost.")
    reverse: bool = Field(False, description="Warp the probe onto the reference instead.")
    halves: bool = Field(False, description="Also try the reference's left and right half; keep the best.")
    penalty: float = Field(0.1, ge=0, le=1e6, description="The weight of the deformation penalty.")
    penalty_kind: PenaltyKind = Field("euclidean", description="How a deformation's size is measured.")
    warp_range: int = Field(8, ge=0, le=GRID_SIDE, description="The greatest displacement along each axis.")
    constraints: Literal["monotone", "general", "none"] = Field(
        "monotone", description="Hard limits on a step: no mirroring and no gaps; no gaps; or none."
    )
    skips: int = Field(1, ge=0, le=GRID_SIDE - 2, description="How many reference pixels a step may skip.")
    boundary: bool = Field(False, description="Map the probe's borders to the reference's borders.")
    deviation: bool = Field(False, description="Let each pixel leave its column by one pixel, freely.")
    strip_width: Annotated[int, Field(ge=1, lt=GRID_SIDE), AfterValidator(_odd)] = Field(
        1, description="How many reference columns one probe column may wander over; odd."
    )
    iterations: int = Field(1, ge=1, le=1000, description="The greatest number of iterations.")
    beam_width: int = Field(100, ge=1, le=10_000, description="How many partial alignments are kept.")
