"""What a caller asks for: an algorithm with its options, and how to decide."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warpcore import limits
from warpcore.algorithms.options import Options
from warpcore.algorithms.table import ALGORITHMS
from warpcore.errors import explain_invalid, invalid_option
from warpcore.results import Decision, Verdict

CASCADE = "cascade"
CASCADE_SUMMARY = "Scan signatures, warp a shortlist pairwise, and fuse both into a calibrated score."
IDENTIFY_RATE = 0.01
VERIFY_RATE = 0.001


class Choice(BaseModel):
    """The fields of a verify request, besides the algorithm's options."""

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


class SearchChoice(Choice):
    """The fields of an identify request, besides the algorithm's options."""

    search: Literal["exact", "fast"] | None = Field(
        None, description="Not for `cascade`. The default is `exact`."
    )
    top_k: int = Field(5, ge=1, le=limits.TOP_K, description="How many identities to rank.")


class Query(SearchChoice):
    """A checked request."""

    options: Options | None = None  # None for the cascade


def parse_query(given: dict[str, Any], kind: type[Choice]) -> Query:
    """Check a request's fields, or raise an error that names the bad one."""
    try:
        choice = kind(**{name: value for name, value in given.items() if name in kind.model_fields})
    except ValidationError as error:
        raise invalid_option(explain_invalid(error.errors())) from None
    rest = {name: value for name, value in given.items() if name not in kind.model_fields}
    if choice.threshold is not None and choice.false_match_rate is not None:
        raise invalid_option("Give either threshold or false_match_rate, not both.")
    if choice.algorithm in ALGORITHMS:
        return Query(**dict(choice), options=ALGORITHMS[choice.algorithm].options(**rest))
    if choice.algorithm != CASCADE:
        raise invalid_option(
            f"There is no algorithm {choice.algorithm!r}. Choose from {CASCADE}, {', '.join(ALGORITHMS)}."
        )
    if unknown := [*rest, *(["search"] if given.get("search") else [])]:
        raise invalid_option(
            f"{CASCADE} takes no option {unknown[0]}. Name one of the papers' algorithms to set options."
        )
    return Query(**dict(choice))


def decide(score: float | None, threshold: float | None) -> Decision:
    """Judge the best score, which is None in an empty gallery."""
    if score is None:
        return "no_match"
    if threshold is None:
        return "uncalibrated"
    return "match" if score >= threshold else "no_match"


def verdict(score: float, energy: float, threshold: float | None) -> Verdict:
    """Judge one comparison."""
    decision = decide(score, threshold)
    same = None if decision == "uncalibrated" else decision == "match"
    return Verdict(same=same, decision=decision, score=score, energy=energy, threshold=threshold)
