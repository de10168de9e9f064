"""Same person or not."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpcore import cascade
from warpcore.algorithms.compare import face_grid, least_energy
from warpcore.algorithms.options import Options
from warpcore.algorithms.table import ALGORITHMS
from warpcore.imaging.decode import Source
from warpcore.imaging.detect import Detector
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import Pixels
from warpcore.imaging.load import load_pair
from warpcore.recognition import models
from warpcore.recognition.calibration import energy_score, energy_threshold
from warpcore.recognition.query import VERIFY_RATE, Choice, Query, parse_query, verdict
from warpcore.results import Verdict
from warpcore.settings import Settings


def verify(
    a: Source | Face,
    b: Source | Face,
    *,
    detect: bool = True,
    settings: Settings | None = None,
    **options: Any,
) -> Verdict:
    """Say whether two faces, or the faces in two images, show the same person.

    `options` are `algorithm` (by default `cascade`), that algorithm's own options, and either
    `false_match_rate` (by default 0.001) or `threshold`.
    """
    query, model_dir = parse_query(options, Choice), (settings or Settings()).model_dir
    return verify_pair(load_pair((a, b), detect=detect, detector=Detector.open(model_dir)), query, model_dir)


def verify_pair(faces: tuple[Face, Face], query: Query, model_dir: Path) -> Verdict:
    """Judge a probe against one reference."""
    probe, reference = faces
    if query.options:
        return verify_by_energy(probe.crop, [reference.crop], query, query.options)
    model = models.current(model_dir)
    return verify_by_cascade(model, probe, [cascade.template(model, reference)], query)


def verify_by_cascade(
    model: cascade.Model, probe: Face, references: Sequence[cascade.Template], query: Query
) -> Verdict:
    """Judge a probe against the best of one person's faces."""
    template = cascade.template(model, probe)
    best = max(cascade.compare(model, template, references, None), key=lambda match: match.score)
    threshold = query.threshold
    if threshold is None:
        rate = (query.false_match_rate or VERIFY_RATE) / len(references)
        threshold = cascade.threshold(model, rate, template, None)
    return verdict(best.score, best.energy, threshold)


def verify_by_energy(probe: Pixels, references: Sequence[Pixels], query: Query, options: Options) -> Verdict:
    """Judge a crop against the best of one person's crops."""
    grids = (face_grid(crop, options) for crop in references)
    energy = least_energy(ALGORITHMS[query.algorithm], face_grid(probe, options), grids, options)
    threshold = query.threshold
    if threshold is None:
        threshold = energy_threshold(
            query.algorithm, options, query.false_match_rate or VERIFY_RATE, len(references)
        )
    return verdict(energy_score(energy), energy, threshold)
