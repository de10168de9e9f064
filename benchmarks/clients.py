"""The same features through each interface. Each client enrolls and deletes under names of its own."""

import contextlib
import functools
import os
import subprocess
import time
import uuid

import psutil

import warpcore
from benchmarks.measuring import peak_mb
from tests import rest, servers
from warpcore.explanation import draw


class Python:
    name = "Python"
    open = staticmethod(functools.cache(warpcore.Gallery.open))

    def peak(self):
        return peak_mb(os.getpid(), children=False)

    def identify(self, gallery, photo, **options):
        self.open(gallery).identify(photo, **options)

    def enroll(self, gallery, photo):
        self.open(gallery).enroll(photo, f"{self.name} {photo.stem}")

    def delete(self, gallery, photo):
        assert self.open(gallery).delete(identity=f"{self.name} {photo.stem}")

    def list(self, gallery):
        self.open(gallery).identities()

    def export(self, gallery):
        return [sum(map(len, part)) for part in self.open(gallery).export()]

    def enroll_all(self, archive):
        self.open(uuid.uuid4().hex).enroll_from(archive)

    def verify(self, a, b):
        warpcore.verify(a, b)

    def explain(self, a, b):
        draw(warpcore.warp(warpcore.load_face(a), warpcore.load_face(b)))


class CommandLine:
    name = "Command line"

    def __init__(self, folder):
        self.folder, self.largest = folder, 0

    def peak(self):
        largest, self.largest = self.largest, 0
        return largest

    def run(self, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*servers.WARPCORE, *arguments], **quiet)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                self.largest = max(self.largest, peak_mb(process.pid, children=False))
            time.sleep(0.005)
        assert process.returncode == 0, arguments

    def identify(self, gallery, photo, **options):
        self.run("identify", gallery, photo, *(f"--{name}={value}" for name, value in options.items()))

    def enroll(self, gallery, photo):
        (listing := self.folder / "list.csv").write_text(f"{photo},{self.name} {photo.stem}")
        self.run("enroll", gallery, listing)

    def delete(self, gallery, photo):
        self.run("gallery", "delete", gallery, "--identity", f"{self.name} {photo.stem}")

    def list(self, gallery):
        self.run("gallery", "show", gallery, "--json")

    def export(self, gallery):
        self.run("gallery", "export", gallery, "-o", self.folder / "export.zip")

    def enroll_all(self, archive):
        self.run("enroll", uuid.uuid4().hex, archive)

    def verify(self, a, b):
        self.run("verify", a, b)

    def explain(self, a, b):
        self.run("explain", a, b, "-o", self.folder / "why.png")


class Rest:
    def __init__(self, name, api, *workers):
        self.name, self.client, self.processes = name, api.client, (api, *workers)

    def peak(self):
        return sum(peak_mb(server.process.pid) for server in self.processes)

    def identify(self, gallery, photo, **options):
        rest.ranking(
            rest.identify(self.client, gallery, photo.read_bytes(), detect=True, wait=250, **options)
        )

    def enroll(self, gallery, photo):
        identity = f"{self.name} {photo.stem}"
        rest.enroll(self.client, gallery, photo.read_bytes(), identity, detect=True).raise_for_status()

    def delete(self, gallery, photo):
        identity = {"identity": f"{self.name} {photo.stem}"}
        assert self.client.delete(f"/v1/galleries/{gallery}/faces", params=identity).json()["deleted"]

    def list(self, gallery):
        self.client.get(f"/v1/galleries/{gallery}/identities").raise_for_status()

    def export(self, gallery):
        self.client.get(f"/v1/galleries/{gallery}/export").raise_for_status()

    def enroll_all(self, archive):
        rest.fill(self.client, uuid.uuid4().hex, archive.read_bytes(), detect=True)

    def verify(self, a, b, route="/v1/verify"):
        pair = [("image_a", a.read_bytes()), ("image_b", b.read_bytes())]
        rest.upload(self.client, route, pair, detect=True).raise_for_status()

    def explain(self, a, b):
        self.verify(a, b, "/v1/explain")
