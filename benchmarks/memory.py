"""The service's peak memory while eight clients send the worst images: `python -m benchmarks.memory`."""

import argparse
import base64
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.detection import people, worst_images
from benchmarks.measuring import data, peak_mb, table
from tests import rest, servers
from warpcore import limits

TARGET = 1500  # MB
CLIENTS = 8


def requests(client):
    """Ways to send an image, by name."""

    def padded(image):
        return image.ljust(limits.IMAGE_BYTES, b"\0")

    return {
        "identify": lambda image: rest.identify(client, "staff", image, detect=True, wait=3600),
        "enroll": lambda image: rest.enroll(client, "staff", image, "Ada", detect=True),
        "enroll, padded to 30 MB": lambda image: rest.enroll(
            client, "staff", padded(image), "Ada", detect=True
        ),
        "verify, padded to 30 MB each": lambda image: rest.upload(
            client, "/v1/verify", [("image_a", padded(image)), ("image_b", padded(image))], detect=True
        ),
        "identify, two of 30 MB as base64": lambda image: client.post(
            "/v1/galleries/staff/identify",
            json={"image": [base64.b64encode(padded(image)).decode()] * 2, "wait": 3600},
        ),
    }


def outcome(send, image):
    """Send an image until the service has room for it."""
    while (reply := send(image)).status_code == 503 and reply.json()["code"] == "overloaded":
        time.sleep(1)
    return "ok" if reply.is_success else reply.json()["code"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="take only the images whose names contain this")
    parser.add_argument("--threads", type=int, default=CLIENTS)
    given, lines = parser.parse_args(), []
    images = {name: make() for name, make in worst_images().items() if given.only in name}
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.Api(data_dir=folder, model_dir=data() / "models", threads=given.threads) as api,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        api.client.put("/v1/galleries/staff").raise_for_status()
        rest.enroll(api.client, "staff", people(1)[0], "Bob", detect=True).raise_for_status()
        lines.append(("None", "start", "ok", peak_mb(api.process.pid)))
        ways, mixed = requests(api.client), list(itertools.islice(itertools.cycle(images.values()), CLIENTS))
        runs = [(name, "identify", [image] * CLIENTS) for name, image in images.items()]
        for name, way, sent in runs + [("Mixed", way, mixed) for way in ways]:
            outcomes = set(pool.map(outcome, [ways[way]] * CLIENTS, sent))
            lines.append((name, way, ", ".join(sorted(outcomes)), peak_mb(api.process.pid)))
    table(f"{CLIENTS} clients, {given.threads} threads", ("Images", "Request", "Outcome", "Peak MB"), lines)
    peak = max(line[-1] for line in lines)
    print(f"\nAt most {TARGET:,} MB: {'met' if peak <= TARGET else 'MISSED'}.")
    return 0 if peak <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
