import csv
import json
import os
import shutil
import subprocess
import sys
import uuid

import pytest
from PIL import Image

from tests import servers
from tests.photos import encode, portrait, scene, zipped
from tests.variety import NAMES, saved_forms
from warpcore_cli import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in an empty folder; give its exit code and all its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["warpcore", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main.run()
        printed = capsys.readouterr()
        return ended.value.code, json.loads(
            printed.out
        ) if "--json" in arguments else printed.out + printed.err

    return run


@pytest.fixture(params=["local", "server"])
def warpcore(request, command):
    where = ["--server", request.getfixturevalue("api").url] if request.param == "server" else []
    return lambda *arguments: command(*arguments, *where)


@pytest.fixture
def gallery():
    return uuid.uuid4().hex


@pytest.fixture
def photos(orl, tmp_path):
    for person in (4, 20):
        (tmp_path / f"photos/person {person}").mkdir(parents=True)
        (tmp_path / f"photos/person {person}/1.jpg").write_bytes(encode(portrait(orl[person, 0]), "JPEG"))
        (tmp_path / f"{person}.jpg").write_bytes(encode(portrait(orl[person, 0])[5:, 9:], "JPEG", quality=60))
    return tmp_path / "photos"


def test_enroll_carries_on_past_bad_files_and_adds_nothing_twice(warpcore, gallery, photos):
    (photos / "person 4/[red]notes\x1b.txt").write_text("hello")
    (photos / "person 4/Thumbs.db").write_text("clutter")
    code, printed = warpcore("enroll", gallery, photos)
    assert (code, "Created the gallery" in printed, "person 4/[red]notes\\x1b.txt" in printed) == (
        1,
        True,
        True,
    )
    assert "2 enrolled, 0 already there, 1 failed." in printed
    _, again = warpcore("enroll", gallery, photos, "--json")
    assert (again["enrolled"], again["duplicates"], again["failed"]) == (0, 2, 1)


def test_identify_verify_and_explain(warpcore, gallery, photos, tmp_path):
    assert warpcore("enroll", gallery, photos)[0] == 0
    code, printed = warpcore("identify", gallery, "4.jpg", "--check")
    assert (code, "match, person 4" in printed) == (0, True)
    _, found = warpcore(
        "identify", gallery, "--algorithm", "ctsdp", "--grid", 16, "--reverse", "4.jpg", "20.jpg", "--json"
    )
    assert [result["candidates"][0]["identity"] for result in found["results"]] == ["person 4", "person 20"]
    assert warpcore("verify", "4.jpg", photos / "person 4/1.jpg", "--json")[1]["same"] is True
    assert [warpcore("verify", "4.jpg", "20.jpg", *check)[0] for check in ([], ["--check"])] == [0, 1]
    assert warpcore("explain", "4.jpg", "20.jpg", "-o", "why.png", "--tau=0.9")[0] == 0
    assert Image.open(tmp_path / "why.png").width > 1000


def test_every_saved_form_gives_the_same_identity(warpcore, gallery, photos, orl, tmp_path):
    warpcore("enroll", gallery, photos)
    forms = saved_forms(portrait(orl[20, 0]))
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
    _, found = warpcore("identify", gallery, *forms, "--json")
    assert [result["match"] for result in found["results"]] == ["person 20"] * len(forms)


def test_any_name_is_enrolled_shown_exported_and_deleted(warpcore, gallery, orl, tmp_path):
    (tmp_path / "写真 [1].png").write_bytes(encode(orl[0, 0]))
    quoted = (name.replace('"', '""') for name in NAMES)
    (tmp_path / "list.csv").write_text(
        "path,identity\n" + "".join(f'写真 [1].png,"{name}"\n' for name in quoted)
    )
    assert warpcore("enroll", gallery, "list.csv", "--no-detect")[0] == 0
    assert all(name in warpcore("gallery", "show", gallery)[1] for name in NAMES)
    assert warpcore("gallery", "export", gallery, "-o", "out.zip")[0] == 0
    assert warpcore("enroll", f"{gallery}2", "out.zip", "--json")[1]["enrolled"] == len(NAMES)
    assert warpcore("gallery", "rebuild", gallery, "--json")[1]["faces"] == len(NAMES)
    for name in NAMES:
        assert warpcore("gallery", "delete", gallery, "--identity", name, "--json") == (0, {"deleted": 1})
    assert warpcore("gallery", "delete", gallery, "--yes")[0] == 0
    listed = [row["id"] for row in warpcore("gallery", "list", "--json")[1]["galleries"]]
    assert (gallery in listed, f"{gallery}2" in listed) == (False, True)


def test_a_mistake_ends_in_one_line(warpcore, photos):
    for arguments, cause in [
        (("identify", "nowhere", "4.jpg"), "no gallery 'nowhere'"),
        (("verify", "4.jpg", "missing.jpg"), "No such file"),
        (("verify", "4.jpg", "20.jpg", "--algorithm", "zow", "--context", "2"), "context"),
        (("verify", "4.jpg", "20.jpg", "--colour", "red"), "colour"),
        (("verify", "4.jpg", "20.jpg", "--settings", "red"), "settings"),
        (("explain", "4.jpg", "20.jpg", "-o", "missing/why.png"), "No such file"),
        (("enroll", "a/b", photos), "gallery id"),
        (("enroll", "g", "4.jpg"), "UTF-8"),
    ]:
        code, printed = warpcore(*arguments)
        assert (code, cause in printed, printed.count("\n")) == (2, True, 1), printed


def test_a_missing_server_or_bad_setting_is_explained(command, monkeypatch):
    code, printed = command("gallery", "list", "--server", f"127.0.0.1:{servers.free_port()}")
    assert (code, "No warpcore server answers" in printed) == (3, True)
    monkeypatch.setenv("WARPCORE_THREADS", "many")
    code, printed = command("gallery", "list")
    assert (code, "WARPCORE_THREADS" in printed) == (2, True)


@pytest.mark.slow
def test_a_trained_model_serves_new_and_rebuilt_galleries(command, orl, tmp_path, data_dir):
    for person in range(12):
        (tmp_path / f"photos/p{person}").mkdir(parents=True)
        for photo in range(5):
            Image.fromarray(orl[person, photo]).save(tmp_path / f"photos/p{person}/{photo}.png")
    command("enroll", "g", "photos", "--no-detect")
    shipped = command("gallery", "show", "g", "--json")[1]["model"]
    assert command("train", "photos", "--no-detect")[0] == 0
    assert command("gallery", "show", "g", "--json")[1]["model"] == shipped
    assert command("gallery", "rebuild", "g", "--json")[1]["model"] != shipped
    probe = ("identify", "g", "photos/p3/0.png", "--no-detect", "--json")
    assert command(*probe)[1]["results"][0]["match"] == "p3"
    shutil.rmtree(data_dir / "models")
    assert command(*probe)[1]["error"]["code"] == "missing_model"


def test_help_has_examples_and_loads_nothing_heavy(command):
    for name in (
        "enroll",
        "identify",
        "verify",
        "explain",
        "serve",
        "worker",
        "evaluate",
        "train",
        "gallery export",
    ):
        assert (
            f"warpcore {name} "
            in " ".join(command(*name.split(), "--help")[1].split("\n", 1)[1].split()) + " "
        )
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "warpcore_cli", "--help"], capture_output=True
    )
    assert not any(heavy in loaded.stderr for heavy in (b"numpy", b"pydantic", b"rich.console"))


