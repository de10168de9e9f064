import itertools

import numpy as np
import pytest

import warpcore
from warpcore.stopping import watched
from warpcore.warping import beam, problem
from warpcore.warping.bounds import column_bound
from warpcore.warping.compare import face_grid, face_pair
from warpcore.warping.table import ALGORITHMS


@pytest.fixture(scope="module")
def faces(orl):
    return [warpcore.load_face(orl[person, 0], detect=False) for person in (0, 1)]


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ctrws", {"iterations": 1000}),
        ("itsdp", {"iterations": 1000}),
        ("beam-2dw", {"beam_width": 10_000}),
        ("ctsdp", {"constraints": "general", "skips": 126}),
    ],
)
def test_one_costly_comparison_can_be_stopped_midway(faces, algorithm, options):
    checks = itertools.count()

    def stop_at_the_fourth():
        if next(checks) == 3:
            raise InterruptedError

    row = ALGORITHMS[algorithm]
    assert (row.is_costly(row.options(**options)), row.is_costly(row.options())) == (True, False)
    with watched(stop_at_the_fourth), pytest.raises(InterruptedError):
        warpcore.warp(*faces, algorithm, **options)


@pytest.mark.parametrize("algorithm", ["ctsdp", "tsdp-w", "itsdp", "beam-2dw"])
def test_the_length_of_a_stretch_changes_no_result(faces, algorithm, monkeypatch):
    row = ALGORITHMS[algorithm]
    options = row.options(grid=16, context=5)
    pair = face_pair(*(face_grid(face.crop, options) for face in faces), options)
    whole, bound = row.solve(pair, options, problem.NO_LIMIT), column_bound(pair, options)
    monkeypatch.setattr(problem, "_STRETCH_STEPS", 1)
    monkeypatch.setattr(beam, "_STRETCH", 1)
    cut = row.solve(pair, options, problem.NO_LIMIT)
    assert (cut.energy, column_bound(pair, options)) == (whole.energy, bound)
    assert np.array_equal(cut.mapping, whole.mapping)
