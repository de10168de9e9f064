"""Reading a job's result. Findings are stored without names, so erasing a person erases them here too."""

import collections
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from warpcore.results import (
    Duplicate,
    FileReport,
    GalleryInfo,
    Grouping,
    Identification,
    ImportPlan,
    ImportReport,
    Mislabelled,
    PlannedIdentity,
    Resemblance,
    Result,
    Review,
    SearchedFile,
    SearchReport,
    SkippedFile,
    UnclearFolder,
)
from warpcore.store import dismissals, names, reading, rows
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.reading import Row
from warpcore.store.schema import identities, job_files
from warpcore.transfer.folders import UNCLEAR

_PERSONAL: Any = {"match": True, "candidates": {"__all__": {"identity", "metadata"}}}
_LOOKED_UP = 10_000  # faces in one statement


def nameless(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return a search's results as they are stored."""
    return [result.model_dump(exclude=_PERSONAL) for result in results]


def _owners(connection: sa.Connection, gallery: GalleryRow, face_ids: set[str]) -> dict[str, Row]:
    """Return the name and the identity's metadata of each face that still exists."""
    serials, found = sorted(map(names.serial_of, face_ids)), dict[int, Row]()
    for at in range(0, len(serials), _LOOKED_UP):
        found |= reading.by_serial(
            connection, gallery, serials[at : at + _LOOKED_UP], "name", "identity_metadata"
        )
    return {names.face_id(serial): row for serial, row in found.items()}


def add_names(connection: sa.Connection, gallery: GalleryRow, results: list[dict[str, Any]]) -> None:
    """Put the names back into stored results, as they are now: erased, renamed or merged."""
    face_ids = {candidate["face_id"] for result in results for candidate in result["candidates"]}
    owners = _owners(connection, gallery, face_ids)
    for result in results:
        best: dict[str, dict[str, Any]] = {}
        for candidate in result["candidates"]:
            if row := owners.get(candidate["face_id"]):
                best.setdefault(
                    row.name, candidate | {"identity": row.name, "metadata": row.identity_metadata}
                )
        if result["decision"] == "match" and result["candidates"][0]["face_id"] not in owners:
            result["decision"] = "no_match"
        match = next(iter(best)) if result["decision"] == "match" else None
        result |= {"candidates": list(best.values()), "match": match}


def _counts(connection: sa.Connection, job: Row) -> dict[str, int]:
    by_status = sa.select(job_files.c.status, sa.func.count()).where(job_files.c.job == job.id)
    counts: dict[str, int] = dict(connection.execute(by_status.group_by(job_files.c.status)).all())
    return counts | {"failed": counts.get("failed", 0) + job.unlisted}


def _files(connection: sa.Connection, job: Row, page: slice, *columns: str) -> Sequence[Row]:
    """Return the files that are no longer pending, among a page of the archive's."""
    column = job_files.c
    query = sa.select(*column[columns]).where(
        column.job == job.id, column.status != "pending", column.position.between(page.start, page.stop - 1)
    )
    return connection.execute(query.order_by(column.position)).all()


def identification(connection: sa.Connection, job: Row, _: slice) -> Identification | None:
    if job.result is None:
        return None
    add_names(connection, rows.find(connection, job.gallery), job.result["results"])
    return Identification(**job.result)


def _plan(connection: sa.Connection, job: Row, page: slice) -> ImportPlan:
    column = job_files.c
    known = sa.exists().where(identities.c.gallery == job.gallery, identities.c.name_hash == column.name_hash)
    people = (
        sa.select(
            sa.func.min(column.identity).label("identity"),
            sa.func.count().label("files"),
            (~known).label("new"),
            sa.func.max(column.notice).label("notice"),
        )
        .where(column.job == job.id, column.status == "pending")
        .group_by(column.name_hash)
    )
    listed = connection.execute(people.order_by(sa.func.min(column.position)).slice(page.start, page.stop))
    failed = sa.select(column.identity, column.error).where(column.job == job.id, column.status == "failed")
    unclear = collections.Counter(
        (folder, error["detail"])
        for folder, error in connection.execute(failed.order_by(column.position))
        if error["code"] == UNCLEAR
    )
    return ImportPlan(
        identities=[PlannedIdentity(**row._asdict()) for row in listed],
        total=connection.execute(sa.select(sa.func.count()).select_from(people.subquery())).scalar_one(),
        refused=_counts(connection, job)["failed"] - unclear.total(),
        unclear=[UnclearFolder(folder=name, files=n, message=why) for (name, why), n in unclear.items()],
    )


def imported(connection: sa.Connection, job: Row, page: slice) -> ImportReport | ImportPlan:
    if job.state == "held":
        return _plan(connection, job, page)
    columns, counts = (
        ("file", "identity", "status", "face", "error", "other_faces", "notice"),
        _counts(connection, job),
    )
    files = [
        FileReport(
            **row._asdict() | {"other_faces": row.other_faces or []},
            face_id=names.face_id(row.face) if row.face else None,
        )
        for row in _files(connection, job, page, *columns)
    ]
    return ImportReport(
        enrolled=counts.get("enrolled", 0),
        duplicates=counts.get("duplicate", 0),
        failed=counts["failed"],
        files=files,
    )


def searched(connection: sa.Connection, job: Row, page: slice) -> SearchReport:
    listed, counts = _files(connection, job, page, "file", "error", "found"), _counts(connection, job)
    add_names(
        connection,
        rows.find(connection, job.gallery),
        [result for row in listed for result in row.found or []],
    )
    files = [SearchedFile(file=row.file, results=row.found or [], error=row.error) for row in listed]
    return SearchReport(searched=counts.get("searched", 0), skipped=counts["failed"], files=files)


def grouped(connection: sa.Connection, job: Row, page: slice) -> Grouping | None:
    if job.result is None:
        return None
    column = job_files.c
    failed = sa.select(column.file, column.error).where(column.job == job.id, column.status == "failed")
    listed = connection.execute(failed.order_by(column.position).slice(page.start, page.stop))
    skipped = [SkippedFile(file=file, **error) for file, error in listed]
    return Grouping(**job.result | {"groups": job.result["groups"][page]}, skipped=skipped)


def named_review(
    connection: sa.Connection, gallery: GalleryRow, found: dict[str, Any], page: slice
) -> Review:
    """Name a page of findings, each (face id, the other face's id, score). Settled ones are left out."""
    paged = {kind: listed[page] for kind, listed in found.items()}
    dismissed = dismissals.pairs(connection, gallery)
    wanted = {face for listed in (dismissed, *paged.values()) for f in listed for face in f[:2]}
    owners = _owners(connection, gallery, wanted)
    # A dismissal holds for whichever of the other identity's faces a later review comes upon.
    not_shown = {(face, owners[other].name) for face, other in dismissed}
    different = {(owners[face].name, name) for face, name in not_shown}
    standing = {
        kind: [
            (face, owners[face].name, Resemblance(identity=owners[other].name, face_id=other, score=score))
            for face, other, score in listed
            if face in owners and other in owners and owners[face].name != owners[other].name
        ]
        for kind, listed in paged.items()
    }
    return Review(
        duplicates=[
            Duplicate(identities=(name, other.identity), face_ids=(face, other.face_id), score=other.score)
            for face, name, other in standing["duplicates"]
            if (name, other.identity) not in different
        ],
        mislabelled=[
            Mislabelled(face_id=face, identity=name, resembles=other)
            for face, name, other in standing["mislabelled"]
            if (face, other.identity) not in not_shown
        ],
    )


def reviewed(connection: sa.Connection, job: Row, page: slice) -> Review | None:
    if job.result is None:
        return None
    return named_review(connection, rows.find(connection, job.gallery), job.result, page)


def rebuilt(connection: sa.Connection, job: Row, _: slice) -> GalleryInfo | None:
    return rows.info(rows.find(connection, job.gallery)) if job.state == "done" else None
