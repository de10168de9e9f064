"""The labelled faces that training starts from."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpcore.detection.detect import Detector
from warpcore.detection.load import load_face, load_subject
from warpcore.errors import InputError
from warpcore.imaging.face import Face

T = TypeVar("T")

Progress: TypeAlias = Callable[[str], None]

LEAST_PEOPLE = 8
"""Training needs this many people with two or more photos."""

_REPORT_EVERY = 100
_MOST_FACES, _MOST_OF_ONE = 1500, 10
_FEWEST_IN_COHORT, _MOST_IN_COHORT = 40, 8000


def load_labelled(
    photos: Sequence[tuple[str, Path]], detector: Detector | None, progress: Progress
) -> tuple[list[Face], list[str]]:
    """Return the faces and identities of those (identity, path) pairs that show a usable face."""
    check_enough([identity for identity, _ in photos])
    found = [
        (_face(path, detector), name) for name, path in reported("Finding faces", sorted(photos), progress)
    ]
    faces, identities = [face for face, _ in found if face], [name for face, name in found if face]
    check_enough(identities, f" {len(photos) - len(faces)} of the {len(photos)} photos had no usable face.")
    return faces, identities


def load_cohort(paths: Sequence[Path], detector: Detector | None, progress: Progress) -> list[Face]:
    """Return the usable faces in some unlabelled photos, or in an even sample of very many."""
    sample = at_most(_MOST_IN_COHORT, sorted(paths)) if paths else []
    faces = [
        face for path in reported("Finding the cohort", sample, progress) if (face := _face(path, detector))
    ]
    if len(faces) < _FEWEST_IN_COHORT:
        message = (
            f"A cohort needs {_FEWEST_IN_COHORT} usable faces, and has {len(faces)} in {len(paths)} photos."
        )
        raise InputError("too_few_faces", message)
    return faces


def _face(path: Path, detector: Detector | None) -> Face | None:
    try:
        return load_subject(path, detector) if detector else load_face(path, detect=False)
    except InputError:
        return None


def check_enough(identities: Sequence[str], remark: str = "") -> None:
    """Refuse too few people."""
    if (people := sum(count > 1 for count in Counter(identities).values())) < LEAST_PEOPLE:
        message = f"Training needs {LEAST_PEOPLE} people with two or more photos each, and has {people}."
        raise InputError("too_few_faces", message + remark)


def reported(stage: str, items: Sequence[T], progress: Progress) -> Iterator[T]:
    """Yield items, and say now and then how many are done."""
    for done, item in enumerate(items):
        if done % _REPORT_EVERY == 0:
            progress(f"{stage}: {done} of {len(items)}")
        yield item


def at_most(count: int, items: Sequence[T]) -> Sequence[T]:
    """Return evenly spaced items."""
    return items[:: -(-len(items) // count)]


def held_out(people: NDArray[np.intp], every: int) -> NDArray[np.bool_]:
    """Deal people out by their number of photos, which gives both parts some with several."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(people), kind="stable"))[people] % every == 1)


def bounded_sample(among: NDArray[np.bool_], people: NDArray[np.intp]) -> list[int]:
    """Choose among some faces, so as to bound the pairs and any one person's share of them."""
    own: dict[int, list[int]] = {}
    for face in np.flatnonzero(among).tolist():
        own.setdefault(int(people[face]), []).append(face)
    groups = sorted((photos[:_MOST_OF_ONE] for photos in own.values()), key=len, reverse=True)
    step = -(-sum(map(len, groups)) // _MOST_FACES)
    return [face for photos in groups[::step] for face in photos]
