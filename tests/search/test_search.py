import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpcore
from warpcore.errors import InputError
from warpcore.execution.threads import ThreadRunner
from warpcore.execution.work import Bound, Control
from warpcore.search import by_energy, by_signature
from warpcore.search.ranking import Hit, best_identities, contenders, nearest_identities
from warpcore.warping.bounds import column_bound
from warpcore.warping.coarse import coarse_energies, coarse_options
from warpcore.warping.compare import face_energy
from warpcore.warping.problem import Solution
from warpcore.warping.table import ALGORITHMS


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
    monkeypatch.setattr(by_energy, "_FAST_SHORTLIST", 4)
    whole = opened(stocked[0], 1).identify(orl[5, 8], detect=False, **options)
    monkeypatch.setattr(by_signature, "_SHARD_SIZES", (1, 3))
    monkeypatch.setattr(by_energy, "_COARSE_SHARD", (1, 3))
    assert opened(stocked[0], 3).identify(orl[5, 8], detect=False, **options).results == whole.results
    assert len({candidate.identity for candidate in whole.results[0].candidates}) == 5


@pytest.mark.parametrize("algorithm", ["rigid", "tsdp-w", "p2dw"])
def test_a_fast_search_finds_the_exact_winner_with_few_full_warps(orl, stocked, monkeypatch, algorithm):
    monkeypatch.setattr(by_energy, "_FAST_SHORTLIST", 6)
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


def test_one_person_with_many_photos_does_not_crowd_out_the_rest(orl):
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
            for finished in super().run(work, shards, control):
                yield finished
                if work.task == "warp":
                    gallery.delete(identity="p3")

    meddled = warpcore.Gallery(gallery.catalog, gallery.newest(), Meddling(gallery.catalog))
    found = meddled.identify(probe := crop(orl[3, 0]), algorithm="ctsdp", grid=16, top_k=1)
    assert ranked(found) == exhaustive(probe, faces[:3] + faces[4:], 1, grid=16)


@pytest.mark.parametrize("top_k", [1, 5])
@pytest.mark.parametrize("options", [{}, {"algorithm": "ctsdp"}, {"algorithm": "ctsdp", "search": "fast"}])
def test_one_photo_under_two_names_matches_neither(orl, options, top_k):
    gallery = warpcore.Gallery.open("people")
    for name, face in (("Ada", orl[4, 0]), ("Bob", orl[20, 0]), ("Cy", orl[4, 0])):
        gallery.enroll(face, name, detect=False)
    twice, same, once = gallery.identify(
        *orl[4, :2], orl[20, 0], detect=False, top_k=top_k, **options
    ).results
    assert {(r.match, r.decision, r.reason.code) for r in (twice, same)} == {(None, "no_match", "ambiguous")}
    assert (once.match, once.reason) == ("Bob", None)


def test_an_image_without_a_face_is_skipped_unless_all_are(orl, stocked):
    gallery, blank = opened(stocked[0]), np.full((90, 90), 128, np.uint8)
    found = gallery.identify(blank, orl[1, 0], b"junk", detect=False)
    assert [(result.image, result.match) for result in found.results] == [(1, "person 1")]
    assert [(skipped.image, skipped.code) for skipped in found.skipped] == [
        (0, "no_face"),
        (2, "unreadable_image"),
    ]
    with pytest.raises(InputError, match="Image 0: The image is blank"):
        gallery.identify(blank, b"junk", detect=False)


@pytest.mark.parametrize("seed", range(20))
def test_the_nearest_identities_equal_those_of_a_full_sort(seed):
    random = np.random.default_rng(seed)
    count, k = random.integers(0, 300), int(random.integers(1, 9))
    distances, identities = (
        random.integers(0, 40, count) / 4,
        random.geometric(random.uniform(0.1, 0.9), count) - 1,
    )
    everyone = [Hit(*face) for face in zip(distances, range(count), identities, strict=True) if face[2]]
    assert nearest_identities(distances, np.arange(count), identities, k) == best_identities(everyone, k)


def test_the_bound_counts_identities_not_faces():
    bound = Bound(2)
    for hit in (Hit(0.5, 1, 7), Hit(0.5, 1, 7), Hit(0.4, 2, 7)):
        bound.offer(hit.identity, hit.distance)
    assert bound.value() == float("inf")
    bound.offer(8, 0.9)
    bound.offer(9, 0.6)
    assert bound.value() == 0.6


def test_a_search_stops_at_its_deadline(orl, stocked):
    with pytest.raises(warpcore.WarpcoreError, match="deadline"):
        warpcore.Galleries(opened(stocked[0]).catalog, control=Control(deadline=0)).gallery(
            "people"
        ).identify(crop(orl[0, 0]))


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
        one_by_one = [face_energy(bounding, grids[0], grid, coarse_options(options)) for grid in grids[1:]]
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
        ({"treshold": 0.5}, "Did you mean threshold"),
        ({"top_k": 101}, "top_k"),
        ({"threshold": 0.5, "false_match_rate": 0.1}, "not both"),
    ],
)
def test_a_bad_option_is_named(orl, stocked, options, named):
    with pytest.raises(InputError, match=named):
        opened(stocked[0]).identify(orl[0, 0], detect=False, **options)
