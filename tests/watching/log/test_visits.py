import sqlite3
from datetime import UTC, date, datetime

import pytest

import warpcore
from tests.servers import until
from warpcore.errors import InputError, UnavailableError

DAY = 86_400


def test_a_visit_is_logged_when_decided_and_completed_when_it_ends(any_door):
    decided, ended = any_door.events("Ada")
    with any_door.log() as log:
        for event in (decided, ended, ended):
            log.record(event)
            until(lambda: any_door.gallery.visits().visits == [event.visit])  # noqa: B023


def test_watching_logs_its_visits_and_searching_a_video_does_not(door, clean_clip):
    assert len(door.gallery.identify_video(clean_clip)) == 3
    assert door.names() == []
    ended = [visit for visit in door.gallery.watch(clean_clip, camera="door", liveness="off") if visit.end]
    assert door.gallery.visits().visits == sorted(ended, key=lambda visit: visit.start)
    assert door.names() == ["Ada", "Bob", "Cy"]


def test_visits_are_filtered_and_paged_by_their_start(any_door):
    door, gallery = any_door, any_door.gallery
    door.record(
        door.events("Bob", "2026-03-02T09:00Z", camera="back\u00a0yard"),
        door.events("Ada", "2026-03-01T23:30Z"),
        door.events("Dee", "2026-03-02T09:00Z"),
        door.events("Ada", "2026-03-03T00:00Z"),
    )
    assert door.names() == ["Ada", "Bob", None, "Ada"]
    assert door.names(since="2026-03-02", until=date(2026, 3, 2), timezone="UTC") == ["Bob", None]
    assert door.names(until="2026-03-02", timezone="Asia/Tokyo") == ["Ada", "Bob", None]
    assert door.names(since=datetime(2026, 3, 2, 9, tzinfo=UTC), until="2026-03-03T01:00+01:00") == [
        "Bob",
        None,
    ]
    assert door.names(identity="Ada") == ["Ada", "Ada"]
    assert (door.names(camera="back\u00a0yard"), door.names(decision="no_match")) == (["Bob"], [None])
    assert door.names(identity="Nobody") == door.names(camera="\0") == door.names(since="today") == []
    assert gallery.cameras() == ["back\u00a0yard", "door"]
    for step in (1, -1):
        pages = [gallery.visits(limit=1, newest_first=step < 0)]
        while pages[-1].next:
            pages.append(gallery.visits(limit=1, newest_first=step < 0, after=pages[-1].next))
        assert [page.visits[0] for page in pages] == gallery.visits().visits[::step]


@pytest.mark.parametrize(
    "query",
    [
        {"since": "Monday"},
        {"until": "9999-12-31"},
        {"timezone": "Mars/Olympus"},
        {"timezone": "../etc"},
        {"timezone": "Europe"},
        {"after": "nan_000000000001"},
        {"decision": "maybe"},
        {"limit": 0},
    ],
)
def test_a_bad_query_names_its_option(query):
    with pytest.raises(InputError, match=next(iter(query))):
        warpcore.Gallery.open("staff").visits(**query)


def test_days_are_those_of_the_users_zone_also_when_its_clocks_change(any_door):
    starts = [
        "2026-03-28T22:59",
        "2026-03-28T23:30",
        "2026-03-29T10:00",
        "2026-03-29T21:50",
        "2026-03-29T22:00",
    ]
    any_door.record("Dee", *(any_door.events("Ada", f"{start}Z", seconds=30) for start in starts))
    days = any_door.gallery.attendance(timezone="Europe/Berlin").days
    assert [(day.day.day, f"{day.first:%T%z}", f"{day.last:%T%z}", day.visits) for day in days] == [
        (28, "23:59:00+0100", "23:59:30+0100", 1),
        (29, "00:30:00+0100", "23:50:30+0200", 3),
        (30, "00:00:00+0200", "00:00:30+0200", 1),
    ]


def test_the_log_follows_renames_merges_and_erasures(any_door):
    door, gallery = any_door, any_door.gallery
    door.record("Ada", "Bob", "Cy", "Dee")
    gallery.edit_identity("Ada", name="Ada L.")
    gallery.edit_identity("Bob", name="Cy", merge=True)
    assert door.names() == ["Ada L.", "Cy", "Cy", None]
    gallery.delete(identity="Cy")
    gallery.enroll(door.face("Cy"), "Cy")
    assert door.names() == ["Ada L.", None]
    gallery.edit_face(gallery.identity_info("Ada L.").face_id, identity="Ada")  # her only one
    assert door.names() == ["Ada", None]
    gallery.drop()
    assert warpcore.Gallery.open("staff", settings=door.settings).visits().visits == []


@pytest.mark.parametrize("logged", [False, True])
def test_someone_who_is_merged_or_erased_while_in_view_stays_so(door, logged):
    ada, bob, cy = map(door.events, ("Ada", "Bob", "Cy"))
    now_unknown = cy[1].visit.model_copy(update={"decision": "no_match", "identity": None})
    with door.log(unknown_visitor_days=1) as log:
        for decided, _ in (ada, bob, cy) * logged:
            log.record(decided)
        until(lambda: len(door.names()) == 3 * logged)
        door.gallery.add_identity("Adele")
        door.gallery.edit_identity("Ada", name="Adele", merge=True)
        door.gallery.delete(identity="Bob")
        door.gallery.delete(identity="Cy")
        for event in (ada[1], bob[1], cy[0], cy[1]._replace(visit=now_unknown, identity=None)):
            log.record(event)
    assert (door.names(), door.gallery.unknown_visitors().total) == (["Adele"], 0)


def test_a_visit_is_kept_as_long_as_its_watcher_was_told_and_can_be_erased_sooner(door, later):
    door.record(door.events("Cy", "2026-03-01T12:00Z"), "Ada", visit_days=400)
    door.record("Bob", visit_days=2)
    later(100 * DAY)  # past the reader's own setting
    assert door.names() == ["Cy", "Ada"]
    assert door.gallery.delete_visits(until="2026-03-01", timezone="UTC") == 1
    assert door.gallery.delete_visits(until="today") == 1


def test_a_visit_that_its_watcher_never_ends_is_ended_at_the_last_sign_of_life(door, later):
    (visit,) = door.record(door.events("Ada")[:1])
    assert door.gallery.visits().visits[0].end is None
    later(3600)
    assert 0 <= (door.gallery.visits().visits[0].end - visit.start).total_seconds() < 600


def test_a_camera_goes_on_while_the_database_takes_no_writes(door, data_dir):
    events = [*door.events("Ada"), *door.events("Bob")]
    with door.log(shutdown_seconds=60) as log:
        blocker = sqlite3.connect(data_dir / "warpcore.db")
        blocker.execute("BEGIN IMMEDIATE")
        for event in events:
            log.record(event)
        assert door.names() == []
        blocker.close()
    assert door.names() == ["Ada", "Bob"]


def test_closing_says_if_visits_could_not_be_logged(door, data_dir):
    decided, _ = door.events("Ada")
    blocker = sqlite3.connect(data_dir / "warpcore.db")
    with pytest.raises(UnavailableError, match="1 of the visits"), door.log(shutdown_seconds=0) as log:
        blocker.execute("BEGIN IMMEDIATE")
        log.record(decided)
    blocker.close()
