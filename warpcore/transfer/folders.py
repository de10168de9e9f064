"""Telling one person's folder from a folder of people.

`Ada/1.jpg, Ada/2.jpg` and `Team/Ann.jpg, Team/Bob.jpg` have the same shape, so the faces decide. A folder
names its photos if they agree. If they clearly differ, what it holds names them. Other photos are refused.
"""

import collections
import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn, TypeAlias, get_args

from warpcore.errors import InputError, invalid_option
from warpcore.results import Layout
from warpcore.transfer import agreement
from warpcore_client.codes import Code
from warpcore_client.sources.entries import Entry
from warpcore_client.sources.file_names import is_photo, may_be_badge, names_nobody, series, stem

Score: TypeAlias = Callable[[Entry, Entry], float | None]
"""Compares the faces that two files would enroll; None if either has no usable one."""

Name: TypeAlias = tuple[str, ...]  # the folders that lead to a name, and the name

UNCLEAR: Code = "unclear_layout"

_GLANCE, _SAMPLE, _THOROUGH = 2, 8, 200  # faces of one folder that are compared
_TRIED = 400  # files of one folder that are searched for those faces
_STREAK = 12  # once so many folders in a row each hold one person, the collection is taken to be of that kind

_SPLIT = "The faces in its folder show different people, so it is not named after that folder."
_REMEDY = "Set layout to `folders` if each folder is one person, or to `files` if each file names its person."
_MIXED = f"The faces in its folder are neither clearly one person nor clearly one for each name. {_REMEDY}"
_STRAY = f"It does not clearly show the same person as the other photos in its folder. {_REMEDY}"
_OPEN = f"Its folder has too few clear faces to tell whether it holds one person. {_REMEDY}"


class _Folder(NamedTuple):
    """Files that would share a name: those of a folder, or a numbered series such as `Ann_1`, `Ann_2`."""

    name: Name
    paths: dict[int, Name]  # by each entry's position, its path from here
    beside: Name | None = None  # for a series, the folder that holds it

    def photos(self) -> list[int]:
        return [at for at, path in self.paths.items() if is_photo(path[-1])] or list(self.paths)

    def entered(self) -> "_Folder":
        """Leave out the subfolders that enclose every photo."""
        levels = zip(*(self.paths[at][:-1] for at in self.photos()), strict=False)
        depth = sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
        return self._replace(paths={at: path[min(depth, len(path) - 1) :] for at, path in self.paths.items()})

    def parts(self) -> list["_Folder"]:
        """Return the subfolders and series that it holds or, if it is one series, its files."""
        grouped = self._grouped(lambda name: "" if names_nobody(name, self.name[-1]) else series(name))
        if self.beside is None and len({grouped[at] for at in self.photos()}) > 1:
            stems = collections.defaultdict(set)
            for at, own in self._grouped(str).items():
                stems[grouped[at]].add(own)
            grouped = {at: key if len(stems[key]) > 1 else min(stems[key]) for at, key in grouped.items()}
        else:
            grouped = self._grouped(str)
        members, home = collections.defaultdict[str, dict[int, Name]](dict), self.beside or self.name
        for at, key in grouped.items():
            members[key][at] = self.paths[at]
        return [
            _Folder((*home, key), {at: path[1:] or path for at, path in paths.items()})
            if any(len(path) > 1 for path in paths.values())
            else _Folder((*home, key) if key else home, paths, home)
            for key, paths in members.items()
        ]

    def _grouped(self, key: Callable[[str], str]) -> dict[int, str]:
        return {at: path[0] if path[1:] else key(stem(path[0])) for at, path in self.paths.items()}


class _Hints(NamedTuple):
    """Why a folder's paths leave room for several people. Without either, only clear strangers count."""

    alone: bool  # no folder beside it shows what kind of collection this is
    names: bool  # what it holds may be named after people


