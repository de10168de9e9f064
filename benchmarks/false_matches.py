"""How often the papers' algorithms accept strangers at their default thresholds, on ORL."""

import numpy as np

from benchmarks.measuring import data, table
from warpcore.evaluation.stages import Stages
from warpcore.imaging.decode import decode
from warpcore.imaging.face import Face
from warpcore.search.query import IDENTIFY_RATE, VERIFY_RATE
from warpcore.settings import usable_cores
from warpcore.warping.calibration import energy_score, energy_threshold
from warpcore.warping.compare import face_grid, least_energy
from warpcore.warping.table import ALGORITHMS


def line(algorithm, people):
    options = algorithm.options()
    grids = [[face_grid(crop, options) for crop in crops] for crops in people]
    verify = energy_threshold(algorithm.name, options, VERIFY_RATE, 1)
    identify = energy_threshold(algorithm.name, options, IDENTIFY_RATE, len(people) - 1)
    bound = 1 / min(verify, identify) - 1

    def scores(probe):
        return [energy_score(least_energy(algorithm, probe, own[:1], options, bound)) for own in grids]

    found = np.array(Stages(usable_cores()).map("", scores, [grid for own in grids for grid in own[1:]]))
    same = np.eye(len(people), dtype=bool).repeat(len(found) // len(people), axis=0)
    strangers = found[~same].reshape(len(found), -1)
    counted = strangers >= verify, strangers.max(axis=1) >= identify, found[same] >= verify
    return f"`{algorithm.name}`", *(f"{passed.sum()} of {passed.size:,}" for passed in counted)


def main():
    headers = ("Algorithm", "Strangers in verify", "Strangers in identify", "Own images in verify")
    for first in (1, 21):
        paths = [[data() / f"orl/s{p}/{n}.pgm" for n in range(1, 11)] for p in range(first, first + 20)]
        people = [[Face.ready(decode(path)).crop for path in own] for own in paths]
        table(
            f"Accepted among people {first}-{first + 19}",
            headers,
            (line(a, people) for a in ALGORITHMS.values()),
        )


if __name__ == "__main__":
    main()
