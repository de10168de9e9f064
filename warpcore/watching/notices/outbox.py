"""Notices that wait in the database. They are written with their visit, and erased with it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from warpcore.results import VisitDecision
from warpcore.store.database import Database
from warpcore.store.schema import galleries, notices, visits
from warpcore.watching.notices.notice import PATIENCE, Notice
from warpcore.watching.visits import NAMED, describe

_LEASE = PATIENCE + 5  # seconds after which a notice whose sender died is sent again
_LONGEST_DELAY = 60  # seconds between attempts at a notice that is refused


class Claim(NamedTuple):
    """A notice that no other process sends for now."""

    serial: int
    refusals: int
    notice: Notice


def post(connection: sa.Connection, addresses: Sequence[str], visit: int, decision: VisitDecision) -> None:
    """Add a decision's notice. Also add that of the end, which then comes even if the watcher is killed."""
    connection.execute(sa.delete(notices).where(notices.c.visit == visit, notices.c.of_end))
    for address in addresses:
        values = {"visit": visit, "address": address, "decision": decision, "due": 0, "refusals": 0}
        connection.execute(sa.insert(notices), [values | {"of_end": of_end} for of_end in (False, True)])


class Outbox:
    """The notices for one address. Any number of processes may take from it."""

    def __init__(self, database: Database, address: str) -> None:
        self._database, earlier = database, notices.alias()
        in_turn = ~sa.exists().where(
            earlier.c.visit == notices.c.visit,
            earlier.c.address == address,
            earlier.c.serial < notices.c.serial,
        )
        own = (notices.c[name].label(f"notice_{name}") for name in ("serial", "decision"))
        self._next = (
            NAMED.add_columns(*own, notices.c.of_end, notices.c.refusals, galleries.c.id.label("gallery_id"))
            .join(notices, notices.c.visit == visits.c.serial)
            .join(galleries, galleries.c.serial == visits.c.gallery)
            .where(notices.c.address == address, notices.c.due <= sa.bindparam("now"), in_turn)
            .where(~notices.c.of_end | visits.c.ended.is_not(None))
            .order_by(notices.c.refusals, notices.c.serial)
            .limit(1)
        )

    def has_due(self) -> bool:
        """Say whether a notice can be sent now."""
        with self._database.connect() as connection:
            return connection.execute(self._next, {"now": time.time()}).first() is not None

    def claim(self) -> Claim | None:
        """Take the oldest notice that can be sent now, of those that were refused least often."""
        with self._database.write() as connection:
            query = self._next.with_for_update(of=notices, skip_locked=True)
            if not (row := connection.execute(query, {"now": (now := time.time())}).first()):
                return None
            connection.execute(_update(row.notice_serial).values(due=now + _LEASE))
        visit = describe(row)
        then = {
            "end": visit.end if row.of_end else None,
            "decision": row.notice_decision,
            "identity": visit.identity if row.notice_decision == "match" else None,
        }
        return Claim(row.notice_serial, row.refusals, Notice(row.gallery_id, visit.model_copy(update=then)))

    def remove(self, claim: Claim) -> None:
        """Forget a notice that was delivered."""
        self._write(sa.delete(notices).where(notices.c.serial == claim.serial))

    def release(self, claim: Claim) -> None:
        """Put a notice back in its place."""
        self._write(_update(claim.serial).values(due=0))

    def postpone(self, claim: Claim) -> None:
        """Let other visits' notices pass one that was refused."""
        due = time.time() + min(2**claim.refusals, _LONGEST_DELAY)
        self._write(_update(claim.serial).values(due=due, refusals=claim.refusals + 1))

    def _write(self, statement: sa.Executable) -> None:
        with self._database.write() as connection:
            connection.execute(statement)


def _update(serial: int) -> sa.Update:
    return sa.update(notices).where(notices.c.serial == serial)
