"""The neighbour search and what rests on it, on made-up signatures of known people."""

import numpy as np
import pytest

from warpcore.jobs import clustering
from warpcore.jobs.findings import examine
from warpcore.recognisers import table
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.search.neighbours import Rows, nearest


@pytest.fixture(scope="module")
def recogniser():
    return table.built_in()


def described(recogniser, people, noise=0.7):
    """Return a signature for each entry of `people`, and their neighbours."""
    random, length = np.random.default_rng(0), recogniser.signature_size - EXTRA_BYTES
    vectors = random.normal(size=(max(people) + 1, length))[people] + noise * random.normal(
        size=(len(people), length)
    )
    vectors *= recogniser.strangers.calibration.steps / np.linalg.norm(vectors, axis=1, keepdims=True)
    signatures = np.pad(np.rint(vectors).clip(-127, 127).astype(np.int8), ((0, 0), (0, EXTRA_BYTES)))
    return signatures, nearest(recogniser, signatures, Rows(0, len(people)))


@pytest.mark.parametrize("count", [2, 33, 1500])
def test_the_nearest_neighbours_are_those_of_an_exhaustive_search(recogniser, count):
    signatures, found = described(recogniser, np.arange(count) % 300)
    for row in range(0, count, 37):
        others = np.delete(recogniser.similarities(signatures[row], signatures), row)
        listed = dict(zip(found.places[row], found.similarities[row], strict=True))
        best = sorted(filter(np.isfinite, listed.values()))[-10:]
        assert best == sorted(others)[-10:]


@pytest.mark.parametrize("largest", [3000, 10])
def test_recurring_people_are_grouped_largest_first(recogniser, monkeypatch, largest):
    monkeypatch.setattr(clustering, "_LARGEST", largest)
    people = np.random.default_rng(1).permutation([0] * 60 + [1] * 5 + [2] * 2 + list(range(3, 40)))
    groups = clustering.cluster(recogniser, *described(recogniser, people))
    assert [people[members].tolist() for members in groups] == [[0] * 60, [1] * 5, [2] * 2]


def test_review_tells_a_second_name_from_a_wrong_label(recogniser):
    people = np.repeat(np.arange(30), 3)
    owners = people + 1
    owners[0], owners[10] = 100, 20
    signatures, neighbours = described(recogniser, people)
    found = examine(recogniser, signatures, owners, neighbours)
    assert [{owners[f.face], owners[f.other]} for f in found.duplicates] == [{1, 100}]
    assert [(f.face, owners[f.other]) for f in found.mislabelled] == [(10, 4)]


def reviewed(recogniser, folders, copies=()):
    """Review identities that are lists of people, among some others. `copies` are pairs of places."""
    folders = [*folders, *([person] * 2 for person in range(10, 40))]
    owners = np.repeat(np.arange(len(folders)) + 1, list(map(len, folders)))
    signatures, _ = described(recogniser, np.concatenate(folders), noise=0.5)
    for copy, original in copies:
        signatures[copy] = signatures[original]
    found = examine(recogniser, signatures, owners, nearest(recogniser, signatures, Rows(0, len(owners))))
    merges = [{owners[f.face], owners[f.other]} for f in found.duplicates]
    return merges, {f.face: owners[f.other] - 1 for f in found.mislabelled}


@pytest.mark.parametrize(
    ("folders", "copies", "moves"),
    [
        ([[0, 1, 1], [1, 1]], [], {1: 1, 2: 1}),
        ([[0, 0, 1, 1], [1]], [], {2: 1, 3: 1}),
        ([[0, 0, 0, 0, 1, 1], [1, 1, 1]], [], {4: 1, 5: 1}),
        ([[0, 0, 1], [1, 1, 0]], [], {2: 1, 5: 0}),
        ([[0, 1], [1, 1]], [(1, 2)], {1: 1}),
        ([[0, 0, 1], [1, 1, 1]], [(2, 3)], {2: 1}),
        ([[0, 0, 1], [2, 2, 1]], [], {}),
        ([[0, 0, 1], [1, 1], [2, 2, 1]], [(2, 7)], {2: 1, 7: 1}),
    ],
)
def test_only_misfiled_photos_are_to_be_moved_and_nobody_merged(recogniser, folders, copies, moves):
    assert reviewed(recogniser, folders, copies) == ([], moves)


def test_a_duplicate_is_found_between_identities_that_fill_their_own_neighbours(recogniser):
    sittings, _ = described(recogniser, np.array([0, 0, *range(1, 30)]))
    owners = np.repeat(np.arange(len(sittings)) + 1, [600, 600] + [1] * 29)
    signatures = sittings[owners - 1]
    signatures[:, :20] += np.random.default_rng(2).integers(-2, 3, (len(owners), 20), np.int8)
    found = examine(recogniser, signatures, owners, nearest(recogniser, signatures, Rows(0, len(owners))))
    assert ([{owners[f.face], owners[f.other]} for f in found.duplicates], found.mislabelled) == (
        [{1, 2}],
        [],
    )
