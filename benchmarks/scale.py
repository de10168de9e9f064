"""The default algorithm beside OpenCV's pipeline, and on galleries of 1,000 and 100,000 faces."""

import itertools
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import warpcore
from benchmarks.measuring import data, fill, opencv_pipeline, photos, private_mb, side_by_side, table
from tests import rest, servers
from warpcore.recognisers.table import RECOGNISERS
from warpcore.settings import usable_cores


def embed_file(path):
    return len(opencv_pipeline()(path.read_bytes()))


def enrollment(folder):
    source = Path(folder, "photos")
    source.mkdir()
    for identity, photo in photos():
        (source / f"{identity}.jpg").write_bytes(photo)
    paths = sorted(source.iterdir())
    numbers = itertools.count()

    def enroller(recogniser):
        return lambda _: warpcore.Gallery.open(f"bulk{next(numbers)}", recogniser=recogniser).enroll_from(
            source
        )

    with multiprocessing.get_context("spawn").Pool(usable_cores()) as pool:
        runs = [lambda _: pool.map(embed_file, paths[:60], 1), *map(enroller, RECOGNISERS)]
        theirs, *ours = side_by_side(runs, range(3))
    theirs, ours = 60_000 / theirs, [len(paths) * 1000 / taken for taken in ours]
    lines = ((name, rate, theirs, rate / theirs) for name, rate in zip(RECOGNISERS, ours, strict=True))
    table(
        "Bulk enrollment on all cores, photos a second", ("Recogniser", "warpcore", "OpenCV", "Ratio"), lines
    )


def requests(api, names):
    probes, embed = [photo for _, photo in photos()[100:160]], opencv_pipeline()

    def identify(name):
        return lambda photo: rest.identify(api.client, name, photo, detect=True).raise_for_status()

    theirs, *ours = side_by_side([embed, *map(identify, names)], probes)
    lines = [
        ("OpenCV: detect and embed only", theirs, 1.0),
        *((n, t, t / theirs) for n, t in zip(names, ours, strict=True)),
    ]
    table("One REST identify of a 250x250 photo", ("Gallery", "ms", "Share of OpenCV's time"), lines)
    print(f"\nPrivate memory of the service: {private_mb(api.process.pid):.0f} MB")


def changes(client, name):
    def identify(photo):
        rest.identify(client, name, photo, detect=True).raise_for_status()

    steps = [
        lambda photo: rest.enroll(client, name, photo, "newcomer", detect=True).raise_for_status(),
        identify,
        lambda _: client.delete(
            f"/v1/galleries/{name}/faces", params={"identity": "newcomer"}
        ).raise_for_status(),
        identify,
    ]
    return name, *side_by_side(steps, [photo for _, photo in photos()[160:180]])


def unit_costs(gallery):
    """What the sizing projection rests on."""
    row = gallery.newest()
    signatures = gallery.catalog.caches.of(row).columns(row).signature
    recogniser = gallery.catalog.recipe(row).recogniser
    (scan,) = side_by_side([lambda n: recogniser.similarities(signatures[n], signatures)], list(range(9)))
    cached = sum(
        path.stat().st_size for path in (gallery.catalog.settings.data_dir / "cache" / row.layout).iterdir()
    )
    stored = gallery.catalog.settings.data_dir / "sizes"
    sample = warpcore.Gallery.open("sizes", settings=warpcore.Settings(data_dir=stored))
    sample.enroll_from(gallery.catalog.settings.data_dir / "photos")
    sample.catalog.wipe()
    lines = [
        ("Signature scan on one core, ns", scan * 1e6 / row.faces),
        ("Signature, bytes", row.signature_size),
        ("Host cache, KB", cached / row.faces / 1000),
        ("SQLite, KB (colour LFW photos)", (stored / "warpcore.db").stat().st_size / len(sample) / 1000),
    ]
    table("Costs of one face", ("Cost", "Measured"), lines)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        enrollment(folder)
        sizes = {"codebook-1000": 1000, "sface-1000": 1000, "sface-100000": 100_000}
        for name, count in sizes.items():
            fill(gallery := warpcore.Gallery.open(name, recogniser=name.rpartition("-")[0]), count)
        with servers.Api() as api:
            start = time.perf_counter()
            rest.identify(api.client, gallery.id, photos()[0][1], detect=True, wait=250).raise_for_status()
            print(f"\nFirst search of 100,000 faces with no cache: {time.perf_counter() - start:.1f} s")
            os.sync()
            requests(api, list(sizes))
            headers = ("Gallery", "Enroll", "Next search", "Delete", "Next search")
            table(
                "One change over REST, ms", headers, (changes(api.client, name) for name in list(sizes)[1:])
            )
        unit_costs(gallery)


if __name__ == "__main__":
    main()
