"""What a caller asks for: a way to compare faces, and how to decide."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warpcore import limits
from warpcore.errors import explain_invalid, invalid_option, unknown_option
from warpcore.recognisers.protocol import Recogniser
from warpcore.results import Liveness
from warpcore.search.by_energy import ByEnergy
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Method, Strictness
from warpcore.warping.table import ALGORITHMS

CASCADE = "cascade"
CASCADE_SUMMARY = "Warp each face onto a mean face, describe it as a signature, and scan the signatures."
IDENTIFY_RATE = 0.01
VERIFY_RATE = 0.001


class CompareFields(BaseModel):
    """The fields of an explain request, besides the algorithm's options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    algorithm: str = Field(CASCADE, json_schema_extra={"enum": [CASCADE, *ALGORITHMS]})
    false_match_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        description=f"How often a stranger matches: {VERIFY_RATE} in verify, {IDENTIFY_RATE} in identify.",
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="The least score that matches, in place of a rate."
    )


class VerifyFields(CompareFields):
    """The fields of a verify request, besides the algorithm's options."""

    liveness: Literal["off", "passive"] = Field(
        "off", description="With `passive`, a face that looks like a print or a screen is `not_live`."
    )


class IdentifyFields(VerifyFields):
    """The fields of an identify request, besides the algorithm's options."""

    search: Literal["exact", "fast"] | None = Field(
        None, description="Not for `cascade`. The default is `exact`."
    )
    top_k: int = Field(5, ge=1, le=limits.TOP_K, description="How many identities to rank.")


class Query(NamedTuple):
    """A checked request."""

    warping: ByEnergy | None  # None stands for the signatures of whichever recogniser is in use
    strictness: Strictness
    top_k: int = 1
    liveness: Liveness = "off"

    def method(self, recogniser: Callable[[], Recogniser]) -> Method[Any]:
        """Return the way to compare. The recogniser is looked up only if it is needed."""
        return self.warping or BySignature(recogniser())


def parse_query(given: dict[str, Any], kind: type[CompareFields]) -> Query:
    """Check a request's fields, or raise an error that names the bad one."""
    try:
        fields = kind.model_validate({name: given[name] for name in kind.model_fields if name in given})
    except ValidationError as error:
        raise invalid_option(explain_invalid(error.errors())) from None
    if fields.threshold is not None and fields.false_match_rate is not None:
        raise invalid_option("Give either threshold or false_match_rate, not both.")
    search, top_k, rate = None, 1, VERIFY_RATE
    if isinstance(fields, IdentifyFields):
        search, top_k, rate = fields.search, fields.top_k, IDENTIFY_RATE
    options = {name: value for name, value in given.items() if name not in kind.model_fields}
    warping = _warping(fields.algorithm, options, search, kind)
    liveness = fields.liveness if isinstance(fields, VerifyFields) else "off"
    return Query(warping, Strictness(fields.false_match_rate or rate, fields.threshold), top_k, liveness)


@functools.cache
def _known(kind: type[CompareFields]) -> set[str]:
    return {*kind.model_fields, "detect", *(option for row in ALGORITHMS.values() for option in row.defaults)}


def _warping(
    name: str, options: dict[str, Any], search: str | None, kind: type[CompareFields]
) -> ByEnergy | None:
    if name != CASCADE and name not in ALGORITHMS:
        raise invalid_option(
            f"There is no algorithm {name!r}. Choose from {CASCADE}, {', '.join(ALGORITHMS)}."
        )
    if unknown := sorted(options.keys() - _known(kind)):
        raise unknown_option(unknown[0], _known(kind))
    if name in ALGORITHMS:
        return ByEnergy(ALGORITHMS[name], ALGORITHMS[name].options(**options), search == "fast")
    if misplaced := [*options, *(["search"] if search else [])]:
        raise invalid_option(
            f"{CASCADE} takes no option {misplaced[0]}. Name one of the papers' algorithms to set options."
        )
    return None
