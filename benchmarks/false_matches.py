"""How often the papers' algorithms accept strangers, and the right person, at their default thresholds."""

import sys

import numpy as np

from benchmarks import kinds
from benchmarks.measuring import data, table
from warpcore.evaluation.samples import Sample
from warpcore.search.by_energy import ByEnergy
from warpcore.search.method import Strictness, verify_against
from warpcore.warping.table import ALGORITHMS

RATE = 0.01  # ten times the default, so that a few hundred pairs can show it
PAIRS = 400


def accepted(method, pairs, rate):
    usable = [
        method.templates(pair) for pair in pairs if all(face and not method.refusal(face) for face in pair)
    ]
    same = [verify_against(method, probe, [reference], Strictness(rate)).same for probe, reference in usable]
    return f"{sum(same)} of {len(same)}"


def main(names):
    orl = [
        [kinds.face(Sample(data() / f"orl/s{p}/{n}.pgm", ""), None) for n in range(1, 11)]
        for p in range(21, 41)
    ]
    press, random = kinds.lfw_split().references[:150], np.random.default_rng(0)
    two = [random.choice(len(press), 2, replace=False) for _ in range(PAIRS)]
    strangers = {
        kind: [[kinds.face(press[n], "yunet", kind) for n in pair] for pair in two]
        for kind in (None, *kinds.KINDS)
    }
    strangers["ORL"] = [
        [orl[p][random.integers(10)] for p in random.choice(20, 2, replace=False)] for _ in two
    ]
    own = {
        "LFW": [[kinds.face(s, "yunet") for s in pair[:2]] for pair in kinds.lfw_pairs() if pair.same][
            :PAIRS
        ],
        "ORL": [[face, photos[0]] for photos in orl for face in photos[1:]],
    }
    methods = [ByEnergy(ALGORITHMS[name], ALGORITHMS[name].options()) for name in names]
    for title, sets, rate in (
        (f"Strangers at {RATE:.0%}", strangers, RATE),
        ("True pairs at 0.1%", own, 0.001),
    ):
        lines = (
            (name or "clean", *(accepted(m, pairs, rate) for m in methods)) for name, pairs in sets.items()
        )
        table(f"{title}, accepted by verify", ("Photos", *names), lines)


if __name__ == "__main__":
    main(sys.argv[1:] or list(ALGORITHMS))
