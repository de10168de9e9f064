"""Taking a name out of the jobs' files, when its identity is erased, renamed or merged.

An import that is still being staged may have further files under the name. It is left a note, in
`retired_names`, which `without_retired` follows.
"""

import json
import re
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from warpcore.store import names, personal
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.schema import identities, job_files, jobs, retired_names
from warpcore.store.transaction import Change


def _follow(change: Change, departure: personal.Departure) -> None:
    """Erase a name's lines. Its waiting files are erased with it, or go to its successor."""
    connection, gallery = change.connection, change.gallery
    name, serial, successor, new_name, erased = departure
    reported = sa.true() if erased else job_files.c.status != "pending"
    connection.execute(sa.delete(job_files).where(_named(gallery, name), reported))
    _forget_paths(change, name)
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

    def retired(path: str) -> bool:
        parts = (*PurePosixPath(path).parent.parts, PurePosixPath(path).stem)
        return not path.isdigit() and any(
            names.name_hash(gallery.serial, part) in successors for part in parts
        )

    kept = []
    for file in files:
        if file["name_hash"] not in successors:
            kept.append(
                file | {"file": str(file["position"])} if successors and retired(file["file"]) else file
            )
        elif (name := successors[file["name_hash"]]) and file["status"] == "pending":
            kept.append(file | _renamed(gallery, file["position"], file["sidecar"], name))
    return kept


def _forget_paths(change: Change, name: str) -> None:
    """Replace each path that spells a name by the file's position. A bare number names nobody, and stays."""
    spelt, column = _spelling(name), job_files.c
    if "paths" not in change.memo:
        query = sa.select(column.job, column.position, column.file).join(jobs)
        listed = change.connection.execute(query.where(jobs.c.gallery == change.gallery.serial))
        change.memo["paths"] = [
            (job, at, names.folded(path)) for job, at, path in listed if not path.isdigit()
        ]
    for job, position, path in change.memo["paths"]:
        if spelt.search(path):
            update = sa.update(job_files).where(column.job == job, column.position == position)
            change.connection.execute(update.values(file=str(position)))


def _spelling(name: str) -> re.Pattern[str]:
    """Find a name's words in a folded path, with any signs between, but not inside a word or a number."""
    words = re.findall(r"\w+", folded := names.folded(name)) or [folded or name]
    before, after = (
        "[0-9]" if end.isdigit() else "[a-z]" if end.isascii() else "(?!)"
        for end in (words[0][0], words[-1][-1])
    )
    return re.compile(rf"(?<!{before})" + r"\W*".join(map(re.escape, words)) + rf"(?!{after})")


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
