"""Reading a CSV file of photo paths and identities."""

import collections
import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from warpcore_client.errors import InputError

GROUP_COLUMN = "face_group"
"""Rows with the same value here show one person, so one of them is enough to name them all."""

_DELIMITERS = ",;\t|"
_PATH_HEADERS = ("path", "filepath", "imagepath", "file", "filename", "image", "photo", "picture")
_IDENTITY_HEADERS = ("identity", "person", "name", "fullname", "label", "subject")

Table = list[tuple[int, list[str]]]  # each row that is not empty, with its line number


class Listed(NamedTuple):
    """One row."""

    file: str
    identity: str
    box: str  # empty if there is none
    metadata: dict[str, str]


def read_list(path: Path) -> tuple[list[Listed], int]:
    """Return the rows, and how many more were passed over since their group has no one name.

    A header names the columns, and whatever stands above it is a title. Without a header the file
    has exactly two columns: the path and the identity.
    """
    tables, damage = _tables(path)
    if found := _below_header(tables, all):
        return _columns(path, *found)
    for table in tables:
        if table and all(len(cells) == 2 for _, cells in table):
            return _columns(path, table, ["path", "identity"], 0, 1)
    raise _refusal(
        path, damage or "needs a header with the columns `path` and `identity`, or just those two columns"
    )


def read_labels(path: Path) -> list[Listed]:
    """Return the rows of a file that labels photos or people. Its header names either, or both."""
    tables, damage = _tables(path)
    if not (found := _below_header(tables, any)):
        raise _refusal(
            path, damage or "needs a header with a column `file` or `person`, and your own columns"
        )
    return _columns(path, *found)[0]


def _tables(path: Path) -> tuple[list[Table], str]:
    """Read a file with each delimiter. Also return why any of those failed."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise _refusal(path, "is not a folder, a .zip or UTF-8 text. Save a spreadsheet as CSV UTF-8")
    tables, damage = [], ""
    for delimiter in _DELIMITERS:
        try:
            tables.append(_rows(text, delimiter))
        except csv.Error as error:
            damage = damage or f"is not valid CSV: {error}"
    return tables, damage


def _below_header(
    tables: list[Table], enough: Callable[[list[bool]], bool]
) -> tuple[Table, list[str], int | None, int | None] | None:
    """Find a header with `enough` of the two columns. Return the rows below, the header, and both places."""
    for table in tables:
        for at, (_, cells) in enumerate(table):
            keys = [_key(cell) for cell in cells]
            file, identity = (
                next((keys.index(h) for h in names if h in keys), None)
                for names in (_PATH_HEADERS, _IDENTITY_HEADERS)
            )
            if len(cells) > 1 and enough([file is not None, identity is not None]):
                return [row for row in table[at + 1 :] if row[1] != cells], cells, file, identity
    return None


def _rows(text: str, delimiter: str) -> Table:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    table = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            table.append((reader.line_num, cells))
    return table


def _key(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


def _columns(
    path: Path, table: Table, header: list[str], file: int | None, identity: int | None
) -> tuple[list[Listed], int]:
    keys = [_key(heading) for heading in header]
    box, group = (keys.index(key) if key in keys else None for key in ("box", _key(GROUP_COLUMN)))
    further = {
        at: heading if heading and heading not in header[:at] else f"{heading} (column {at + 1})".strip()
        for at, heading in enumerate(header)
        if at not in (file, identity, box, group)
    }
    listed = []
    for line, cells in table:
        if len(cells) > len(header):
            reason = f"has more values on line {line} than its header. Put quotes around a value with a comma"
            raise _refusal(path, reason)
        cells += [""] * (len(header) - len(cells))
        metadata = {heading: cells[at] for at, heading in further.items() if cells[at]}
        name, person, place = ("" if at is None else cells[at] for at in (file, identity, box))
        listed.append(Listed(name.replace("\\", "/"), person, place, metadata))
    named = listed if group is None else _named_by_group(listed, [cells[group] for _, cells in table])
    return named, len(listed) - len(named)


def _named_by_group(listed: list[Listed], groups: list[str]) -> list[Listed]:
    """Fill in the blanks of each group that has just one name, and leave out the other blank rows."""
    typed = collections.defaultdict(set)
    for row, group in zip(listed, groups, strict=True):
        if row.identity and group:
            typed[group].add(row.identity)
    agreed = {group: min(own) for group, own in typed.items() if len(own) == 1}
    named = (
        row._replace(identity=row.identity or agreed.get(group, ""))
        for row, group in zip(listed, groups, strict=True)
    )
    return [row for row in named if row.identity]


def _refusal(path: Path, reason: str) -> InputError:
    return InputError("unreadable_source", f"{path} {reason}.")
