"""The SQL tables of keys and events. Galleries are named by id, so that both outlive a gallery."""

import sqlalchemy as sa

from warpcore.store.schema import metadata

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False, unique=True),  # SHA-256 of the secret
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("galleries", sa.JSON(none_as_null=True)),  # null for all
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("expires", sa.Double),
    sa.Column("revoked", sa.Boolean, nullable=False),  # the row stays, so that later attempts are named
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("time", sa.Double, nullable=False, index=True),
    sa.Column("key", sa.Text),
    sa.Column("key_id", sa.String(16)),
    sa.Column("action", sa.String(32), nullable=False),
    sa.Column("gallery", sa.String(64)),
    sa.Column("face_ids", sa.JSON, nullable=False),
    sa.Column("subject", sa.String(16)),
    sa.Column("outcome", sa.String(16), nullable=False),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Index("events_by_gallery", "gallery", "serial"),
    sa.Index("events_by_outcome", "outcome", "time"),
    sqlite_autoincrement=True,
)
