"""A user's own network, on a tiny generated one; and `sface`, where its file is at hand."""

import hashlib
import shutil

import cv2
import numpy as np
import pytest

import warpcore
from benchmarks import open_set
from tests.networks import declare, move_weights_out, tiny_network
from tests.photos import portrait
from warpcore import downloads, inference
from warpcore.errors import InputError, WarpcoreError
from warpcore.imaging import quality
from warpcore.recognisers import table
from warpcore.recognisers.network.declaration import Embedder
from warpcore.recognisers.training.train import starting_point, train
from warpcore.search.by_signature import BySignature


def trained(folder, name, people, file="model-1.npz"):
    faces = [(face, str(number)) for number, person in enumerate(people) for face in person[:3]]
    model = train(starting_point(folder, name), *zip(*faces, strict=True), len)
    model.save(folder / file)
    return model


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, heads):
    declare(folder := tmp_path_factory.mktemp("models"))
    trained(folder, "tiny", heads[:12])
    return folder


@pytest.fixture
def settings(calibrated, tmp_path):
    return warpcore.Settings(model_dir=shutil.copytree(calibrated, tmp_path / "models"))


@pytest.fixture
def equipped(models_dir, tmp_path):
    return warpcore.Settings(model_dir=shutil.copytree(models_dir, tmp_path / "models"))


@pytest.mark.parametrize("runtime", [True, False])
def test_both_libraries_give_the_plain_result_for_a_batch(monkeypatch, runtime):
    from onnx.reference import ReferenceEvaluator

    monkeypatch.setattr(inference, "HAS_ONNX_RUNTIME", runtime and inference.HAS_ONNX_RUNTIME)
    batch = np.random.default_rng(0).normal(size=(3, 3, 56, 56)).astype(np.float32)
    (expected,) = ReferenceEvaluator(tiny_network()).run(None, {"faces": batch})
    np.testing.assert_allclose(inference.load_network(tiny_network())(batch)[0], expected, atol=0.01)


def test_a_calibrated_network_ranks_other_people_and_holds_its_rate(settings, heads):
    method = BySignature(table.current(settings.model_dir, "tiny"))
    seen = [open_set.Seen(n, face) for n, own in enumerate(heads[20:]) for face in method.templates(own[:3])]
    assert open_set.identify(method, seen, open_set.Galleries(10, 8), 0.01)[0].rate <= 0.02
    search = open_set.searcher(method, seen[::3], 0.01)
    assert np.mean([search(photo).candidate == photo.person for photo in seen[1::3]]) >= 0.5


def test_a_gallery_keeps_its_recogniser_until_it_is_rebuilt(settings, heads):
    gallery = warpcore.Gallery.open("people", settings=settings)
    ids = [gallery.enroll(person[0], f"p{n}").face_id for n, person in enumerate(heads[20:24])]
    before = gallery.identify(heads[21][0]).results[0]
    assert (gallery.info().recogniser, "models fetch" in gallery.info().notice) == ("codebook", True)
    with pytest.raises(WarpcoreError, match="Only a rebuild"):
        warpcore.Gallery.open("people", recogniser="tiny", settings=settings)
    assert gallery.rebuild(recogniser="tiny").recogniser == "tiny"
    after = gallery.identify(heads[21][0]).results[0]
    assert (before.match, after.match, after.candidates[0].face_id) == ("p1", "p1", ids[1])
    assert before.candidates[1].score != after.candidates[1].score


def test_the_same_rate_is_the_same_score_under_every_recogniser(settings, heads):
    verdicts = [
        warpcore.verify(*heads[30][:2], recogniser=name, settings=settings) for name in ("tiny", "codebook")
    ]
    assert verdicts[0].threshold == verdicts[1].threshold


@pytest.mark.parametrize("runtime", [True, False])
@pytest.mark.parametrize(
    "form", [{"fixed_batch": 1}, {"fixed_batch": 2}, {"fixed_batch": 8}, {"dtype": np.float16}, {}], ids=str
)
def test_a_network_gives_the_same_embeddings_however_it_was_exported(tmp_path, monkeypatch, runtime, form):
    views = list(np.random.default_rng(0).integers(0, 256, (7, 56, 56, 3), np.uint8))
    declare(tmp_path / "plain")
    expected = starting_point(tmp_path / "plain", "tiny")[1](views)
    monkeypatch.setattr(inference, "HAS_ONNX_RUNTIME", runtime and inference.HAS_ONNX_RUNTIME)
    declare(tmp_path, tiny_network(**form))
    move_weights_out(tmp_path)
    found = starting_point(tmp_path, "tiny")[1](views)
    np.testing.assert_allclose(found, expected, atol=0.3 if "dtype" in form else 0.01)


