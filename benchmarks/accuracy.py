"""The figures of docs/model-card.md. Run `python -m benchmarks.accuracy [SECTION...]`.

Faces are found, described, ranked and judged by the product's own code. A refusal counts as a miss.
"""

import collections
import functools
import itertools
import math
import sys

import numpy as np

import warpcore
from benchmarks import kinds, open_set, poor_photos
from benchmarks.kinds import everyone, lfw_pairs, lfw_split
from benchmarks.measuring import data, table
from benchmarks.open_set import Galleries, Seen
from benchmarks.yardstick.opencv_pipeline import Pipeline
from warpcore.evaluation import layouts, metrics
from warpcore.evaluation.identification import Enrolled
from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.samples import Sample
from warpcore.imaging.decode import encode_png
from warpcore.recognisers import table as recognisers
from warpcore.recognisers.training.train import starting_point, train
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness, verify_against
from warpcore.search.query import IDENTIFY_RATE, VERIFY_RATE

SETUPS = list(itertools.product(("sface", "codebook"), ("yunet", "viola-jones")))
TUNING = {"orl": 20, "pointing04": 7}  # settings were chosen on the people up to this number
POOR_PEOPLE = 250  # photographed in each poor way, to count strangers' matches


@functools.cache
def method(recogniser):
    return BySignature(recognisers.current(data() / "models", recogniser))


@functools.cache
def template(sample, recogniser, detector, kind=None):
    face = kinds.face(sample, detector, kind)
    return method(recogniser).templates([face])[0] if face and not method(recogniser).refusal(face) else None


def seen(samples, *setup):
    numbers = {name: number for number, name in enumerate(sorted({s.identity for s in samples}))}
    return [Seen(numbers[sample.identity], template(sample, *setup)) for sample in samples]


def first_places(split, *setup):
    references, probes = ([(s.identity, template(s, *setup)) for s in samples] for samples in split)
    gallery = Enrolled.of([face for face in references if face[1] is not None])
    return np.array(
        [face is not None and gallery.rank(method(setup[0]), face, who, 1) == 1 for who, face in probes]
    )


def pair_accuracy(describe, score):
    """Each tenth of the pairs is judged at the best threshold of the other nine."""
    faces = [(describe(pair.probe), describe(pair.reference)) for pair in lfw_pairs()]
    scores = np.array([math.nan if a is None or b is None else score(a, b) for a, b in faces])
    same = np.array([pair.same for pair in lfw_pairs()])
    return Rate.of(metrics.correct(scores, same, metrics.cross_validated(scores, same, np.zeros(len(same)))))


def interval(estimate):
    return f"{100 * estimate.rate:.3g} ({100 * estimate.low:.2g} to {100 * estimate.high:.3g})"


def photos():
    def line(recogniser, detector):
        way, setup = method(recogniser), (recogniser, detector)
        pairs = pair_accuracy(
            lambda sample: template(sample, *setup),
            lambda a, b: verify_against(way, a, [b], Strictness(0.5)).score,
        )
        rates = open_set.identify(
            way, seen(everyone("lfw_test"), *setup), Galleries(700, 30, probes=500), IDENTIFY_RATE
        )
        return *setup, pairs, Rate.of(first_places(lfw_split(), *setup)), *map(interval, rates[::-1])

    headers = ("Recogniser", "Detector", "Pairs", "Rank 1", "Named among 700", "Strangers named")
    table("lfw_test, %", headers, itertools.starmap(line, SETUPS))


def found(scores, truth):
    """Return rank 1, and the share that also passes a bar that 1, 2 or 3% pass with someone else."""
    own, others = scores[np.arange(len(truth)), truth], scores.copy()
    others[np.arange(len(truth)), truth] = -9
    first = own > (rival := others.max(axis=1))
    bars = np.quantile(rival, [0.99, 0.98, 0.97])
    return 100 * float(first.mean()), 100 * float((first & (own > bars[:, None])).mean())


