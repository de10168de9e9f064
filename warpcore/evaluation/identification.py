"""Closed-set identification: where each probe's identity ranks in a gallery."""

from dataclasses import dataclass
from typing import Any

from warpcore.evaluation import layouts
from warpcore.evaluation.experiment import Experiment
from warpcore.evaluation.layouts import Split
from warpcore.evaluation.methods import Method
from warpcore.evaluation.reports import Identification
from warpcore.evaluation.runner import Runner
from warpcore.evaluation.samples import Sample, data_error, load
from warpcore.imaging.detect import Detector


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

    def run(self, method: Method[Any], detector: Detector | None, runner: Runner) -> Identification:
        """Enroll the references and rank each probe's identity."""
        (references, probes), label, depth = self.split, self.experiment.label, self.experiment.ranks

        def enroll(sample: Sample) -> tuple[str, Any] | None:
            face = load(sample, detector)
            return (sample.identity, method.prepare(face)) if face else None

        gallery = [entry for entry in runner.map(f"{label}: references", enroll, references) if entry]
        enrolled, ranker = {identity for identity, _ in gallery}, method.ranker(gallery, depth)

        def rank(sample: Sample) -> int | None:
            if not (face := load(sample, detector)):
                return 0
            return ranker(method.prepare(face), sample.identity) if sample.identity in enrolled else None

        return Identification.of(
            probes, runner.resumable(f"{label}: probes", rank, probes), len(enrolled), depth
        )


def _whole_set(experiment: Experiment) -> Split:
    if experiment.protocol == "identify":
        return layouts.folders(experiment.data, experiment.references, experiment.probes)
    if experiment.protocol in layouts.AR_SPLITS:
        return layouts.ar_face(experiment.data, *layouts.AR_SPLITS[experiment.protocol])
    return (layouts.pie if experiment.protocol == "pie" else layouts.pointing04)(experiment.data)
