"""Both errors for each group of people and each real condition, on sets that nothing was fitted on.

Run `python -m benchmarks.groups [SECTION...]`.
"""

import collections
import csv
import functools
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import av
import numpy as np

from benchmarks import kinds, open_set
from benchmarks.accuracy import method, template, untuned
from benchmarks.kinds import everyone
from benchmarks.measuring import data, table
from benchmarks.open_set import Seen
from warpcore import Settings, group
from warpcore.evaluation import layouts
from warpcore.evaluation.samples import Sample
from warpcore.imaging.decode import decode
from warpcore.recognisers.scores import level
from warpcore.search.by_energy import ByEnergy
from warpcore.search.query import IDENTIFY_RATE, VERIFY_RATE
from warpcore.warping.table import ALGORITHMS

RECOGNISERS = "sface", "codebook"
NUAA_TUNING = "person01", "person02", "person04", "person08"


@functools.cache
def fairface():
    with (data() / "fairface/labels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith("test/")]
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row["group"]].append(Sample(data() / "fairface" / row["file"], row["file"]))
    return dict(sorted(groups.items()))


def passing(recogniser, probes, references):
    """Return verify's default verdict on every pair. It has no other test than this level."""
    similarities = functools.partial(
        method(recogniser).recogniser.similarities, references=np.array(references)
    )
    return np.array([similarities(probe) for probe in probes]) >= level(VERIFY_RATE, 1)


def named(recogniser, enrolled, probes):
    search = open_set.searcher(
        method(recogniser), list(itertools.starmap(Seen, enumerate(enrolled))), IDENTIFY_RATE
    )
    return [search(Seen(-1, probe)).matched for probe in probes]


def stranger_rates(recogniser, faces, name):
    """Return the shares matched: in verify, and in a gallery of the group, of mostly others, and of all."""
    random, own = np.random.default_rng(0), np.array(faces[name])
    others = np.concatenate([some for other, some in faces.items() if other != name])
    verify = passing(recogniser, own, own)[np.triu_indices(len(own), 1)].mean()

    def identify(of_group, size):
        trials = []
        for _ in range(6):
            members, strangers = np.split(random.permutation(own), [of_group])
            trials += named(recogniser, [*members, *random.permutation(others)[: size - of_group]], strangers)
        return np.mean(trials)

    return 100 * np.array([verify, identify(100, 100), identify(10, 210), identify(150, 3000)])


def strangers():
    def described(recogniser):
        found = {name: [template(s, recogniser, "yunet") for s in own] for name, own in fairface().items()}
        return {name: [face for face in own if face is not None] for name, own in found.items()}

    headers = ("Group", "Verify", "Among 100 of the group", "Among 10, and 200 others", "Among 3,000 of all")
    for recogniser in RECOGNISERS:
        faces = described(recogniser)
        lines = [(name, *stranger_rates(recogniser, faces, name).tolist()) for name in faces]
        table(f"FairFace's strangers matched by {recogniser}, %", headers, lines)
    found = sum(map(len, described("sface").values()))
    print(f"{found} of {sum(map(len, fairface().values()))} photos have a usable face.")


def papers():
    """At a rate of 1%, so that a few hundred pairs can show an excess."""

    def line(name, samples):
        faces = [face for sample in samples[:40] if (face := kinds.face(sample, "yunet"))]
        for way in ways:
            templates = way.templates([face for face in faces if not way.refusal(face)])
            pairs = open_set.stranger_pairs(list(itertools.starmap(Seen, enumerate(templates))), 200)
            yield 100 * open_set.verify(way, pairs, 0.01).rate

    names = "rigid", "zow", "ctsdp"
    ways = [ByEnergy(ALGORITHMS[name], ALGORITHMS[name].options()) for name in names]
    lines = ((name, *line(name, samples)) for name, samples in fairface().items())
    table("FairFace's strangers accepted by verify at 1%, of 200 pairs, %", ("Group", *names), lines)


