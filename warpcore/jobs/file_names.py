"""Taking a name out of the jobs' files, when its identity is erased, renamed or merged.

An import that is still being staged may have further files under the name. It is left a note, in
`retired_names`, which `without_retired` follows.
"""

import json
from typing import Any

import sqlalchemy as sa

from warpcore.store import names, personal
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import identities, job_files, jobs, retired_names
from warpcore.store.transaction import Change


def _follow(change: Change, departure: personal.Departure) -> None:
    """Erase a name's lines. Its waiting files are erased with it, or go to its successor."""
    connection, gallery, (name, serial, successor, new_name, erased) = (
        change.connection,
        change.gallery,
        departure,
    )
    reported = sa.true() if erased else job_files.c.status != "pending"
    connection.execute(sa.delete(job_files).where(_named(gallery, name), reported))
    if erased or new_name:
        _retire(connection, gallery, name, successor)
    if not new_name:
        return
    waiting = sa.select(job_files.c.job, job_files.c.position, job_files.c.sidecar)
    for job, position, sidecar in connection.execute(waiting.where(_named(gallery, name))).all():
        update = sa.update(job_files).where(job_files.c.job == job, job_files.c.position == position)
        connection.execute(update.values(_renamed(gallery, position, sidecar, new_name)))
    earlier = sa.update(retired_names).where(retired_names.c.successor == serial)
    connection.execute(earlier.values(successor=successor))


personal.register(_follow)


def without_retired(
    connection: sa.Connection, gallery: GalleryRow, job: str, files: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Return rows for `job_files` as they would be now, had they been there since the job began."""
    notes = sa.select(retired_names.c.name_hash, identities.c.name).outerjoin(identities)
    successors = dict(connection.execute(notes.where(retired_names.c.job == job)).all())
    kept = []
    for file in files:
        if file["name_hash"] not in successors:
            kept.append(file)
        elif (name := successors[file["name_hash"]]) and file["status"] == "pending":
            kept.append(file | _renamed(gallery, file["position"], file["sidecar"], name))
    return kept


def _named(gallery: GalleryRow, name: str) -> sa.ColumnElement[bool]:
    return job_files.c.name_hash == names.name_hash(gallery.serial, name)


def _renamed(gallery: GalleryRow, position: int, sidecar: bytes | None, name: str) -> dict[str, Any]:
    """A waiting file's columns under a new name. Its path goes too, since that may spell the old one."""
    return {
        "file": str(position),
        "identity": name,
        "name_hash": names.name_hash(gallery.serial, name),
        "sidecar": sidecar and json.dumps(json.loads(sidecar) | {"identity": name}).encode(),
    }


def _retire(connection: sa.Connection, gallery: GalleryRow, name: str, successor: int | None) -> None:
    name_hash = names.name_hash(gallery.serial, name)
    staging = sa.select(jobs.c.id).where(jobs.c.gallery == gallery.serial, jobs.c.state == "staging")
    for job in connection.scalars(staging).all():
        # An earlier note stands: by now the name may be someone else's.
        note = {"job": job, "name_hash": name_hash}
        if not connection.scalar(sa.select(retired_names.c.job).filter_by(**note)):
            connection.execute(sa.insert(retired_names).values(**note, successor=successor))
