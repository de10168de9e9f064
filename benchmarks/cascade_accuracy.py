"""The figures of docs/model-card.md. Run `python -m benchmarks.cascade_accuracy [SECTION...]`."""

import collections
import functools
import itertools
import math
import sys

import cv2
import numpy as np

from benchmarks import open_set
from benchmarks.measuring import data, dlib_embedder, table
from benchmarks.open_set import Galleries, Seen
from warpcore import cascade
from warpcore.algorithms.table import ALGORITHMS
from warpcore.cascade.training import train
from warpcore.evaluation import layouts, lfw, metrics, refit
from warpcore.evaluation.methods import Cascade, Warping
from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.samples import Sample, load
from warpcore.imaging.decode import Photo, decode
from warpcore.imaging.detect import Detector
from warpcore.imaging.face import Face
from warpcore.recognition.query import IDENTIFY_RATE, VERIFY_RATE

# Top and bottom in eye distances below the eyes, and the colour. Both span the face's width.
COVERS = {"eyes": (-0.3, 0.3, (0, 0, 0)), "mouth and nose": (0.35, 1.9, (170, 200, 225))}
TUNING = {"ORL": 20, "Pointing'04": 7}  # settings were chosen on the people up to this number


@functools.cache
def method(name="cascade"):
    if name == "cascade":
        return Cascade(cascade.Model.load(cascade.SHIPPED_MODEL))
    return Warping(ALGORITHMS[name], ALGORITHMS[name].options())


def detector(name):
    return Detector.open(data() / "yunet", name)


def central(pixels):
    middle = pixels.shape[1] / 2, pixels.shape[0] / 2
    return min(detector("yunet")(pixels), key=lambda found: math.dist(found.box.centre, middle), default=None)


def covered(sample, cover):
    """Paint over the photo, and only then look for the face."""
    pixels, (top, bottom, colour) = decode(sample.path).pixels.copy(), COVERS[cover]
    if not (found := central(pixels)):
        return None
    left, right = (complex(*eye) for eye in found.landmarks[:2])
    axis = (right - left) / abs(right - left) * 0.4 * math.sqrt(found.box.width * found.box.height)
    corners = np.array([-1.1 + 1j * top, 1.1 + 1j * top, 1.1 + 1j * bottom, -1.1 + 1j * bottom])
    corners = (left + right) / 2 + axis * corners
    cv2.fillConvexPoly(pixels, np.c_[corners.real, corners.imag].round().astype(np.int32), colour)
    return (found := central(pixels)) and Face.cut(Photo(pixels), found)


@functools.cache
def prepared(sample, source, name, /):
    """`source` is a detector, a cover, or "given": the data set's box, or else the whole image."""
    if source in COVERS:
        face = covered(sample, source)
    elif source == "given":
        face = load(sample, None)
    else:
        face = load(sample._replace(box=None), detector(source))
    return face and method(name).prepare(face)


def first_places(split, source, name="cascade", enrolled_by=None):
    gallery = [(s.identity, prepared(s, enrolled_by or source, name)) for s in split.references]
    gallery = [entry for entry in gallery if entry[1] is not None]
    rank, enrolled = method(name).ranker(gallery, 1), {identity for identity, _ in gallery}
    probes = [(prepared(sample, source, name), sample.identity) for sample in split.probes]
    return np.array([face is not None and who in enrolled and rank(face, who) == 1 for face, who in probes])


@functools.cache
def lfw_pairs():
    return lfw.locate(lfw.read_official(data() / "lfw_pairs/pairsDevTest.txt"), [data() / "lfw_test"])


def lfw_split():
    people = layouts.by_person(data() / "lfw_test").items()
    return layouts.Split(
        *(
            [Sample(path, name) for name, paths in people for path in paths if path.stem.endswith(number)]
            for number in ("_0001", "_0002")
        )
    )


def pair_accuracy(prepare, score):
    """Each tenth of the pairs is judged at the best threshold of the other nine."""
    faces = [(prepare(pair.probe), prepare(pair.reference)) for pair in lfw_pairs()]
    scores = np.array([math.nan if a is None or b is None else score(a, b) for a, b in faces])
    same = np.array([pair.same for pair in lfw_pairs()])
    return Rate.of(metrics.correct(scores, same, metrics.cross_validated(scores, same, np.zeros(len(same)))))


