"""Finding, renaming and merging people among 100,000, beside a default identify."""

import itertools
import os
import sys
import tempfile

import warpcore
from benchmarks.measuring import data, fill, photos, side_by_side, table
from tests import rest, servers

IDENTITIES = "/v1/galleries/people/identities"


def steps(client):
    """Requests by name; each is given a photo. `fill` names its people `copy 0`, `copy 1` and so on."""
    numbers = itertools.count()

    def listing(**query):
        return lambda _: client.get(IDENTITIES, params=query).raise_for_status()

    def edit(name, **fields):
        query = {"identity": f"copy {next(numbers)}"}
        client.patch(IDENTITIES, params=query, json={"name": name, **fields}).raise_for_status()

    def identify(photo):
        rest.identify(client, "people", photo, detect=True, wait=600).raise_for_status()

    return {
        "Identify": identify,
        "Search for a rare part of a name": listing(q="PY_777"),
        "Search for a part of every name, by name": listing(q="o", order="name"),
        "Rename": lambda _: edit(f"renamed {next(numbers)}"),
        "Merge": lambda _: edit(f"copy {next(numbers)}", merge=True),
        "Identify after a merge": identify,
        "Enroll, with `resembles`": lambda photo: rest.enroll(
            client, "people", photo, "newcomer", detect=True
        ).raise_for_status(),
    }


def main(count=100_000):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        fill(warpcore.Gallery.open("people"), count)
        os.sync()
        with servers.Api() as api:
            requests = steps(api.client)
            times = side_by_side(list(requests.values()), [photo for _, photo in photos()[100:120]])
    lines = ((name, taken, taken / times[0]) for name, taken in zip(requests, times, strict=True))
    table(f"One REST request among {count:,} identities", ("Request", "ms", "Identifies"), lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
