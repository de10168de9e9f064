"""LFW's protocols: same person or not, pair by pair."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from warpcore.detection.detect import Detector
from warpcore.evaluation import lfw, metrics
from warpcore.evaluation.experiment import Experiment
from warpcore.evaluation.lfw import PhotoPair
from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.reports import PairScore, Verification
from warpcore.evaluation.samples import Sample, load, load_template
from warpcore.evaluation.stages import Stages
from warpcore.search.method import Method, Strictness, verify_against

PARTS: dict[str, lfw.Part] = {"lfw-train": "train", "lfw-view1": "test", "lfw-view2": "folds"}

_HINT = " The threshold needs them: name their folder with --train-data, or use --cross-validate."


@dataclass(frozen=True)
class PairTrial:
    """The pairs of an experiment."""

    experiment: Experiment
    tested: list[PhotoPair]
    training: list[PhotoPair]  # for the threshold; without any it is cross-validated
    detect: bool

    @classmethod
    def read(cls, experiment: Experiment) -> "PairTrial":
        """Read the lists and find every photo."""
        data, given, part = experiment.data, experiment.pairs, PARTS[experiment.protocol]
        folders = [data, *filter(None, [experiment.train_data])]
        tested, training = lfw.locate(lfw.find_pairs(data, given, part), folders), []
        # The scores of people whom a method has learned from would mislead.
        if not experiment.learned and part != "train" and not experiment.cross_validate:
            listed = lfw.find_pairs(data, given.parent if given and given.is_file() else given, "train")
            training = lfw.locate(listed, folders, _HINT)
        tested, training = (
            [pair._replace(probe=pair.probe._replace(occlusion=experiment.occlude)) for pair in pairs]
            for pairs in (tested, training)
        )
        detect = not lfw.is_lfwcrop(data) if experiment.detect is None else experiment.detect
        return cls(experiment, tested, training, detect)

    @property
    def samples(self) -> list[Sample]:
        """Every photo that is read."""
        return [sample for pair in self.training + self.tested for sample in (pair.probe, pair.reference)]

    def run(self, method: Method[Any], detector: Detector | None, stages: Stages) -> Verification:
        """Choose the threshold, then score and judge the tested pairs."""
        if self.experiment.learned and self.experiment.protocol == "lfw-view2":
            return self._relearn(detector, stages)
        label, threshold = self.experiment.label, None
        if self.training:
            scores = stages.resumable(f"{label}: threshold", partial(_score, method, detector), self.training)
            threshold = metrics.best_threshold(
                np.array(scores), np.array([pair.same for pair in self.training])
            )
        scores = stages.resumable(f"{label}: pairs", partial(_score, method, detector), self.tested)
        return Verification.of(self.tested, np.array(scores), threshold)

    def _relearn(self, detector: Detector | None, stages: Stages) -> Verification:
        """Learn a model for each fold, because the shipped model knows some of view 2's people."""
        from warpcore.evaluation import refit  # no other protocol needs the training code

        label, samples = self.experiment.label, sorted(set(self.samples))
        loaded = stages.map(f"{label}: faces", partial(load, detector=detector), samples)
        faces = {sample.path.stem: face for sample, face in zip(samples, loaded, strict=True) if face}
        pairs = [lfw.Listed(p.probe.path.stem, p.reference.path.stem, p.same, p.fold) for p in self.tested]
        scores, folds = refit.fold_results(
            faces, pairs, lambda step: stages.progress(f"{label}: {step}", 0, 1)
        )
        without_face = sum(pair.probe not in faces or pair.reference not in faces for pair in pairs)
        return Verification(
            Rate.mean(list(folds.values()), len(pairs)), without_face, PairScore.listed(self.tested, scores)
        )


def _score(method: Method[Any], detector: Detector | None, pair: PhotoPair) -> float:
    probe, reference = (load_template(sample, method, detector) for sample in (pair.probe, pair.reference))
    if probe is None or reference is None:
        return math.nan
    return verify_against(method, probe, [reference], Strictness(1, threshold=0)).score
