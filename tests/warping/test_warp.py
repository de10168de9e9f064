import concurrent.futures

import cv2
import numpy as np
import pytest

from tests.warping import naive
from warpcore import load_face, warp
from warpcore.errors import InputError
from warpcore.warping.table import ALGORITHMS


def float_costs(probe, reference, options):
    difference = probe.astype(float)[:, :, None, None] - reference
    plain = np.linalg.norm(difference, ord=int(options.distance[1]), axis=-1)
    return np.minimum(np.divide(*naive.context_sums(plain, options.context)), options.tau or np.inf)


def assert_close_to_float_energy(probe, reference, name, **given):
    alignment = warp(probe, reference, name, **given)
    options, mapping = alignment.options, alignment.mapping
    penalties = options.penalty * naive.size_of(options, *naive.deviations(mapping)).sum()
    exact = (naive.data_term(float_costs(probe, reference, options), mapping) + penalties) / mapping[
        ..., 0
    ].size
    assert alignment.energy == pytest.approx(exact, rel=0.005), given


def grids(seed=0, depth=6, probe=(9, 11), reference=(12, 14)):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(*probe, depth)), rng.normal(size=(*reference, depth))


@pytest.mark.parametrize("name", ["ctsdp", "ctrws"])
@pytest.mark.parametrize("distance", ["l1", "l2"])
@pytest.mark.parametrize(
    "depth", [1, 2, 5, 17, 30, 32, *(pytest.param(depth, marks=pytest.mark.slow) for depth in (40, 70, 128))]
)
def test_the_energy_is_eq_2_in_floats_within_half_a_percent(name, distance, depth):
    rng = np.random.default_rng(depth)
    for seed, scale in enumerate([1e-4, 0.03, 1, 255, 1e7] * 4):
        probe, reference = (
            scale * (grid + 5) for grid in grids(seed, depth, *rng.permutation([(11, 13), (12, 16)]))
        )
        typical = scale * depth ** (1 if distance == "l1" else 0.5)
        assert_close_to_float_energy(
            probe,
            reference,
            name,
            distance=distance,
            context=int(rng.choice([1, 3, 5])),
            penalty=min(1e6, typical * rng.choice([0, 0.01, 0.1, 2])),
            penalty_kind=str(rng.choice(["euclidean", "l1", "squared"])),
            tau=rng.choice([None, 0.5 * typical, typical]),
        )


@pytest.mark.parametrize("distance", ["l1", "l2"])
def test_small_differences_and_outliers_keep_the_energy_precise(distance):
    reference, noise = grids(probe=(12, 14))
    assert_close_to_float_energy(reference + noise / 1000, reference, "ctsdp", distance=distance)
    probe = reference + noise / 10
    reference[0, 0] = 300
    assert_close_to_float_energy(probe, reference, "ctsdp", distance=distance, penalty=0, tau=1)


@pytest.mark.parametrize("kind", [np.uint8, np.int64, np.float16, np.float32, bool])
def test_any_numeric_array_is_used_as_given(kind):
    probe, reference = ((abs(grid) * 2).astype(int).astype(kind) for grid in grids())
    probe.flags.writeable = False
    assert_close_to_float_energy(probe[::-1], np.asfortranarray(reference), "ctsdp")


def test_constant_grids_cost_only_their_forced_steps():
    alignment = warp(np.ones((2, 3, 4)), np.ones((2, 2, 4)), penalty=0.3)
    assert alignment.energy == pytest.approx(2 * 0.3 / 6)


@pytest.mark.parametrize("name", ["p2dw", "p2dw-fose", "ctsdp", "itsdp", "ctrws"])
def test_a_planted_deformation_is_recovered(name):
    reference = grids()[1]
    v, u = np.array([1, 2, 4, 5, 5, 6, 8]), np.array([3, 4, 4, 5, 7, 8, 9, 11])
    alignment = warp(reference[np.ix_(v, u)], reference, name, context=1)
    np.testing.assert_array_equal(alignment.mapping, np.stack(np.meshgrid(u, v), -1))
    assert not alignment.local_costs.any()
    assert alignment.violations == 0


def test_reverse_exchanges_the_two():
    probe, reference = grids()
    turned, plain = warp(probe, reference, reverse=True), warp(reference, probe)
    assert turned.energy == pytest.approx(plain.energy)
    np.testing.assert_array_equal(turned.mapping, plain.mapping)


def test_a_half_reference_competes_per_pixel():
    reference = grids()[1]
    alignment = warp(reference[:, 7:], reference, halves=True, reverse=True)
    assert (alignment.part, alignment.energy, alignment.mapping.shape) == ("right", 0, (12, 7, 2))


def test_a_mapping_into_a_half_counts_columns_of_the_whole_reference():
    reference = grids()[1]
    alignment = warp(reference[:, 7:], reference, "rigid", halves=True)
    assert alignment.part == "right"
    assert alignment.mapping[0, :, 0].tolist() == list(range(7, 14))


