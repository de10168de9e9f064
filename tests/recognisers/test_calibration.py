"""Fitting a calibration, on made-up vectors whose truth is known."""

import shutil

import numpy as np
import pytest

from warpcore.alignment import conditions, files
from warpcore.alignment.linear import unit
from warpcore.recognisers import table
from warpcore.recognisers.calibrated import Description
from warpcore.recognisers.calibration import Calibration, Terms, similarities
from warpcore.recognisers.network.model import SHIPPED_SFACE
from warpcore.recognisers.scores import level
from warpcore.recognisers.training.calibration import fit
from warpcore.recognisers.training.populations import Population, clusters, learn_cohort
from warpcore.recognisers.training.strangers import Described, Evidence, learn_strangers
from warpcore.recognisers.training.train import starting_point, train

CROWDING = 0, 0.3, 0.6, 0.9  # how far each group's faces are drawn towards a direction of its own


def strangers(random, count):
    """Return as many faces of each group."""
    pulls = np.repeat(np.eye(4, 128) * np.array(CROWDING)[:, None], count, axis=0)
    vectors = unit((unit(random.normal(size=pulls.shape)) + pulls).astype(np.float32))
    faces = [Description(vector, np.zeros(conditions.SIZE, np.int8)) for vector in vectors]
    return Described([None] * len(faces), faces, -1 - np.arange(len(faces)))


def test_the_rate_holds_in_groups_that_nobody_labelled():
    random = np.random.default_rng(0)
    cohort, clean, unseen = (strangers(random, 200) for _ in range(3))
    fitted = learn_strangers(Evidence(cohort, clean, clusters(clean.vectors, 4), []), Calibration(373))
    assert (np.triu(unseen.vectors[600:] @ unseen.vectors[600:].T, 1) > 0.3).sum() > 15_000  # of 19,900
    rates = []
    for own in np.split(fitted.signatures(unseen.descriptions), 4):
        seen = np.array([similarities(fitted.calibration, face, own) for face in own])
        rates.append((seen[np.triu_indices(200, 1)] >= level(0.01, 1)).mean())
    assert 0.002 < max(rates) <= 0.02


def test_a_fit_recovers_a_planted_weight_and_keeps_its_limits():
    random = np.random.default_rng(0)

    def population(camera):
        terms = np.tile(np.float32(Terms(camera=camera)), (20_000, 1))
        return Population(np.float32(0.02 + 0.1 * (random.normal(size=20_000) + 1.5 * camera)), terms)

    least = Calibration(1, weights=Terms(cast=0.4))
    fitted = fit(least._replace(deviation=0.08), [population(0), population(0.5), population(1)], [], least)
    assert (fitted.weights.camera, fitted.weights.cast) == pytest.approx((1.5, 0.4), abs=0.2)
    assert fitted.mean + 3 * fitted.deviation * (1 + 3 * fitted.skew) == pytest.approx(0.32, abs=0.02)


def test_no_centre_of_a_cohort_is_one_persons():
    random = np.random.default_rng(0)
    many, people = strangers(random, 30), np.r_[np.arange(120), np.full(80, 500)]
    one = [many.descriptions[0]._replace(vector=np.eye(128, dtype=np.float32)[100])] * 80
    assert unit(learn_cohort(many.descriptions + one, people).centres)[:, 100].max() < 0.9


def test_a_cohort_makes_faces_like_its_own_count_as_dense(heads, models_dir):
    faces, names = [face for person in heads[:8] for face in person[:2]], [str(n // 2) for n in range(16)]
    negatives = [type(face)(255 - face.pixels, face.box, None) for own in heads for face in own[:2]]
    densities = []
    for cohort in ([], negatives[:50]):
        model = train(starting_point(models_dir, "sface"), faces, names, len, cohort)
        described = model.describe(negatives[60:])
        densities.append(np.mean([model.strangers.cohort.density(face.vector) for face in described]))
    assert densities[1] > densities[0] + 0.5


def test_an_sface_model_of_the_first_format_keeps_its_digest_and_gains_the_cohort(
    models_dir, tmp_path, heads
):
    folder = shutil.copytree(models_dir, tmp_path / "models")
    new, rotation = table.current(folder), np.linalg.qr(np.random.default_rng(0).normal(size=(128, 128)))[0]
    with np.load(SHIPPED_SFACE) as file:
        kept = {name: file[name] for name in ("recogniser", "network", "sha256", "centre")}
    old = {"format": np.array(1), **kept, "projection": np.float32(new.projection @ rotation)}
    old |= {
        "calibration": np.array([373.35, 0, 0.095, 0.011, 1, 0, 0, 1, 0.3]),
        "look": np.zeros(101, np.float32),
    }
    files.save(old, folder / "model-1.npz")
    upgraded = table.pinned(folder, "sface", files.digest(old))
    before, after = (model.signatures([heads[0][0], heads[0][1], heads[1][0]]) for model in (new, upgraded))
    assert abs(before[:, 129].astype(int) - after[:, 129]).max() <= 1  # the density
    assert (upgraded.similarities(after[0], after[1:]) >= level(0.001, 1)).tolist() == [True, False]
