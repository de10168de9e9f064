import numpy as np
import pytest

from benchmarks import open_set
from benchmarks.open_set import Galleries, Seen, Trial
from warpcore import cascade
from warpcore.cascade import Crowd
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face


@pytest.fixture(scope="module")
def photos(templates):
    return [Seen(number, face) for number, person in enumerate(templates) for face in person]


def tinted(model, image):
    return cascade.template(model, Face.ready(Photo((image[..., None] * [1, 0.8, 0.6]).astype(np.uint8))))


def test_an_identical_photo_matches_at_any_rate_in_any_gallery(model, templates):
    probe = templates[0][0]
    stored = cascade.Template(*(np.frombuffer(part.tobytes(), part.dtype) for part in probe))
    for crowd in (None, Crowd(10**6, 10**7, [person[0] for person in templates])):
        (match,) = cascade.compare(model, probe, [stored], crowd)
        assert match == (1, 0)
        assert cascade.threshold(model, 5e-324, probe, crowd) < 1


def test_a_match_does_not_depend_on_the_other_references(model, templates):
    probe, references = templates[0][1], [person[0] for person in templates]
    together = cascade.compare(model, probe, references, None)
    assert together == [cascade.compare(model, probe, [one], None)[0] for one in references]
    assert len({match.score for match in together}) == len(references)
    assert cascade.compare(model, probe, [], None) == []


def test_thresholds_rise_with_strictness_and_with_the_gallery(model, templates):
    probe, sample = templates[0][0], [person[0] for person in templates[1:]]
    for crowd in (None, Crowd(0, 0, []), Crowd(1, 1, sample[:1]), Crowd(19, 19, sample)):
        by_rate = [cascade.threshold(model, rate, probe, crowd) for rate in (1 - 1e-16, 0.5, 0.01, 1e-12)]
        assert (np.diff([0, *by_rate, 1]) > 0).all()
    by_size = [cascade.threshold(model, 0.01, probe, Crowd(19, n, sample)) for n in (19, 100, 10**5)]
    assert (np.diff(by_size) > 0).all()


def test_one_colour_cast_makes_verify_and_identify_stricter(model, orl, templates):
    probe, alike, unlike = templates[0][0], templates[0][1], tinted(model, orl[0, 1])
    same_camera, other_camera = cascade.compare(model, probe, [alike, unlike], None)
    assert same_camera.score < other_camera.score - 0.03
    strict, lenient = (cascade.threshold(model, 0.01, probe, Crowd(1, 1, [f])) for f in (alike, unlike))
    assert strict > lenient > cascade.threshold(model, 0.01, probe, None)


def test_a_gallery_of_look_alikes_raises_the_threshold_whatever_its_colours(model, orl, templates):
    probe = tinted(model, orl[0, 5])
    alike, varied = templates[0], [person[0] for person in templates[1:5]]
    strict, lenient = (cascade.threshold(model, 0.01, probe, Crowd(4, 4, s)) for s in (alike, varied))
    assert strict > lenient


def test_verify_holds_its_rate_before_one_camera(model, photos):
    assert open_set.verify(model, open_set.stranger_pairs(photos, 3000), 0.001).rate <= 0.002
    assert open_set.verify(model, zip(photos[::2], photos[1::2], strict=True), 0.001).rate >= 0.6


@pytest.mark.parametrize("galleries", [Galleries(1, 20), Galleries(10, 6), Galleries(10, 4, faces=3)])
def test_identify_holds_its_rate_before_one_camera(model, photos, galleries):
    strangers, returning = open_set.identify(model, photos, galleries, 0.01)
    assert strangers.rate <= 0.02
    assert returning.rate >= 0.6


def test_a_returning_person_without_a_face_is_a_miss(model, templates):
    photos = [Seen(0, templates[0][0]), Seen(0, None), Seen(1, None)]
    strangers, returning = open_set.identify(model, photos, Galleries(1, 3), 0.01)
    assert (strangers.trials, returning.trials, returning.rate) == (0, 3, 0)


def test_an_interval_is_wider_when_one_pair_of_people_causes_every_match():
    pairs = [(a, b) for a in range(20) for b in range(20) if a != b]
    spread = open_set.estimate(
        [Trial(a, b, n == 0 and b == (a + 1) % 20) for a, b in pairs for n in range(20)]
    )
    lumped = open_set.estimate([Trial(a, b, (a, b) == (0, 1)) for a, b in pairs for _ in range(20)])
    assert spread.rate == lumped.rate
    assert lumped.low < spread.low < spread.rate < spread.high < lumped.high
    assert open_set.estimate([Trial(0, 1, False)] * 100).high == pytest.approx(0.037, abs=0.001)
