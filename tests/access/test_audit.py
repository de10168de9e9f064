import time

import pytest
import sqlalchemy as sa

import warpcore
from warpcore.access import audit
from warpcore.access.audit import AuditTrail
from warpcore.access.recorder import Recorder
from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError
from warpcore.settings import Settings
from warpcore.store import events as store_events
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
    recorder.add(Entry(now - 10_000, "desk", None, "today"))
    for number in range(5):
        recorder.add(Entry(now + number, None, None, f"refusal {number}", outcome="unauthorized"))
    recorder.flush()
    assert trail.events().events[0].action == "recent"
    trail.expire()
    assert stored(catalog) == ["recent", "today", "refusal 3", "refusal 4"]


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


def test_a_clock_that_is_a_year_ahead_for_a_while_deletes_nothing(monkeypatch):
    catalog, now, day = Catalog.open(), time.time(), 86_400
    recorder, trail = Recorder(catalog.database), AuditTrail(catalog)
    for age in (300, 100, 0):
        recorder.add(Entry(now - age * day, "desk", None, f"{age} days"))
    recorder.add(Entry(now + 400 * day, "desk", None, "ahead"))
    recorder.flush()
    monkeypatch.setattr(time, "time", lambda: now + 400 * day + 30)
    for one in (trail, trail, AuditTrail(catalog)):  # also in a process that starts meanwhile
        one.expire()
    assert len(stored(catalog)) == 4
    monkeypatch.setattr(time, "time", lambda: now + 402 * day)  # so it was no slip
    trail.expire()
    assert stored(catalog) == ["ahead"]


def test_an_idle_trail_expires_as_time_passes(monkeypatch):
    catalog, now, uptime = Catalog.open(Settings(audit_days=1)), time.time(), time.monotonic()
    with catalog.database.write() as connection:
        store_events.append(connection, [Entry(now - 20_000, "desk", None, "last")])
    (trail := AuditTrail(catalog)).expire()
    monkeypatch.setattr(time, "time", lambda: now + 90_000)
    monkeypatch.setattr(time, "monotonic", lambda: uptime + 90_000)
    trail.expire()
    assert stored(catalog) == []


def test_changes_from_python_are_recorded_and_none_is_made_without_its_event(orl, monkeypatch):
    gallery = warpcore.Gallery.open("staff")
    face = gallery.enroll(orl[0, 0], "Ada", detect=False).face_id
    gallery.edit_identity("Ada", name="Eve")

    def fail(*_):
        raise UnavailableError("database_unavailable", "")

    with monkeypatch.context() as patch:
        patch.setattr(store_events, "append", fail)
        for act in (lambda: gallery.delete(identity="Eve"), gallery.export_part):
            with pytest.raises(UnavailableError):
                act()
    assert gallery.delete(identity="Eve") == 1
    assert [(e.key, e.action, e.gallery, e.face_ids) for e in AuditTrail.open().events().events] == [
        ("(local)", "create_gallery", "staff", []),
        *(("(local)", action, "staff", [face]) for action in ("enroll", "edit_identity", "delete_identity")),
    ]
