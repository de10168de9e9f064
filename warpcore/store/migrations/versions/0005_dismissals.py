"""The findings of a review that a user has dismissed."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "dismissals",
        sa.Column("face", _Serial, sa.ForeignKey("faces.serial", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "other", _Serial, sa.ForeignKey("faces.serial", ondelete="CASCADE"), primary_key=True, index=True
        ),
    )