def pair_line(name, photos, counts=lambda a, b: True):
    """`photos` are (person, face, note). A true pair must pass `counts` by its notes, and lacks no face."""
    cells = []
    for recogniser in RECOGNISERS:
        way = method(recogniser)
        faces = [face if face and not way.refusal(face) else None for _, face, _ in photos]
        usable = np.array([face is not None for face in faces])
        signatures = way.templates([face for face in faces if face])
        same = np.zeros((len(photos),) * 2, bool)
        same[np.ix_(usable, usable)] = passing(recogniser, signatures, signatures)
        pairs = list(itertools.combinations(enumerate(photos), 2))
        true = [same[i, j] for (i, a), (j, b) in pairs if a[0] == b[0] and counts(a[2], b[2])]
        false = [same[i, j] for (i, a), (j, b) in pairs if a[0] != b[0] and usable[i] and usable[j]]
        cells += [100 * float(np.mean(true)), 100 * float(np.mean(false))]
    return name, len(true), *cells


def webcam():
    detector = kinds.detector("yunet")
    for path in sorted((data() / "nuaa/real").iterdir()):
        if not path.stem.startswith(NUAA_TUNING):
            with av.open(str(path)) as clip:
                for frame in itertools.islice(clip.decode(video=0), 0, None, 5):
                    yield (
                        path.stem[:8],
                        kinds.usable(frame.to_ndarray(format="rgb24"), detector=detector),
                        None,
                    )


def conditions():
    def photos(samples, note=lambda sample: None):
        return [(sample.identity, kinds.face(sample, "yunet"), note(sample)) for sample in samples]

    def age(sample):
        return int(sample.path.stem[:2])

    lines = [
        pair_line(
            f"FG-NET, ages {low}-{high}",
            photos([sample for sample in everyone("fgnet") if low <= age(sample) <= high], age),
            lambda a, b: abs(a - b) <= 3,
        )
        for low, high in ((0, 2), (3, 6), (7, 12), (3, 12), (13, 19), (20, 99))
    ]
    for kind in ("mask", "bare"):
        lines.append(
            pair_line(f"MFR2, both {kind}", photos([s for s in everyone("mfr2") if kind in s.path.stem]))
        )
    lines.append(pair_line("NUAA, one webcam", list(webcam())))
    lines.append(pair_line("LFW", photos(everyone("lfw_test")[:900])))
    headers = [f"{name}: {what}" for name in RECOGNISERS for what in ("true pairs", "strangers")]
    table("Accepted by verify, %", ("Photos", "True pairs", *headers), lines)


def grouping():
    children = [sample.path for sample in fairface()["age 3-9"][:200]]
    babies = [sample.path for sample in fairface()["age 0-2"][:200]]

    def line(name, paths):
        with tempfile.TemporaryDirectory() as folder:
            (photos := Path(folder, "photos")).mkdir()
            for path in paths:
                shutil.copy(path, photos)
            found = group(
                photos, settings=Settings(data_dir=Path(folder, "data"), model_dir=data() / "models")
            )
        return name, len(found.groups), sum(len(own.faces) for own in found.groups)

    table(
        "Grouping 200 unrelated faces",
        ("Faces", "Groups", "Faces in them"),
        [line("Ages 3-9", children), line("Ages 0-2", babies)],
    )


def crops():
    """Pointing'04's heads, cut out at their given boxes."""
    references, probes = layouts.pointing04(data() / "pointing04")
    probes, way = list(itertools.compress(probes, untuned("pointing04", probes))), method("sface")

    def signature(sample, detect):
        x, y, width, height = sample.box.rounded()
        cut = decode(sample.path).pixels[max(y, 0) : y + height, max(x, 0) : x + width]
        face = kinds.usable(cut, detect=detect, detector=kinds.detector("yunet"))
        return way.templates([face])[0] if face else None

    def line(detect):
        names = [sample.identity for sample in references]
        search = open_set.searcher(
            way, [Seen(n, signature(s, detect)) for n, s in enumerate(references)], 0.5
        )
        photos = [Seen(names.index(sample.identity), signature(sample, detect)) for sample in probes]
        first = [photo.template is not None and search(photo).candidate == photo.person for photo in photos]
        return detect, 100 * float(np.mean(first)), sum(photo.template is None for photo in photos)

    table(
        f"{len(probes)} tight crops, %", ("Detection", "Rank 1", "Refused photos"), map(line, (True, False))
    )


SECTIONS = {section.__name__: section for section in (conditions, strangers, grouping, crops, papers)}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"The sections are {', '.join(SECTIONS)}.")
    for chosen in sys.argv[1:] or SECTIONS:
        SECTIONS[chosen]()