def test_a_teams_zip_is_several_people_and_a_persons_zip_one(warpcore, gallery, orl, tmp_path):
    team = {f"Team/{name}.png": encode(orl[p, 0]) for p, name in ((0, "Ann"), (12, "Bob"), (20, "Cy"))}
    (tmp_path / "team.zip").write_bytes(zipped(team))
    (tmp_path / "ada.zip").write_bytes(zipped({f"Ada/{k}.png": encode(orl[4, k]) for k in range(2)}))
    assert "different people" in warpcore("enroll", gallery, "team.zip", "--no-detect")[1]
    assert "Check" not in warpcore("enroll", gallery, "ada.zip", "--no-detect")[1]
    people = warpcore("people", "list", gallery, "--order", "name", "--json")[1]["identities"]
    assert [(p["identity"], p["faces"]) for p in people] == [("Ada", 2), ("Ann", 1), ("Bob", 1), ("Cy", 1)]


def test_a_csv_gives_metadata_and_a_box_and_pick_takes_the_largest(warpcore, gallery, orl, tmp_path):
    photo, heads = scene((260, 440), [(orl[4, 0], 1.5, 30, 40), (orl[20, 0], 1.1, 280, 60)])
    (tmp_path / "two.png").write_bytes(encode(photo))
    large, small = (face["box"] for face in warpcore("detect", "two.png", "--json")[1]["faces"])
    box = ",".join(map(str, small.values()))
    (tmp_path / "list.csv").write_text(
        f'path,identity,box,desk\ntwo.png,Bob,"{box}",04\ntwo.png,Ada,,\ntwo.png,Cy,left,\n'
    )
    files = warpcore("enroll", gallery, "list.csv", "--pick", "largest", "--json")[1]["files"]
    assert {f["identity"]: f["error"]["code"] if f["error"] else f["other_faces"] for f in files} == {
        "Bob": [large],
        "Ada": [small],
        "Cy": "invalid_box",
    }
    (face,) = warpcore("people", "faces", gallery, "Bob", "--json")[1]["faces"]
    assert (face["metadata"], face["box"]["x"] >= heads[1].x - 10) == ({"desk": "04"}, True)


