import pytest

from benchmarks.performers import TUNING_POINTING, head, paper
from warpcore.alignment.model import shipped
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face
from warpcore.watching.liveness.parallax import Head, nose_shift


@pytest.fixture(scope="module")
def seen(find):
    return lambda pixels: Head.of(shipped().mean_face, Face.cut(Photo(pixels), find(pixels)))


@pytest.mark.parametrize("person", TUNING_POINTING)
def test_a_nose_moves_with_its_head_and_not_on_paper_that_turns_as_far(data, find, seen, person):
    front = head(data, person, 0)
    for side in (-1, 1):
        real, bent = seen(head(data, person, 15 * side)), seen(paper(front, find(front).box, 20 * side, 0.5))
        start, bent_start = seen(front), seen(paper(front, find(front).box, 0, 0.5))
        assert side * (real.turn - start.turn) > 0.1 < side * (bent.turn - bent_start.turn)
        assert side * nose_shift(start, real) > 0.02
        assert side * nose_shift(bent_start, bent) < 0.01
