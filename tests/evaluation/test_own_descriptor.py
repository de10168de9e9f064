import json

import numpy as np
import pytest

import warpcore
from tests import rest
from warpcore.errors import InputError
from warpcore.explanation.picture import panels


def gradients(image):
    return np.dstack(np.gradient(image / 64))


def flat(image):
    return np.zeros((8, 8, 2))


@pytest.fixture
def faces(orl):
    return [warpcore.load_face(orl[4, photo], detect=False) for photo in (0, 1)]


def test_warp_takes_a_function_and_its_picture_shows_the_faces(faces):
    own = warpcore.warp(*faces, "zow", features=gradients)
    arrays = warpcore.warp(*(gradients(face.crop).astype(np.float32) for face in faces), "zow")
    assert (own.energy, own.mapping.tolist()) == (arrays.energy, arrays.mapping.tolist())
    for descriptor in (gradients, lambda image: gradients(image)[::4, ::2]):
        drawn, usual = (
            panels(warpcore.warp(*faces, "zow", features=descriptor)),
            panels(warpcore.warp(*faces, "zow")),
        )
        assert all(np.array_equal(drawn[n].pixels, usual[n].pixels) for n in (0, 4))


def test_a_descriptor_of_the_wrong_shape_is_named(faces):
    with pytest.raises(InputError, match="numpy:mean has to return"):
        warpcore.warp(*faces, features=np.mean)


def test_evaluate_takes_functions_and_the_command_their_names(run, people):
    options = {"detect": False, "algorithm": "zow", "grid": 16}
    good, useless = warpcore.evaluate("identify", people, sweep={"features": [gradients, flat]}, **options)
    assert good.result.error.value < 0.6 < useless.result.error.value == 1
    named = ("--features", "tests.evaluation.test_own_descriptor:gradients")
    printed = run(
        "evaluate", "identify", people, "--no-detect", "--algorithm", "zow", "--grid", 16, *named, "--json"
    )
    (report,) = json.loads(printed)["reports"]
    assert (report["result"]["errors"], report["settings"]["options"]["features"]) == (
        good.result.errors,
        named[1],
    )
    with pytest.raises(InputError, match="cannot import no_such:thing"):
        warpcore.evaluate("identify", people, features="no_such:thing")


def test_a_server_imports_nothing_for_a_client(api, orl):
    pair = [("image_a", orl[4, 0]), ("image_b", orl[4, 1])]
    for path in ("/v1/explain", "/v1/verify"):
        reply = rest.upload(api.client, path, pair, algorithm="zow", features="numpy:atleast_3d")
        assert rest.problem(reply) == (422, "invalid_option")