def view2():
    pairs = lfw.read_lists(data() / "lfwcrop_grey/lists", "folds")
    names = {name for pair in pairs for name in (pair.probe, pair.reference)}
    faces = {name: Face.ready(decode(data() / f"lfwcrop_grey/faces/{name}.pgm")) for name in names}
    folds = list(refit.fold_accuracy(faces, pairs, lambda stage: print(stage, file=sys.stderr)).values())
    mean = Rate(np.mean(folds), np.std(folds, ddof=1) / math.sqrt(len(folds)), len(pairs))
    table("LFWcrop view 2, %", ("Accuracy", "Folds"), [(mean, " ".join(f"{100 * f:.1f}" for f in folds))])


def photos():
    split = lfw_split()
    lines = [
        (
            source,
            pair_accuracy(lambda sample, source=source: prepared(sample, source, "cascade"), method().score),
            Rate.of(first_places(split, source)),
            sum(prepared(sample, source, "cascade") is None for sample in split.references + split.probes),
        )
        for source in ("yunet", "viola-jones")
    ]
    title = f"lfw_test: {len(split.references)} references, {len(split.probes)} probes, %"
    table(title, ("Detector", "Pairs", "Rank 1", "References and probes without a face"), lines)


def covers():
    split = lfw_split()
    clear = first_places(split, "yunet").mean()
    rates = {cover: Rate.of(first_places(split, cover, enrolled_by="yunet")) for cover in COVERS}
    lines = [(cover, rate, float(rate.value / clear)) for cover, rate in rates.items()]
    table("lfw_test with covered probes, %", ("Cover", "Rank 1", "Share of the clear value"), lines)


def errors(title, split, groups, sources):
    names = list(dict.fromkeys(sample.identity for sample in split.references))
    untuned = np.array([names.index(probe.identity) >= TUNING[title] for probe in split.probes])
    lines = []
    for source in sources:
        wrong = [~first_places(split, source, name) for name in ("cascade", "ctsdp")]
        for label, group in groups.items():
            shares = (100 * float(w[part].mean()) for w in wrong for part in (group, group & untuned))
            lines.append((source, label, int(group.sum()), *shares))
    headers = ("Faces", "Probes", "Count", "cascade", "Other people", "ctsdp", "Other people")
    table(f"{title}: error from one reference, %", headers, lines)


def orl():
    split = layouts.folders(data() / "orl", 1, None)
    errors("ORL", split, {"photos 2-10": np.ones(len(split.probes), bool)}, ("yunet", "viola-jones", "given"))


def angles(samples):
    return (np.array([abs(int(dict(s.groups)[axis])) for s in samples]) for axis in ("pan", "tilt"))


def pose():
    split = layouts.pointing04(data() / "pointing04")
    pan, tilt = angles(split.probes)
    groups = {
        "pan 15-45, level": (tilt == 0) & (pan <= 45),
        "pan 60-90, level": (tilt == 0) & (pan > 45),
        "pan or tilt 15-45": np.maximum(pan, tilt) <= 45,
        "pan or tilt 60-90": np.maximum(pan, tilt) > 45,
    }
    errors("Pointing'04", split, groups, ("yunet", "given"))


def seen(samples, source):
    people = {name: number for number, name in enumerate(dict.fromkeys(s.identity for s in samples))}
    return [Seen(people[sample.identity], prepared(sample, source, "cascade")) for sample in samples]


def everyone(folder):
    return [
        Sample(path, name) for name, paths in layouts.by_person(data() / folder).items() for path in paths
    ]


def interval(estimate):
    return f"{100 * estimate.rate:.3g} ({100 * estimate.low:.2g} to {100 * estimate.high:.2g})"


