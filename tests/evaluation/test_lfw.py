import json

import numpy as np
import pytest

import warpcore
from warpcore.errors import InputError
from warpcore.evaluation.lfw import Listed, read_official

PAIRS = "2\t1\nAda_L\t1\t2\nAda_L\t1\tBo_K\t3\nCy\t10\t4\nCy\t1\tDi\t1\n"


def official(people):
    same = [f"P_{person}\t1\t2" for person in people]
    return same + [f"P_{person}\t1\tP_{people[k - 1]}\t2" for k, person in enumerate(people)]


def write_official(folder):
    folder.mkdir(exist_ok=True)
    (folder / "pairsDevTrain.txt").write_text("\n".join(["4", *official(range(4))]))
    (folder / "pairsDevTest.txt").write_text("\n".join(["4", *official(range(4, 8))]))
    (folder / "pairs.txt").write_text("\n".join(["2\t2", *official([4, 5]), *official([6, 7])]))


@pytest.fixture
def lfwcrop(tmp_path, save, orl):
    for person, photo in np.ndindex(8, 2):
        save(f"faces/P_{person}_{photo + 1:04}.pgm", orl[person, photo])
    (lists := tmp_path / "set" / "lists").mkdir()
    for name, people in {
        "dv_train": range(4),
        "dv_test": range(4, 8),
        "01_test": [4, 5],
        "02_test": [6, 7],
    }.items():
        for kind, back in (("same", 0), ("diff", 1)):
            lines = [f"P_{person}_0001 P_{people[k - back]}_0002\n" for k, person in enumerate(people)]
            (lists / f"{name}_{kind}.txt").write_text("".join(lines))
    return tmp_path / "set"


@pytest.fixture
def photos(tmp_path, save, orl):
    """Uncropped photos, with the official files beside their folder."""
    for person, photo in np.ndindex(8, 2):
        save(f"P_{person}/P_{person}_{photo + 1:04}.jpg", np.pad(orl[person, photo], 50, "edge"))
    write_official(tmp_path)
    return tmp_path / "set"


@pytest.mark.parametrize("protocol", ["lfw-view1", "lfw-view2", "lfw-train"])
def test_the_lists_and_the_official_files_give_one_result(evaluate, lfwcrop, tmp_path, protocol):
    write_official(tmp_path / "official")
    result = evaluate(protocol, lfwcrop)
    assert result == evaluate(protocol, lfwcrop, "--pairs", tmp_path / "official")
    assert result["accuracy"]["count"] == 8
    assert result["auc"] > 0.8
    assert [(pair["score"] >= 0, pair["same"]) for pair in result["pairs"]].count((True, True)) == 4


def test_each_pair_has_the_score_that_verify_gives(evaluate, lfwcrop):
    for pair in evaluate("lfw-view1", lfwcrop, "--algorithm", "cascade")["pairs"]:
        assert pair["score"] == warpcore.verify(pair["probe"], pair["reference"], detect=False).score


def test_the_threshold_comes_from_the_training_pairs_alone(evaluate, lfwcrop, save, orl):
    before = evaluate("lfw-view2", lfwcrop)
    save("faces/P_4_0002.pgm", orl[30, 0])
    after = evaluate("lfw-view2", lfwcrop)
    assert before["threshold"] == after["threshold"] == evaluate("lfw-view1", lfwcrop)["threshold"]
    assert before["auc"] != after["auc"]


def test_a_photo_without_a_face_makes_both_its_pairs_errors(evaluate, photos, save):
    save("P_4/P_4_0001.jpg", np.full((200, 200), 90, np.uint8))
    result = evaluate("lfw-view1", photos)
    assert result["without_face"] == 2
    assert result["accuracy"]["value"] <= 6 / 8


