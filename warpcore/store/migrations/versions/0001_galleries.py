"""Galleries, faces and jobs."""

import functools
import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
required = functools.partial(sa.Column, nullable=False)


def upgrade() -> None:
    op.create_table(
        "galleries",
        required("serial", SERIAL),
        required("id", sa.String(length=64)),
        required("detector", sa.String(length=16)),
        required("model", sa.String(length=64)),
        required("shipped", sa.Boolean()),
        required("recipe", sa.String(length=32)),
        required("layout", sa.String(length=32)),
        required("version", sa.BigInteger()),
        required("faces", sa.BigInteger()),
        required("identities", sa.BigInteger()),
        required("created", sa.Double()),
        sa.PrimaryKeyConstraint("serial"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    installation = op.create_table(
        "installation", required("id", sa.String(length=32)), sa.PrimaryKeyConstraint("id")
    )
    op.create_table(
        "identities",
        required("serial", SERIAL),
        required("gallery", SERIAL),
        required("name_hash", sa.String(length=32)),
        required("padding", sa.LargeBinary()),
        required("name", sa.Text()),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.serial"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("serial"),
        sqlite_autoincrement=True,
    )
    op.create_index("identities_by_name", "identities", ["gallery", "name_hash"], unique=True)
    op.create_index("identities_in_order", "identities", ["gallery", "serial"])
    op.create_table(
        "jobs",
        required("id", sa.String(length=32)),
        required("gallery", SERIAL),
        required("kind", sa.String(length=16)),
        required("state", sa.String(length=16)),
        required("detect", sa.Boolean()),
        required("done", sa.BigInteger()),
        required("total", sa.BigInteger()),
        required("created", sa.Double()),
        required("touched", sa.Double()),
        required("padding", sa.LargeBinary()),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("result", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.serial"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_jobs_gallery"), "jobs", ["gallery"])
    op.create_table(
        "removals",
        required("gallery", SERIAL),
        required("version", sa.BigInteger()),
        required("face", sa.BigInteger()),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.serial"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("gallery", "version", "face"),
    )
    op.create_table(
        "faces",
        required("serial", SERIAL),
        required("gallery", SERIAL),
        required("identity", SERIAL),
        required("digest", sa.String(length=32)),
        required("created", sa.Double()),
        required("padding", sa.LargeBinary()),
        required("box", sa.JSON()),
        required("metadata", sa.JSON()),
        required("pixels", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.serial"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["identity"], ["identities.serial"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("serial"),
        sqlite_autoincrement=True,
    )
    op.create_index("faces_by_identity", "faces", ["identity", "digest"], unique=True)
    op.create_index("faces_in_order", "faces", ["gallery", "serial"])
    op.create_table(
        "derived",
        required("face", SERIAL),
        required("recipe", sa.String(length=32)),
        required("padding", sa.LargeBinary()),
        required("place", sa.JSON()),
        required("signature", sa.LargeBinary()),
        required("detail", sa.LargeBinary()),
        required("crop", sa.LargeBinary()),
        required("coarse", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["face"], ["faces.serial"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("face", "recipe"),
    )
    op.create_table(
        "job_files",
        required("job", sa.String(length=32)),
        required("position", sa.Integer()),
        required("name_hash", sa.String(length=32)),
        required("status", sa.String(length=16)),
        sa.Column("face", SERIAL),
        required("padding", sa.LargeBinary()),
        required("file", sa.Text()),
        required("identity", sa.Text()),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("sidecar", sa.LargeBinary()),
        sa.Column("data", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["face"], ["faces.serial"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job", "position"),
    )
    op.create_index(op.f("ix_job_files_face"), "job_files", ["face"])
    op.create_index(op.f("ix_job_files_name_hash"), "job_files", ["name_hash"])
    op.create_index("job_files_by_status", "job_files", ["job", "status", "position"])
    op.bulk_insert(installation, [{"id": uuid.uuid4().hex}])