def test_people_are_added_renamed_merged_and_given_faces(warpcore, gallery, photos):
    face = warpcore("enroll", gallery, photos, "--json")[1]["files"][0]["face_id"]
    assert "[bold]" in warpcore("people", "add", gallery, "Zoë [bold]", "--metadata", '{"desk": 4}')[1]
    assert warpcore("people", "edit-face", gallery, face, "--identity", "Zoe")[0] == 0
    rename = ("people", "edit", gallery, "Zoe", "--name", "Zoë [bold]", "--json")
    assert warpcore(*rename)[1]["error"]["code"] == "identity_exists"
    merged = {"identity": "Zoë [bold]", "faces": 1, "face_id": face, "metadata": {"desk": 4}}
    assert warpcore(*rename, "--merge") == (0, merged)
    assert warpcore("people", "list", gallery, "-q", "ZOE", "--json")[1] == {"identities": [merged]}
    for mistake in ([], ["--name", ""], ["--metadata", "[1]"], ["--metadata", '{"a": NaN}']):
        assert warpcore("people", "edit", gallery, "person 4", *mistake)[0] == 2


@pytest.mark.parametrize("scheme", ["socks4", "socks5"])
def test_a_socks_proxy_is_passed_by_for_this_host_and_explained_for_others(command, api, monkeypatch, scheme):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{servers.free_port()}")
    monkeypatch.setitem(sys.modules, "socksio", None)
    assert command("gallery", "list", "--server", api.url)[0] == 0
    code, printed = command("gallery", "list", "--server", "faces.invalid")
    assert (code, "NO_PROXY=faces.invalid" in printed, printed.count("\n")) == (3, True, 1)


