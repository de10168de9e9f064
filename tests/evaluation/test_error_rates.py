import numpy as np
import pytest

import warpcore
from warpcore.errors import InputError
from warpcore.evaluation import error_rates


def rates(people, labels=None, **options):
    if labels is not None:
        (path := people.parent / "labels.csv").write_text(labels, "utf-8-sig")
        options["labels"] = path
    return warpcore.evaluate("rates", people, detect=False, **options)[0].result


def test_the_rates_are_those_of_verify(people):
    paths = sorted(people.glob("s[1-4]/*.png"))
    faces = {path: warpcore.load_face(path, detect=False) for path in paths}
    same = {True: [], False: []}
    for n, a in enumerate(paths):
        for b in paths[:n]:
            same[a.parent == b.parent].append(warpcore.verify(faces[a], faces[b], false_match_rate=0.3).same)
    result = rates(people, "person;site\nS1;north\ns2;north\ns3;north\ns4;north\ns5;south\n", rate=0.3)
    north, south = result.groups["site"].values()
    assert (result.overall.photos, result.overall.people, north.people) == (33, 11, 4)
    assert (north.true_accepts.value, north.true_accepts.count) == (np.mean(same[True]), 12)
    assert (north.false_matches.value, north.false_matches.count) == (np.mean(same[False]), 54)
    assert (north.named.count, north.strangers_named.count) == (8, 12)
    assert north.named.value > north.strangers_named.value
    assert (south.false_matches, south.strangers_named, south.true_accepts.count) == (None, None, 3)


def test_loose_photos_are_strangers_unless_the_labels_name_them(save, orl, tmp_path):
    for person, photo in np.ndindex(3, 2):
        save(f"{person}{photo}.png", orl[person, photo])
    assert rates(tmp_path / "set").overall.true_accepts is None
    rows = "".join(f"set\\{p}{n}.PNG,{p},{'dim' if n else ''}\n" for p, n in np.ndindex(3, 2))
    result = rates(tmp_path / "set", "Photos of May\n\nFile,Name,Light\n" + rows)
    assert (result.overall.people, result.overall.true_accepts.count) == (3, 3)
    assert [(value, row.photos) for value, row in result.groups["Light"].items()] == [("dim", 3)]


def test_a_photo_without_a_face_is_a_miss_and_no_stranger(save, orl, tmp_path):
    for person in range(2):
        save(f"{person}/1.png", orl[person, 0])
        save(f"{person}/2.png", np.zeros((64, 64), np.uint8))
    overall = warpcore.evaluate("rates", tmp_path / "set")[0].result.overall
    assert (overall.without_face, overall.true_accepts.value, overall.named.value) == (2, 0, 0)
    assert overall.false_matches.count == 1


def test_the_command_prints_each_label_for_any_algorithm(run, people):
    (labels := people.parent / "labels.csv").write_text("person,site\ns1,north\ns2,north\n")
    shown = run("evaluate", "rates", people, "--labels", labels, "--no-detect", "--algorithm", "rigid")
    assert all(text in shown for text in ("site: north", "(stated 0.1)", "Strangers named % (stated 1)"))


@pytest.mark.parametrize(
    ("labels", "message"), [("site,age\nnorth,3\n", "`file` or `person`"), ("person,site\nAda,x\n", "No row")]
)
def test_labels_that_fit_no_photo_are_refused(people, labels, message):
    with pytest.raises(InputError, match=message):
        rates(people, labels)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 60])
def test_pairs_are_drawn_without_repeats(count):
    pairs = error_rates._pairs(count, 10**6, np.random.default_rng(count))
    assert sorted(map(tuple, pairs)) == [(a, b) for a in range(count) for b in range(a + 1, count)]
