"""Closed-set identification: where each probe's identity ranks in a gallery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warpcore.detection.detect import Detector
from warpcore.evaluation import layouts
from warpcore.evaluation.experiment import Experiment
from warpcore.evaluation.layouts import Split
from warpcore.evaluation.reports import Identification
from warpcore.evaluation.samples import Sample, data_error, load_template
from warpcore.evaluation.stages import Stages
from warpcore.search.method import Method
from warpcore.search.ranking import Numbers


class Enrolled(NamedTuple):
    """A gallery in memory."""

    templates: list[Any]
    identities: Numbers
    numbers: dict[str, int]  # of the identities, from 1

    @classmethod
    def of(cls, faces: Sequence[tuple[str, Any]]) -> "Enrolled":
        """Enroll (identity, template) pairs."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(name for name, _ in faces), 1)}
        return cls([face for _, face in faces], np.array([numbers[name] for name, _ in faces]), numbers)

    def rank(self, method: Method[Any], probe: Any, identity: str, depth: int) -> int | None:
        """Return where the product's search ranks an identity, or None if that is beyond the depth."""
        if identity not in self.numbers:
            return None
        # The person's own faces come first, which gives a tight bound early. They lose every tie.
        own = self.identities == self.numbers[identity]
        order = np.argsort(~own, kind="stable")
        serials = order + own[order] * len(order)
        templates = [self.templates[face] for face in order]
        hits = method.nearest(probe, templates, serials, self.identities[order], depth)[:depth]
        return next((rank for rank, hit in enumerate(hits, 1) if hit.serial >= len(order)), None)


@dataclass(frozen=True)
class GalleryTrial:
    """The references and probes of an experiment."""

    experiment: Experiment
    split: Split
    detect: bool

    @classmethod
    def read(cls, experiment: Experiment) -> "GalleryTrial":
        """Find the photos, and keep those that the experiment asks for."""
        references, probes = _whole_set(experiment)
        people = list(dict.fromkeys(sample.identity for sample in references))
        if absent := {probe.identity for probe in probes}.difference(people):
            raise data_error(f"Person {min(absent)} has no reference image in {experiment.data}.")
        if experiment.people:
            first, last = map(int, experiment.people.split("-"))
            kept = set(people[first - 1 : last])
            references, probes = (
                [s for s in samples if s.identity in kept] for samples in (references, probes)
            )
        if experiment.only:
            probes = [probe for probe in probes if tuple(experiment.only.split("=", 1)) in probe.groups]
        if not probes:
            raise data_error(f"No image in {experiment.data} is left to be a probe under these settings.")
        split = Split(references, [probe._replace(occlusion=experiment.occlude) for probe in probes])
        detect = not (experiment.eyes or probes[0].box) if experiment.detect is None else experiment.detect
        return cls(
            experiment, layouts.with_eyes(split, experiment.eyes) if experiment.eyes else split, detect
        )

    @property
    def samples(self) -> list[Sample]:
        """Every photo that is read."""
        return self.split.references + self.split.probes

    def run(self, method: Method[Any], detector: Detector | None, stages: Stages) -> Identification:
        """Enroll the references and rank each probe's identity."""
        (references, probes), label, depth = self.split, self.experiment.label, self.experiment.ranks

        describe = partial(load_template, method=method, detector=detector)
        described = zip(references, stages.map(f"{label}: references", describe, references), strict=True)
        gallery = Enrolled.of([(sample.identity, face) for sample, face in described if face is not None])

        def rank(sample: Sample) -> int | None:
            probe = describe(sample)
            return 0 if probe is None else gallery.rank(method, probe, sample.identity, depth)

        return Identification.of(
            probes, stages.resumable(f"{label}: probes", rank, probes), len(gallery.numbers), depth
        )


def _whole_set(experiment: Experiment) -> Split:
    if experiment.protocol == "identify":
        return layouts.folders(experiment.data, experiment.references, experiment.probes)
    if experiment.protocol in layouts.AR_SPLITS:
        return layouts.ar_face(experiment.data, *layouts.AR_SPLITS[experiment.protocol])
    return (layouts.pie if experiment.protocol == "pie" else layouts.pointing04)(experiment.data)