def test_identify_searches_a_folder_and_keeps_names_as_text(warpcore, gallery, photos):
    warpcore("enroll", gallery, photos)
    warpcore("people", "edit", gallery, "person 4", "--name", "=1+1")
    (photos / "notes.txt").write_text("hello")
    code, found = warpcore("identify", gallery, photos, "--json", "--check")
    assert (code, found["skipped"]) == (1, 1)
    assert {file["file"]: [result["match"] for result in file["results"]] for file in found["files"]} == {
        "notes.txt": [],
        "person 20/1.jpg": ["person 20"],
        "person 4/1.jpg": ["=1+1"],
    }
    code, printed = warpcore("identify", gallery, photos, "--person", "=1+1", "--csv", "--check")
    (row,) = csv.DictReader(printed.splitlines()[:-1])
    assert (code, row["file"], row["identity"]) == (0, "person 4/1.jpg", "'=1+1")
    assert warpcore("identify", gallery, photos, "--person", "nobody")[0] == 2


@pytest.mark.parametrize("source", ["party", "party.zip"])
def test_groups_are_named_in_a_csv_file_and_enrolled(warpcore, gallery, orl, tmp_path, source):
    files = {
        f"=<b>{p} {k}.png": encode(portrait(orl[p, 0])[k:, 2 * k :])
        for p, k in [(4, 0), (4, 3), (4, 5), (20, 0), (20, 3)]
    }
    files["bad.jpg"] = b"x"
    (tmp_path / "party.zip").write_bytes(zipped(files))
    shutil.unpack_archive(tmp_path / "party.zip", tmp_path / "party")
    _, found = warpcore("group", source, "--json")
    assert [[face["file"][4:-6] for face in group["faces"]] for group in found["groups"]] == [
        ["4"] * 3,
        ["20"] * 2,
    ]
    assert [file["file"] for file in found["skipped"]] == ["bad.jpg"]
    sheet, listed = (tmp_path / "groups/groups.html").read_text(), tmp_path / "groups/groups.csv"
    assert (sheet.count("<img"), "<b>" in sheet) == (5, False)
    listed.write_bytes(listed.read_bytes().replace(b'1,""', b"1,Ada", 1))
    assert warpcore("group", source)[0] == 2
    _, report = warpcore("enroll", gallery, listed, "--json")
    assert [(file["identity"], file["status"]) for file in report["files"]] == [("Ada", "enrolled")] * 3
    assert (report["unnamed"], "2 rows were passed over" in warpcore("enroll", gallery, listed)[1]) == (
        2,
        True,
    )


def test_a_doubtful_folder_is_enrolled_only_with_a_layout(warpcore, gallery, orl, tmp_path):
    faces = [orl[4, 0], orl[4, 0, 1:], orl[4, 0, 2:], orl[20, 0]]
    (tmp_path / "a.zip").write_bytes(zipped({f"Team/{n}.png": encode(face) for n, face in enumerate(faces)}))
    code, report = warpcore("enroll", gallery, "a.zip", "--no-detect", "--json")
    assert (code, [file["error"]["code"] for file in report["files"]]) == (1, ["unclear_layout"] * 4)
    _, report = warpcore("enroll", gallery, "a.zip", "--no-detect", "--layout", "files", "--json")
    assert [file["identity"] for file in report["files"]] == list("0123")


def test_a_repeated_person_keeps_the_photos_that_show_them_all(warpcore, gallery, photos, orl):
    warpcore("enroll", gallery, photos)
    both, _ = scene(
        (300, 600), [(portrait(orl[4, 0])[..., 0], 1, 20, 20), (portrait(orl[20, 0])[..., 0], 1, 320, 20)]
    )
    (photos / "both.png").write_bytes(encode(both))
    _, found = warpcore(
        "identify", gallery, photos, "--person", "person 4", "--person", "person 20", "--json"
    )
    assert [file["file"] for file in found["files"]] == ["both.png"]


def test_review_lists_a_person_under_two_names(warpcore, gallery, photos, tmp_path):
    shutil.copy(tmp_path / "4.jpg", photos / "Ada.jpg")
    warpcore("enroll", gallery, photos)
    _, found = warpcore("review", gallery, "--json")
    assert ([set(pair["identities"]) for pair in found["duplicates"]], found["mislabelled"]) == (
        [{"Ada", "person 4"}],
        [],
    )
    assert "Ada" in warpcore("review", gallery)[1]
