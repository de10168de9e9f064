"""`gallery.watch`, `identify_video` and the command, on files."""

import json
import subprocess
import threading
import time

import psycopg
import pytest

import warpcore
from tests import clips, servers
from tests.clips import STRANGER, standing
from tests.photos import encode, portrait, zipped
from warpcore.errors import InputError
from warpcore.watching.frames import Frame


def test_an_odd_file_gives_the_same_visits_as_the_clean_one(staff, odd_clip):
    path, is_damaged = odd_clip
    ended = [visit for visit in staff.watch(path, liveness="off", every=0.5) if visit.end]
    ended.sort(key=lambda visit: visit.start)
    assert [visit.identity for visit in ended] == ["Ada", "Bob", "Cy"]
    assert [visit.position for visit in ended] == pytest.approx([0, 2, 4], abs=1.1 if is_damaged else 0.6)


def test_a_visit_is_yielded_when_it_is_decided_and_when_it_ends(staff, orl, tmp_path):
    frames = standing(orl[4, 1], 1) + standing(None, 4) + standing(orl[STRANGER, 1], 1.4)
    told = list(staff.watch(path := clips.write(tmp_path / "door.mp4", frames), liveness="off"))
    assert [(v.decision, v.identity, v.end and (v.end - v.start).total_seconds()) for v in told] == [
        ("match", "Ada", None),
        ("match", "Ada", 0.8),
        ("no_match", None, None),
        ("no_match", None, 1.2),
    ]
    assert told[0].id == told[1].id != told[2].id == told[3].id
    assert {visit.camera for visit in told} == {"door.mp4"}
    assert [(a.identity, a.start, a.end) for a in staff.identify_video(path, every=0.2)] == [("Ada", 0, 0.8)]
    assert not staff.identify_video(path, threshold=0.99)


def test_a_visit_under_way_follows_a_rename_an_erasure_and_an_enrollment(staff, orl):
    watching, frames = staff.start_watch("door", "off", {}), iter(enumerate(standing(orl[9, 1], 1)))

    def shown():
        number, pixels = next(frames)
        return [face.identity for face in watching.see(Frame(pixels, number / 5)).faces]

    assert shown() == ["Cy"]
    staff.edit_identity("Cy", name="Cy L.")
    assert shown() == ["Cy L."]
    staff.delete(identity="Cy L.")
    assert shown() == [None]
    staff.enroll(portrait(orl[9, 2]), "Cyrus")
    assert shown() == ["Cyrus"]
    assert [event.visit.identity for event in watching.close()] == ["Cyrus"]


def test_a_video_among_photos_is_searched_and_is_called_a_video_where_it_cannot_be_used(
    staff, orl, clean_clip, tmp_path
):
    files = {"a.ts": clean_clip.read_bytes(), "b.png": encode(portrait(orl[9, 2])), "c.mp4": b"none"}
    (folder := tmp_path / "party").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (tmp_path / "party.zip").write_bytes(zipped(files))
    for index in None, tmp_path / "index":
        found = list(staff.identify_from(folder, index=index))
        assert [[result.match for result in file.results] for file in found] == [
            ["Ada", "Bob", "Cy"],
            ["Cy"],
            [],
        ]
        assert found[2].error.code == "unreadable_video"
    assert "is a video" in next(staff.identify_from(tmp_path / "party.zip")).error.detail
    assert "is a video" in staff.enroll_from(folder)[0].error.detail


def test_stopping_ends_the_open_visit(staff, clean_clip):
    stop, told = threading.Event(), []
    for visit in staff.watch(clean_clip, liveness="off", stop=stop):
        told.append((visit.identity, visit.end is not None))
        stop.set()
    assert told == [("Ada", False), ("Ada", True)]


def test_the_papers_algorithms_judge_a_visit_too(staff, clean_clip):
    found = staff.identify_video(clean_clip, every=2, algorithm="zow", threshold=0)
    assert [appearance.identity for appearance in found] == ["Ada", "Bob", "Cy"]


@pytest.mark.parametrize(
    "options", [{"every": 0}, {"liveness": "on"}, {"camera": ""}, {"camera": "a\nb"}, {"treshold": 1}]
)
def test_a_bad_option_is_named(clean_clip, options):
    with pytest.raises(InputError, match=next(iter(options))):
        next(warpcore.Gallery.open("empty").watch(clean_clip, **options))


def test_the_command_prints_a_line_for_each_visit(staff, clean_clip):
    def printed(*options):
        command = [*servers.WARPCORE, "watch", "staff", clean_clip, "--liveness", "off", *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    assert [line.split()[:3] for line in printed("--camera", "door")] == [
        ["0:00:00.0", "door", "Ada"],
        ["0:00:02.0", "door", "Bob"],
        ["0:00:04.0", "door", "Cy"],
    ]
    ended = [visit["identity"] for visit in map(json.loads, printed("--json")) if visit["end"]]
    assert ended == ["Ada", "Bob", "Cy"]


@pytest.mark.slow
def test_a_camera_s_visit_is_decided_and_logged_once_the_database_is_back(
    postgres, orl, monkeypatch, request
):
    monkeypatch.setenv("WARPCORE_DATABASE_URL", url := postgres.new_database())
    staff, (server, name) = request.getfixturevalue("staff"), url.rsplit("/", 1)
    watching = staff.start_watch("door", "off", {})
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        steps = [watching.see(Frame(pixels, time.monotonic())) for pixels in standing(orl[4, 1], 1)]
        assert {face.decision for step in steps for face in step.faces} == {"pending"}
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert servers.until(watching.wait)[0].visit.identity == "Ada"
    watching.close()
    assert [visit.identity for visit in staff.visits().visits] == ["Ada"]
