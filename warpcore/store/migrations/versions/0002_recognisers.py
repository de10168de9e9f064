"""A gallery names its recogniser, and a signature is all that the recogniser stores."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name, kind, value in (
        ("recogniser", sa.String(64), "codebook"),
        ("signature_size", sa.Integer(), "768"),
        ("format", sa.Integer(), "1"),
    ):
        op.add_column("galleries", sa.Column(name, kind, nullable=False, server_default=value))
    op.drop_column("derived", "detail")
