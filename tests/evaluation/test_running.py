import contextlib
import json
import subprocess
import sys
import threading

import numpy as np
import pytest

from warpcore import evaluate
from warpcore.errors import InputError
from warpcore.evaluation.stages import Stages
from warpcore.features import pca
from warpcore.warping import calibration, conditions
from warpcore.warping.table import ALGORITHMS
from warpcore_cli import evaluate as commands


def interrupt(stage, done, total):
    if stage == "penalty=0.2: probes" and done == 7:
        raise KeyboardInterrupt


def finish(chosen):
    """The reports, and the step at which each search began."""
    starts = {}
    reports = evaluate(**chosen, progress=lambda stage, done, total: starts.setdefault(stage, done))
    return reports, [done for stage, done in starts.items() if stage.endswith("probes")]


@pytest.fixture
def interrupted(people):
    given = {"protocol": "identify", "data": people, "detect": False, "grid": 16, "occlude": "eyes"}
    chosen = given | {"sweep": {"penalty": [0.1, 0.2]}, "jobs": 2}
    with pytest.raises(KeyboardInterrupt):
        evaluate(**chosen, progress=interrupt)
    return chosen


def test_an_interrupted_run_resumes_to_the_same_result(interrupted, data_dir):
    (journal,) = (data_dir / "evaluations").iterdir()
    journal.write_bytes(journal.read_bytes()[:-2])  # as a crash would leave it
    resumed, starts = finish(interrupted)
    assert starts == [22, 6]
    assert finish(interrupted) == (resumed, [0, 0])


def test_a_stopped_sweep_keeps_its_finished_rows(run, people, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_progress_bars", lambda: contextlib.nullcontext(interrupt))
    with pytest.raises(AssertionError, match=r"penalty=0\.1"):  # the failed command's output
        run(
            "evaluate",
            "identify",
            people,
            "--no-detect",
            "--grid",
            16,
            "--sweep",
            "penalty=0.1,0.2",
            "-o",
            tmp_path,
        )
    assert [row["label"] for row in json.loads((tmp_path / "report.json").read_text())["reports"]] == [
        "penalty=0.1"
    ]
    assert (tmp_path / "cmc.png").exists()


def test_a_changed_photo_starts_the_run_afresh(interrupted, save, orl):
    save("s1/2.png", orl[20, 0])
    assert finish(interrupted)[1] == [0, 0]


def test_jobs_run_at_once_and_keep_their_order():
    together = threading.Barrier(3, timeout=60)
    assert Stages(3).map("stage", lambda item: (together.wait(), item)[1], range(9)) == list(range(9))


def test_the_commands_import_nothing_heavy():
    check = (
        "import sys, warpcore_cli.evaluate; print(sorted({'numpy', 'pydantic', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Keep a refit out of the package."""
    monkeypatch.setattr(pca, "SHIPPED_PCA", tmp_path / "pca.npz")
    monkeypatch.setattr(calibration, "SHIPPED_CALIBRATION", tmp_path / "calibration.json")
    monkeypatch.setattr(conditions, "SHIPPED_AVERAGE", tmp_path / "average.npz")
    yield tmp_path
    conditions.shipped_average.cache_clear()
    pca.shipped.cache_clear()


@pytest.mark.slow
def test_fitting_rebuilds_the_pca_and_a_tail_for_every_algorithm(run, elsewhere, save, orl):
    for person in range(20):
        save(f"{person}/1.png", orl[person, 0])
    run("fit", elsewhere / "set", "--no-detect", "--pairs", 100)
    tails = json.loads((elsewhere / "calibration.json").read_text())
    assert {name: tail["options"] for name, tail in tails.items()} == {
        n: a.defaults for n, a in ALGORITHMS.items()
    }
    assert all(0 < tail["spread"][0] < 0.3 and np.isfinite(tail["centre"]).all() for tail in tails.values())
    with np.load(elsewhere / "pca.npz") as file:
        np.testing.assert_array_equal(pca.shipped().components, file["components"])


def test_fitting_refuses_too_few_people(run, elsewhere, people):
    with pytest.raises(InputError, match="11 people, where 20 are needed"):
        run("fit", people, "--no-detect")
