"""Calibrating a network, or adapting a calibrated one to a user's cameras."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.linear import scatter, unit, whitening
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.look import usual_look
from warpcore.recognisers.network.declaration import Embedder
from warpcore.recognisers.network.model import NetworkModel, embed
from warpcore.recognisers.signature import Calibration
from warpcore.recognisers.training.adaptation import adapted_calibration, damping
from warpcore.recognisers.training.degradation import poor_copy
from warpcore.recognisers.training.photos import Progress, at_most, reported
from warpcore.recognisers.training.strangers import bounded_sample, calibrate, held_out, least_sensitivity

_RIDGE = 2.5  # chosen on held-out training people, whom a stronger whitening told apart less well
_STEPS = 33  # of a signature's bytes, per standard deviation of a value: 127 is then rarely reached
_LEAST_SENSITIVITY = 1.0  # what SFace needs between strangers before one laboratory camera
_FLOOR = 1.0  # and what it needs between such a photo and a poor one from the same camera
_KINDS, _FACES_OF_A_KIND = 40, 30  # of the degraded faces that check the sensitivity
_MOST_DEGRADED = 3000  # faces that show the whitening what poor photos change


def calibrate_network(
    name: str,
    embedder: Embedder,
    faces: Sequence[Face],
    people: NDArray[np.intp],
    progress: Progress,
    held: NDArray[np.bool_] | None = None,
    ruin: float = 1,
) -> NetworkModel:
    """Learn a network's centre and whitening from some people, and its calibration from the `held` others."""
    held = held_out(people, 2) if held is None else held
    taught, size = np.flatnonzero(~held), embedder.declaration.embedding
    embeddings, looks = _embed_all(embedder, faces, "Describing faces", progress)
    chosen = list(at_most(_MOST_DEGRADED, taught.tolist()))
    poor = [poor_copy(faces[face], _KINDS + face) or faces[face] for face in chosen]
    # Each poor photo is set against the next photo of its person, or against its own clean self.
    mates = [own[(own.index(f) + 1) % len(own)] for f in chosen for own in [_own(people, f)]]
    changes = _embed_all(embedder, poor, "Describing poor copies", progress)[0] - embeddings[mates]
    # Few faces leave most of the covariance unmeasured, and the mean rough; both then count for less.
    projection = whitening(scatter(changes), max(_RIDGE, 8 * size / len(changes)))
    count = len(np.unique(people[taught]))
    centre = embeddings[taught].mean(axis=0) * np.float32(count / (count + 4))
    steps = _STEPS * math.sqrt(size)
    unfitted = Calibration(steps, 0, 1, 0, _LEAST_SENSITIVITY, cast=0, shift=0, floor=_FLOOR, ruin=ruin)
    model = NetworkModel(name, embedder, centre, projection / abs(projection).max(), unfitted)
    chosen = bounded_sample(held, people)
    calibration = calibrate(unfitted, model.pack(embeddings[chosen], looks[chosen]), people[chosen])
    groups, random = [], np.random.default_rng(0)
    for kind in reported("Checking poor photos", range(min(_KINDS, len(chosen))), progress):
        some = random.permutation(chosen)[:_FACES_OF_A_KIND]
        if copies := {face: copy for face in some if (copy := poor_copy(faces[face], kind))}:
            groups.append((model.signatures(list(copies.values())), people[list(copies)]))
    return dataclasses.replace(model, calibration=least_sensitivity(calibration, groups))


def adapt_network(
    model: NetworkModel, faces: Sequence[Face], people: NDArray[np.intp], progress: Progress
) -> NetworkModel:
    """Damp what changes between the user's photos, and calibrate on half the people."""
    embeddings, looks = _embed_all(model.embedder, faces, "Describing faces", progress)
    model = dataclasses.replace(model, usual_look=(usual := usual_look(looks)))
    vectors, held = unit((embeddings - model.centre) @ model.projection), held_out(people, 2)
    partial = dataclasses.replace(
        model, projection=model.projection @ damping(vectors[~held], people[~held])[0]
    )
    chosen = bounded_sample(held, people)
    signatures = partial.pack(embeddings[chosen], looks[chosen])
    matrix, widening = damping(vectors, people)
    calibration = adapted_calibration(model.calibration, signatures, people[chosen], usual, widening)
    return dataclasses.replace(model, projection=model.projection @ matrix, calibration=calibration)


def _own(people: NDArray[np.intp], face: int) -> list[int]:
    return [int(other) for other in np.flatnonzero(people == people[face])]


def _embed_all(
    embedder: Embedder, faces: Sequence[Face], stage: str, progress: Progress
) -> tuple[Floats, NDArray[np.int8]]:
    embeddings, looks = zip(
        *(embed(embedder, [face]) for face in reported(stage, faces, progress)), strict=True
    )
    return np.concatenate(embeddings), np.concatenate(looks)
