"""`warpcore train`: a model for any recogniser, from labelled faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warpcore.errors import invalid_option
from warpcore.imaging.face import Face
from warpcore.recognisers import table
from warpcore.recognisers.codebook.model import CodebookModel
from warpcore.recognisers.network.declaration import Declaration, Embedder
from warpcore.recognisers.network.model import NetworkModel
from warpcore.recognisers.training.codebook import train_codebook
from warpcore.recognisers.training.network import adapt_network, calibrate_network
from warpcore.recognisers.training.photos import Progress, check_enough


def starting_point(model_dir: Path, name: str | None) -> tuple[str, CodebookModel | NetworkModel | Embedder]:
    """Return a recogniser's name, by default the best one's, and its shipped model or its bare network."""
    name = name or table.best_installed(model_dir)
    if name not in table.RECOGNISERS:
        embedder = Embedder(Declaration.read(table.declaration_path(model_dir, name)), model_dir, None)
        embedder([np.zeros((embedder.declaration.size,) * 2 + (3,), np.uint8)])  # a mistake shows at once
        return name, embedder
    if not table.installed(name, model_dir):
        raise table.not_installed(name)
    if not isinstance(model := table.RECOGNISERS[name].shipped(model_dir), CodebookModel | NetworkModel):
        raise invalid_option(f"The recogniser {name} cannot be trained.")
    return name, model


def train(
    start: tuple[str, CodebookModel | NetworkModel | Embedder],
    faces: Sequence[Face],
    identities: Sequence[str],
    progress: Progress,
    cohort: Sequence[Face] = (),
) -> CodebookModel | NetworkModel:
    """Learn a model from a `starting_point`, and from any `cohort` of unlabelled faces of other people."""
    if len(faces) != len(identities):
        raise invalid_option("Training needs one identity for each face.")
    check_enough(identities)
    (name, base), people = start, np.unique(identities, return_inverse=True)[1]
    if isinstance(base, Embedder):
        return calibrate_network(name, base, faces, people, cohort, progress)
    if isinstance(base, NetworkModel):
        return adapt_network(base, faces, people, cohort, progress)
    return train_codebook(faces, people, cohort, progress)
