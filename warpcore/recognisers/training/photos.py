"""The labelled faces that training starts from."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

from warpcore.detection.detect import Detector
from warpcore.detection.load import load_face, load_subject
from warpcore.errors import InputError
from warpcore.imaging.face import Face

T = TypeVar("T")

Progress: TypeAlias = Callable[[str], None]

LEAST_PEOPLE = 8
"""Training needs this many people with two or more photos."""

_REPORT_EVERY = 100


def load_labelled(
    photos: Sequence[tuple[str, Path]], detector: Detector | None, progress: Progress
) -> tuple[list[Face], list[str]]:
    """Return the faces and identities of those (identity, path) pairs that show a usable face."""
    check_enough([identity for identity, _ in photos])
    faces, identities = [], []
    for identity, path in reported("Finding faces", sorted(photos), progress):
        try:
            faces.append(load_subject(path, detector) if detector else load_face(path, detect=False))
        except InputError:
            continue
        identities.append(identity)
    check_enough(identities, f" {len(photos) - len(faces)} of the {len(photos)} photos had no usable face.")
    return faces, identities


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
