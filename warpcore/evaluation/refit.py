"""LFW's view 2 for `codebook`, with a model learned anew from each fold's training pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from warpcore.evaluation.lfw import Listed
from warpcore.evaluation.metrics import Scores
from warpcore.evaluation.samples import data_error
from warpcore.imaging.face import Face
from warpcore.recognisers.codebook.model import description, inspect
from warpcore.recognisers.training.codebook import learn_identities, learn_unsupervised
from warpcore.recognisers.training.photos import Progress
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness, verify_against

_EVEN_RATE = 0.07  # the false-match rate near which half same, half different pairs are best decided


def fold_results(
    faces: Mapping[str, Face], pairs: Sequence[Listed], progress: Progress
) -> tuple[Scores, dict[int, float]]:
    """Return each pair's score, and each fold's share of right decisions. A pair that lacks a face is wrong.

    Names only find faces: identities come from the training pairs marked as one person. The steps
    that need no identities are learned from the first fold, and for testing that one from the second,
    so each face is described twice instead of once for every fold.
    """
    folds = sorted({pair.fold for pair in pairs})
    if len(folds) < 2:
        raise data_error("Learning from the other folds needs at least two folds.")
    usable = [pair for pair in pairs if pair.probe in faces and pair.reference in faces]
    scores, right = np.full(len(pairs), np.nan), np.zeros(len(pairs), bool)
    for source, tested in ((folds[1], folds[:1]), (folds[0], folds[1:])):
        progress(f"Learning the mean face and the descriptors from fold {source + 1}")
        learned = learn_unsupervised(
            [faces[name] for name in _names([p for p in usable if p.fold == source])]
        )
        seen = {name: inspect(faces[name], learned.extractor) for name in _names(usable)}
        for fold in tested:
            progress(f"Testing fold {fold + 1}")
            training = [pair for pair in usable if pair.fold != fold]
            names = _names(training)
            model = learn_identities(learned, [seen[name] for name in names], _people(names, training))
            for number, pair in enumerate(pairs):
                if pair.fold == fold and pair.probe in seen and pair.reference in seen:
                    both = [
                        description(model.embedding, *seen[name]) for name in (pair.probe, pair.reference)
                    ]
                    probe, reference = model.strangers.signatures(both)
                    verdict = verify_against(BySignature(model), probe, [reference], Strictness(_EVEN_RATE))
                    scores[number], right[number] = verdict.score, verdict.same == pair.same
    return scores, {fold: float(right[[pair.fold == fold for pair in pairs]].mean()) for fold in folds}


def _names(pairs: Sequence[Listed]) -> list[str]:
    return sorted({name for pair in pairs for name in (pair.probe, pair.reference)})


def _people(names: Sequence[str], pairs: Sequence[Listed]) -> NDArray[np.intp]:
    """Number the groups of faces that the pairs of one person link."""
    index = {name: number for number, name in enumerate(names)}
    links = np.array([(index[pair.probe], index[pair.reference]) for pair in pairs if pair.same])
    graph = coo_array((np.ones(len(links)), links.T), shape=(len(names), len(names)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
