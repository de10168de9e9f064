import numpy as np
import pytest
from PIL import Image

from benchmarks import open_set
from tests.networks import recalibrated
from warpcore.alignment.blas import single_threaded
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore.evaluation import refit
from warpcore.evaluation.lfw import Listed
from warpcore.recognisers.calibration import Terms
from warpcore.recognisers.codebook.model import CodebookModel, shipped
from warpcore.recognisers.training import codebook as training
from warpcore.recognisers.training import train as command
from warpcore.recognisers.training.photos import load_labelled
from warpcore.search.by_signature import BySignature


def train(faces, identities, progress):
    return command.train(("codebook", shipped()), faces, identities, progress)


def folder(path, images):
    photos = [(f"person {p}", path / f"{p}-{n}.png") for p, n in np.ndindex(images.shape[:2])]
    for (_, file), image in zip(photos, images.reshape(-1, *images.shape[2:]), strict=True):
        Image.fromarray(image).save(file)
    return photos


def test_adapting_to_a_camera_sets_its_other_people_further_apart(model, heads):
    faces = [face for person in heads[:10] for face in person[:5]]
    adapted = train(faces, [str(number // 5) for number in range(50)], len)

    def separation(model):
        signatures = model.signatures([face for person in heads[10:30] for face in person[:3]])
        plain = recalibrated(model, weights=Terms(), skew=0)
        scanned = np.array([plain.similarities(signature, signatures) for signature in signatures])
        person = np.arange(60) // 3
        own, strangers = scanned[np.triu(person == person[:, None], 1)], scanned[person != person[:, None]]
        return (own.mean() - strangers.mean()) / strangers.std()

    assert separation(adapted) > separation(model)
    assert adapted.strangers.calibration.deviation > model.strangers.calibration.deviation


def test_adapting_to_a_camera_lifts_its_discount_and_holds_the_rate(model, heads):
    faces = [face for person in heads[:20] for face in person[:3]]
    rates = []
    for method in map(BySignature, (model, train(faces, [str(number // 3) for number in range(60)], len))):
        seen = [
            open_set.Seen(n, face) for n, own in enumerate(heads[20:]) for face in method.templates(own[::3])
        ]
        rates.append(open_set.verify(method, zip(seen[::2], seen[1::2], strict=True), 0.001).rate)
        assert open_set.verify(method, open_set.stranger_pairs(seen, 3000), 0.001).rate <= 0.002
    assert rates[1] > rates[0]


def test_copies_of_one_photo_a_person_still_give_a_sound_model(heads, tmp_path):
    train([person[0] for person in heads[:8]] * 2, list("abcdefgh") * 2, len).save(tmp_path / "model.npz")
    model = CodebookModel.load(tmp_path / "model.npz")
    first, second = (model.signatures([person[n] for person in heads[10:15]]) for n in (0, 1))
    assert [model.similarities(probe, first).argmax() for probe in second] == [0, 1, 2, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("fresh_from", [10, 11], ids=["anew", "adapted"])
@single_threaded()
def test_a_folder_gives_a_model_for_other_people(orl, heads, tmp_path, monkeypatch, fresh_from):
    monkeypatch.setattr(training, "_FRESH_PEOPLE", fresh_from)
    (tmp_path / "broken.png").write_bytes(b"no image")
    photos, stages = [*folder(tmp_path, orl[:10, :5]), ("person 0", tmp_path / "broken.png")], []
    learned = train(*load_labelled(photos, None, stages.append), stages.append)
    learned.save(tmp_path / "model.npz")
    model = CodebookModel.load(tmp_path / "model.npz")
    assert stages
    assert model.digest == learned.digest
    unseen = [
        open_set.Seen(number, model.signatures([face])[0])
        for number, person in enumerate(heads[10:30])
        for face in person[:3]
    ]
    strangers, returning = open_set.identify(BySignature(model), unseen, open_set.Galleries(10, 8), 0.01)
    assert strangers.rate <= 0.02
    assert returning.rate >= 0.3


def test_too_few_people_are_refused(heads):
    faces = [face for person in heads[:7] for face in person[:2]] + [heads[7][0]]
    with pytest.raises(InputError, match=r"8 people .* has 7"):
        train(faces, [str(number // 2) for number in range(15)], print)
    with pytest.raises(InputError, match="one identity for each"):
        train(faces, ["a"], print)


def test_photos_without_faces_are_counted_in_the_refusal(tmp_path):
    with pytest.raises(InputError, match="16 of the 16 photos"):
        load_labelled(folder(tmp_path, np.zeros((8, 2, 64, 64), np.uint8)), Detector.open(tmp_path), print)


@pytest.mark.slow
@single_threaded()  # a model of twenty people turns on the rounding
def test_a_fold_is_judged_by_a_model_that_saw_none_of_its_faces(heads, monkeypatch):
    faces = {f"{person}_{photo}": heads[person][photo] for person in range(40) for photo in range(4)}
    later = [(p, n) for p in range(40) for n in (1, 2, 3)]
    pairs = [Listed(f"{p}_0", f"{p}_{n}", True, p % 2) for p, n in later]
    pairs += [Listed(f"{p}_0", f"{(p + 2 * n) % 40}_{n}", False, p % 2) for p, n in later]
    pairs += [Listed("0_0", "absent", False, 0)] * len(later)
    names, stages, learned = {id(face): name for name, face in faces.items()}, [], []
    lay, learn = refit.learn_unsupervised, refit.learn_identities

    def watched_lay(some):
        learned.append({int(names[id(face)].split("_")[0]) % 2 for face in some})
        return lay(some)

    def watched_learn(unsupervised, inspected, people):
        learned.append(np.bincount(people).tolist())
        return learn(unsupervised, inspected, people)

    monkeypatch.setattr(refit, "learn_unsupervised", watched_lay)
    monkeypatch.setattr(refit, "learn_identities", watched_learn)
    _, accuracy = refit.fold_results(faces, pairs, stages.append)
    assert learned == [{1}, [4] * 20, {0}, [4] * 20]
    assert 0.35 <= accuracy[0] <= 0.5  # half of its pairs lack a face
    assert accuracy[1] >= 0.7
