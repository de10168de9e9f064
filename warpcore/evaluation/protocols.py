"""Running experiments from their data to their reports."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpcore.algorithms.table import ALGORITHMS
from warpcore.evaluation.experiment import Experiment
from warpcore.evaluation.identification import GalleryTrial
from warpcore.evaluation.methods import Cascade, Method, Warping
from warpcore.evaluation.reports import Report
from warpcore.evaluation.runner import Progress, Runner
from warpcore.evaluation.verification import PARTS, PairTrial
from warpcore.imaging.detect import Detector
from warpcore.recognition import models
from warpcore.settings import Settings


def evaluate(experiments: Sequence[Experiment], progress: Progress, jobs: int | None = None) -> list[Report]:
    """Run experiments, going on from where an identical run was interrupted."""
    settings = Settings()
    detector = Detector.open(settings.model_dir)
    # Reading every trial first reports a mistake in the last one before hours go into the others.
    trials = [PairTrial.read(e) if e.protocol in PARTS else GalleryTrial.read(e) for e in experiments]
    journal = settings.data_dir / "evaluations" / f"{_fingerprint(trials, settings.model_dir)}.jsonl"
    runner, reports = Runner(jobs or settings.threads, progress, journal), []
    for trial in trials:
        result = trial.run(_method(trial.experiment, settings), detector if trial.detect else None, runner)
        used = {"detect": trial.detect, "detector": detector.name if trial.detect else None}
        reports.append(Report(trial.experiment.label, trial.experiment.settings() | used, result))
    journal.unlink(missing_ok=True)
    return reports


def _method(experiment: Experiment, settings: Settings) -> Method[Any]:
    if experiment.options:
        return Warping(ALGORITHMS[experiment.algorithm], experiment.options)
    return Cascade(models.current(settings.model_dir))


def _fingerprint(trials: Sequence[PairTrial | GalleryTrial], model_dir: Path) -> str:
    """Name a run after all that its results depend on: settings, lists, photos, models and code."""
    code = [path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".npz")]
    files = {sample.path for trial in trials for sample in trial.samples}.union(code, model_dir.glob("*"))
    states = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(files) if path.exists()]
    return hashlib.sha256(repr((trials, states)).encode(errors="replace")).hexdigest()[:20]