def poor():
    references, probes = lfw_split()
    truth = np.array([[s.identity for s in references].index(probe.identity) for probe in probes])
    pipeline, way = Pipeline(data() / "models"), method("sface")
    theirs = np.array([pipeline(sample.path.read_bytes()) for sample in references])
    ours = [template(sample, "sface", "yunet") for sample in references]
    serials = np.array([n for n, face in enumerate(ours) if face is not None])
    enrolled = np.array([ours[n] for n in serials])

    def scores(probe):
        row = np.zeros(len(references))
        if probe is not None:
            hits = way.nearest(probe, enrolled, serials, serials + 1, 2)
            # Scores never rise down a ranking; the tiny step keeps equal ones in its order.
            given = way.scores(probe, hits, [ours[hit.serial] for hit in hits]) - 1e-9 * np.arange(len(hits))
            row[[hit.serial for hit in hits]] = given
        return row

    rows = {}
    for kind in (None, *kinds.KINDS):
        embedded = np.array([pipeline(encode_png(kinds.photo(sample, kind))) for sample in probes])
        own = np.array([scores(template(sample, "sface", "yunet", kind)) for sample in probes])
        rows[kind or "clean"] = *found(embedded @ theirs.T, truth), *found(own, truth)
    for name, some in (("The six", poor_photos.KINDS), ("The unseen three", kinds.UNSEEN)):
        rows[name] = np.mean([rows[kind] for kind in some], axis=0).tolist()
    lines = ((name, *row, (100 - row[3]) / (100 - row[1])) for name, row in rows.items())
    headers = ("Probes", "OpenCV: rank 1", "found", "warpcore: rank 1", "found", "Share of OpenCV's misses")
    table("Poor probes among 963 people, %", headers, lines)


def enrolling():
    """The people with four photos return in their fourth, to a gallery of everyone."""
    own = collections.defaultdict(list)
    for sample in everyone("lfw_test"):
        own[sample.identity].append(sample)
    people, way = list(own.values()), method("sface")

    def line(count):
        enrolled = [
            Seen(n, template(sample, "sface", "yunet"))
            for n, samples in enumerate(people)
            for sample in samples[: count if len(samples) > 3 else 1]
        ]
        search = open_set.searcher(way, [s for s in enrolled if s.template is not None], IDENTIFY_RATE)

        def named(some):
            probes = [(n, s[3], kind) for n, s in enumerate(people) if len(s) > 3 for kind in some]
            trials = [search(Seen(n, template(sample, "sface", "yunet", kind))) for n, sample, kind in probes]
            return Rate.of([trial.matched and trial.candidate == trial.person for trial in trials])

        return count, named([None]), named(poor_photos.KINDS)

    headers = ("Photos enrolled", "Named from a clean photo", "From a poor one")
    table(f"{sum(len(s) > 3 for s in people)} people among {len(people)}, %", headers, map(line, (1, 2, 3)))


def untuned(folder, samples):
    names = (
        list(layouts.by_person(data() / folder)) if folder == "orl" else sorted({s.identity for s in samples})
    )
    return np.array([names.index(sample.identity) >= TUNING[folder] for sample in samples])


def angles(samples):
    return np.array([max(abs(int(dict(s.groups)[axis])) for axis in ("pan", "tilt")) for s in samples])


def laboratory():
    """Everyone is enrolled, and the people who chose no setting are the probes."""
    orl, pose = layouts.folders(data() / "orl", 1, None), layouts.pointing04(data() / "pointing04")
    other, turn = untuned("pointing04", pose.probes), angles(pose.probes)
    rows = [("ORL", orl, untuned("orl", orl.probes), detector) for detector in ("yunet", "viola-jones", None)]
    rows += [("Pointing'04, 15-45°", pose, other & (turn <= 45), "yunet")]
    rows += [("Pointing'04, 60-90°", pose, other & (turn > 45), "yunet")]

    def line(name, split, chosen, detector):
        split = split._replace(probes=list(itertools.compress(split.probes, chosen)))
        errors = (100 * float(np.mean(~first_places(split, r, detector))) for r in ("sface", "codebook"))
        return name, detector or "whole images", len(split.probes), *errors

    table(
        "Error from one reference, %",
        ("Probes", "Faces", "Count", "sface", "codebook"),
        itertools.starmap(line, rows),
    )


