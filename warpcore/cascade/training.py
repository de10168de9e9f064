"""Learning a model from labelled faces."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from warpcore.cascade.codebook import describe, learn_codebook
from warpcore.cascade.decision import measure
from warpcore.cascade.embedding import cells, fold, learn_embedding
from warpcore.cascade.mean_face import align, learn_mean_face
from warpcore.cascade.model import Calibration, Model
from warpcore.cascade.templates import pack
from warpcore.errors import InputError
from warpcore.imaging.detect import Detector
from warpcore.imaging.face import Face
from warpcore.imaging.load import load_face


def train(faces: Sequence[Face], identities: Sequence[str], progress: Callable[[str], None]) -> Model:
    """Learn a model."""
    people = np.unique(identities, return_inverse=True)[1]
    if (np.bincount(people) > 1).sum() < 8:
        raise InputError("too_few_faces", "Training needs at least 8 people with two or more photos each.")
    progress("Learning the mean face")
    some = faces[:: max(1, len(faces) // 150)]
    mean = learn_mean_face(some)
    codebook = learn_codebook([align(mean, face) for face in some], np.random.default_rng(0))
    folded = [fold(describe(codebook, align(mean, face))) for face in faces]
    vectors = np.array([cells(f) for f in folded])
    held = np.argsort(np.argsort(-np.bincount(people), kind="stable"))[people] % 4 == 0
    partial = learn_embedding(vectors[~held], people[~held])
    kept, who = [pack(partial, folded[i]) for i in np.flatnonzero(held)], people[held]
    pairs = np.random.default_rng(0).integers(len(kept), size=(4000, 2))
    other = np.array([measure(kept[a], kept[b]) for a, b in pairs if who[a] != who[b]])
    fusion = np.array([1.7 / other[:, 0].std(), 0, -2.5], np.float32)
    evidence = other @ fusion
    calibration = Calibration(fusion, np.array([evidence.mean(), evidence.std()], np.float32))
    return Model(mean, codebook, learn_embedding(vectors, people), calibration)


def learn_from_photos(
    photos: Sequence[tuple[str, Path]], model_dir: Path, progress: Callable[[str], None], detect: bool = True
) -> Model:
    """Learn a model from (identity, photo) pairs, skipping photos without one usable face."""
    detector, faces, identities = Detector.open(model_dir), [], []
    for identity, path in photos:
        try:
            faces.append(load_face(path, detect=detect, detector=detector))
            identities.append(identity)
        except InputError:
            continue
    return train(faces, identities, progress)