def test_the_hash_covers_weights_in_a_file_of_their_own(tmp_path):
    declare(tmp_path)
    assert starting_point(tmp_path, "tiny")[1].sha256 == hashlib.sha256(tiny_network()).hexdigest()
    move_weights_out(tmp_path)
    first, weights = starting_point(tmp_path, "tiny")[1], tmp_path / "tiny.onnx.data"
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    with pytest.raises(WarpcoreError, match=r"or tiny\.onnx\.data is damaged, or is not the one"):
        Embedder(first.declaration, tmp_path, first.sha256)([np.zeros((56, 56, 3), np.uint8)])
    weights.unlink()
    with pytest.raises(WarpcoreError, match=r"tiny\.onnx\.data cannot be read"):
        starting_point(tmp_path, "tiny")
    declare(tmp_path, (tmp_path / "tiny.onnx").read_bytes().replace(b"tiny.onnx.data", b"../y.onnx.data"))
    with pytest.raises(WarpcoreError, match="outside the model folder"):
        starting_point(tmp_path, "tiny")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"content": tiny_network()[:999]}, r"tiny\.onnx is damaged"),
        ({"size": 112}, r"tiny\.onnx (does not take|gives shape)"),
        ({"layout": "nhwc"}, r"tiny\.onnx does not take"),
        ({"embedding": 512}, r"tiny\.onnx gives shape .* not 512"),
        ({"file": "absent.onnx"}, r"absent\.onnx cannot be read"),
        ({"channels": "grey"}, r"tiny\.network\.json is not a declaration.* channels"),
    ],
)
def test_a_network_that_is_not_as_declared_is_named(tmp_path, changes, message):
    declare(tmp_path, **changes)
    with pytest.raises(WarpcoreError, match=message):
        starting_point(tmp_path, "tiny")


def test_a_replaced_network_is_named_and_stores_nothing(settings, heads):
    gallery = warpcore.Gallery.open("people", recogniser="tiny", settings=settings)
    declare(settings.model_dir, tiny_network(seed=1))
    with pytest.raises(WarpcoreError, match=r"tiny\.onnx is damaged, or is not the one"):
        gallery.enroll(heads[0][0], "Ada")
    assert len(gallery) == 0


@pytest.mark.parametrize(
    ("name", "message"), [("tiny", "warpcore train"), ("sface", "models fetch"), ("../x", "codebook, tiny")]
)
def test_choosing_a_recogniser_that_is_not_ready_names_the_remedy(tmp_path, name, message):
    declare(tmp_path)
    with pytest.raises(InputError, match=message):
        warpcore.Gallery.open("people", recogniser=name, settings=warpcore.Settings(model_dir=tmp_path))


def test_sface_is_the_default_and_serves_photos_crops_and_grey(equipped, orl):
    gallery = warpcore.Gallery.open("people", settings=equipped)
    assert (gallery.info().recogniser, gallery.info().notice) == ("sface", None)
    for person in range(20, 26):
        gallery.enroll(portrait(orl[person, 0]), f"p{person}")
    for person, name in ((22, "p22"), (25, "p25"), (30, None)):
        face = orl[person, 3]
        found = [
            gallery.identify(portrait(face)),
            gallery.identify(face),
            gallery.identify(face, detect=False),
        ]
        found.append(gallery.identify(face[30:106, 8:84], detect=False))
        assert [one.results[0].match for one in found] == [name] * 4


def test_sface_takes_blur_that_codebook_refuses(equipped, orl):
    options, leads = {"detect": False, "settings": equipped}, []
    for person in range(20, 39):
        blurred = cv2.GaussianBlur(orl[person, 1], (0, 0), 4.3)
        if quality.blur_problem(cv2.resize(blurred, (64, 64), interpolation=cv2.INTER_AREA)):
            own, other = (warpcore.verify(blurred, orl[p, 0], **options).score for p in (person, person + 1))
            leads.append(own - other)
            for refusing in ({"recogniser": "codebook"}, {"algorithm": "ctsdp"}):
                with pytest.raises(InputError, match="First image: The face is too blurred"):
                    warpcore.verify(blurred, orl[person, 0], **options | refusing)
    assert len(leads) >= 3
    assert np.mean(leads) > 0.05


def test_training_adapts_sface_and_a_codebook_model_does_not_displace_it(equipped, heads):
    folder, shipped = equipped.model_dir, table.current(equipped.model_dir)
    trained(folder, "codebook", heads[:8], "model-9.npz")
    assert table.current(folder) is shipped
    adapted = trained(folder, None, heads[:8])
    assert (table.current(folder).name, table.current(folder).digest) == ("sface", adapted.digest)
    assert adapted.strangers.calibration != shipped.strangers.calibration
    same, other = (warpcore.verify(heads[20][0], heads[p][1], settings=equipped).same for p in (20, 21))
    assert (same, other) == (True, False)


def test_a_damaged_sface_file_is_named_and_stores_nothing(equipped, heads):
    (path := equipped.model_dir / downloads.SFACE.name).unlink()
    path.write_bytes(b"half a download")
    gallery = warpcore.Gallery.open("people", settings=equipped)
    with pytest.raises(WarpcoreError, match=f"{path.name} is damaged.*models fetch"):
        gallery.enroll(heads[0][0], "Ada")
    assert len(gallery) == 0