def test_tau_caps_exactly_the_occluded_pixels():
    reference = grids()[1]
    probe, covered = reference.copy(), np.zeros(reference.shape[:2], bool)
    covered[4:7, 2:9] = True
    probe[covered] = 6
    alignment = warp(probe, reference, context=1, tau=2)
    np.testing.assert_array_equal(alignment.capped, covered)
    assert alignment.energy == pytest.approx(2 * covered.mean(), rel=0.005)


def test_stems_that_disagree_are_counted():
    alignment = warp(*grids(), context=1, penalty=0)
    du, dv = np.moveaxis(np.diff(alignment.mapping, axis=1), 2, 0)
    assert alignment.violations == np.count_nonzero(~naive.allowed(alignment.options, du, dv)) > 0


def test_threads_do_not_disturb_each_other():
    def energy(job):
        return warp(*grids(job), ["ctsdp", "zow", "p2dw", "ctrws"][job % 4]).energy

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(energy, range(100))) == list(map(energy, range(100)))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_face_is_nearer_to_its_owner_than_to_a_stranger(orl, name):
    probe, own, stranger = (load_face(image, detect=False) for image in (orl[4, 1], orl[4, 0], orl[0, 0]))
    assert warp(probe, own, name, grid=16).energy < warp(probe, stranger, name, grid=16).energy


def test_only_unlimited_displacement_recovers_a_moved_turned_and_shrunk_rectangle():
    """Thesis 5.1.1."""
    probe = np.full((64, 64), 255, np.uint8)
    probe[38:54, 6:38] = cv2.resize(np.random.default_rng(0).integers(0, 120, (4, 8), np.uint8), (32, 16))
    move = cv2.getRotationMatrix2D((22, 46), 20, 0.8) + np.array([[0, 0, 18], [0, 0, -22]])
    reference = cv2.warpAffine(probe, move, (64, 64), borderValue=255)

    def pixel_error(name, **options):
        alignment = warp(
            probe[..., None] / 255, reference[..., None] / 255, name, context=1, penalty=0.01, **options
        )
        return np.abs(
            reference[alignment.mapping[..., 1], alignment.mapping[..., 0]] - probe.astype(int)
        ).mean()

    free = pixel_error("ctsdp"), pixel_error("p2dw"), pixel_error("p2dw-fose", strip_width=5)
    assert max(free) < min(pixel_error("zow", warp_range=7), pixel_error("tsdp-w", warp_range=7)) / 2


@pytest.mark.parametrize(
    ("name", "shapes", "options", "message"),
    [
        ("ctsdp", {}, {"context": 4}, "context: must be odd"),
        ("ctsdp", {}, {"context": 7}, "context"),
        ("ctsdp", {}, {"penalty": -1}, "penalty"),
        ("ctsdp", {}, {"penalty": float("nan")}, "penalty"),
        ("ctsdp", {}, {"tau": 0}, "tau"),
        ("ctsdp", {}, {"warp_range": 3}, "ctsdp takes no option warp_range"),
        ("ctsdp", {}, {"features": "sobel"}, "features is for faces"),
        ("ctsdp", {"probe": (2, 129)}, {}, "128 x 128"),
        ("ctsdp", {"probe": (0, 3)}, {}, "shape"),
        ("ctsdp", {"depth": 513}, {}, "depth"),
        ("ctsdp", {"probe": (2, 99), "reference": (2, 2), "depth": 1}, {"penalty": 1e6}, "lower the penalty"),
        ("p2dw-fose", {}, {"strip_width": 2}, "strip_width: must be odd"),
        ("p2dhmm", {"probe": (3, 3)}, {}, "boundary constraints cannot be met"),
        ("beam-2dw", {"probe": (3, 3)}, {"boundary": True}, "boundary constraints cannot be met"),
        ("beam-2dw", {"probe": (33, 33)}, {}, "too large for beam-2dw"),
        ("tsdp-w", {"probe": (3, 3)}, {"warp_range": 0, "constraints": "monotone"}, "warp_range"),
        ("dtw", {}, {}, "no warping algorithm 'dtw'"),
    ],
)
def test_an_invalid_or_infeasible_choice_is_named(name, shapes, options, message):
    with pytest.raises(InputError, match=message):
        warp(*grids(**shapes), name, **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda grid: grid * np.nan, "NaN"),
        (lambda grid: grid + np.inf, "infinity"),
        (lambda grid: grid[..., 0], "shape"),
        (lambda grid: grid[..., :2], "one depth"),
        (lambda grid: grid.astype(complex), "shape"),
        (lambda grid: grid.tolist(), "two faces"),
    ],
)
def test_an_unusable_array_is_refused(spoil, message):
    probe, reference = grids()
    with pytest.raises(InputError, match=message):
        warp(spoil(probe), reference)
