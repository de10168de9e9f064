"""The same features through each interface. Each client enrolls under names of its own."""

import contextlib
import functools
import json
import os
import subprocess
import tempfile
import time
import uuid

import psutil

import warpcore
from benchmarks.measuring import peak_mb
from tests import rest, servers
from warpcore.explanation import draw

METADATA = {"desk": 4}


class Python:
    name = "Python"
    open = staticmethod(functools.cache(warpcore.Gallery.open))

    def peak(self):
        return peak_mb(os.getpid(), children=False)

    def identify(self, gallery, photo, **options):
        self.open(gallery).identify(photo, **options)

    def enroll(self, gallery, photo):
        self.open(gallery).enroll(photo, f"{self.name} {photo.stem}")

    def delete(self, gallery, identity):
        assert self.open(gallery).delete(identity=identity)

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

    def explain_verdict(self, a, b):
        draw(warpcore.explain(a, b))

    def detect(self, photo):
        warpcore.detect(photo)

    def find(self, gallery, part):
        assert self.open(gallery).identities(q=part).total

    def rename(self, gallery, identity, name):
        self.open(gallery).edit_identity(identity, name=name, merge=True)

    def move(self, gallery, face_id, identity):
        self.open(gallery).edit_face(face_id, identity=identity)

    def annotate(self, gallery, identity):
        self.open(gallery).edit_identity(identity, metadata=METADATA)

    def list_keys(self):
        warpcore.Keys.open().list()

    def renew_key(self):
        (keys := warpcore.Keys.open()).revoke(keys.create("kiosk", ["identify"]).id)

    def audit(self, gallery):
        warpcore.AuditTrail.open().events(gallery=gallery, limit=100)

    def search_all(self, gallery, archive):
        return [*self.open(gallery).identify_from(archive)]

    def group(self, archive):
        warpcore.group(archive)

    def review(self, gallery):
        self.open(gallery).review()

    def rebuild(self, gallery):
        self.open(gallery).rebuild()


class CommandLine:
    name = "Command line"

    def __init__(self, folder):
        self.folder, self.largest = folder, 0

    def peak(self):
        largest, self.largest = self.largest, 0
        return largest

    def run(self, *arguments):
        """Return the command's output."""
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [*servers.WARPCORE, *arguments], stdout=output, stderr=subprocess.DEVNULL
            )
            while process.poll() is None:
                with contextlib.suppress(psutil.Error, OSError):
                    self.largest = max(self.largest, peak_mb(process.pid, children=False))
                time.sleep(0.005)
            assert process.returncode == 0, arguments
            output.seek(0)
            return output.read()

    def identify(self, gallery, photo, **options):
        self.run("identify", gallery, photo, *(f"--{name}={value}" for name, value in options.items()))

    def enroll(self, gallery, photo):
        (listing := self.folder / "list.csv").write_text(f"{photo},{self.name} {photo.stem}")
        self.run("enroll", gallery, listing)

    def delete(self, gallery, identity):
        self.run("gallery", "delete", gallery, "--identity", identity)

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

    def explain_verdict(self, a, b):
        self.run("explain", a, b, "--algorithm", "cascade", "-o", self.folder / "why.png")

    def detect(self, photo):
        self.run("detect", photo)

    def find(self, gallery, part):
        self.run("people", "list", gallery, "-q", part, "--json")

    def rename(self, gallery, identity, name):
        self.run("people", "edit", gallery, identity, "--name", name, "--merge")

    def move(self, gallery, face_id, identity):
        self.run("people", "edit-face", gallery, face_id, "--identity", identity)

    def annotate(self, gallery, identity):
        self.run("people", "edit", gallery, identity, "--metadata", json.dumps(METADATA))

    def list_keys(self):
        self.run("keys", "list", "--json")

    def renew_key(self):
        key = json.loads(self.run("keys", "create", "kiosk", "--scope", "identify", "--json"))
        self.run("keys", "revoke", key["id"])

    def audit(self, gallery):
        self.run("audit", "--gallery", gallery, "--limit", "100", "--json")

    def search_all(self, gallery, archive):
        self.run("identify", gallery, archive, "--json")

    def group(self, archive):
        self.run("group", archive, "-o", self.folder / uuid.uuid4().hex)

    def review(self, gallery):
        self.run("review", gallery, "--json")

    def rebuild(self, gallery):
        self.run("gallery", "rebuild", gallery)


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

    def delete(self, gallery, identity):
        reply = self.client.delete(f"/v1/galleries/{gallery}/faces", params={"identity": identity})
        assert reply.json()["deleted"]

    def list(self, gallery):
        self.client.get(f"/v1/galleries/{gallery}/identities").raise_for_status()

    def export(self, gallery):
        self.client.get(f"/v1/galleries/{gallery}/export").raise_for_status()

    def enroll_all(self, archive):
        rest.fill(self.client, uuid.uuid4().hex, archive.read_bytes(), detect=True)

    def verify(self, a, b, route="/v1/verify", **options):
        pair = [("image_a", a.read_bytes()), ("image_b", b.read_bytes())]
        rest.upload(self.client, route, pair, detect=True, **options).raise_for_status()

    def explain(self, a, b):
        self.verify(a, b, "/v1/explain")

    def explain_verdict(self, a, b):
        self.verify(a, b, "/v1/explain", algorithm="cascade")

    def detect(self, photo):
        self.client.post("/v1/detect", files={"image": photo.read_bytes()}).raise_for_status()

    def recognise(self, key, photo):
        request = {"files": {"file": (photo.name, photo.read_bytes())}, "headers": {"x-api-key": key}}
        self.client.post("/api/v1/recognition/recognize", **request).raise_for_status()

    def find(self, gallery, part):
        assert self.client.get(f"/v1/galleries/{gallery}/identities", params={"q": part}).json()["total"]

    def rename(self, gallery, identity, name):
        self._edit(gallery, identity, name=name, merge=True)

    def move(self, gallery, face_id, identity):
        route = f"/v1/galleries/{gallery}/faces/{face_id}"
        self.client.patch(route, json={"identity": identity}).raise_for_status()

    def annotate(self, gallery, identity):
        self._edit(gallery, identity, metadata=METADATA)

    def list_keys(self):
        self.client.get("/v1/keys").raise_for_status()

    def renew_key(self):
        key = self.client.post("/v1/keys", json={"name": "kiosk", "scopes": ["identify"]}).json()
        self.client.delete(f"/v1/keys/{key['id']}").raise_for_status()

    def audit(self, gallery):
        self.client.get("/v1/audit", params={"gallery": gallery, "limit": 100}).raise_for_status()

    def search_all(self, gallery, archive):
        self._job(f"/v1/galleries/{gallery}/searches", files={"archive": archive.read_bytes()})

    def group(self, archive):
        self._job("/v1/groups", files={"archive": archive.read_bytes()})

    def review(self, gallery):
        self._job(f"/v1/galleries/{gallery}/review")

    def rebuild(self, gallery):
        self.client.post(f"/v1/galleries/{gallery}/rebuild").raise_for_status()

    def _edit(self, gallery, identity, **changes):
        route = f"/v1/galleries/{gallery}/identities"
        self.client.patch(route, params={"identity": identity}, json=changes).raise_for_status()

    def _job(self, route, **request):
        assert rest.finished(self.client, self.client.post(route, **request))["state"] == "done"
