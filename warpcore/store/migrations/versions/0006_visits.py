"""The log of visits, unknown visitors, and the outbox of notices."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _of(table: str, ondelete: str = "CASCADE") -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.serial", ondelete=ondelete)


def upgrade() -> None:
    op.create_table(
        "visitors",
        _required("serial", _Serial, primary_key=True),
        _required("gallery", _Serial, _of("galleries"), index=True),
        _required("expires", sa.Double, index=True),
        sa.Column("member", _Serial, _of("identities"), index=True),
        _required("recipe", sa.String(32)),
        _required("quality", sa.Double),
        _required("good", sa.Boolean),
        _required("padding", sa.LargeBinary),
        _required("signature", sa.LargeBinary),
        _required("box", sa.JSON),
        _required("place", sa.JSON),
        _required("pixels", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "visits",
        _required("serial", _Serial, primary_key=True),
        _required("id", sa.String(32), unique=True),
        _required("gallery", _Serial, _of("galleries")),
        _required("camera", sa.Text),
        _required("started", sa.Double),
        sa.Column("ended", sa.Double),
        sa.Column("position", sa.Double),
        _required("decision", sa.String(16)),
        sa.Column("identity", _Serial, _of("identities")),
        sa.Column("score", sa.Double),
        sa.Column("visitor", _Serial, _of("visitors", "SET NULL"), index=True),
        sa.Column("touched", sa.Double, index=True),
        _required("expires", sa.Double, index=True),
        sqlite_autoincrement=True,
    )
    op.create_index("visits_in_order", "visits", ["gallery", "started"])
    op.create_index("visits_by_camera", "visits", ["gallery", "camera", "started"])
    op.create_index("visits_by_identity", "visits", ["identity", "started"])
    op.create_table(
        "notices",
        _required("serial", _Serial, primary_key=True),
        _required("visit", _Serial, _of("visits"), index=True),
        _required("address", sa.String(32)),
        _required("of_end", sa.Boolean),
        _required("decision", sa.String(16)),
        _required("due", sa.Double),
        _required("refusals", sa.Integer),
        sqlite_autoincrement=True,
    )
    op.create_index("notices_in_order", "notices", ["address", "refusals", "serial"])
