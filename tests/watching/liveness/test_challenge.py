import collections
import copy
import functools
import itertools
import random

import numpy as np
import pytest

from benchmarks import performers
from benchmarks.performers import RATE, TUNING_POINTING, Performer, attempt, head, paper, replay
from warpcore.imaging.geometry import resize
from warpcore.recognisers import table
from warpcore.watching.frames import Frame
from warpcore.watching.liveness import levels
from warpcore.watching.liveness.challenge import Challenge, _Seen
from warpcore.watching.liveness.parallax import Head
from warpcore.watching.liveness.slowing import Attempts
from warpcore.watching.views import View


class Quick(Challenge):
    """Takes views whose costly parts were worked out once."""

    def _seen(self, view):
        return _Seen(view, view.head)


@pytest.fixture(scope="module")
def view_of(models_dir, find):
    recogniser = table.current(models_dir, "sface")

    def make(pixels):
        view = View(Frame(pixels, 0), find(pixels), recogniser)
        view.head, _ = Head.of(performers.mean_face(), view.face), view.signature
        return view

    return make


@pytest.fixture(scope="module")
def pose(data, view_of):
    return functools.cache(lambda person, angle: view_of(head(data, person, angle)))


Played = collections.namedtuple("Played", "passed seconds prompts views check")


def play(performer, seed=0, rate=RATE, attempts=None):
    """A performer returns a view, or None for a frame without the face."""
    check, prompts, views = Quick(None, attempts or Attempts(), "door", random.Random(seed)), [], []
    for number in range(20 * rate):
        views.append(view := performer(check.prompt))
        if view:
            view = copy.copy(view)
            view.seconds = number / rate
            check.see(None, view)
        if (verdict := check.verdict(number / rate, ended=False)) is not None:
            break
        prompts.append(check.prompt)
    return Played(verdict, number / rate, [prompt for prompt, _ in itertools.groupby(prompts)], views, check)


def person(pose, number=1, **manner):
    return Performer(functools.partial(pose, number), **manner)


@pytest.mark.parametrize("number", TUNING_POINTING)
def test_people_pass_within_eight_seconds(pose, number):
    played = play(person(pose, number), seed=number)
    assert (played.passed, played.seconds <= 8, played.check.prompt) == (True, True, None)
    assert played.prompts[0] == "front"
    assert {"left", "right"} < set(played.prompts)


@pytest.mark.parametrize(("rate", "frames_per_step"), [(4, 1), (30, 1), (30, 8)])
def test_the_frame_rate_does_not_matter(pose, rate, frames_per_step):
    assert play(person(pose, frames_per_step=frames_per_step), rate=rate).passed


def test_someone_may_stand_beside_the_camera_s_axis(pose):
    assert play(Performer(lambda angle: pose(2, angle + 15), reach=30)).passed


def test_a_turn_to_the_wrong_side_fails_at_once(pose):
    played = play(Performer(lambda angle: pose(1, -angle)))
    assert (played.passed, played.seconds < 2.5, played.check.retry_at) == (False, True, played.seconds + 2)


def test_a_late_answer_fails(pose):
    played = play(person(pose, frames_per_step=35))
    assert (played.passed, len(played.prompts)) == (False, 2)


@pytest.mark.parametrize("angle", [15, 30, 45])
@pytest.mark.parametrize("number", [1, 5])
def test_three_swapped_photos_fail(pose, number, angle):
    assert play(person(pose, number, reach=angle, step=angle)).passed is False


def test_three_photos_fail_when_they_are_wobbled_too(data, find, view_of):
    box, chance = find(head(data, 6, 0)).box, random.Random(0)
    wobbled = functools.cache(lambda angle, by: view_of(paper(head(data, 6, angle), box, by, 0.7)))
    tilts = itertools.chain([0] * 13, (chance.choice((-15, 0, 15)) for _ in itertools.count()))
    played = play(Performer(lambda angle: wobbled(angle, next(tilts)), reach=30, step=30))
    assert (played.passed, len(played.prompts)) == (False, 2)


def test_a_photo_bent_like_a_head_answers_no_turn(data, find, view_of):
    front = head(data, 6, 0)
    bent = functools.cache(lambda angle: view_of(paper(front, find(front).box, angle, 0.5)))
    assert bent(40).head.turn - bent(-40).head.turn > 0.8
    for seed in range(4):
        played = play(Performer(bent, reach=40, step=10), seed)
        assert (played.passed, len(played.prompts)) == (False, 2)