def settle(
    entries: Sequence[Entry], score: Score, recogniser: str, layout: Layout | None = None
) -> list[Entry]:
    """Return the entries under the right names. Reading one that is in doubt raises `unclear_layout`."""
    if layout not in (None, *get_args(Layout)):
        raise invalid_option('layout: the choices are "folders" and "files".')
    tops = collections.defaultdict[str, dict[int, Name]](dict)
    for at, entry in enumerate(entries):
        if entry.below:
            tops[entry.identity][at] = entry.below
    folders = [_Folder((name,), paths) for name, paths in tops.items()]
    collection = _Collection(entries, score, agreement.Bars.of(recogniser))
    if layout == "files":
        for folder in folders:
            collection.names |= {at: (*folder.name, *p[:-1], stem(p[-1])) for at, p in folder.paths.items()}
    elif layout is None:
        while folders:
            folders = collection.examine(folders)
    elif len(folders) == 1:
        collection.unwrap(folders[0].entered())
    return collection.settled()


class _Collection:
    """The names and the doubts found so far."""

    def __init__(self, entries: Sequence[Entry], score: Score, bars: agreement.Bars) -> None:
        self._entries, self._bars = entries, bars
        self._compared = functools.cache(lambda a, b: score(entries[a], entries[b]))
        self._doubts, self._notices = dict[int, str](), dict[int, str]()
        self.names: dict[int, Name] = {at: (entry.identity,) for at, entry in enumerate(entries)}

    def examine(self, folders: Sequence[_Folder]) -> list[_Folder]:
        """Decide on folders that lie side by side. Return the parts of those that hold several people."""
        folders = [folder.entered() for folder in folders]
        alone = sum(folder.beside is None for folder in folders) == 1
        uses = collections.Counter(name for folder in folders for name in _inner_names(folder))
        further, open_ones = list[_Folder](), list[tuple[_Folder, _Hints]]()
        streak = confirmed = decided = 0
        for folder in (folder for folder in folders if len(folder.photos()) > 1):
            # A name that other folders use too, like `front`, is no person's.
            unique = [name for name in _inner_names(folder) if uses[name] == 1]
            worded = not all(names_nobody(name, folder.name[-1]) for name in unique)
            hints = _Hints(alone or folder.beside is not None, worded or any(map(may_be_badge, unique)))
            trusted = not hints.alone and streak >= _STREAK
            if trusted and not worded:
                continue
            found = self._judge(folder, hints, [_GLANCE] * trusted + [_SAMPLE, _THOROUGH])
            if found is None:
                open_ones.append((folder, hints))
                streak += not any(hints)
                continue
            further += found
            one_person = not found and not folder.paths.keys() <= self._doubts.keys()
            streak = streak + 1 if one_person else 0
            confirmed, decided = confirmed + one_person, decided + 1
        for folder, hints in open_ones:  # the other folders tell; without any, plain paths do
            if hints.alone or (2 * confirmed <= decided and (decided or hints.names)):
                self._doubts |= dict.fromkeys(folder.paths, _OPEN)
        return further

    def unwrap(self, folder: _Folder) -> None:
        """Name people by the subfolders of the only folder, if that merely holds them and a loose photo."""
        parts = folder.parts()
        if sum(part.beside is None for part in parts) > 1:
            values = self._across(list(itertools.islice(self._faces(folder, parts), _SAMPLE)), parts)
            if 2 * sum(value >= self._bars.alike for value in values) <= len(values):
                self.names |= {at: (*folder.name, name) for at, name in folder._grouped(str).items()}

    def settled(self) -> list[Entry]:
        """Name each entry without its folders, unless that would make two people one."""
        users = collections.Counter(name[-1] for name in set(self.names.values()))
        return [
            entry._replace(
                identity=name[-1] if users[name[-1]] == 1 else "/".join(name),
                notice=self._notices.get(at, entry.notice),
                read=functools.partial(_refuse, self._doubts[at]) if at in self._doubts else entry.read,
            )
            for at, (entry, name) in enumerate(zip(self._entries, self.names.values(), strict=True))
        ]

    def _judge(self, folder: _Folder, hints: _Hints, sizes: list[int]) -> list[_Folder] | None:
        """Return a folder's parts if it is split, and None if its faces leave the question open.

        The sample grows through the sizes while there is doubt, or if the folder is alone.
        """
        parts, bars, faces, strays = folder.parts(), self._bars, list[int](), list[int]()
        usable = self._faces(folder, parts)
        for size in sizes:
            faces += itertools.islice(usable, size - len(faces))
            if not faces:  # then each file fails for a reason of its own
                return None if len(folder.paths) > _TRIED else []
            values = self._across(faces, parts)
            # Beside a logo, all faces may lie in one part, which may be the folder of people.
            deeper = values or self._across(faces, next(p for p in parts if faces[0] in p.paths).parts())
            if size >= _SAMPLE and any(hints) and agreement.are_strangers(deeper, bars):
                self.names |= {at: part.name for part in parts for at in part.paths}
                self._notices |= dict.fromkeys(folder.paths, _SPLIT)
                return parts
            least = (
                bars.sure if hints.names and len(faces) == 2 else bars.alike if any(hints) else bars.foreign
            )
            strays = agreement.strays(faces, self._score, bars, least)
            if not strays and not hints.alone:
                break
        if strays:
            # Two faces that agree, beside one that does not, may be two look-alikes among three people.
            # And names whose faces mostly differ are people's names, even if one person has most photos.
            whole = hints.alone or len(faces) - len(strays) <= max(len(strays), 2 * hints.names)
            whole |= hints.names and 2 * sum(value >= bars.alike for value in values) < len(values)
            self._doubts |= dict.fromkeys(folder.paths, _MIXED) if whole else dict.fromkeys(strays, _STRAY)
        elif least < bars.alike and agreement.strays(faces, self._score, bars, bars.alike):
            return None
        elif not values and len(parts) > 1:  # all faces lie in one part, whose name may be the person's
            return [] if names_nobody(stem(folder.paths[faces[0]][0]), folder.name[-1]) else None
        return []

    def _faces(self, folder: _Folder, parts: Sequence[_Folder]) -> Iterator[int]:
        """Yield files with a usable face: first one of each part, and in a part first one of each series."""

        def spread(part: _Folder) -> Iterator[int]:
            by_series = collections.defaultdict(list)
            for at in sorted(part.paths, key=shuffled):
                by_series[*part.paths[at][:-1], series(stem(part.paths[at][-1]))].append(at)
            return _in_turn(by_series.values())

        def shuffled(at: int) -> int:  # the same in a zip as in a folder
            return zlib.crc32("/".join(folder.paths[at]).encode(errors="replace"))

        order = _in_turn(map(spread, sorted(parts, key=lambda part: min(map(shuffled, part.paths)))))
        photos_first = sorted(order, key=lambda at: not is_photo(folder.paths[at][-1]))
        return (at for at in photos_first[:_TRIED] if self._compared(at, at) is not None)

    def _across(self, faces: Sequence[int], parts: Sequence[_Folder]) -> list[float]:
        part_of = {at: "/".join(part.name) for part in parts for at in part.paths}
        return agreement.across(faces, part_of.__getitem__, self._score)

    def _score(self, first: int, second: int) -> float:
        return self._compared(*sorted((first, second))) or 0


def _inner_names(folder: _Folder) -> set[str]:
    return {name for at in folder.photos() for name in (*folder.paths[at][:-1], stem(folder.paths[at][-1]))}


def _in_turn(groups: Iterable[Iterable[int]]) -> Iterator[int]:
    """Yield the first of each group, then the second of each, and so on."""
    ranked = [pair for group in groups for pair in enumerate(group)]
    return (at for _, at in sorted(ranked, key=lambda pair: pair[0]))


def _refuse(reason: str) -> NoReturn:
    raise InputError(UNCLEAR, reason)
