import time

import pytest
import sqlalchemy as sa

from warpcore.access import audit
from warpcore.access.audit import AuditTrail
from warpcore.access.recorder import Recorder
from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError
from warpcore.settings import Settings
from warpcore.store.events import Entry
from warpcore.store.schema import events


def stored(catalog):
    with catalog.database.connect() as connection:
        return connection.scalars(sa.select(events.c.action).order_by(events.c.serial)).all()


def test_old_events_and_surplus_refusals_are_deleted_but_no_recent_change(monkeypatch):
    monkeypatch.setattr(audit, "_REFUSALS_KEPT", 2)
    catalog, now = Catalog.open(Settings(audit_days=1)), time.time()
    recorder, trail = Recorder(catalog.database), AuditTrail(catalog)
    recorder.add(Entry(now - 90_000, "desk", None, "old"))
    recorder.add(Entry(now - 80_000, "desk", None, "recent"))
    for number in range(5):
        recorder.add(Entry(now + number, None, None, f"refusal {number}", outcome="unauthorized"))
    recorder.flush()
    assert trail.events().events[0].action == "recent"
    trail.expire()
    assert stored(catalog) == ["recent", "refusal 3", "refusal 4"]


def test_events_wait_while_the_database_refuses_them():
    catalog = Catalog.open()
    recorder = Recorder(catalog.database)

    def execute(statement):
        with catalog.database.write() as connection:
            connection.exec_driver_sql(statement)

    recorder.add(Entry(time.time(), "desk", None, "first"))
    execute("ALTER TABLE events RENAME TO away")
    with pytest.raises(UnavailableError, match="no such table"):
        recorder.flush()
    execute("ALTER TABLE away RENAME TO events")
    recorder.add(Entry(time.time(), "desk", None, "second"))
    recorder.flush()
    assert stored(catalog) == ["first", "second"]
