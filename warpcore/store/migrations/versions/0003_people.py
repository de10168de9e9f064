"""Identities of their own, an index of their names, one change log, and more kinds of jobs."""

import collections
import functools
import secrets

import sqlalchemy as sa
from alembic import op

from warpcore.store.names import folded

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
required = functools.partial(sa.Column, nullable=False)


def upgrade() -> None:
    _allow_jobs_without_gallery()
    op.add_column("galleries", required("stamp", sa.String(16), server_default=""))
    # Random, so that two backups of one gallery never get the same stamp.
    op.execute(sa.text("UPDATE galleries SET stamp = :stamp").bindparams(stamp=secrets.token_hex(8)))
    op.add_column("identities", required("metadata", sa.JSON(), server_default="{}"))
    op.add_column("identities", required("kept", sa.Boolean(), server_default=sa.false()))
    op.add_column("jobs", sa.Column("pick", sa.String(16)))
    op.add_column("jobs", required("unlisted", sa.BigInteger(), server_default="0"))
    op.add_column("job_files", sa.Column("other_faces", sa.JSON(none_as_null=True)))
    op.add_column("job_files", sa.Column("notice", sa.Text()))
    op.add_column("jobs", sa.Column("key_id", sa.String(16)))
    op.add_column("jobs", sa.Column("options", sa.JSON(none_as_null=True)))
    op.add_column("job_files", sa.Column("found", sa.JSON(none_as_null=True)))
    op.drop_table("removals")
    op.create_table(
        "changes",
        required("gallery", SERIAL, sa.ForeignKey("galleries.serial", ondelete="CASCADE"), primary_key=True),
        required("version", sa.BigInteger(), primary_key=True),
        required("face", sa.BigInteger(), primary_key=True),
        required("identity", sa.BigInteger()),
        required("follows", sa.String(16)),
    )
    op.create_table(
        "retired_names",
        required("job", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        required("name_hash", sa.String(32), primary_key=True),
        sa.Column("successor", SERIAL, sa.ForeignKey("identities.serial", ondelete="SET NULL")),
    )
    name_blocks = op.create_table(
        "name_blocks",
        required("gallery", SERIAL, sa.ForeignKey("galleries.serial", ondelete="CASCADE"), primary_key=True),
        required("block", sa.BigInteger(), primary_key=True),
        required("padding", sa.LargeBinary()),
        required("lines", sa.Text()),
    )
    connection, blocks = op.get_bind(), collections.defaultdict[tuple[int, int], str](str)
    for gallery, serial, name in connection.exec_driver_sql("SELECT gallery, serial, name FROM identities"):
        blocks[gallery, serial // 128] += f"{folded(name)}\t{serial:012x}\n"
    padding = bytes(4096 * (connection.dialect.name == "sqlite"))
    op.bulk_insert(
        name_blocks,
        [{"gallery": g, "block": b, "padding": padding, "lines": lines} for (g, b), lines in blocks.items()],
    )


def _allow_jobs_without_gallery() -> None:
    # SQLite has to copy the table and drop the old one, which deletes the jobs' files.
    if sqlite := op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE TABLE kept_files AS SELECT * FROM job_files")
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("gallery", existing_type=SERIAL, nullable=True)
    if sqlite:
        op.execute("INSERT OR IGNORE INTO job_files SELECT * FROM kept_files")
        op.drop_table("kept_files")
