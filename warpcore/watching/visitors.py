"""Unknown visitors: one picture for each stranger, who is recognised by it on their return."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from warpcore.errors import NotFoundError
from warpcore.imaging.face import Face
from warpcore.recognisers import scores
from warpcore.recognisers.protocol import Signatures
from warpcore.results import Candidate, Resemblance, UnknownVisitor
from warpcore.store import names, personal, reading, writing
from warpcore.store.database import Database
from warpcore.store.derived import Recipe
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.rows import moment
from warpcore.store.schema import visitors, visits
from warpcore.store.transaction import Change

personal.register(visitors.c.member)

RESEMBLING = 3
"""The most members whom a visitor is said to resemble."""

# The chance that a stranger resembles someone. Of training people's poor photos that a search missed, 0.1
# showed the right member for a half, this for two thirds, and 0.5 for hardly more.
_RESEMBLANCE_RATE = 0.25
_GROUPING_RATE = 0.001  # the chance that a newcomer is taken for an earlier visitor
_MOST = 10_000  # for each gallery, since a newcomer is compared with all
_VISITED = sa.exists().where(visits.c.visitor == visitors.c.serial)


class Picture(NamedTuple):
    """A visit's best view, with its slow work done, so that the transaction is short."""

    columns: dict[str, Any]
    recipe: Recipe

    @classmethod
    def of(cls, face: Face, recipe: Recipe, quality: float, *, good: bool) -> "Picture":
        """Encode and describe a face, or raise the recogniser's refusal of it."""
        stored = writing.face_columns(face, recipe)
        columns = {"box": stored["box"], "pixels": stored["pixels"], "place": face.place}
        return cls(columns | _described(face, recipe) | {"quality": quality, "good": good}, recipe)


def resembled(candidates: Sequence[Candidate], gallery: GalleryRow, *, good: bool) -> list[Resemblance]:
    """Return the members of whom a picture may be a poor view. If it is not `good`, that is any of them."""
    least = scores.score(scores.level(_RESEMBLANCE_RATE, gallery.faces)) if good else 0
    return [Resemblance(**dict(found)) for found in candidates[:RESEMBLING] if found.score >= least]


def keep(change: Change, picture: Picture, member: int | None, expires: float) -> int:
    """Return the visitor whom a picture shows, adding a newcomer. `member` is whom it resembles."""
    connection, values = change.connection, picture.columns | {"member": member, "expires": expires}
    query = sa.select(visitors.c.serial, visitors.c.signature, visitors.c.good, visitors.c.quality)
    query = query.where(_present(change.gallery), visitors.c.recipe == picture.recipe.key)
    if known := connection.execute(query.order_by(visitors.c.expires)).all():
        stored = np.array([_unpacked(row.signature) for row in known])
        similarities = picture.recipe.recogniser.similarities(_unpacked(picture.columns["signature"]), stored)
        if similarities.max() >= scores.level(_GROUPING_RATE, len(known)):
            earlier = known[int(similarities.argmax())]
            better = (values["good"], values["quality"]) > (earlier.good, earlier.quality)
            update = sa.update(visitors).where(visitors.c.serial == earlier.serial)
            connection.execute(update.values(values if better else {"expires": expires}))
            change.erased |= better
            return int(earlier.serial)
    if len(known) >= _MOST:
        erase(change, known[0].serial)
    add = sa.insert(visitors).values(gallery=change.gallery.serial, **values).returning(visitors.c.serial)
    return int(connection.execute(add).scalar_one())


def describe_anew(database: Database, gallery: GalleryRow, recipe: Recipe) -> None:
    """Bring the signatures up to date after a rebuild of the gallery."""
    query = sa.select(visitors).where(_present(gallery), visitors.c.recipe != recipe.key).limit(100)
    while True:
        with database.connect() as connection:
            outdated = connection.execute(query).all()
        if not (fresh := {row.serial: _described(reading.as_face(row), recipe) for row in outdated}):
            return
        with database.write() as connection:
            for serial, values in fresh.items():
                connection.execute(sa.update(visitors).where(visitors.c.serial == serial).values(values))


def signature(row: reading.Row, recipe: Recipe) -> Signatures:
    """Return a visitor's signature, computed again if the gallery has been rebuilt since."""
    return _unpacked(
        row.signature if row.recipe == recipe.key else _described(reading.as_face(row), recipe)["signature"]
    )


def find(connection: sa.Connection, gallery: GalleryRow, visitor: str) -> reading.Row:
    """Return the row of the visitor with an id."""
    try:
        which = visitors.c.serial == names.serial_of(visitor)
        return connection.execute(sa.select(visitors).where(_present(gallery), which)).one()
    except (NotFoundError, sa.exc.NoResultFound):
        raise NotFoundError("unknown_visitor", "There is no such visitor, or they have expired.") from None


def newest(connection: sa.Connection, gallery: GalleryRow, before: int, limit: int) -> Sequence[reading.Row]:
    """Return the visitors who first came before the one with a serial, or for 0 the newest."""
    query = sa.select(visitors).where(_present(gallery), visitors.c.serial < before if before else sa.true())
    return connection.execute(query.order_by(visitors.c.serial.desc()).limit(limit)).all()


def count(connection: sa.Connection, gallery: GalleryRow) -> int:
    """Return the number of a gallery's visitors."""
    return connection.execute(sa.select(sa.func.count()).where(_present(gallery))).scalar_one()


def describe(connection: sa.Connection, row: reading.Row) -> UnknownVisitor:
    """Sum up a visitor's visits. `resembles` is left empty."""
    sums = sa.func.min(visits.c.started), sa.func.max(visits.c.ended), sa.func.count()
    query = sa.select(visits.c.camera, *sums).where(visits.c.visitor == row.serial).group_by(visits.c.camera)
    cameras, firsts, lasts, counts = zip(*connection.execute(query), strict=True)
    return UnknownVisitor(
        id=names.face_id(row.serial),
        first_seen=moment(min(firsts)),
        last_seen=moment(max(lasts)),
        visits=sum(counts),
        cameras=sorted(cameras),
        expires_at=moment(row.expires),
    )


def become(change: Change, serial: int, identity: int | None) -> None:
    """Give a visitor's visits to an identity, and erase the visitor."""
    named = {"decision": "match", "identity": identity, "score": None}
    change.connection.execute(sa.update(visits).where(visits.c.visitor == serial).values(named))
    erase(change, serial)


def erase(change: Change, serial: int) -> None:
    """Erase a visitor. Their visits stay, as those of any stranger."""
    change.connection.execute(sa.delete(visitors).where(visitors.c.serial == serial))
    change.erased = True


def erase_unvisited(change: Change) -> None:
    """Erase the visitors whose visits have all been deleted."""
    change.connection.execute(
        sa.delete(visitors).where(visitors.c.gallery == change.gallery.serial, ~_VISITED)
    )


def _present(gallery: GalleryRow) -> sa.ColumnElement[bool]:
    return (visitors.c.gallery == gallery.serial) & (visitors.c.expires > time.time()) & _VISITED


def _described(face: Face, recipe: Recipe) -> dict[str, Any]:
    return {"recipe": recipe.key, "signature": recipe.recogniser.signatures([face]).tobytes()}


def _unpacked(stored: bytes) -> Signatures:
    return np.frombuffer(stored, np.int8)
