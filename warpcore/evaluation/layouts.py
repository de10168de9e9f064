"""Identification sets in their published layouts, split into references and probes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warpcore.evaluation.files import images, rows
from warpcore.evaluation.samples import Sample, data_error
from warpcore.imaging.geometry import Box

_AR_CONDITIONS = (
    *("neutral", "smile", "anger", "scream", "left light", "right light", "both lights"),
    *(
        f"{cover}{light}"
        for cover in ("sunglasses", "scarf")
        for light in ("", ", left light", ", right light")
    ),
)
AR_SPLITS = {  # the image numbers of the references and of the probes; 14 to 26 are session 2
    "ar-occlusions": ([1], [8, 11, 21, 24]),
    "ar-expressions": ([1], [2, 3, 4, 15, 16, 17]),
    "ar-thesis": (range(1, 8), range(14, 21)),
}

_PIE_FRONTAL = 27
_PIE_PANS = {22: -62, 2: -44, 25: -44, 37: -31, 5: -16, 7: 0, 9: 0, 29: 17, 11: 32, 14: 46, 31: 47, 34: 66}


class Split(NamedTuple):
    """What is enrolled, and what is searched for."""

    references: list[Sample]
    probes: list[Sample]


def by_person(data: Path) -> dict[str, list[Path]]:
    """Return the images in each person's folder."""
    people = defaultdict(list)
    for path in images(data):
        if len(parts := path.relative_to(data).parts) > 1:
            people[parts[0]].append(path)
    if not people:
        raise data_error(f"{data} needs a folder of images for each person.")
    return people


def folders(data: Path, references: int, probes: int | None) -> Split:
    """Enroll each person's first images, and probe with the next ones."""
    people = [[Sample(path, name) for path in paths] for name, paths in by_person(data).items()]
    return Split(
        [sample for person in people for sample in person[:references]],
        [sample for person in people for sample in person[references:][:probes]],
    )


def ar_face(data: Path, references: Sequence[int], probes: Sequence[int]) -> Split:
    """Take everyone who has all the needed images."""
    people: dict[str, dict[int, Sample]] = defaultdict(dict)
    for path, found in _named(data, r"(?:^|/)([mwf])-(\d+)-(\d+)\.\w+$", "m-001-1.raw or W-001-14.bmp"):
        name, number = f"{found[1].lower()}-{int(found[2]):03}", int(found[3])
        session, condition = divmod(number - 1, len(_AR_CONDITIONS))
        groups = (("condition", f"{_AR_CONDITIONS[condition]}, session {session + 1}"),)
        people[name][number] = Sample(path, name, groups)
    complete = [people[name] for name in sorted(people) if people[name].keys() >= {*references, *probes}]
    if not complete:
        raise data_error(f"Nobody in {data} has all of the images numbered {[*references, *probes]}.")
    return Split(*([person[n] for person in complete for n in numbers] for numbers in (references, probes)))


def pie(data: Path) -> Split:
    """Enroll the neutral frontal image and probe with the other cameras, without glasses if possible."""
    neutral = _named(data, r"([^/]+)/expression/N_[GW]_(\d+)\.\w+$", "04000/expression/N_W_27.ppm")
    split = Split([], [])
    # N_W sorts after N_G, and so replaces it.
    for (name, camera), path in {(found[1], int(found[2])): path for path, found in neutral}.items():
        if camera == _PIE_FRONTAL:
            split.references.append(Sample(path, name))
        elif camera in _PIE_PANS:
            pose = "near profile" if abs(_PIE_PANS[camera]) > 40 else "near frontal"
            groups = ("pose", pose), ("pan", str(_PIE_PANS[camera])), ("camera", f"{camera:02}")
            split.probes.append(Sample(path, name, groups))
    return split


def pointing04(data: Path) -> Split:
    """Enroll the first series' frontal image, and probe with all others."""
    split = Split([], [])
    for path, found in _named(
        data, r"person(?:ne)?(\d\d)(\d)\d\d([+-]\d+)([+-]\d+)\.\w+$", "person01146+0+0.jpg"
    ):
        series, tilt, pan = map(int, found.groups()[1:])
        turn = max(abs(tilt), abs(pan))
        pose = "60-90" if turn > 45 else "15-45" if turn else "0"
        groups = ("pose", pose), ("pan", str(pan)), ("tilt", str(tilt))
        sample = Sample(path, found[1], groups, _pointing_box(path.with_suffix(".txt")))
        (split.references if series == 1 and not turn else split.probes).append(sample)
    return split


def with_eyes(split: Split, path: Path) -> Split:
    """Add eye coordinates from lines of `image x y x y`; an image is named by the end of its path."""
    table = {}
    for place, (name, *fields) in rows(path):
        x0, y0, x1, y1 = _numbers(fields, 4, f"{place}: expected an image's name, then x y x y of its eyes.")
        table[re.sub(r"\.\w+$", "", name.replace("\\", "/")).lower()] = sorted([(x0, y0), (x1, y1)])

    def placed(sample: Sample) -> Sample:
        parts = sample.path.with_suffix("").parts
        for start in range(len(parts)):
            if eyes := table.get("/".join(parts[start:]).lower()):
                return sample._replace(eyes=(eyes[0], eyes[1]))
        raise data_error(f"{path} has no line for {sample.path}.")

    return Split(*([placed(sample) for sample in samples] for samples in split))


def _named(data: Path, pattern: str, example: str) -> Iterator[tuple[Path, re.Match[str]]]:
    matches = [(path, re.search(pattern, path.as_posix(), re.IGNORECASE)) for path in images(data)]
    if not any(found for _, found in matches):
        raise data_error(f"{data} holds no image with a name like {example}.")
    return ((path, found) for path, found in matches if found)


def _numbers(fields: list[str], count: int, complaint: str) -> list[float]:
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise data_error(complaint)
    return numbers


def _pointing_box(path: Path) -> Box:
    fields = [field for _, row in rows(path) for field in row][-4:]
    x, y, width, height = _numbers(fields, 4, f"{path} must end with the face's centre, width and height.")
    return Box(x - width / 2, y - height / 2, width, height)