@pytest.mark.parametrize("way", performers.WAYS)
def test_two_people_cannot_share_a_challenge(pose, way):
    frames = itertools.count()
    player = Performer(lambda angle: pose((1, 4)[performers.WAYS[way](angle, next(frames))], angle))
    assert play(player).passed is False


@pytest.mark.parametrize(("every", "passes"), [(2, False), (10, True)])
def test_the_face_must_be_in_most_frames(pose, every, passes):
    frames = itertools.count(1)
    assert play(Performer(lambda angle: next(frames) % every and pose(1, angle))).passed is passes


def test_a_recording_fits_one_series_in_sixteen_at_most(pose, monkeypatch):
    """Every series is tried, against recordings that pause at the front in the hope of fitting more."""
    monkeypatch.setattr("warpcore.watching.liveness.challenge.nose_shift", lambda a, b: b.turn - a.turn)

    def passes(views, picks):
        picks = iter(picks)
        monkeypatch.setattr(random.Random, "choice", lambda _, options: options[next(picks)])
        return play(replay(views)).passed

    fitting = []
    for sides in itertools.product((-1, 1), repeat=5):
        angles = [0] * 12 + [side * angle for side in sides for angle in (15, 30, 15, 0, 0)]
        views = [pose(1, angle) for angle in angles for _ in range(1 if angle == 0 else 4)]
        fitting.append(sum(passes(views, picks) for picks in itertools.product((0, 1), repeat=5)))
    assert 0 < max(fitting) <= 32 / 16


def test_series_differ_and_come_from_the_system_s_randomness(pose, models_dir):
    assert len({tuple(play(person(pose, reach=30), seed).prompts) for seed in range(6)}) > 3
    assert isinstance(levels.checks("challenge", models_dir, "door")()._chance, random.SystemRandom)


def test_repeated_failures_make_the_next_person_wait_and_passes_do_not(pose):
    now = [0]
    attempts = Attempts(lambda: now[0])
    assert all(play(person(pose, reach=30), seed, attempts=attempts).passed for seed in range(5))
    assert [play(person(pose, reach=0), attempts=attempts).passed for _ in range(4)] == [False] * 4
    waiting = play(person(pose), attempts=attempts)
    assert (waiting.passed, waiting.prompts, waiting.check.notice.code) == (None, [None], "wait")
    now[0] = 5
    assert play(person(pose), attempts=attempts).passed


def test_a_small_face_is_asked_to_come_closer_and_costs_no_attempt(data, view_of):
    small, attempts = view_of(resize(head(data, 1, 0), 96, 72)), Attempts()
    played = play(lambda prompt: small, attempts=attempts)
    assert (played.prompts, played.check.notice.code, attempts._starts) == ([None], "too_small", {})


def test_only_the_largest_face_is_challenged(data, models_dir):
    behind = np.pad(resize(head(data, 2, 0), 256, 192), ((0, 96), (0, 0), (0, 0)))
    door = performers.tracker(models_dir, performers.challenge(0))
    near, far = door.see(Frame(np.hstack([head(data, 1, 0), behind]), 0)).faces
    assert (near.prompt, far.prompt, far.notice.code) == ("front", None, "wait")


def test_a_tracker_follows_a_challenge_and_asks_anew_after_an_absence(data, models_dir):
    outcome = attempt(models_dir, Performer(functools.partial(head, data, 4), frames_per_step=1), 1, rate=5)
    assert outcome.passed
    door = performers.tracker(models_dir, performers.challenge(1))
    for number, pixels in enumerate(outcome.frames):
        (face,) = door.see(Frame(pixels, number / 5)).faces
    (later,) = door.see(Frame(head(data, 4, 0), number / 5 + 1.5)).faces
    assert (face.decision, later.decision, later.prompt) == ("no_match", "pending", "front")


def test_a_failed_visit_ends_and_the_face_gets_another(data, models_dir):
    door, still = performers.tracker(models_dir, performers.challenge(0)), head(data, 4, 0)
    steps = [door.see(Frame(still, number / 2)) for number in range(15)]
    told = [(event.visit.decision, bool(event.visit.end)) for step in steps for event in step.events]
    assert told == [("not_live", False), ("not_live", True)]
    first, last = steps[0].faces[0], steps[-1].faces[0]
    assert (first.visit != last.visit, last.decision, last.prompt is not None) == (True, "pending", True)
