"""Reading LFW's pairs: LFWcrop's lists, or the official files."""

import re
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from warpcore.evaluation.files import images, rows
from warpcore.evaluation.samples import Sample, data_error

Part: TypeAlias = Literal["train", "test", "folds"]
"""View 1's training pairs, its test pairs, or view 2."""

_OFFICIAL = {"train": "pairsDevTrain.txt", "test": "pairsDevTest.txt", "folds": "pairs.txt"}
_LISTS = {"train": "dv_train_same.txt", "test": "dv_test_same.txt", "folds": "[0-9][0-9]_test_same.txt"}


class Listed(NamedTuple):
    """Two photos by name, such as Ada_Lovelace_0001."""

    probe: str
    reference: str
    same: bool
    fold: int


class PhotoPair(NamedTuple):
    """Two photos, and whether they show one person."""

    probe: Sample
    reference: Sample
    same: bool
    fold: int


def is_lfwcrop(data: Path) -> bool:
    """Whether a folder has LFWcrop's layout."""
    return (data / "faces").is_dir() and (data / "lists").is_dir()


def find_pairs(data: Path, given: Path | None, part: Part) -> list[Listed]:
    """Read a part from the given file or folder, or else from the lists that come with the data."""
    if given and not given.is_dir():
        return read_official(given)
    if not given and is_lfwcrop(data):
        return read_lists(data / "lists", part)
    for folder in [given] if given else [data, data.resolve().parent]:
        if (folder / _OFFICIAL[part]).is_file():
            return read_official(folder / _OFFICIAL[part])
    raise data_error(f"There is no {_OFFICIAL[part]} in {given or data}. Name its folder with --pairs.")


def read_lists(folder: Path, part: Part) -> list[Listed]:
    """Read LFWcrop's lists: a file of same and a file of different people for each fold."""
    pairs = []
    for fold, path in enumerate(sorted(folder.glob(_LISTS[part]))):
        for same in (True, False):
            for place, fields in rows(path if same else path.with_name(path.name.replace("_same", "_diff"))):
                if len(fields) != 2:
                    raise data_error(f"{place}: expected the names of two images.")
                pairs.append(Listed(fields[0], fields[1], same, fold))
    if len({pair.same for pair in pairs}) < 2:
        raise data_error(f"{folder} lacks the pairs of {_LISTS[part]} or of its _diff list.")
    return pairs


def read_official(path: Path) -> list[Listed]:
    """Read a header, `size` or `folds size`, and then that many pairs of each kind for each fold."""
    lines = rows(path)
    place, header = next(lines, (str(path), []))
    if not 1 <= len(header) <= 2 or not all(map(_count, header)):
        raise data_error(f"{place}: expected a header that counts the pairs, such as '10 300' or '500'.")
    folds, size = [1, *map(_count, header)][-2:]
    pairs = [_pair(place, fields, index // (2 * size)) for index, (place, fields) in enumerate(lines)]
    if len(pairs) != 2 * size * folds:
        raise data_error(f"{path} holds {len(pairs)} pairs, where its header promises {2 * size * folds}.")
    for (fold, _), count in Counter((pair.fold, pair.same) for pair in pairs).items():
        if count != size:
            raise data_error(f"{path}: fold {fold + 1} needs {size} pairs of one person and {size} of two.")
    return pairs


def locate(pairs: list[Listed], folders: list[Path], hint: str = "") -> list[PhotoPair]:
    """Find each photo by its name, at any depth in the folders."""
    paths: dict[str, Path] = {}
    for folder in folders:
        found: dict[str, Path] = {}
        for path in images(folder):
            if found.setdefault(path.stem, path) != path:
                raise data_error(
                    f"{found[path.stem]} and {path} have one name. Give the folder of one of them."
                )
        paths = found | paths
    if missing := sorted({name for pair in pairs for name in (pair.probe, pair.reference)} - paths.keys()):
        raise data_error(
            f"{len(missing)} of the listed photos, such as {missing[0]}, are not in {folders[0]}.{hint}"
        )
    samples = {name: Sample(path, name.rpartition("_")[0]) for name, path in paths.items()}
    return [PhotoPair(samples[pair.probe], samples[pair.reference], pair.same, pair.fold) for pair in pairs]


def _count(field: str) -> int:
    """Return a whole number, which a table library may have saved as 3.0; or else 0."""
    return int(float(field)) if re.fullmatch(r"\d{1,9}(\.0+)?", field) else 0


def _pair(place: str, fields: list[str], fold: int) -> Listed:
    full = [*fields[:2], fields[0], fields[2]] if len(fields) == 3 else fields
    if len(full) != 4 or not _count(full[1]) or not _count(full[3]):
        given = " ".join(fields)[:80]
        raise data_error(
            f"{place}: expected 'name number number' or 'name number name number', not {given!r}."
        )
    return Listed(
        f"{full[0]}_{_count(full[1]):04}", f"{full[2]}_{_count(full[3]):04}", full[0] == full[2], fold
    )
