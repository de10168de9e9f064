"""What can be asked of an evaluation, and its checking."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from warpcore.errors import explain_invalid, invalid_option
from warpcore.evaluation.layouts import AR_SPLITS
from warpcore.evaluation.own_descriptor import ByOwnDescriptor
from warpcore.evaluation.samples import Occlusion
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Method
from warpcore.search.query import CASCADE, Query, VerifyFields, parse_query
from warpcore.search.verify import pair_method
from warpcore.warping.descriptors import Descriptor, imported, name_of

_COMMON = {"protocol", "data", "algorithm", "recogniser", "detect", "occlude"}
_RANKED = {"eyes", "people", "only", "ranks"}
_VIEW = {"pairs", "train_data", "cross_validate"}

PROTOCOLS = {
    "rates": {"labels", "rate", "trials"},
    "lfw-view1": _VIEW,
    "lfw-view2": _VIEW,
    "lfw-train": {"pairs"},
    "identify": _RANKED - {"only"} | {"references", "probes"},
    **dict.fromkeys([*AR_SPLITS, "pie", "pointing04"], _RANKED),
}
"""The settings that each protocol takes besides the common ones."""


class Experiment(BaseModel):
    """One algorithm on one protocol. docs/evaluation.md describes the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    protocol: str
    data: Path
    algorithm: str
    recogniser: str | None = None
    query: SkipValidation[Query] = Field(repr=False)
    descriptor: Descriptor | None = Field(None, repr=False)  # the user's own, in place of `features`
    options: dict[str, Any] = {}  # all that the algorithm takes, as JSON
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
    labels: Path | None = None
    rate: float | None = Field(None, gt=0, lt=1)
    trials: int | None = Field(None, ge=1)

    @property
    def learned(self) -> bool:
        """Whether the method has learned from labelled people, among them LFW's training people."""
        return self.query.warping is None

    def method(self, model_dir: Path) -> Method[Any]:
        """Return the way to compare faces."""
        if (warping := self.query.warping) and self.descriptor:
            return ByOwnDescriptor(warping.algorithm, warping.options, descriptor=self.descriptor)
        return pair_method(self.query, model_dir, self.recogniser)

    def settings(self, method: Method[Any]) -> dict[str, Any]:
        """Return what applies to the protocol and the algorithm, as JSON."""
        recogniser = method.recogniser.name if isinstance(method, BySignature) else None
        named = self.model_dump(mode="json", include={*_COMMON, *PROTOCOLS[self.protocol], "options"})
        return named | {"recogniser": recogniser}


def experiments(given: Mapping[str, Any], sweep: Mapping[str, Sequence[Any]]) -> list[Experiment]:
    """Return an experiment for each combination of the swept values."""
    for name, values in sweep.items():
        if isinstance(values, str) or not len(values) or name == "protocol":
            raise invalid_option(
                f"A sweep gives an option a list of values, which {name} cannot have or lacks."
            )
    axes = (dict.fromkeys(values) for values in sweep.values())
    combinations = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*axes)]
    chosen = [_checked({**given, **swept}, swept) for swept in combinations]
    # A label also names a stage of the journal, and two functions may have one name.
    labels = [experiment.label for experiment in chosen]
    return [
        experiment.model_copy(update={"label": f"{experiment.label} ({number})"})
        if labels.count(experiment.label) > 1
        else experiment
        for number, experiment in enumerate(chosen, 1)
    ]


def _checked(given: dict[str, Any], swept: dict[str, Any]) -> Experiment:
    if (protocol := given["protocol"]) not in PROTOCOLS:
        raise invalid_option(f"There is no protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    settings = {name: value for name, value in given.items() if name in _COMMON | PROTOCOLS[protocol]}
    options = {name: value for name, value in given.items() if name not in settings}
    if misplaced := options.keys() & {*Experiment.model_fields, *VerifyFields.model_fields}:
        raise invalid_option(f"{protocol} takes no option {min(misplaced)}.")
    if str(options.get("tau", "")).lower() == "none":
        options["tau"] = None
    if protocol == "rates" and settings.get("occlude", "none") != "none":
        raise invalid_option("rates takes no option occlude, since any photo may be a reference.")
    algorithm = settings.setdefault("algorithm", CASCADE if protocol == "rates" else "ctsdp")
    own = imported(options.get("features"))
    descriptor = own if callable(own) else None
    query = parse_query(
        options | {"algorithm": algorithm} | ({"features": "sift"} if descriptor else {}), VerifyFields
    )
    if warping := query.warping:
        options = warping.options.model_dump(include=set(warping.algorithm.defaults))
        options |= {"features": name_of(descriptor)} if descriptor else {}
    elif protocol == "lfw-view2":
        settings = _relearned(settings)
    shown = {name: name_of(value) if callable(value) else value for name, value in swept.items()}
    label = " ".join(
        str(value) if name == "algorithm" else f"{name}={value}" for name, value in shown.items()
    )
    try:
        return Experiment(
            **settings, query=query, descriptor=descriptor, options=options, label=label or algorithm
        )
    except ValidationError as error:
        raise invalid_option(explain_invalid(error.errors())) from None


def _relearned(settings: dict[str, Any]) -> dict[str, Any]:
    """View 2 shares people with the shipped models' training, so each fold learns a `codebook` anew."""
    if settings.get("occlude", "none") != "none":
        raise invalid_option(
            "cascade takes no option occlude on lfw-view2, where it learns from the probes too."
        )
    if settings.get("recogniser") not in (None, "codebook"):
        raise invalid_option("On lfw-view2 only codebook can learn from each fold. Test others on lfw-view1.")
    return settings | {"recogniser": "codebook"}
