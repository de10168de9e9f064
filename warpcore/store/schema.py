"""The SQL tables. A change here needs a migration, and `database.REVISION` has to name it."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_NEVER_REUSED: dict[str, Any] = {"sqlite_autoincrement": True}


def _column(name: str, kind: Any, *more: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=nullable, **options)


def _owner(name: str, target: str, kind: Any = _Serial, **options: Any) -> sa.Column[Any]:
    return _column(name, kind, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def _padding() -> sa.Column[bytes]:
    """Push the columns that follow, the personal ones, into SQLite's overflow pages.

    SQLite wipes those on deletion, but leaves stray copies of whatever it keeps in its tree pages.
    For the same reason an identity is indexed by a hash of its name.
    """
    return _column(
        "padding", sa.LargeBinary, default=lambda run: bytes(4096 * (run.dialect.name == "sqlite"))
    )


installation = sa.Table("installation", metadata, _column("id", sa.String(32), primary_key=True))

galleries = sa.Table(
    "galleries",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _column("id", sa.String(64), unique=True),
    _column("detector", sa.String(16)),
    _column("model", sa.String(64)),
    _column("shipped", sa.Boolean),  # whether it follows the model in the package
    _column("recipe", sa.String(32)),  # names the rows of `derived` that are in force
    _column("layout", sa.String(32)),  # names the hosts' caches; new after each rebuild
    _column("version", sa.BigInteger),  # goes up with every change
    _column("faces", sa.BigInteger),
    _column("identities", sa.BigInteger),
    _column("created", sa.Double),
    _column("recogniser", sa.String(64), server_default="codebook"),
    _column("signature_size", sa.Integer, server_default="768"),
    _column("format", sa.Integer, server_default="1"),  # of the derived data
    _column("stamp", sa.String(16), server_default=""),  # random; new with every entry in `changes`
    **_NEVER_REUSED,
)

identities = sa.Table(
    "identities",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _owner("gallery", "galleries.serial"),
    _column("name_hash", sa.String(32)),
    _padding(),
    _column("name", sa.Text),
    _column("metadata", sa.JSON, server_default="{}"),
    _column("kept", sa.Boolean, server_default=sa.false()),  # whether it outlasts its last face
    sa.Index("identities_by_name", "gallery", "name_hash", unique=True),
    sa.Index("identities_in_order", "gallery", "serial"),
    **_NEVER_REUSED,
)

name_blocks = sa.Table(
    "name_blocks",
    metadata,
    _owner("gallery", "galleries.serial", primary_key=True),
    _column("block", sa.BigInteger, primary_key=True),
    _padding(),
    _column("lines", sa.Text),  # see `name_index`
)

faces = sa.Table(
    "faces",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _owner("gallery", "galleries.serial"),
    _owner("identity", "identities.serial"),
    _column("digest", sa.String(32)),
    _column("created", sa.Double),
    _padding(),
    _column("box", sa.JSON),
    _column("metadata", sa.JSON),
    _column("pixels", sa.LargeBinary),  # PNG
    sa.Index("faces_by_identity", "identity", "digest", unique=True),
    sa.Index("faces_by_digest", "gallery", "digest"),
    sa.Index("faces_in_order", "gallery", "serial"),
    **_NEVER_REUSED,
)

derived = sa.Table(
    "derived",
    metadata,
    _owner("face", "faces.serial", primary_key=True),
    _column("recipe", sa.String(32), primary_key=True),
    _padding(),
    _column("place", sa.JSON),  # of the face in its pixels
    _column("signature", sa.LargeBinary),
    _column("crop", sa.LargeBinary),
    _column("coarse", sa.LargeBinary),
)

changes = sa.Table(
    "changes",
    metadata,
    _owner("gallery", "galleries.serial", primary_key=True),
    _column("version", sa.BigInteger, primary_key=True),
    _column("face", sa.BigInteger, primary_key=True),
    _column("identity", sa.BigInteger),  # 0 once the face is erased
    _column("follows", sa.String(16)),  # the gallery's stamp before this version
)

jobs = sa.Table(
    "jobs",
    metadata,
    _column("id", sa.String(32), primary_key=True),
    _owner("gallery", "galleries.serial", index=True, nullable=True),  # grouping has none
    _column("kind", sa.String(16)),
    _column("state", sa.String(16)),
    _column("detect", sa.Boolean),
    _column("done", sa.BigInteger),
    _column("total", sa.BigInteger),
    _column("created", sa.Double),
    _column("touched", sa.Double),  # the last sign of life, or the end
    _padding(),
    _column("error", sa.JSON(none_as_null=True), nullable=True),
    _column("result", sa.JSON(none_as_null=True), nullable=True),  # without names
    _column("pick", sa.String(16), nullable=True),
    _column("unlisted", sa.BigInteger, server_default="0"),  # failed files that have no row
    _column("key_id", sa.String(16), nullable=True),  # of the key that started it
    _column("options", sa.JSON(none_as_null=True), nullable=True),
)

job_files = sa.Table(
    "job_files",
    metadata,
    _owner("job", "jobs.id", sa.String(32), primary_key=True),
    _column("position", sa.Integer, primary_key=True),
    _column("name_hash", sa.String(32), index=True),
    _column("status", sa.String(16)),  # "pending", or as in the report
    _owner("face", "faces.serial", nullable=True, index=True),
    _padding(),
    _column("file", sa.Text),
    _column("identity", sa.Text),
    _column("error", sa.JSON(none_as_null=True), nullable=True),
    _column("sidecar", sa.LargeBinary, nullable=True),
    _column("data", sa.LargeBinary, nullable=True),
    _column("other_faces", sa.JSON(none_as_null=True), nullable=True),
    _column("notice", sa.Text, nullable=True),
    _column("found", sa.JSON(none_as_null=True), nullable=True),  # its faces, without names
    sa.Index("job_files_by_status", "job", "status", "position"),
)

retired_names = sa.Table(
    "retired_names",
    metadata,
    _owner("job", "jobs.id", sa.String(32), primary_key=True),
    _column("name_hash", sa.String(32), primary_key=True),
    _column("successor", _Serial, sa.ForeignKey("identities.serial", ondelete="SET NULL"), nullable=True),
)

# These two name a gallery by its id, so that they outlive it.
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

dismissals = sa.Table(  # of a review's findings
    "dismissals",
    metadata,
    _owner("face", "faces.serial", primary_key=True),
    _owner("other", "faces.serial", primary_key=True, index=True),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("serial", _Serial, primary_key=True),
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
    **_NEVER_REUSED,
)

# Visitors and visits carry their expiry, so that any process may delete them, whatever its own settings are.
visitors = sa.Table(
    "visitors",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _owner("gallery", "galleries.serial", index=True),
    _column("expires", sa.Double, index=True),
    _owner("member", "identities.serial", nullable=True, index=True),  # of whom it may be a poor view
    _column("recipe", sa.String(32)),  # of the signature
    _column("quality", sa.Double),  # of the picture
    _column("good", sa.Boolean),  # whether a member would have been recognised in it
    _padding(),
    _column("signature", sa.LargeBinary),
    _column("box", sa.JSON),
    _column("place", sa.JSON),
    _column("pixels", sa.LargeBinary),  # PNG
    **_NEVER_REUSED,
)

visits = sa.Table(
    "visits",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _column("id", sa.String(32), unique=True),
    _owner("gallery", "galleries.serial"),
    _column("camera", sa.Text),
    _column("started", sa.Double),
    _column("ended", sa.Double, nullable=True),
    _column("position", sa.Double, nullable=True),
    _column("decision", sa.String(16)),
    _owner("identity", "identities.serial", nullable=True),
    _column("score", sa.Double, nullable=True),
    _column(
        "visitor", _Serial, sa.ForeignKey("visitors.serial", ondelete="SET NULL"), nullable=True, index=True
    ),
    _column(
        "touched", sa.Double, nullable=True, index=True
    ),  # while it lasts: its watcher's last sign of life
    _column("expires", sa.Double, index=True),
    sa.Index("visits_in_order", "gallery", "started"),
    sa.Index("visits_by_camera", "gallery", "camera", "started"),
    sa.Index("visits_by_identity", "identity", "started"),
    **_NEVER_REUSED,
)

notices = sa.Table(
    "notices",
    metadata,
    _column("serial", _Serial, primary_key=True),
    _owner("visit", "visits.serial", index=True),
    _column("address", sa.String(32)),  # a hash of the receiver's
    _column("of_end", sa.Boolean),
    _column("decision", sa.String(16)),  # the visit's at the time
    _column("due", sa.Double),
    _column("refusals", sa.Integer),
    sa.Index("notices_in_order", "address", "refusals", "serial"),
    **_NEVER_REUSED,
)
