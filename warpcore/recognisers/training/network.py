"""Calibrating a network, or adapting a calibrated one to a user's cameras."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from warpcore.alignment.linear import scatter, whitening
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats
from warpcore.recognisers.calibrated import Strangers
from warpcore.recognisers.cohort import Cohort
from warpcore.recognisers.network.declaration import Embedder
from warpcore.recognisers.network.model import SHIPPED_SFACE, NetworkModel, embed
from warpcore.recognisers.training.adaptation import adapt
from warpcore.recognisers.training.photos import Progress, at_most, held_out, reported
from warpcore.recognisers.training.strangers import OTHER_KINDS, Described, evidence_for, learn_strangers

_RIDGE = 2.5  # chosen on held-out training people, whom a stronger whitening told apart less well
_STEPS = 33  # of a signature's bytes, per standard deviation of a value: 127 is then rarely reached
_MOST_DEGRADED = 3000  # faces that show the whitening what poor photos change


def calibrate_network(
    name: str,
    embedder: Embedder,
    faces: Sequence[Face],
    people: NDArray[np.intp],
    cohort: Sequence[Face],
    progress: Progress,
) -> NetworkModel:
    """Learn a network's centre and whitening from half the people, and its calibration from the others."""
    size, held = embedder.declaration.embedding, held_out(people, 2)
    centre, projection = learn_projection(
        embedder, list(itertools.compress(faces, ~held)), people[~held], progress
    )
    # Few people cannot show what a shared camera or cover does, so no weight may be below SFace's.
    start = NetworkModel.load(SHIPPED_SFACE, embedder.path.parent).strangers.calibration
    unfitted = Strangers(start._replace(steps=_STEPS * math.sqrt(size)), Cohort.unknown(size))
    model = NetworkModel(
        name=name, embedder=embedder, centre=centre, projection=projection, strangers=unfitted
    )
    evidence = evidence_for(model, faces, people, held, cohort, progress)
    return dataclasses.replace(model, strangers=learn_strangers(evidence, unfitted.calibration))


def learn_projection(
    embedder: Embedder, faces: Sequence[Face], people: NDArray[np.intp], progress: Progress
) -> tuple[Floats, Floats]:
    """Return the centre of a network's embeddings, and a matrix that damps what poor photos change."""
    clean = Described.of(
        lambda face: embed(embedder, [face])[0], reported("Describing faces", faces, progress), people
    )
    progress("Describing poor copies")
    chosen = np.array(at_most(_MOST_DEGRADED, range(len(faces))))
    # Each poor photo is set against the next photo of its person, or against its own clean self.
    mates = np.array([np.roll(own := np.flatnonzero(people == people[n]), -1)[own == n][0] for n in chosen])
    poor = (
        clean.part(chosen)
        ._replace(people=mates)
        .poor(lambda face: embed(embedder, [face])[0], 2 * OTHER_KINDS + chosen)
    )
    changes = poor.vectors - clean.vectors[poor.people]
    # Few faces leave most of the covariance unmeasured, and the mean rough; both then count for less.
    projection = whitening(scatter(changes), max(_RIDGE, 8 * changes.shape[1] / len(changes)))
    count = len(np.unique(people))
    return clean.vectors.mean(axis=0) * np.float32(count / (count + 4)), projection / abs(projection).max()


def adapt_network(
    model: NetworkModel,
    faces: Sequence[Face],
    people: NDArray[np.intp],
    cohort: Sequence[Face],
    progress: Progress,
) -> NetworkModel:
    """Damp what changes between the user's photos."""
    matrix, strangers = adapt(model, faces, people, cohort, progress)
    return dataclasses.replace(model, projection=model.projection @ matrix, strangers=strangers)
