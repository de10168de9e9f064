"""Which jobs a key may see."""

import re

import sqlalchemy as sa

from warpcore.access.grants import Grant, Scope
from warpcore.errors import NotFoundError
from warpcore.store.database import Database
from warpcore.store.schema import galleries, jobs

JOB_SCOPES: dict[str, Scope] = {"identify": "identify", "import": "enroll"}
"""The scope that starts each kind of job. The same one follows and cancels it."""


def check_job(database: Database, grant: Grant, job: str) -> str:
    """Return a job's gallery, or refuse. A job in another gallery is as good as missing."""
    query = sa.select(jobs.c.kind, galleries.c.id).join_from(jobs, galleries).where(jobs.c.id == job)
    with database.connect() as connection:
        row = connection.execute(query).first() if re.fullmatch("[0-9a-f]{32}", job) else None
    if row is None or not grant.sees(row.id):
        raise NotFoundError("unknown_job", "There is no such job, or it has expired.")
    grant.require(JOB_SCOPES[row.kind])
    return str(row.id)
