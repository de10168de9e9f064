import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpcore
from warpcore.algorithms.bounds import column_bound
from warpcore.algorithms.compare import least_energy
from warpcore.algorithms.problem import Solution
from warpcore.algorithms.table import ALGORITHMS
from warpcore.errors import InputError
from warpcore.recognition import search
from warpcore.recognition.coarse import coarse_energies, coarse_options
from warpcore.recognition.query import SearchChoice, parse_query
from warpcore.recognition.ranking import Hit, MemoryBound, contenders
from warpcore.recognition.threads import ThreadRunner
from warpcore.recognition.work import Control


def crop(image):
    return warpcore.load_face(image, detect=False)


@pytest.fixture(scope="module")
def stocked(orl, tmp_path_factory):
    """A gallery with several photos a person and identical photos under two names: its folder and faces."""
    folder = tmp_path_factory.mktemp("search")
    gallery = warpcore.Gallery.open("people", settings=warpcore.Settings(data_dir=folder))
    listed = [(f"person {p}", crop(orl[p, k])) for p in range(12) for k in range(1 + p % 3)]
    listed += [(f"twin {p}", crop(orl[p, 0])) for p in range(0, 12, 2)]
    shuffled = [listed[n] for n in np.random.default_rng(0).permutation(len(listed))]
    return folder, [(gallery.enroll(face, name).face_id, name, face) for name, face in shuffled]


def opened(folder, threads=2):
    return warpcore.Gallery.open("people", settings=warpcore.Settings(data_dir=folder, threads=threads))


def exhaustive(probe, faces, top_k, **options):
    best = {}
    for energy, face_id, name in sorted(
        (warpcore.warp(probe, f, **options).energy, i, n) for i, n, f in faces
    ):
        best.setdefault(name, (name, face_id, energy))
    return list(best.values())[:top_k]


def ranked(found):
    return [(c.identity, c.face_id, c.energy) for c in found.results[0].candidates]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    person=st.integers(0, 14),
    photo=st.integers(0, 9),
    top_k=st.sampled_from([1, 2, 3, 7, 30]),
    threads=st.integers(1, 4),
    options=st.fixed_dictionaries(
        {"algorithm": st.sampled_from(["ctsdp", "rigid", "zow", "p2dw"]), "grid": st.just(16)},
        optional={
            "tau": st.just(0.5),
            "reverse": st.booleans(),
            "halves": st.booleans(),
            "features": st.just("sobel"),
        },
    ),
)
def test_a_pruned_sharded_search_gives_the_exhaustive_ranking(
    orl, stocked, person, photo, top_k, threads, options
):
    folder, faces = stocked
    probe = crop(orl[person, photo])
    found = opened(folder, threads).identify(probe, top_k=top_k, **options)
    assert ranked(found) == exhaustive(probe, faces, top_k, **options)
    assert found.stats.warped + found.stats.pruned == len(faces)


def test_full_size_ctsdp_prunes_most_faces_and_stays_exact(orl, stocked):
    folder, faces = stocked
    found = opened(folder).identify(probe := crop(orl[4, 7]), algorithm="ctsdp", top_k=2)
    assert ranked(found) == exhaustive(probe, faces, 2)
    assert found.stats.pruned > len(faces) / 2
    assert ranked(opened(folder).identify(probe, algorithm="ctsdp", top_k=2, search="fast")) == ranked(found)


@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "ctsdp", "grid": 16, "search": "fast"}, {"algorithm": "ctsdp", "search": "fast"}],
)
def test_a_shortlist_does_not_depend_on_the_shards(orl, stocked, monkeypatch, options):
    monkeypatch.setattr(search, "_FAST_SHORTLIST", 4)
    monkeypatch.setattr(search.cascade, "SHORTLIST", 4)
    whole = opened(stocked[0], 1).identify(orl[5, 8], detect=False, **options)
    monkeypatch.setitem(search._SHARD_SIZES, "signature", (1, 3))
    monkeypatch.setitem(search._SHARD_SIZES, "coarse", (1, 3))
    assert opened(stocked[0], 3).identify(orl[5, 8], detect=False, **options).results == whole.results
    assert len({candidate.identity for candidate in whole.results[0].candidates}) == 5


@pytest.mark.parametrize("algorithm", ["rigid", "tsdp-w", "p2dw"])
def test_a_fast_search_finds_the_exact_winner_with_few_full_warps(orl, stocked, monkeypatch, algorithm):
    monkeypatch.setattr(search, "_FAST_SHORTLIST", 6)
    folder, faces = stocked
    for person in (1, 5, 8):
        found = opened(folder).identify(
            probe := crop(orl[person, 9]), algorithm=algorithm, search="fast", top_k=1
        )
        assert ranked(found) == exhaustive(probe, faces, 1, algorithm=algorithm)
        assert found.stats.warped < 6


