"""Rebuild the statistics of ordinary looks, and the whitening and calibration that `sface` ships with.

python -m tools.fit_sface $WARPCORE_BENCH_DATA/lfw_train
"""

import sys
from pathlib import Path

import numpy as np

from warpcore import Settings, downloads
from warpcore.alignment.linear import scatter, whitening
from warpcore.detection.detect import Detector
from warpcore.evaluation.layouts import by_person
from warpcore.recognisers import look
from warpcore.recognisers.codebook.extraction import extract, rough_extract
from warpcore.recognisers.codebook.model import shipped
from warpcore.recognisers.network.declaration import Embedder
from warpcore.recognisers.network.model import SFACE, SFACE_CHANGES, SHIPPED_SFACE
from warpcore.recognisers.training.network import calibrate_network
from warpcore.recognisers.training.photos import load_labelled

RIDGE = 0.05
RUIN = 0.3  # held-out people under the worst of twenty random degradations need about 0.15


def training_faces(folder, most=None):
    """Return the faces, their people's numbers, and which are held out of the tuning of the network."""
    paths = by_person(folder)
    numbers = {name: number for number, name in enumerate(sorted(paths))}
    photos = [(name, path) for name, own in paths.items() for path in own[:most]]
    faces, names = load_labelled(photos, Detector.open(Settings().model_dir, "yunet"), print)
    people = np.array([numbers[name] for name in names])
    return faces, people, people % 4 == 1


def fit_looks(faces, rough):
    method = rough_extract if rough else extract
    values = np.array([look.traits(face, method(shipped().extractor, face)) for face in faces])
    ordinary = look.Ordinary(values.mean(axis=0), values.std(axis=0), np.eye(look.TRAITS))
    standardised = ordinary.standardised(values)
    white = whitening(scatter(standardised), RIDGE)
    white /= np.sqrt(np.square(standardised @ white).sum(axis=1).mean())
    np.savez(look.shipped_looks(rough), **ordinary._replace(whitening=white)._asdict())
    look.ordinary.cache_clear()


def main(folder):
    faces, people, held = training_faces(folder, 2)
    for rough in (False, True):
        fit_looks(faces, rough)
    embedder = Embedder(SFACE, Settings().model_dir, downloads.SFACE.sha256, SFACE_CHANGES)
    model = calibrate_network("sface", embedder, faces, people, print, held, RUIN)
    model.save(SHIPPED_SFACE)
    print(model.calibration)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