def strangers():
    model, press, heads = method().model, everyone("lfw_test"), seen(everyone("orl"), "yunet")
    references, probes = layouts.pointing04(data() / "pointing04")
    turned = seen(references + probes, "yunet")
    frontal = np.maximum(*angles(references + probes)) <= 15
    large = [Galleries(1, 1000, probes=10), Galleries(30, 60), Galleries(700, 30)]
    few = [Galleries(1, 300, probes=50), Galleries(8, 100, probes=30)]
    sets = {
        "lfw_test": (seen(press, "yunet"), large),
        "lfw_test, Viola-Jones": (seen(press, "viola-jones"), large[2:]),
        "ORL": (heads, [few[0], Galleries(20, 60), Galleries(20, 30, faces=5)]),
        "ORL, other people": ([p for p in heads if p.person >= TUNING["ORL"]], [few[0], Galleries(10, 40)]),
        "ORL, whole images": (seen(everyone("orl"), "given"), [few[0], Galleries(20, 40)]),
        "Pointing'04": (turned, few),
        "Pointing'04, other people": ([p for p in turned if p.person >= TUNING["Pointing'04"]], few[:1]),
        "Pointing'04, within 15°": ([p for p, near in zip(turned, frontal, strict=True) if near], few),
        **{f"lfw_test, {c} covered in all": (seen(press, c), large[1:2]) for c in COVERS},
    }
    lines = []
    for name, (faces, _) in sets.items():
        rate = open_set.verify(model, open_set.stranger_pairs(faces, 30_000), VERIFY_RATE)
        lines.append((name, rate.trials, interval(rate)))
    for source in ("yunet", "viola-jones"):
        mates = seen([sample for pair in lfw_pairs() if pair.same for sample in pair[:2]], source)
        rate = open_set.verify(model, zip(mates[::2], mates[1::2], strict=True), VERIFY_RATE)
        lines.append((f"lfw_test's true pairs, {source}", rate.trials, interval(rate)))
    table(f"Verify at {VERIFY_RATE:.1%}, with 95% intervals", ("Pairs", "Count", "Called the same, %"), lines)
    searches = (
        (name, *drawn[:3], *map(interval, open_set.identify(model, faces, drawn, IDENTIFY_RATE)))
        for name, (faces, sizes) in sets.items()
        for drawn in sizes
    )
    headers = (
        "Set",
        "People",
        "Galleries",
        "Faces each",
        "Strangers matched, %",
        "Returning people found, %",
    )
    table(f"Identify at {IDENTIFY_RATE:.0%}, with 95% intervals", headers, searches)


def adaptation():
    """LFWcrop's grey, tight crops stand in for a user's camera. Settings were chosen on the training half."""
    known = {path.name for folder in ("lfw_train", "lfw_test") for path in (data() / folder).iterdir()}
    paths = collections.defaultdict(list)
    for path in sorted((data() / "lfwcrop_grey/faces").iterdir()):
        paths[path.name[:-9]].append(path)
    people = [
        [Face.ready(decode(path)) for path in own[:8]]
        for name, own in paths.items()
        if len(own) > 1 and name not in known
    ]
    press = [(s.identity, face) for s in lfw_split().references if (face := load(s, detector("yunet")))]

    def line(count):
        labelled = [(face, str(number)) for number, own in enumerate(people[::2][:count]) for face in own]
        model = train(*zip(*labelled, strict=True), len) if count else method().model
        own = [[Seen(n, cascade.template(model, f)) for f in faces] for n, faces in enumerate(people[1::2])]
        elsewhere = [Seen(n, cascade.template(model, face)) for n, (_, face) in enumerate(press)]
        faces = [face for photos in own for face in photos]
        mates = [pair for photos in own for pair in itertools.combinations(photos, 2)]
        pairs = mates, *(open_set.stranger_pairs(some, 30_000) for some in (faces, elsewhere))
        rank = Cascade(model).ranker([(first.person, first.template) for first, *_ in own], 1)
        firsts = Rate.of([rank(face.template, face.person) == 1 for photos in own for face in photos[1:]])
        return count, firsts, *(interval(open_set.verify(model, some, VERIFY_RATE)) for some in pairs)

    headers = (
        "People",
        "Rank 1",
        "True pairs accepted",
        "Strangers accepted",
        "lfw_test's strangers accepted",
    )
    table(f"Adapted to LFWcrop, on {len(people[1::2])} other people, %", headers, map(line, (0, 8, 30, 150)))


def dlib():
    @functools.cache
    def embed(sample):
        # LFW centres its subject, so the middle of the photo leaves most bystanders out.
        pixels = decode(sample.path).pixels
        found = dlib_embedder()(np.ascontiguousarray(pixels[35:215, 35:215])) or dlib_embedder()(pixels)
        return np.array(found[0]) if found else None

    references, probes = lfw_split()
    names, vectors = zip(*((s.identity, embed(s)) for s in references if embed(s) is not None), strict=True)
    first = [
        embed(s) is not None and names[np.linalg.norm(vectors - embed(s), axis=1).argmin()] == s.identity
        for s in probes
    ]
    missed = sum(embed(sample) is None for sample in references + probes)
    line = pair_accuracy(embed, lambda a, b: -np.linalg.norm(a - b)), Rate.of(first), missed
    table("dlib's ResNet on lfw_test, %", ("Pairs", "Rank 1", "References and probes without a face"), [line])


SECTIONS = {
    section.__name__: section for section in (photos, covers, orl, pose, strangers, adaptation, view2, dlib)
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"The sections are {', '.join(SECTIONS)}.")
    for chosen in sys.argv[1:] or SECTIONS:
        SECTIONS[chosen]()
