"""Changes to galleries of 1,000 and 100,000 faces, and what one face costs."""

import os
import tempfile

import warpcore
from benchmarks.measuring import data, fill, photos, private_mb, side_by_side, table
from tests import rest, servers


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
    for identity, photo in photos():
        sample.enroll(photo, identity)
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
        sizes = {f"{count}-faces": count for count in (1000, 100_000)}
        for name, count in sizes.items():
            fill(gallery := warpcore.Gallery.open(name), count)
        with servers.Api() as api:
            os.sync()
            headers = ("Gallery", "Enroll", "Next search", "Delete", "Next search")
            table("One change over REST, ms", headers, (changes(api.client, name) for name in sizes))
            print(f"\nPrivate memory of the service: {private_mb(api.process.pid):.0f} MB")
        unit_costs(gallery)


if __name__ == "__main__":
    main()
