"""Reading many signatures from a SQLite file that is not in memory.

Each face takes two or three scattered pages, and one reader waits for each in turn. A disk serves many
reads at once, so some threads touch the pages of the next batches, which the system then keeps.
"""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import sqlalchemy as sa

from warpcore.errors import UnavailableError
from warpcore.store import reading
from warpcore.store.database import Database
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import derived, faces

_BATCH = 2000
_READERS = 6  # four were as quick as sixteen on an SSD, and four times as quick as none

_FOLLOWING = (faces.c.gallery == sa.bindparam("gallery")) & (faces.c.serial > sa.bindparam("start"))
_NEXT = sa.select(faces.c.serial).where(_FOLLOWING).order_by(faces.c.serial).limit(1)
_TOUCH = (
    sa.select(sa.func.max(faces.c.identity), sa.func.max(derived.c.signature))
    .join_from(faces, derived, derived.c.face == faces.c.serial)
    .where(_FOLLOWING, faces.c.serial <= sa.bindparam("end"))
)


def signatures(
    database: Database, connection: sa.Connection, gallery: GalleryRow, start: int
) -> Iterator[Sequence[reading.Row]]:
    """Yield batches of the serial, identity and signature of the faces that follow serial `start`."""

    def touch(span: dict[str, int]) -> None:
        with contextlib.suppress(UnavailableError), database.connect() as own:
            own.execute(_TOUCH, span).all()

    with ThreadPoolExecutor(_READERS, "warpcore-read-ahead") as pool:
        spans = _spans(connection, gallery, start) if connection.dialect.name == "sqlite" else iter(())
        touching = collections.deque[Future[None]]()
        while True:
            while len(touching) < 2 * _READERS and (span := next(spans, None)):
                touching.append(pool.submit(touch, span))
            if touching:
                touching.popleft().result()
            if not (batch := reading.after(connection, gallery, start, _BATCH, "identity", "signature")):
                return
            yield batch
            start = batch[-1].serial


def _spans(connection: sa.Connection, gallery: GalleryRow, start: int) -> Iterator[dict[str, int]]:
    """Yield the limits of each whole batch, for which an index is enough."""
    last = _NEXT.offset(_BATCH - 1)
    while end := connection.scalar(last, span := {"gallery": gallery.serial, "start": start}):
        yield span | {"end": end}
        start = end
