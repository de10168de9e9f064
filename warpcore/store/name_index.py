"""Finding identities by part of a name, and listing them by name.

An SQL index would keep stray copies of erased names (see `schema._padding`), and scanning the padded
identities reads 4 KB for each. So the folded names are kept again, many to one padded row, as lines
of a name, a tab and the identity's serial. Such lines sort by name.
"""

import base64
import heapq
from typing import NamedTuple

import sqlalchemy as sa

from warpcore.results import Order
from warpcore.store import names
from warpcore.store.schema import name_blocks

_BLOCK = 128  # serials to a row; their names take about as much room as its padding
_DIGITS = len(names.face_id(0))
_AT = (name_blocks.c.gallery == sa.bindparam("own_gallery")) & (name_blocks.c.block == sa.bindparam("at"))
_READ = sa.select(name_blocks.c.lines).where(_AT)
_WRITE = sa.update(name_blocks).where(_AT)


class Page(NamedTuple):
    """Some of the identities that were found."""

    serials: list[int]
    total: int
    next: str | None


def put(connection: sa.Connection, gallery: int, serial: int, name: str | None) -> None:
    """Set an identity's name, or with None remove it."""
    at, ending = {"own_gallery": gallery, "at": serial // _BLOCK}, f"\t{names.face_id(serial)}"
    stored = connection.scalar(_READ, at)
    lines = [line for line in _split(stored or "") if not line.endswith(ending)]
    lines += [] if name is None else [names.folded(name) + ending]
    text = {"lines": "".join(f"{line}\n" for line in lines)}
    if stored is None:
        connection.execute(sa.insert(name_blocks), text | {"gallery": gallery, "block": at["at"]})
    else:
        connection.execute(_WRITE, at | text)


def search(
    connection: sa.Connection, gallery: int, part: str, order: Order, after: str | None, limit: int
) -> Page:
    """Return the identities after a cursor whose names hold `part`."""
    sought = names.folded(part)
    blocks = connection.scalars(sa.select(name_blocks.c.lines).where(name_blocks.c.gallery == gallery))
    lines = (line for block in blocks if sought in block for line in _split(block))
    found = [line for line in lines if sought in line[: -_DIGITS - 1]]
    if order == "name":
        keys, start = found, _line_of(after or "")
    else:
        keys, start = [line[-_DIGITS:] for line in found], names.face_id(names.start_of(after))
    page = heapq.nsmallest(limit + 1, [key for key in keys if key > start])
    last = page[limit - 1] if len(page) > limit else None
    cursor = _cursor_of(last) if last and order == "name" else last
    return Page([names.serial_of(key[-_DIGITS:]) for key in page[:limit]], len(found), cursor)


def like(connection: sa.Connection, gallery: int, name: str) -> list[int]:
    """Return the identities whose whole names are folded as this one is."""
    start = f"{names.folded(name)}\t"
    blocks = connection.scalars(sa.select(name_blocks.c.lines).where(name_blocks.c.gallery == gallery))
    lines = (line for block in blocks if start in block for line in _split(block))
    return [names.serial_of(line[-_DIGITS:]) for line in lines if line.startswith(start)]


def _split(block: str) -> list[str]:
    return block.split("\n")[:-1]


def _cursor_of(line: str) -> str:
    """The whole line, so that the next page is right even if that identity has gone."""
    return base64.urlsafe_b64encode(line.encode()).decode().rstrip("=")


def _line_of(cursor: str) -> str:
    try:
        line = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        line = ""
    if cursor and "\t" not in line:
        raise names.unknown_cursor()
    return line
