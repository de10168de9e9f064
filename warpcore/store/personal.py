"""The tables of other packages that hold personal data, and so have to follow an erasure or a rename."""

from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from warpcore.store.schema import identities
from warpcore.store.transaction import Change


class Departure(NamedTuple):
    """A name that leaves a gallery. It was erased, it has a successor, or it went with its last face."""

    name: str
    serial: int | None  # None if nobody was enrolled under it
    successor: int | None = None  # the same serial after a rename, another after a merge
    new_name: str | None = None
    erased: bool = False


_REGISTERED: list[sa.Column[Any] | Callable[[Change, Departure], None]] = []


def register(holder: sa.Column[Any] | Callable[[Change, Departure], None]) -> None:
    """Register a column of identities' serials, or a function that updates a table of names.

    A column's rows are deleted with their identity or gallery, and follow a merge.
    """
    _REGISTERED.append(holder)


def depart(change: Change, departure: Departure) -> None:
    """Take a name out of every registered table."""
    change.erased = True
    for holder in _REGISTERED:
        if not isinstance(holder, sa.Column):
            holder(change, departure)
        elif departure.serial and departure.serial != (successor := departure.successor):
            update = (
                sa.update(holder.table).values({holder: successor}) if successor else sa.delete(holder.table)
            )
            change.connection.execute(update.where(holder == departure.serial))


def erase_everyone(change: Change) -> None:
    """Delete the rows of all the gallery's identities."""
    change.erased = True
    everyone = sa.select(identities.c.serial).where(identities.c.gallery == change.gallery.serial)
    for column in (holder for holder in _REGISTERED if isinstance(holder, sa.Column)):
        change.connection.execute(sa.delete(column.table).where(column.in_(everyone)))
