"""Named API keys. Only a hash of each is stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from warpcore.access.grants import LOCAL, SCOPES, Grant
from warpcore.catalog import Catalog
from warpcore.errors import NotFoundError, explain_invalid, forbidden, invalid_option
from warpcore.results import KeyInfo, NewKey, Scope
from warpcore.settings import Settings
from warpcore.store.names import GALLERY_ID
from warpcore.store.rows import moment
from warpcore.store.schema import keys
from warpcore.store.transaction import transaction

PREFIX = "wck_"
_BY_DIGEST = sa.select(keys).where(keys.c.digest == sa.bindparam("digest"))


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _with_zone(when: datetime) -> datetime:
    if not 1971 <= when.year <= 9998:
        raise ValueError("must lie between the years 1971 and 9998")
    return when if when.tzinfo else when.replace(tzinfo=UTC)


class KeyRequest(BaseModel):
    """What a new key is to allow."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid", str_strip_whitespace=True)

    name: str = Field(
        max_length=100,
        pattern=r"^[^(\x00-\x1f\x7f][^\x00-\x1f\x7f]*$",
        description="Shown in the audit trail. Names that begin with a bracket are the service's own.",
    )
    scopes: list[Scope] = Field(min_length=1)
    galleries: Annotated[
        Annotated[list[Annotated[str, Field(pattern=GALLERY_ID)]], Field(min_length=1, max_length=1000)]
        | None,
        BeforeValidator(_listed),
    ] = Field(None, description="By default all, also future ones.")
    expires: Annotated[datetime, AfterValidator(_with_zone)] | None = Field(
        None, description="In UTC unless it names a zone. By default never."
    )


class Presented(NamedTuple):
    """A key that somebody has sent."""

    grant: Grant
    valid: bool  # neither revoked nor expired


class Keys:
    """The keys of a database, as far as the grant `by` may manage them."""

    def __init__(self, catalog: Catalog, by: Grant = LOCAL) -> None:
        self._database, self._by = catalog.database, by

    @classmethod
    def open(cls, settings: Settings | None = None) -> "Keys":
        """Open the keys in the database that the settings name, by default those of the environment."""
        return cls(Catalog.open(settings))

    def create(
        self,
        name: str,
        scopes: Sequence[Scope],
        *,
        galleries: Sequence[str] | None = None,
        expires: datetime | str | None = None,
    ) -> NewKey:
        """Make a key. It cannot have more galleries, or live longer, than the key that makes it.

        Example:
            >>> warpcore.Keys.open().create("kiosk", ["identify"], galleries=["staff"]).key  # doctest: +SKIP
        """
        try:
            given = {"name": name, "scopes": scopes, "galleries": galleries, "expires": expires}
            asked = KeyRequest.model_validate(given)
        except ValidationError as error:
            raise invalid_option(explain_invalid(error.errors())) from None
        if asked.expires and asked.expires.timestamp() <= time.time():
            raise invalid_option("expires: that time has already passed.")
        if not self._by.covers(asked.galleries):
            raise forbidden("A key can make keys only for its own galleries.")
        key_id, secret = secrets.token_hex(8), PREFIX + secrets.token_urlsafe(32)
        ends = [when.timestamp() for when in (asked.expires, self._by.expires) if when]
        insert = sa.insert(keys).values(
            id=key_id,
            digest=_digest(secret),
            name=asked.name,
            scopes=[scope for scope in SCOPES if scope in asked.scopes],
            galleries=asked.galleries and sorted(set(asked.galleries)),
            created=time.time(),
            expires=min(ends, default=None),
            revoked=False,
        )
        with transaction(self._database, event=self._by.event("create_key", key_id)) as change:
            info = _info(change.connection.execute(insert.returning(keys)).one())
        return NewKey(**dict(info), key=secret)

    def list(self) -> list[KeyInfo]:
        """Describe the keys that have not been revoked, oldest first."""
        with self._database.connect() as connection:
            found = connection.execute(sa.select(keys).where(~keys.c.revoked).order_by(keys.c.created))
            return [_info(row) for row in found if self._by.covers(row.galleries)]

    def revoke(self, key_id: str) -> None:
        """End a key. Every process refuses it from its next request on."""
        if key_id not in {key.id for key in self.list()}:
            raise NotFoundError("unknown_key", "There is no key with that id.")
        with transaction(self._database, event=self._by.event("revoke_key", key_id)) as change:
            change.connection.execute(sa.update(keys).where(keys.c.id == key_id).values(revoked=True))

    def look_up(self, secret: str) -> Presented | None:
        """Return the key with this secret, if there ever was one."""
        with self._database.connect() as connection:
            row = connection.execute(_BY_DIGEST, {"digest": _digest(secret)}).first()
        if row is None:
            return None
        grant = Grant(row.name, row.id, row.scopes, row.galleries, row.expires and moment(row.expires))
        return Presented(grant, not row.revoked and (row.expires is None or time.time() < row.expires))


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _info(row: Any) -> KeyInfo:
    times = {"expires": row.expires and moment(row.expires), "created_at": moment(row.created)}
    return KeyInfo(**row._asdict() | times)
