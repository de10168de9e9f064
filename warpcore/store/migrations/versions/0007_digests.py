"""Finding a face by its picture, under whichever identity it is."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_index("faces_by_digest", "faces", ["gallery", "digest"])
