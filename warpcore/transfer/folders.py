"""Telling one person's folder from a folder of people, where the paths leave that open.

`Ada/1.jpg, Ada/2.jpg` and `Team/Ann.jpg, Team/Bob.jpg` have the same shape. So do a person's folder with
a subfolder, and people's folders with a loose photo. A few faces from such a folder are compared.
"""

import collections
import itertools
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple, TypeAlias

from warpcore.imaging.files import IMAGE_SUFFIXES
from warpcore.recognisers import scores
from warpcore.transfer.sources import Entry, stem

Score: TypeAlias = Callable[[Entry, Entry], float | None]
"""Compares the faces in two files; None if either has no usable one."""

_SAMPLE = 6  # of a folder's files and subfolders
_FOLDERS = 20  # of many folders: if so many in a row each hold one person, the rest are taken to
# On LFW and ORL, 1% of pairs of strangers reach a similarity of 2, and over 90% of one person's pairs do.
_ALIKE = scores.score(2.0)
# Under 1% of one person's pairs there fall below these.
_UNLIKE, _UNLIKE_BY_CODEBOOK = scores.score(1.5), scores.score(1.0)

_SPLIT = "The faces in its folder show different people, so it is not named after that folder."
_UNCONFIRMED = "It is named after its folder, but the faces there may not all show one person."


class _Folder(NamedTuple):
    """The entries that are named after one folder."""

    name: str
    children: dict[str, list[int]]  # the positions of the entries in each file or subfolder


def settle(entries: Sequence[Entry], score: Score, recogniser: str) -> list[Entry]:
    """Return the entries, with each folder of people named by what it holds, and a notice where in doubt."""
    settled, unlike = list(entries), _UNLIKE_BY_CODEBOOK if recogniser == "codebook" else _UNLIKE
    waiting = _folders(settled, range(len(settled)))
    while waiting:
        folders, waiting, confirmed = waiting, [], 0
        for folder in folders:
            named, alone = _has_names(folder, settled), len(folders) == 1
            if len(folder.children) < 2 or not (named or alone) or confirmed == _FOLDERS:
                continue
            pairs = _compare(folder, settled, score)
            positions = list(itertools.chain(*folder.children.values()))
            if _several_people(list(pairs.values()), None if named and alone else unlike):
                _split(settled, positions)
                waiting, confirmed = waiting + _folders(settled, positions), 0
                continue
            confirmed += 1
            if not _all_linked(pairs) or (named and alone and not pairs):
                for at in positions:
                    settled[at] = settled[at]._replace(notice=_UNCONFIRMED)
    return _distinct(entries, settled)


def _folders(entries: Sequence[Entry], positions: Iterable[int]) -> list[_Folder]:
    found: dict[str, dict[str, list[int]]] = {}
    for at in positions:
        entry = entries[at]
        if entry.below:
            found.setdefault(entry.identity, {}).setdefault(_child(entry), []).append(at)
    return [_Folder(*item) for item in found.items()]


def _child(entry: Entry) -> str:
    """The name that an entry would have if its folder were not a person's."""
    return entry.below[0] if len(entry.below) > 1 else stem(entry.below[0])


def _is_photo(entry: Entry) -> bool:
    return PurePosixPath(entry.file).suffix.lower() in IMAGE_SUFFIXES


def _has_names(folder: _Folder, entries: Sequence[Entry]) -> bool:
    """Say whether the children differ by more than numbers, and do not repeat the folder's own name."""
    with_photos = [name for name, own in folder.children.items() if any(_is_photo(entries[at]) for at in own)]
    words = {_letters(name) for name in with_photos or folder.children}
    own_name = _letters(folder.name)  # a very short one turns up in other names by chance
    return len({word for word in words if len(own_name) < 3 or own_name not in word}) > 1


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.casefold()))


def _compare(folder: _Folder, entries: Sequence[Entry], score: Score) -> dict[tuple[int, int], float]:
    """Return the scores among a sample with one photo from each of some children, spread over the folder."""
    firsts = [max(own, key=lambda at: _is_photo(entries[at])) for own in folder.children.values()]
    photos = [at for at in firsts if _is_photo(entries[at])] or firsts
    sample = sorted({photos[n * len(photos) // _SAMPLE] for n in range(_SAMPLE)})
    pairs = {(a, b): score(entries[a], entries[b]) for a, b in itertools.combinations(sample, 2)}
    return {pair: value for pair, value in pairs.items() if value is not None}


def _several_people(values: list[float], unlike: float | None) -> bool:
    """With `unlike`, the paths suggest one person, and only faces below that score overrule them."""
    if not values:
        return False
    alike = statistics.mean(value >= _ALIKE for value in values)
    return alike <= 0.5 if unlike is None else alike <= 0.2 and statistics.median(values) < unlike


def _all_linked(pairs: dict[tuple[int, int], float]) -> bool:
    """Say whether a chain of alike faces leads from each face to every other."""
    faces, links = set(itertools.chain(*pairs)), [pair for pair, value in pairs.items() if value >= _ALIKE]
    reached = set(itertools.islice(faces, 1))
    for _ in faces:
        reached.update(*[link for link in links if reached.intersection(link)])
    return reached == faces


def _split(entries: list[Entry], positions: Sequence[int]) -> None:
    """Name some entries by the next part of their paths, for now with the folder's name before it."""
    for at in positions:
        entry = entries[at]
        name = f"{entry.identity}/{_child(entry)}"
        entries[at] = entry._replace(identity=name, below=entry.below[1:], notice=_SPLIT)


def _distinct(before: Sequence[Entry], after: Sequence[Entry]) -> list[Entry]:
    """Drop the folders from the new names, unless that would make two people one."""
    short = {
        new.identity: new.identity if new.identity == old.identity else new.identity.rpartition("/")[2]
        for old, new in zip(before, after, strict=True)
    }
    users = collections.Counter(short.values())
    return [e._replace(identity=short[e.identity]) if users[short[e.identity]] == 1 else e for e in after]
