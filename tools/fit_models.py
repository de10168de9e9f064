"""Fit what the shipped models know of photos and of strangers. Each step builds on those before it.

python -m tools.fit_models $WARPCORE_BENCH_DATA/lfw_train $WARPCORE_BENCH_DATA/fairface/train [STEP...]
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np

from warpcore import Settings
from warpcore.alignment import conditions
from warpcore.alignment.extraction import extract, rough_extract
from warpcore.alignment.model import SHIPPED_ALIGNMENT, AlignmentModel
from warpcore.alignment.model import shipped as shipped_alignment
from warpcore.detection.detect import Detector
from warpcore.evaluation.files import images
from warpcore.evaluation.layouts import by_person
from warpcore.recognisers.calibration import Calibration, Terms
from warpcore.recognisers.codebook.model import SHIPPED_MODEL, shipped
from warpcore.recognisers.network.model import SHIPPED_SFACE, NetworkModel
from warpcore.recognisers.training.network import learn_projection
from warpcore.recognisers.training.photos import load_cohort, load_labelled
from warpcore.recognisers.training.strangers import evidence_for, learn_strangers

# Painted faults make strangers less alike than one real camera, light and backdrop do. So the fit gets
# lower limits, which were chosen on ORL's people 1-20 and Pointing'04's 1-7.
LEAST = {
    "sface": Calibration(0, weights=Terms(unusual=0.45)),
    "codebook": Calibration(0, widening=0.17, weights=Terms(unusual=0.5, camera=2.5, cover=0.5, cast=3.5)),
}


def training_faces(folder, most=None):
    """Return the faces, their people's numbers, and which are held out of the tuning of the network."""
    paths = by_person(folder)
    numbers = {name: number for number, name in enumerate(sorted(paths))}
    photos = [(name, path) for name, own in paths.items() for path in own[:most]]
    faces, names = load_labelled(photos, Detector.open(Settings().model_dir, "yunet"), print)
    people = np.array([numbers[name] for name in names])
    return faces, people, people % 4 == 1


def sface():
    return NetworkModel.load(SHIPPED_SFACE, Settings().model_dir)


def alignment(faces, people, held, cohort):
    """Take the extractor that `codebook` has learned, and measure ordinary photos with it."""
    extractor = shipped().extractor
    traits = (
        np.array([conditions.traits(f, way(extractor, f)) for f in faces]) for way in (extract, rough_extract)
    )
    AlignmentModel(extractor, *map(conditions.learn_ordinary, traits)).save(SHIPPED_ALIGNMENT)
    shipped_alignment.cache_clear()


def whitening(faces, people, held, cohort):
    taught = [faces[n] for n in np.flatnonzero(~held)]
    centre, projection = learn_projection(sface().embedder, taught, people[~held], print)
    dataclasses.replace(sface(), centre=centre, projection=projection).save(SHIPPED_SFACE)


def calibration(faces, people, held, cohort):
    for model, path in ((sface(), SHIPPED_SFACE), (shipped(), SHIPPED_MODEL)):
        evidence = evidence_for(model, faces, people, held, cohort, print)
        strangers = learn_strangers(
            evidence, LEAST[model.name]._replace(steps=model.strangers.calibration.steps)
        )
        dataclasses.replace(model, strangers=strangers).save(path)
        print(model.name, strangers.calibration)


STEPS = {step.__name__: step for step in (alignment, whitening, calibration)}

if __name__ == "__main__":
    labelled, unlabelled, *chosen = sys.argv[1:]
    detector = Detector.open(Settings().model_dir, "yunet")
    given = *training_faces(Path(labelled), 2), load_cohort(images(Path(unlabelled)), detector, print)
    for name in chosen or STEPS:
        STEPS[name](*given)