def stranger_rates(way, clean, poor):
    """Return strangers' matches as multiples of the stated rate: in verify, and in three galleries."""
    usable = [photo for photo in poor if photo.template is not None]
    people, random, rates = sorted({photo.person for photo in usable}), np.random.default_rng(0), []
    if len(people) < 8:
        return "refused or not found"
    for ordinary, alike, photos in ((30, 1, 4), (48, 20, 1), (0, 30, 1)):
        trials = []
        for _ in range(40):
            members = set(random.choice(people, min(alike, len(people) // 2), replace=False).tolist())
            own = [[photo for photo in usable if photo.person == member] for member in members]
            enrolled = [faces[n] for faces in own for n in random.permutation(len(faces))[:photos]]
            enrolled += [clean[n] for n in random.choice(len(clean), ordinary, replace=False)]
            search, strangers = (
                open_set.searcher(way, enrolled, IDENTIFY_RATE),
                [p for p in usable if p.person not in members],
            )
            trials += [search(strangers[n]).matched for n in random.permutation(len(strangers))[:80]]
        rates.append(np.mean(trials) / IDENTIFY_RATE)
    verify = open_set.verify(way, open_set.stranger_pairs(usable, 20_000), VERIFY_RATE).rate / VERIFY_RATE
    return f"{verify:.1f}; {max(rates):.1f}"


def strangers():
    press = lfw_split().references
    orl, pose = everyone("orl"), list(itertools.chain(*layouts.pointing04(data() / "pointing04")))
    other = untuned("pointing04", pose)
    sets = {kind or "clean": (press[:POOR_PEOPLE], kind) for kind in (None, *kinds.KINDS)}
    sets["ORL"] = list(itertools.compress(orl, untuned("orl", orl))), None
    sets["Pointing'04"] = list(itertools.compress(pose, other))[::2], None
    sets["Pointing'04, within 15°"] = list(itertools.compress(pose, other & (angles(pose) <= 15))), None

    def cell(samples, kind, setup):
        clean = [Seen(10_000 + n, face) for n, face in seen(press[-200:], *setup) if face is not None]
        return stranger_rates(method(setup[0]), clean, seen(samples, *setup, *filter(None, [kind])))

    lines = ((name, *(cell(*photos, setup) for setup in SETUPS)) for name, photos in sets.items())
    title = "Strangers matched, as a multiple of the stated rate: verify; the worst gallery of identify"
    table(title, ("Photos", *map(", ".join, SETUPS)), lines)


def adaptation():
    """LFWcrop's grey, tight crops stand in for a user's camera."""
    known = {path.name for folder in ("lfw_train", "lfw_test") for path in (data() / folder).iterdir()}
    paths = collections.defaultdict(list)
    for path in sorted((data() / "lfwcrop_grey/faces").iterdir()):
        paths[path.name[:-9]].append(Sample(path, path.name[:-9]))
    people = [
        [kinds.face(s, None) for s in own[:8]]
        for name, own in paths.items()
        if len(own) > 1 and name not in known
    ]

    elsewhere = [face for sample in lfw_split().references[:250] if (face := kinds.face(sample, "yunet"))]

    def line(recogniser, count):
        labelled = [(face, str(number)) for number, own in enumerate(people[::2][:count]) for face in own]
        start = starting_point(data() / "models", recogniser)
        way = BySignature(train(start, *zip(*labelled, strict=True), len) if count else start[1])
        own = [[Seen(n, face) for face in way.templates(faces)] for n, faces in enumerate(people[1::2])]
        search = open_set.searcher(way, [first for first, *_ in own], IDENTIFY_RATE)
        firsts = Rate.of([search(face).candidate == face.person for photos in own for face in photos[1:]])
        mates = [pair for photos in own for pair in itertools.combinations(photos, 2)]
        press = [Seen(n, face) for n, face in enumerate(way.templates(elsewhere))]
        pairs = (
            mates,
            *(open_set.stranger_pairs(some, 30_000) for some in (list(itertools.chain(*own)), press)),
        )
        return (
            recogniser,
            count,
            firsts,
            *(interval(open_set.verify(way, p, VERIFY_RATE)) for p in pairs),
        )

    headers = (
        "Recogniser",
        "People",
        "Rank 1",
        "True pairs accepted",
        "Strangers",
        "Strangers in press photos",
    )
    lines = itertools.starmap(line, itertools.product(("sface", "codebook"), (0, 30, 150)))
    table(f"Adapted to LFWcrop, on {len(people[1::2])} other people, %", headers, lines)


def view2():
    (report,) = warpcore.evaluate("lfw-view2", data() / "lfwcrop_grey", algorithm="cascade")
    table("LFWcrop view 2, %", ("Recogniser", "Accuracy"), [("codebook", report.result.accuracy)])


SECTIONS = {s.__name__: s for s in (photos, poor, enrolling, laboratory, strangers, adaptation, view2)}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"The sections are {', '.join(SECTIONS)}.")
    for chosen in sys.argv[1:] or SECTIONS:
        SECTIONS[chosen]()
