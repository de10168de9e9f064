"""The option `liveness`, from Python, the command line and REST."""

import functools
import io
import json
import time
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner
from websockets.sync.client import connect

import warpcore
from benchmarks.performers import Performer, head, nuaa
from tests import clips, rest, servers
from tests.photos import encode
from warpcore.imaging.geometry import grey
from warpcore_cli.main import app


@pytest.fixture(scope="module")
def photos(data, tmp_path_factory):
    """The paths of two photos of Ada, one of them also in grey, and of a print of her."""
    folder = tmp_path_factory.mktemp("photos")
    names = {"ada": "real/person04_session3", "real": "real/person04_session1"}
    pixels = {name: next(nuaa(data / f"nuaa/{clip}.mp4"))[1] for name, clip in names.items()}
    pixels["print"] = next(nuaa(data / "nuaa/print/person04_session3_still.mp4"))[1]
    for name, picture in (pixels | {"grey": grey(pixels["real"])}).items():
        (folder / f"{name}.jpg").write_bytes(encode(picture, "JPEG"))
    clips.write(folder / "print.mp4", [pixels["print"]] * 25)
    return {path.name.removesuffix(".jpg"): path for path in folder.iterdir()}


@pytest.fixture
def gallery(models_dir, photos, monkeypatch):
    monkeypatch.setenv("WARPCORE_MODEL_DIR", str(models_dir))
    gallery = warpcore.Gallery.open("staff")
    gallery.enroll(photos["ada"], "Ada", pick="largest")
    return gallery


def outcome(found):
    return found.decision, found.notice and found.notice.code


def test_identify_refuses_a_copy_only_when_asked_and_never_calls_a_face_real(gallery, photos):
    assert gallery.identify(photos["print"]).results[0].match == "Ada"
    results = gallery.identify(photos["print"], photos["real"], photos["grey"], liveness="passive").results
    assert list(map(outcome, results)) == [("not_live", "copy"), ("match", None), ("match", "grey")]
    assert "Ada" not in results[0].model_dump_json()
    assert results[1] == gallery.identify(photos["print"], photos["real"]).results[1]


def test_a_face_that_was_cut_out_cannot_be_judged(gallery, photos):
    (result,) = gallery.identify(warpcore.load_face(photos["print"]), liveness="passive").results
    assert outcome(result) == ("match", "tight_crop")


def test_a_large_photo_is_judged_at_the_face(gallery, photos):
    held = warpcore.imaging.decode.decode(photos["print"]).pixels
    wide = np.pad(held.repeat(2, 0).repeat(2, 1), ((0, 0), (3000, 0), (0, 0)), "edge")
    assert outcome(gallery.identify(encode(wide, "JPEG"), liveness="passive").results[0]) == (
        "not_live",
        "copy",
    )


def test_verify_refuses_a_copy_in_either_place(gallery, photos):
    verify = functools.partial(warpcore.verify, liveness="passive")
    assert outcome(verify(photos["ada"], photos["real"])) == ("match", None)
    for pair, which in ((("print", "ada"), "First"), (("grey", "print"), "Second")):
        verdict = verify(*map(photos.get, pair))
        assert (verdict.same, *outcome(verdict)) == (False, "not_live", "copy")
        assert verdict.notice.detail.startswith(f"{which} image")
    assert outcome(gallery.verify(photos["print"], "Ada", liveness="passive")) == ("not_live", "copy")


def test_without_the_model_a_reply_says_so(models_dir, photos, tmp_path):
    for model in warpcore.downloads.MODELS:
        (tmp_path / model.name).symlink_to(models_dir / model.name)
    settings = warpcore.Settings(model_dir=tmp_path)
    verdict = warpcore.verify(photos["print"], photos["ada"], liveness="passive", settings=settings)
    assert outcome(verdict) == ("match", "no_model")


def test_a_level_that_cannot_be_kept_is_refused(gallery, photos):
    for call in (
        lambda: gallery.identify(photos["real"], liveness="challenge"),
        lambda: gallery.identify_video(photos["print.mp4"], liveness="challenge"),
        lambda: warpcore.explain(photos["real"], photos["ada"], liveness="passive"),
    ):
        with pytest.raises(warpcore.WarpcoreError, match="liveness"):
            call()


