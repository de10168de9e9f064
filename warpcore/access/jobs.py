"""Which jobs a key may see."""

import re

import sqlalchemy as sa

from warpcore.access.grants import Grant, Scope
from warpcore.store.database import Database
from warpcore.store.names import JOB_ID, unknown_job
from warpcore.store.schema import galleries, jobs

JOB_SCOPES: dict[str, Scope] = {
    "identify": "identify",
    "import": "enroll",
    "search": "identify",
    "group": "identify",
    "review": "read",
}
"""The scope that starts each kind of job. The same one follows and cancels it."""


def visible(grant: Grant) -> sa.ColumnElement[bool]:
    """Return the condition on `jobs` and `galleries` for the jobs that a grant may know of."""
    if grant.galleries is None and "admin" in grant.scopes:
        return sa.true()
    seen = (
        jobs.c.gallery.is_not(None) if grant.galleries is None else galleries.c.id.in_(list(grant.galleries))
    )
    return seen | (jobs.c.key_id == (grant.key_id or ""))  # a job without a gallery is its starter's alone


def followable(grant: Grant) -> sa.ColumnElement[bool]:
    """Return the same for the jobs that it may follow."""
    return visible(grant) & jobs.c.kind.in_([kind for kind in JOB_SCOPES if JOB_SCOPES[kind] in grant.scopes])


def check_job(database: Database, grant: Grant, job: str) -> str | None:
    """Return a job's gallery, or refuse. A job in another gallery is as good as missing."""
    query = (
        sa.select(jobs.c.kind, galleries.c.id)
        .outerjoin_from(jobs, galleries)
        .where(jobs.c.id == job, visible(grant))
    )
    with database.connect() as connection:
        row = connection.execute(query).first() if re.fullmatch(JOB_ID, job) else None
    if row is None:
        raise unknown_job()
    grant.require(JOB_SCOPES[row.kind])
    return row.id and str(row.id)