def test_training_photos_may_lie_elsewhere_or_be_done_without(evaluate, photos, tmp_path):
    whole = evaluate("lfw-view1", photos, "--no-detect")
    (tmp_path / "more").mkdir()
    (photos / "P_0").rename(tmp_path / "more" / "P_0")
    with pytest.raises(InputError, match=r"P_0_0001.*--train-data"):
        evaluate("lfw-view1", photos)
    assert evaluate("lfw-view1", photos, "--no-detect", "--train-data", tmp_path / "more") == whole
    assert evaluate("lfw-view1", photos, "--no-detect", "--cross-validate")["auc"] == whole["auc"]


@pytest.mark.slow
def test_the_cascade_is_learned_anew_on_view_2(run, tmp_path, save, orl):
    lines = ["2\t80"]
    for people in (range(20), range(20, 40)):
        photos = [(person, number) for person in people for number in (2, 3, 4, 5)]
        lines += [f"P_{person}\t1\t{number}" for person, number in photos]
        lines += [f"P_{person}\t{number}\tP_{person ^ 1}\t{number + 1}" for person, number in photos]
    for person, photo in np.ndindex(40, 6):
        save(f"P_{person}/P_{person}_{photo + 1:04}.png", orl[person, photo])
    (tmp_path / "pairs.txt").write_text("\n".join(lines))
    run("evaluate", "lfw-view2", tmp_path / "set", "--no-detect", "--algorithm", "cascade", "-o", tmp_path)
    result = json.loads((tmp_path / "report.json").read_text())["reports"][0]["result"]
    assert result["accuracy"]["value"] > 0.6
    assert result["threshold"] is None  # no one model decided


def test_the_cascade_needs_no_training_pairs_on_view_1(evaluate, lfwcrop):
    (lfwcrop / "lists" / "dv_train_same.txt").unlink()
    assert evaluate("lfw-view1", lfwcrop, "--algorithm", "cascade")["auc"] > 0.8


def test_a_sweep_writes_a_report_and_plots(run, lfwcrop, tmp_path):
    sweeps = "--sweep", "algorithm=zow,ctsdp", "--sweep", "tau=none,0.5"
    table = run("evaluate", "lfw-view2", lfwcrop, "--grid", 16, *sweeps, "-o", tmp_path / "out")
    reports = json.loads((tmp_path / "out" / "report.json").read_text())["reports"]
    settings = [(report["settings"]["algorithm"], report["settings"]["options"]["tau"]) for report in reports]
    assert settings == [("zow", None), ("zow", 0.5), ("ctsdp", None), ("ctsdp", 0.5)]
    assert len({report["result"]["threshold"] for report in reports}) == 4
    assert table.count("±") == 4
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["det.png", "report.json", "roc.png"]


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        "\ufeff" + PAIRS.replace("\n", "\r\n\r\n"),
        PAIRS.replace("\t", "  "),
        PAIRS.replace("\n", ".0\n"),
        PAIRS.replace("\t", ";").replace("\n", ";;\n"),
        "# a note\n" + PAIRS.replace("\t", ",").replace("Cy", '"Cy"'),
    ],
)
def test_a_pairs_file_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    assert read_official(tmp_path / "pairs.txt") == [
        Listed("Ada_L_0001", "Ada_L_0002", True, 0),
        Listed("Ada_L_0001", "Bo_K_0003", False, 0),
        Listed("Cy_0010", "Cy_0004", True, 1),
        Listed("Cy_0001", "Di_0001", False, 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected a header"),
        (PAIRS[4:].encode(), "line 1: expected a header"),
        (PAIRS.encode("utf-16"), "not UTF-8"),
        (PAIRS.replace("10", "ten").encode(), "line 4: expected 'name number number'"),
        (PAIRS.rsplit("Cy", 1)[0].encode(), "holds 3 pairs, where its header promises 4"),
        (PAIRS.replace("Bo_K\t", "").encode(), "fold 1 needs 1 pairs of one person"),
    ],
)
def test_a_damaged_pairs_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "pairs.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_official(tmp_path / "pairs.txt")
