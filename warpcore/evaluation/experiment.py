"""What can be asked of an evaluation, and its checking."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warpcore.algorithms.options import Options
from warpcore.algorithms.table import ALGORITHMS
from warpcore.errors import explain_invalid, invalid_option
from warpcore.evaluation.layouts import AR_SPLITS
from warpcore.evaluation.samples import Occlusion
from warpcore.recognition.query import CASCADE, Choice, parse_query

_COMMON = {"protocol", "data", "algorithm", "detect", "occlude"}
_RANKED = {"eyes", "people", "only", "ranks"}
_VIEW = {"pairs", "train_data", "cross_validate"}

PROTOCOLS = {
    "lfw-view1": _VIEW,
    "lfw-view2": _VIEW,
    "lfw-train": {"pairs"},
    "identify": _RANKED - {"only"} | {"references", "probes"},
    **dict.fromkeys([*AR_SPLITS, "pie", "pointing04"], _RANKED),
}
"""The settings that each protocol takes besides the common ones."""


class Experiment(BaseModel):
    """One algorithm on one protocol. docs/evaluation.md describes the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    protocol: str
    data: Path
    algorithm: str = "ctsdp"
    options: Options | None = None  # None for the cascade
    label: str = ""
    detect: bool | None = None  # by default, unless the data brings crops or boxes
    occlude: Occlusion = "none"
    pairs: Path | None = None
    train_data: Path | None = None
    cross_validate: bool = False
    eyes: Path | None = None
    people: str | None = Field(None, pattern=r"^[1-9]\d*-[1-9]\d*$")
    only: str | None = Field(None, pattern=r"^\w+=.+$")
    references: int = Field(1, ge=1)
    probes: int | None = Field(None, ge=1)
    ranks: int = Field(10, ge=1)

    def settings(self) -> dict[str, Any]:
        """Return what applies to the protocol and the algorithm, as JSON."""
        options = (
            self.options.model_dump(include=set(ALGORITHMS[self.algorithm].defaults)) if self.options else {}
        )
        return self.model_dump(mode="json", include=_COMMON | PROTOCOLS[self.protocol]) | {"options": options}


def experiments(given: Mapping[str, Any], sweeps: Sequence[str] = ()) -> list[Experiment]:
    """Return an experiment for each combination of the sweeps, each of which is `name=value,value`."""
    axes: dict[str, list[str]] = {}
    for sweep in sweeps:
        name, _, values = sweep.partition("=")
        name = name.replace("-", "_")
        if not values or name in axes or name == "protocol":
            raise invalid_option(f"Sweep each option once, as in penalty=0.05,0.1; not {sweep!r}.")
        axes[name] = list(dict.fromkeys(value.strip() for value in values.split(",")))
    combinations = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [_checked({**given, **swept}, swept) for swept in combinations]


def _checked(given: dict[str, Any], swept: dict[str, str]) -> Experiment:
    if (protocol := given["protocol"]) not in PROTOCOLS:
        raise invalid_option(f"There is no protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    settings = {name: value for name, value in given.items() if name in _COMMON | PROTOCOLS[protocol]}
    options = {name: value for name, value in given.items() if name not in settings}
    if misplaced := options.keys() & {*Experiment.model_fields, *Choice.model_fields}:
        raise invalid_option(f"{protocol} takes no option {min(misplaced)}.")
    if str(options.get("tau", "")).lower() == "none":
        options["tau"] = None
    algorithm = settings.get("algorithm", Experiment.model_fields["algorithm"].default)
    if (protocol, algorithm) == ("lfw-view2", CASCADE) and settings.get("occlude", "none") != "none":
        raise invalid_option(
            f"{CASCADE} takes no option occlude on lfw-view2, where it learns from the probes too."
        )
    label = " ".join(value if name == "algorithm" else f"{name}={value}" for name, value in swept.items())
    chosen = parse_query(options | {"algorithm": algorithm}, Choice).options
    try:
        return Experiment(**settings, options=chosen, label=label or algorithm)
    except ValidationError as error:
        raise invalid_option(explain_invalid(error.errors())) from None