def test_deleting_a_finalist_restarts_a_fast_search(orl):
    gallery = warpcore.Gallery.open("people")
    faces = [(gallery.enroll(crop(orl[p, 0]), f"p{p}").face_id, f"p{p}", crop(orl[p, 0])) for p in range(6)]

    class Meddling(ThreadRunner):
        def run(self, work, shards, control):
            gallery.delete(identity="p3")
            return super().run(work, shards, control)

    meddled = warpcore.Gallery(gallery.catalog, gallery.newest(), Meddling(gallery.catalog))
    found = meddled.identify(probe := crop(orl[3, 0]), algorithm="ctsdp", search="fast", top_k=2)
    assert ranked(found) == exhaustive(probe, faces[:3] + faces[4:], 2)


def test_one_person_with_many_photos_does_not_crowd_out_the_rest(orl, monkeypatch):
    monkeypatch.setattr(search.cascade, "SHORTLIST", 2)
    gallery = warpcore.Gallery.open("people")
    for photo in range(10):
        gallery.enroll(orl[0, photo], "many", detect=False)
    gallery.enroll(orl[1, 0], "one", detect=False)
    assert [name for name, *_ in ranked(gallery.identify(orl[0, 0], detect=False, top_k=2))] == [
        "many",
        "one",
    ]


def test_deleting_the_face_that_set_the_bound_restarts_the_search(orl):
    gallery = warpcore.Gallery.open("people", settings=warpcore.Settings(threads=1))
    faces = [(gallery.enroll(crop(orl[p, 0]), f"p{p}").face_id, f"p{p}", crop(orl[p, 0])) for p in range(10)]

    class Meddling(ThreadRunner):
        def run(self, work, shards, control):
            for harvest in super().run(work, shards, control):
                yield harvest
                if work.stage == "warp":
                    gallery.delete(identity="p3")

    meddled = warpcore.Gallery(gallery.catalog, gallery.newest(), Meddling(gallery.catalog))
    found = meddled.identify(probe := crop(orl[3, 0]), algorithm="ctsdp", grid=16, top_k=1)
    assert ranked(found) == exhaustive(probe, faces[:3] + faces[4:], 1, grid=16)


def test_the_bound_counts_identities_not_faces():
    bound = MemoryBound(2)
    for hit in (Hit(0.5, 1, 7), Hit(0.5, 1, 7), Hit(0.4, 2, 7)):
        bound.offer(hit)
    assert bound.value() == float("inf")
    bound.offer(Hit(0.9, 3, 8))
    bound.offer(Hit(0.6, 4, 9))
    assert bound.value() == 0.6


def test_a_search_stops_at_its_deadline(orl, stocked):
    with pytest.raises(warpcore.WarpcoreError, match="deadline"):
        opened(stocked[0]).search([(0, crop(orl[0, 0]))], parse_query({}, SearchChoice), Control(deadline=0))


@pytest.mark.parametrize("ranged", [False, True])
def test_coarse_energies_equal_one_column_bound_at_a_time(ranged):
    grids, ctsdp = np.random.default_rng(0).integers(110, 146, (6, 16, 16, 32), np.uint8), ALGORITHMS["ctsdp"]
    bounding = dataclasses.replace(
        ctsdp, solve=lambda *given: Solution(column_bound(*given, ranged=ranged), None), bounds=()
    )
    for options in (
        ctsdp.options(),
        ctsdp.options(halves=True),
        ctsdp.options(reverse=True, halves=True, tau=0.9),
    ):
        one_by_one = [least_energy(bounding, grids[0], [grid], coarse_options(options)) for grid in grids[1:]]
        assert coarse_energies(grids[0], grids[1:], options, ranged=ranged).tolist() == one_by_one


def test_contenders_are_near_the_kth_identity_and_near_their_own_best():
    hits = [
        Hit(0.50, 1, 7),
        Hit(0.54, 2, 7),
        Hit(0.56, 3, 7),
        Hit(0.8, 4, 8),
        Hit(0.87, 5, 9),
        Hit(0.9, 6, 10),
    ]
    assert [hit.serial for hit in contenders(hits[::-1], 2, 0.1)] == [1, 2, 4, 5]
    assert [hit.serial for hit in contenders(hits, 9, 0)] == [1, 4, 5, 6]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"algorithm": "sorcery"}, "sorcery"),
        ({"penalty": 0.1}, "penalty"),
        ({"search": "fast"}, "search"),
        ({"algorithm": "rigid", "warp_range": 2}, "warp_range"),
        ({"algorithm": "ctsdp", "context": 4}, "context"),
        ({"top_k": 101}, "top_k"),
        ({"threshold": 0.5, "false_match_rate": 0.1}, "not both"),
    ],
)
def test_a_bad_option_is_named(orl, stocked, options, named):
    with pytest.raises(InputError, match=named):
        opened(stocked[0]).identify(orl[0, 0], detect=False, **options)
