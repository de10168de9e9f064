"""Same person or not."""

from pathlib import Path
from typing import Any

from warpcore.detection.detect import Detector
from warpcore.detection.load import load_pair
from warpcore.errors import invalid_option, naming
from warpcore.imaging.decode import Source
from warpcore.imaging.face import Face
from warpcore.recognisers import table
from warpcore.results import Verdict
from warpcore.search.liveness import checked_verdict
from warpcore.search.method import Method, usable, verify_against
from warpcore.search.query import CASCADE, Query, VerifyFields, parse_query
from warpcore.settings import Settings


def verify(
    a: Source | Face,
    b: Source | Face,
    *,
    detect: bool = True,
    recogniser: str | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Verdict:
    """Say whether two faces, or the faces in two images, show the same person.

    Args:
        a, b: Each a `Face`, a path, bytes, or an array of shape (rows, columns) or (rows, columns, 3).
        detect: False takes each whole image as a ready crop.
        recogniser: For `cascade`; by default the best one that is installed.
        settings: Says where the models are; by default those of the environment.
        options: `algorithm` (by default `cascade`), that algorithm's own options, either
            `false_match_rate` (by default 0.001) or `threshold`, and `liveness` (`off` or `passive`).

    Example:
        >>> warpcore.verify("passport.jpg", "selfie.jpg", false_match_rate=0.0001).same  # doctest: +SKIP
        True
    """
    query, model_dir = parse_query(options, VerifyFields), (settings or Settings()).model_dir
    method = pair_method(query, model_dir, recogniser)
    faces = load_pair((a, b), detect=detect, detector=Detector.open(model_dir))
    return checked_verdict(verify_pair(faces, method, query), query, model_dir, (a, b), faces)


def pair_method(query: Query, model_dir: Path, recogniser: str | None) -> Method[Any]:
    """Return the way to compare two faces that belong to no gallery."""
    if query.warping and recogniser:
        raise invalid_option(f"Only {CASCADE} takes a recogniser.")
    return query.method(lambda: table.current(model_dir, recogniser))


def verify_pair(faces: tuple[Face, Face], method: Method[Any], query: Query) -> Verdict:
    """Judge a probe against one reference."""
    for face, which in zip(faces, ("First image", "Second image"), strict=True):
        with naming(which):
            usable(method, face)
    probe, reference = method.templates(faces)
    return verify_against(method, probe, [reference], query.strictness)
