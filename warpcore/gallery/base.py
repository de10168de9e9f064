"""What all parts of `Gallery` share."""

from contextlib import AbstractContextManager

import sqlalchemy as sa

from warpcore.access.grants import LOCAL, Grant
from warpcore.catalog import Catalog
from warpcore.execution.executor import Executor
from warpcore.execution.work import Control, Runner
from warpcore.jobs.kinds import KINDS
from warpcore.jobs.rebuild import up_to_date
from warpcore.jobs.records import Jobs
from warpcore.store.gallery_row import GalleryRow
from warpcore.store.transaction import Change, transaction


class GalleryBase:
    """One gallery. Its changes are recorded under the grant `by`. `control` follows and stops its work."""

    def __init__(
        self,
        catalog: Catalog,
        row: GalleryRow,
        runner: Runner | None = None,
        by: Grant = LOCAL,
        control: Control | None = None,
    ) -> None:
        self.catalog, self.serial, self.id, self.by, self.control = catalog, row.serial, row.id, by, control
        self.jobs = Jobs(catalog, KINDS, runner, by)

    def newest(self) -> GalleryRow:
        """Return the newest version. If an upgrade has outdated the gallery, wait for its rebuild."""
        return up_to_date(self.jobs, self.serial, self.control or Control())

    def _executor(self) -> Executor:
        return Executor(self.catalog, self.control or Control(), self.jobs.runner)

    def _snapshot(self) -> AbstractContextManager[tuple[sa.Connection, GalleryRow]]:
        return self.catalog.snapshot(self.serial)

    def _change(self, action: str) -> AbstractContextManager[Change]:
        return transaction(self.catalog.database, self.serial, self.by.event(action))
