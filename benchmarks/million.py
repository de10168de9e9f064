"""A default identify among a million faces beside one among a thousand, and its scan beside Faiss's.

The faces are perturbed copies of 100 real signatures, so 10,000 of them crowd around each. They have no
pictures, unless `--whole` gives their rows the usual size. That takes 30 GB and some minutes more, and
matters only for the first search of a host that has no cache.
"""

import argparse
import contextlib
import os
import sqlite3
import tempfile
import time

import faiss
import numpy as np

import warpcore
from benchmarks.measuring import data, photos, side_by_side, table
from tests import rest, servers
from warpcore.recognisers.scores import RUNNERS_UP
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.search.by_signature import BySignature, scan
from warpcore.store import names

SIZES = {"thousand": 1000, "million": 1_000_000}
SEEDS, BATCH = 100, 10_000


def fill(gallery, count, seeds, whole):
    """Write SQLite's tables directly, which is many times as quick as enrolling."""
    row, random = gallery.newest(), np.random.default_rng(0)
    padding, pixels, crop, coarse = (f"zeroblob({size * whole})" for size in (4096, 3000, 4096, 8192))
    statements = (
        "INSERT INTO identities (serial, gallery, name_hash, padding, name)"
        f" VALUES (:serial, {row.serial}, :hash, {padding}, :name)",
        "INSERT INTO faces (serial, gallery, identity, digest, created, padding, box, metadata, pixels)"
        f" VALUES (:serial, {row.serial}, :serial, '', 0, {padding}, '[0, 0, 64, 64]', '{{}}', {pixels})",
        "INSERT INTO derived (face, recipe, padding, place, signature, crop, coarse)"
        f" VALUES (:serial, '{row.recipe}', {padding}, 'null', :signature, {crop}, {coarse})",
    )
    gallery.catalog.database.engine.dispose()
    with contextlib.closing(sqlite3.connect(gallery.catalog.settings.data_dir / "warpcore.db")) as database:
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-200000")
        (first,) = database.execute("SELECT count(*) + 1 FROM faces").fetchone()
        for start in range(first, first + count, BATCH):
            serials = np.arange(start, min(start + BATCH, first + count))
            copies = seeds[serials % len(seeds)] + random.integers(-9, 10, (len(serials), seeds.shape[1]))
            faces = [
                {"serial": n, "name": str(n), "hash": names.name_hash(row.serial, str(n)), "signature": copy}
                for n, copy in zip(serials.tolist(), copies.clip(-127, 127).astype(np.int8), strict=True)
            ]
            for statement in statements:
                database.executemany(statement, faces)
        database.execute("UPDATE galleries SET faces=?1, identities=?1 WHERE id=?2", (count, row.id))
        database.commit()
    os.sync()


def identifier(client, name):
    return lambda photo: rest.ranking(rest.identify(client, name, photo, detect=True, wait=250))


def requests(client, probes):
    for kind, given in probes.items():
        few, many = side_by_side([identifier(client, name) for name in SIZES], given * 3, 5)
        yield kind, few, many, many / few


def changes(client, given):
    def steps(name):
        faces = f"/v1/galleries/{name}/faces"
        return (
            lambda photo: rest.enroll(client, name, photo, "newcomer", detect=True).raise_for_status(),
            identifier(client, name),
            lambda _: client.delete(faces, params={"identity": "newcomer"}).raise_for_status(),
            identifier(client, name),
        )

    times = side_by_side([step for name in SIZES for step in steps(name)], given)
    labels = ("Enroll", "The next identify", "Erase", "The next identify")
    for label, few, many in zip(labels, times[:4], times[4:], strict=True):
        yield label, few, many, many / few


def scans(gallery, client, probes):
    """On one core. Each ranking over REST is first checked against a comparison with every signature."""
    row = gallery.newest()
    faces, recogniser = gallery.catalog.caches.of(row).columns(row), gallery.catalog.recipe(row).recogniser
    method, index = BySignature(recogniser), faiss.IndexFlatIP(row.signature_size - EXTRA_BYTES)
    index.add(faces.signature[:, : index.d].astype(np.float32))
    kept = 1 + RUNNERS_UP
    faiss.omp_set_num_threads(1)
    for kind, given in probes.items():
        signatures = list(recogniser.signatures([warpcore.load_face(photo) for photo in given[:20]]))
        for photo, probe in zip(given, signatures, strict=False):
            exact = method.nearest(probe, faces.signature, faces.serial, faces.identity, 5)
            assert scan(recogniser, probe, faces, kept) == exact
            ranking = identifier(client, gallery.id)(photo)
            assert [found[0] for found in ranking] == [str(hit.serial) for hit in exact[:5]]
        ours, theirs = side_by_side(
            [
                lambda probe: scan(recogniser, probe, faces, kept),
                lambda probe: index.search(probe[None, : index.d].astype(np.float32), 5),
            ],
            signatures,
        )
        yield kind, ours, theirs, theirs / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole", action="store_true")
    whole = parser.parse_args().whole
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        given = [photo for _, photo in photos() if len(warpcore.detect(photo).faces) == 1]
        probes = {"An enrolled person": given[:40], "A stranger": given[SEEDS : SEEDS + 40]}
        few, many = map(warpcore.Gallery.open, SIZES)
        recogniser = few.catalog.recipe(few.newest()).recogniser
        seeds = recogniser.signatures([warpcore.load_face(photo) for photo in given[:SEEDS]])
        for gallery in (few, many):
            fill(gallery, SIZES[gallery.id], seeds, whole)
        start = time.perf_counter()
        with servers.Api() as api:
            identifier(api.client, many.id)(given[0])
            print(f"\nFrom a start with no cache to the first answer: {time.perf_counter() - start:.1f} s")
            sizes = (*(f"{count:,} faces" for count in SIZES.values()), "Ratio")
            table("One REST identify of a 250x250 photo, ms", ("Probe", *sizes), requests(api.client, probes))
            headers = ("Probe", "warpcore", "Faiss IndexFlatIP", "Times as fast")
            table("A scan of a million faces on one core, ms", headers, scans(many, api.client, probes))
            table("One change over REST, ms", ("Step", *sizes), changes(api.client, given[-20:]))


if __name__ == "__main__":
    main()
