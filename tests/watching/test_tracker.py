import dataclasses
import itertools

import cv2
import numpy as np
import pytest

import warpcore
from tests.clips import MEMBERS, STRANGER, frame, standing
from tests.photos import portrait
from warpcore.detection.detect import Detector
from warpcore.recognisers import scores, table
from warpcore.results import Candidate
from warpcore.watching.decision import Finding
from warpcore.watching.frames import Frame
from warpcore.watching.tracker import Origin, Tracker


class Door:
    """A tracker before a gallery in memory, which notes the share of the rate that each search takes."""

    def __init__(self, detector, recogniser, references, liveness=None):
        self.recogniser, self.references, self.shares, self.is_down = recogniser, references, [], False
        self.tracker = Tracker(detector, recogniser, self.search, Origin.file("door", 0.2), liveness)
        self.clock, self.steps, self.unknown_until = itertools.count(), [], 0

    def search(self, views, share):
        if self.is_down:
            return None
        if views[0].seconds < self.unknown_until:
            return Finding([], None)
        self.shares.append((list(views), share))
        alike = np.mean([self.recogniser.similarities(v.signature, self.references) for v in views], axis=0)
        best = int(alike.argmax())
        found = Candidate(identity=list(MEMBERS)[best], face_id="", score=alike[best], energy=None)
        return Finding([found], best if alike[best] > scores.level(0.001 * share, len(alike)) else None)

    def show(self, frames):
        self.steps += [self.tracker.see(Frame(pixels, next(self.clock) / 5)) for pixels in frames]

    def visits(self, frames=()):
        """Return the visits that ended, as (who, start, end), after checking the order of their events."""
        self.show(frames)
        told = [e.visit for events in (*(s.events for s in self.steps), self.tracker.close()) for e in events]
        ended = sorted((visit for visit in told if visit.end), key=lambda visit: visit.start)
        for visit in ended:
            assert [(v.decision, v.end) for v in told if v.id == visit.id] == [
                (visit.decision, None),
                (visit.decision, visit.end),
            ]
        assert len(told) == 2 * len(ended)
        lasted = [(visit, (visit.end - visit.start).total_seconds()) for visit in ended]
        return [(v.identity or v.decision, v.position, round(v.position + s, 1)) for v, s in lasted]


@pytest.fixture(scope="module")
def door(orl, models_dir):
    detector, recogniser = Detector.open(models_dir), table.current(models_dir, "sface")
    faces = [warpcore.load_face(portrait(orl[person, 0]), detector=detector) for person in MEMBERS.values()]
    references = recogniser.signatures(faces)
    return lambda **options: Door(detector, recogniser, references, **options)


@pytest.fixture(scope="module")
def heads(orl):
    return {name: orl[person, 1] for name, person in (MEMBERS | {"stranger": STRANGER}).items()}


def test_people_who_follow_each_other_at_one_spot_have_a_visit_each(door, heads):
    order = "Ada", "stranger", "Bob", "Cy"
    visits = door().visits([pixels for name in order for pixels in standing(heads[name], 1.2)])
    assert visits == [("Ada", 0, 1), ("no_match", 1.2, 2.2), ("Bob", 2.4, 3.4), ("Cy", 3.6, 4.6)]


def test_people_who_cross_keep_their_own_visits(door, heads):
    places = np.linspace(10, 330, 13)
    watched = door()
    watched.show(frame((heads["Ada"], x, 90), (heads["stranger"], 340 - x, 80)) for x in places)
    for step, x in zip(watched.steps, places, strict=True):
        assert all(abs(face.box.x - x - 20) < 35 for face in step.faces if face.identity == "Ada")
    assert sorted(watched.visits()) == [("Ada", 0, 2.4), ("no_match", 0, 2.4)]


def test_a_member_who_turns_away_arrives_once_and_one_who_leaves_arrives_again(door, heads):
    wall, face = standing(None, 1), standing(heads["Ada"], 1)
    back_of_head = standing(np.full_like(heads["Ada"], 40), 8)
    visits = door().visits(wall + face + back_of_head + face + 2 * wall + face + 5 * wall + face)
    assert visits == [("Ada", 1, 13.8), ("Ada", 19, 19.8)]


def test_a_stranger_who_lingers_gets_no_more_than_one_visit_s_rate(door, orl):
    watched = door()
    watched.show(frame((orl[STRANGER, 0], 170, 90, size)) for size in np.geomspace(0.25, 1, 20))
    frames = standing(orl[STRANGER, 0], 8)
    assert [who for who, _, _ in watched.visits(frames)] == ["no_match"]
    chances = {tuple(views): share for views, share in watched.shares}  # a repeat replaces a search
    assert len(chances) > 2
    assert sum(chances.values()) == pytest.approx(1)


def test_an_unknown_face_is_named_once_it_looks_different_and_matches(door, heads):
    watched, hidden = door(), heads["Cy"].copy()
    hidden[82:] = 200
    watched.unknown_until = 2
    watched.show(standing(hidden, 2) + standing(heads["Cy"], 1))
    told = [event.visit for step in watched.steps for event in step.events]
    assert [(visit.id, visit.identity) for visit in told] == [(told[0].id, None), (told[0].id, "Cy")]


def test_a_face_of_40_pixels_is_followed_across_a_large_frame(door, heads):
    frames = [frame((heads["Bob"], 900 + 30 * n, 500, 0.33), size=(1920, 1080)) for n in range(6)]
    watched = door()
    assert watched.visits([frame(size=(1920, 1080)), *frames]) == [("Bob", 0.2, 1.2)]
    assert all(face.box.width <= 40 for step in watched.steps for face in step.faces)


def test_a_camera_on_its_side_still_names_people(door, heads):
    frames = [cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE) for pixels in standing(heads["Cy"], 1)]
    assert door().visits(frames) == [("Cy", 0, 0.8)]


def test_a_visit_waits_while_the_gallery_cannot_be_read(door, heads):
    watched = door()
    watched.is_down = True
    watched.show(standing(heads["Ada"], 1) + standing(None, 5))
    assert not any(step.events for step in watched.steps)
    watched.is_down = False
    assert watched.visits(standing(None, 0.2)) == [("Ada", 0, 0.8)]


@dataclasses.dataclass
class _Check:
    answer: bool
    seen: int = 0
    prompt, notice, views, retry_at = "left", None, None, None

    def see(self, frame, view):
        self.seen += 1

    def verdict(self, seconds, ended):
        return self.answer if self.seen == 3 else None

    def still_holds(self, frame, view, unseen):
        return True


@pytest.mark.parametrize(
    ("answer", "seconds", "who"), [(True, 1, "Ada"), (False, 1, "not_live"), (True, 0.4, "not_live")]
)
def test_nobody_is_named_before_a_liveness_check_agrees(door, heads, answer, seconds, who):
    watched = door(liveness=lambda: _Check(answer))
    assert [visit[0] for visit in watched.visits(standing(heads["Ada"], seconds))] == [who]
    early = [(face.decision, face.identity, face.prompt) for step in watched.steps[:2] for face in step.faces]
    assert early == 2 * [("pending", None, "left")]
