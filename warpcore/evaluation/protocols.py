"""Running experiments from their data to their reports."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from warpcore.detection.detect import Detector
from warpcore.evaluation.error_rates import RateTrial
from warpcore.evaluation.experiment import experiments
from warpcore.evaluation.identification import GalleryTrial
from warpcore.evaluation.reports import Report
from warpcore.evaluation.stages import Progress, Stages
from warpcore.evaluation.verification import PARTS, PairTrial
from warpcore.imaging.face import CROP_SIDE
from warpcore.settings import Settings
from warpcore.warping.descriptors import Descriptor, apply

Trial: TypeAlias = PairTrial | GalleryTrial | RateTrial

_TRIALS: dict[str, type[Trial]] = {"rates": RateTrial, **dict.fromkeys(PARTS, PairTrial)}


def evaluate(
    protocol: str,
    data: str | os.PathLike[str],
    *,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda stage, done, total: None,
    finished: Callable[[Report], object] = lambda report: None,
    settings: Settings | None = None,
    **options: Any,
) -> list[Report]:
    """Measure accuracy on a data set, going on from where an identical run was interrupted.

    Args:
        protocol: Such as `rates` for your own photos, or `lfw-view2`. See docs/evaluation.md.
        data: The data set's folder.
        sweep: Values to try for some of the `options`. Each combination gives a report.
        jobs: How many threads; by default one for each core.
        progress: Is given a stage's name, the steps done and the steps in all.
        finished: Is given each report as soon as it is whole, so that a stopped sweep loses none.
        settings: Says where the models and the journal are; by default those of the environment.
        options: An `algorithm` with its own options, or `cascade` with a `recogniser`;
            and the protocol's options, such as `detect`, `occlude` and `references`. `features` may be a
            function from a 64x64 grey image to an array (rows, columns, depth), or its `module:function`.

    Example:
        >>> reports = warpcore.evaluate("identify", "orl", sweep={"context": [1, 5]})  # doctest: +SKIP
        >>> [report.result.error.value for report in reports]  # doctest: +SKIP
    """
    settings = settings or Settings()
    chosen = experiments(options | {"protocol": protocol, "data": data}, sweep or {})
    # Reading every trial first reports a mistake in the last one before hours go into the others.
    trials = [_TRIALS.get(experiment.protocol, GalleryTrial).read(experiment) for experiment in chosen]
    methods = [experiment.method(settings.model_dir) for experiment in chosen]
    detector = Detector.open(settings.model_dir) if any(trial.detect for trial in trials) else None
    journal = settings.data_dir / "evaluations" / f"{_fingerprint(trials, settings.model_dir)}.jsonl"
    stages, reports = Stages(jobs or settings.threads, progress, journal), []
    for trial, method in zip(trials, methods, strict=True):
        used = detector if trial.detect else None
        found = {"detect": trial.detect, "detector": used and used.name}
        result = trial.run(method, used, stages)
        reports.append(Report(trial.experiment.label, trial.experiment.settings(method) | found, result))
        finished(reports[-1])
    journal.unlink(missing_ok=True)
    return reports


def _fingerprint(trials: Sequence[Trial], model_dir: Path) -> str:
    """Name a run after all that its results depend on: settings, lists, photos, models and code."""
    code = [path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".npz")]
    files = {sample.path for trial in trials for sample in trial.samples}.union(code, model_dir.glob("[!.]*"))
    states = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(files) if path.exists()]
    own = [_behaviour(descriptor) for trial in trials if (descriptor := trial.experiment.descriptor)]
    return hashlib.sha256(repr((trials, states, own)).encode(errors="replace")).hexdigest()[:20]


def _behaviour(descriptor: Descriptor) -> tuple[str, float]:
    """What a descriptor makes of a fixed image, and the age of its module."""
    image = np.random.default_rng(0).integers(0, 256, (CROP_SIDE, CROP_SIDE), np.uint8)
    source = getattr(inspect.getmodule(descriptor), "__file__", None)
    values = hashlib.sha256(apply(descriptor, image, CROP_SIDE).tobytes()).hexdigest()
    return values, Path(source).stat().st_mtime if source and Path(source).exists() else 0
