import itertools
from types import SimpleNamespace

import pytest

from benchmarks.performers import nuaa, tracker
from warpcore.imaging.geometry import grey, resize
from warpcore.watching.frames import Frame
from warpcore.watching.liveness import levels
from warpcore.watching.liveness.passive import Passive


def verdicts(scores, every=0.2):
    check, found = Passive(lambda score, box: score), []
    for number, score in enumerate(scores):
        check.see(Frame(score, 0), SimpleNamespace(seconds=number * every, seen=SimpleNamespace(box=None)))
        found.append(check.verdict(number * every, ended=False))
    return found, check.verdict(0, ended=True)


def test_views_are_judged_together_and_no_more_than_needed():
    assert verdicts([0.9]) == ([True], True)
    assert verdicts([0.01, 0.02, 0.5, 0.4]) == ([None, None, None, True], True)
    assert verdicts([0.6] + [0.01] * 7) == ([None] * 7 + [False], False)


def test_a_short_or_slow_visit_is_judged_by_what_it_showed():
    assert (verdicts([0.01])[1], verdicts([0.3])[1]) == (False, True)
    assert verdicts([0.01] * 3, every=2)[0] == [None, None, False]


def test_a_fast_camera_s_frames_count_as_few():
    assert verdicts([0.3] * 8, every=0.03)[0] == [None] * 8


@pytest.fixture(scope="module")
def clips(data):
    """A second and a half of a person, and of their print."""
    names = "real/person04_session3", "print/person04_session3_still"
    return [[pixels for _, pixels in itertools.islice(nuaa(data / f"nuaa/{name}.mp4"), 8)] for name in names]


def watched(model_dir, frames, level_dir=None):
    """Return the decisions of the visits, and the notices. A frame of None is time without a picture."""
    door = tracker(model_dir, levels.checks("passive", level_dir or model_dir, None))
    steps = [door.see(Frame(pixels, n / 5)) for n, pixels in enumerate(frames) if pixels is not None]
    events = [*(event for step in steps for event in step.events), *door.close()]
    notices = {face.notice.code for step in steps for face in step.faces if face.notice}
    return [event.visit.decision for event in events if event.visit.end], notices


def test_a_print_and_its_person_never_share_a_visit(models_dir, clips):
    (real, held), gap = clips, [None] * 6
    assert watched(models_dir, real + gap + held + gap + real) == (
        ["no_match", "not_live", "no_match"],
        set(),
    )


def test_a_print_that_comes_near_is_noticed_then(models_dir, clips):
    far = [resize(pixels, 320, 240) for pixels in clips[1][:3]]
    assert watched(models_dir, far + clips[1]) == (["no_match", "not_live"], {"too_small"})


def test_what_cannot_be_judged_is_said_once_and_refuses_nobody(models_dir, clips, caplog):
    assert watched(models_dir, [grey(pixels) for pixels in clips[1]]) == (["no_match"], {"grey"})
    assert caplog.text.count("Copies go unnoticed in a grey") == 1


def test_a_missing_model_is_said_at_the_start(models_dir, clips, tmp_path, caplog):
    levels.checks("passive", tmp_path, None)
    assert "Copies go unnoticed" in caplog.text
    assert watched(models_dir, clips[1][:3], tmp_path) == (["no_match"], {"no_model"})