def test_watch_is_passive_by_default_and_identify_video_is_not(gallery, photos):
    video = photos["print.mp4"]
    assert {(visit.decision, visit.identity, visit.score) for visit in gallery.watch(video)} == {
        ("not_live", None, None)
    }
    assert [found.identity for found in gallery.identify_video(video)] == ["Ada"]
    assert gallery.identify_video(video, liveness="passive") == []


def test_the_commands_refuse_a_copy_and_show_prompts(gallery, photos, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    for command in (("identify", "staff"), ("verify", photos["ada"])):
        refused = run(*command, photos["print"], "--liveness", "passive", "--check")
        assert (refused.exit_code, "not live" in refused.stdout, "a print or" in refused.stdout) == (
            1,
            True,
            True,
        )
    monkeypatch.setattr("signal.signal", lambda *_: None)
    watched = run("watch", "staff", photos["print.mp4"], "--liveness", "challenge")
    assert ("Prompt: front" in watched.stderr, "(not live)" in watched.stdout) == (True, True)


@pytest.fixture(scope="module")
def api(tmp_path_factory, models_dir, photos, data):
    with servers.Api(data_dir=tmp_path_factory.mktemp("live"), model_dir=models_dir, api_key="key") as server:
        server.client.put("/v1/galleries/staff").raise_for_status()
        for name, image in {"Ada": photos["ada"].read_bytes(), "Bob": encode(head(data, 4, 0))}.items():
            rest.enroll(server.client, "staff", image, name, detect=True, pick="largest")
        yield server


@pytest.mark.slow
def test_rest_refuses_a_copy(api, photos):
    def post(path, files, **fields):
        return api.client.post(f"/v1/{path}", files=files, data={"liveness": "passive"} | fields).json()

    held = photos["print"].read_bytes()
    pair = {"image_a": photos["ada"].read_bytes(), "image_b": held}
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("print.jpg", held)
    job = post("galleries/staff/searches", {"archive": archive.getvalue()})
    done = servers.until(
        lambda: (now := api.client.get(f"/v1/jobs/{job['id']}").json())["state"] == "done" and now
    )
    replies = [
        post("galleries/staff/identify", {"image": held})["results"][0],
        post("galleries/staff/verify", {"image": held}, identity="Ada"),
        post("verify", pair),
        done["result"]["files"][0]["results"][0],
    ]
    assert [(reply["decision"], reply["notice"]["code"]) for reply in replies] == [("not_live", "copy")] * 4
    assert post("explain", pair)["code"] == "invalid_option"


def converse(api, key, query, performer, until):
    """Send frames until the largest face in a reply is as wanted, and return that face."""
    url, face = f"{api.url.replace('http', 'ws')}/v1/galleries/staff/watch?{query}", {"prompt": None}
    with connect(url, additional_headers={"authorization": f"Bearer {key}"}, proxy=None) as socket:
        for _ in range(600):
            socket.send(encode(performer(face["prompt"]), "JPEG"))
            if until(face := json.loads(socket.recv(60))["faces"][0]):
                break
            time.sleep(0.02)
    return face


def is_decided(face):
    return face["decision"] != "pending"


def new_key(api):
    return api.client.post("/v1/keys", json={"name": "door", "scopes": ["identify"]}).json()["key"]


@pytest.mark.slow
def test_the_websocket_is_passive_by_default_and_names_who_passes_a_challenge(api, data, photos):
    key, held = new_key(api), warpcore.imaging.decode.decode(photos["print"]).pixels
    face = converse(api, key, "", lambda prompt: held, is_decided)
    assert (face["decision"], face["identity"]) == ("not_live", None)
    bob = Performer(functools.partial(head, data, 4), frames_per_step=1)
    face = converse(
        api, key, "liveness=challenge", bob, lambda face: face["identity"]
    )  # a slow machine retries
    assert (face["decision"], face["identity"], face["prompt"]) == ("match", "Bob", None)


@pytest.mark.slow
def test_hanging_up_counts_as_failing_and_a_new_camera_s_name_does_not_help(api, data):
    def first_turn_or_wait(key, camera):
        def is_due(face):
            return face["notice"] or face["prompt"] != "front"

        face = converse(api, key, f"liveness=challenge&camera={camera}", lambda _: head(data, 4, 0), is_due)
        return face["notice"] and face["notice"]["code"]

    key = new_key(api)
    tries = [first_turn_or_wait(key, camera) for camera in range(8)]
    assert (tries[:4], "wait" in tries) == ([None] * 4, True)
    assert first_turn_or_wait(new_key(api), 0) is None
