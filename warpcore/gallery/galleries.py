"""All the galleries of a database, with their jobs, keys and audit trail."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import IO, NamedTuple

from warpcore.access.audit import AuditTrail
from warpcore.access.grants import LOCAL, Grant
from warpcore.access.keys import KeyRequest as KeyRequest
from warpcore.access.keys import Keys
from warpcore.catalog import Catalog
from warpcore.detection.detect import DetectorName
from warpcore.execution.executor import Executor
from warpcore.execution.work import Control, Runner
from warpcore.gallery.gallery import Gallery
from warpcore.jobs import grouping, queue, rebuild, searches
from warpcore.jobs.kinds import KINDS
from warpcore.jobs.records import Jobs
from warpcore.results import GalleryInfo, Grouping, Identification, Job
from warpcore.settings import Settings
from warpcore.store import rows
from warpcore.store.derived import Recipe
from warpcore.transfer.index import Index, open_photos
from warpcore.watching import upkeep
from warpcore.watching.notices.sender import Sender, start_senders
from warpcore_client.sources.entries import Entry, photos_only, zip_entries


class Galleries(NamedTuple):
    """What the holder of the grant `by` can reach. `control` follows and stops the work."""

    catalog: Catalog
    runner: Runner | None = None
    by: Grant = LOCAL
    control: Control | None = None

    @classmethod
    def open(cls, settings: Settings | None = None, *, control: Control | None = None) -> "Galleries":
        """Open the database that the settings name, by default those of the environment."""
        return cls(Catalog.open(settings), control=control)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self.catalog, KINDS, self.runner, self.by)

    @property
    def keys(self) -> Keys:
        return Keys(self.catalog, self.by)

    @property
    def trail(self) -> AuditTrail:
        return AuditTrail(self.catalog, self.by)

    def gallery(self, name: str) -> Gallery:
        """Open an existing gallery."""
        return Gallery(self.catalog, self.catalog.find(name), self.runner, self.by, self.control)

    def create(self, name: str, detector: DetectorName | None = None, recogniser: str | None = None) -> bool:
        """Create a gallery if it is missing, and return whether it was."""
        return self.catalog.create(name, detector, recogniser, self.by.event("create_gallery"))[1]

    def list(self) -> list[GalleryInfo]:
        """Describe the galleries."""
        with self.catalog.database.connect() as connection:
            return [rows.info(row) for row in rows.every(connection) if self.by.sees(row.id)]

    def group_files(
        self,
        entries: Sequence[Entry],
        detect: bool,
        recogniser: str | None,
        without: str | None = None,
        index: Index | None = None,
    ) -> Grouping:
        """Do what `warpcore.group` does, for files that are already listed."""
        executor = Executor(self.catalog, self.control or Control())
        return grouping.group_entries(executor, entries, detect, recogniser, self._searched(without), index)

    def start_grouping(
        self,
        archive: IO[bytes],
        detect: bool,
        recogniser: str | None,
        key: str | None = None,
        without: str | None = None,
    ) -> Job:
        """Queue the same for a zip."""
        known, entries = self._searched(without), photos_only(zip_entries(archive))
        return self.jobs.get(grouping.stage(self.jobs, entries, detect, recogniser, key, known))

    def continue_as_job(
        self,
        name: str,
        search: Future[Identification],
        control: Control,
        key: str | None,
        request: object,
        stop: threading.Event,
    ) -> tuple[Job, Callable[[], None]]:
        """Make a running identify a job. Return it, and a function that follows it to its end."""
        job, new = self.jobs.create(
            "identify", self.catalog.find(name).serial, "running", key, request, total=control.total
        )
        control.cancelled |= not new
        return self.jobs.get(
            job
        ), lambda: searches.follow(self.jobs, job, search, control, stop) if new else None

    def run_jobs(self, stop: threading.Event | None = None, line: str | None = None) -> None:
        """Run the jobs that wait, of one line if it is named, until none is left or `stop` is set."""
        stop = stop or threading.Event()
        while not stop.is_set() and queue.run_next(self.jobs, stop, line):
            pass

    def check(self) -> Recipe:
        """Raise unless the database answers. Return the models for a new gallery."""
        self.catalog.database.ping()
        return self.catalog.newest_recipe()

    def tidy(self) -> None:
        """Wipe what others have erased, and forget old jobs and visits. A service does this every second."""
        self.catalog.caches.purge()
        self.catalog.database.finish_wipe()
        self.jobs.expire()
        upkeep.tidy(self.catalog.database)

    def send_notices(self) -> Sequence[Sender]:
        """Deliver the notices that watchers have left, until each sender is closed."""
        return start_senders(self.catalog)

    def upgrade(self, name: str) -> None:
        """Queue a gallery's rebuild if an upgrade has outdated it."""
        if self.catalog.is_outdated(row := self.catalog.find(name)):
            rebuild.upgrade(self.jobs, row)

    def _searched(self, name: str | None) -> grouping.Newest | None:
        if name is None:
            return None
        self.by.require("identify", gallery=name)
        return self.gallery(name).newest


def group(
    source: str | os.PathLike[str],
    *,
    detect: bool = True,
    recogniser: str | None = None,
    without: str | None = None,
    index: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
) -> Grouping:
    """Find the people who recur in the photos of a folder or a zip.

    Args:
        source: The folder or the zip. Its files' names say nothing about who is in them.
        detect: False takes each whole image as a ready crop.
        recogniser: By default the best one that is installed.
        without: The name of a gallery whose people are left out.
        index: A file that keeps the photos' signatures, so that none is described twice.
        settings: By default those of the environment.

    Example:
        >>> [len(found.faces) for found in warpcore.group("party/").groups]  # doctest: +SKIP
        [12, 5, 2]
    """
    with open_photos(source, index) as (entries, opened):
        return Galleries.open(settings).group_files(entries, detect, recogniser, without, opened)
