"""Two API processes and a worker, each with its own cache, agree with a simple model after every change."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import rest, servers
from tests.photos import encode
from warpcore.access.grants import SCOPES

pytestmark = pytest.mark.slow

NAMES = ["Ada", "ada", "Bob", "Zoë", "李", "a/b", "Cy_D"]
URL = "/v1/galleries/staff"
THEIRS = "/api/v1/recognition"


class Office:
    """Makes a change both in the service and in the model: each face id's person and photo."""

    def __init__(self, orl, chance):
        self.faces, self._chance, self._numbers = {}, chance, itertools.count()
        self.kept = set()  # the names that outlast their last face
        self._unused = [orl[person, photo] for photo in range(10) for person in range(40)][::-1]

    def names(self):
        return sorted({name for name, _ in self.faces.values()})

    def enroll(self, client):
        name, photo = self._chance.choice(NAMES), self._unused.pop()
        self.faces[rest.enroll(client, "staff", photo, name).json()["face_id"]] = name, photo

    def rename(self, client, merge=False):
        old, new = self._chance.choice(self.names()), self._chance.choice(NAMES)
        reply = client.patch(
            f"{URL}/identities", params={"identity": old}, json={"name": new, "merge": merge}
        )
        refused = new != old and new in {*self.names(), *self.kept} and not merge
        assert reply.status_code == (409 if refused else 200)
        if not refused:
            self.kept = {new if name == old else name for name in self.kept}
            self.faces = {i: (new if name == old else name, photo) for i, (name, photo) in self.faces.items()}

    def merge(self, client):
        self.rename(client, merge=True)

    def move(self, client):
        face, name = self._chance.choice(list(self.faces)), self._chance.choice(NAMES)
        client.patch(f"{URL}/faces/{face}", json={"identity": name}).raise_for_status()
        self.faces[face] = name, self.faces[face][1]

    def erase_face(self, client):
        del self.faces[face := self._chance.choice(list(self.faces))]
        client.delete(f"{URL}/faces/{face}").raise_for_status()

    def erase_person(self, client):
        gone = self._chance.choice(self.names())
        client.delete(f"{URL}/faces", params={"identity": gone}).raise_for_status()
        self.kept.discard(gone)
        self.faces = {i: face for i, face in self.faces.items() if face[0] != gone}

    def rebuild(self, client):
        detector = "yunet" if client.get(URL).json()["detector"] == "viola-jones" else "viola-jones"
        assert client.post(f"{URL}/rebuild", json={"detector": detector}).json()["detector"] == detector

    def spelled(self, name):
        """A name as CompreFace's clients may send it. `Ada` and `ada` can only be told apart exactly."""
        return name if name.casefold() == "ada" else self._chance.choice([name, name.upper(), name.lower()])

    def add_example(self, client):
        name, photo = self._chance.choice(self.names()), self._unused.pop()
        query = {"subject": self.spelled(name), "detect_faces": False}
        reply = client.post(f"{THEIRS}/faces", params=query, files={"file": encode(photo)})
        self.faces[reply.raise_for_status().json()["image_id"][-12:]] = name, photo
        self.kept.add(name)

    def delete_listed(self, client):
        listed = client.get(f"{THEIRS}/faces?size=99").json()["faces"]
        gone = [face["image_id"] for face in self._chance.sample(listed, min(2, len(listed)))]
        client.post(f"{THEIRS}/faces/delete", json=gone).raise_for_status()
        for image in gone:
            del self.faces[image[-12:]]

    def race(self, *clients):
        """Delete examples while people are erased and renamed, all at once and through both processes."""
        people = [f"Racer {next(self._numbers)}" for _ in range(6)]
        for name in people:
            rest.enroll(clients[0], "staff", self._unused.pop(), name).raise_for_status()
            clients[0].post(f"{URL}/identities", json={"identity": name, "metadata": {"of": name}})
        calls = [
            ("DELETE", f"{THEIRS}/faces", None),
            *(("DELETE", f"{THEIRS}/faces?subject={name.upper()}", None) for name in people),
            ("DELETE", f"{URL}/faces?identity={people[0]}", None),
            ("DELETE", f"{THEIRS}/subjects/{people[1].lower()}", None),
            ("PATCH", f"{URL}/identities?identity={people[2]}", {"name": f"{people[2]} new"}),
            ("PUT", f"{THEIRS}/subjects/{people[3].lower()}", {"subject": f"{people[3]} new"}),
            ("PUT", f"{THEIRS}/subjects/{people[4]}", {"subject": people[5].upper()}),
        ]
        self._chance.shuffle(calls)

        def send(client, call):
            client.request(call[0], call[1], json=call[2]).raise_for_status()

        with ThreadPoolExecutor(len(calls)) as pool:
            list(pool.map(send, itertools.cycle(clients), calls))
        left = clients[1].get(f"{URL}/identities", params={"q": "Racer"}).json()["identities"]
        assert [(p["identity"], p["faces"], p["metadata"]["of"]) for p in left] == [
            (f"{people[2]} new", 0, people[2]),
            (f"{people[3]} new", 0, people[3]),
            (people[5], 0, people[5]),
        ]
        assert set(self.names()) <= set(clients[0].get(f"{THEIRS}/subjects").json()["subjects"])
        assert clients[1].get(URL).json()["faces"] == 0
        clients[0].delete(f"{THEIRS}/subjects").raise_for_status()
        self.faces, self.kept = {}, set()

    def check(self, client):
        listed = client.get(f"{URL}/identities", params={"order": "name"}).json()["identities"]
        owners = [name for name, _ in self.faces.values()]
        assert {p["identity"]: p["faces"] for p in listed} == {
            name: owners.count(name) for name in {*owners, *self.kept}
        }
        if not self.faces:
            return
        probe = self._chance.choice(list(self.faces))
        options = self._chance.choice([{}, {}, {"algorithm": "rigid", "threshold": 0.99}])
        reply = rest.identify(client, "staff", self.faces[probe][1], top_k=100, **options)
        found = reply.raise_for_status().json()["results"][0]["candidates"]
        assert sorted(candidate["identity"] for candidate in found) == self.names()
        assert all(self.faces[candidate["face_id"]][0] == candidate["identity"] for candidate in found)
        assert found[0]["face_id"] == probe


def test_every_search_agrees_with_the_model(database_url, redis_server, yunet_dir, tmp_path, orl):
    shared = {
        "database_url": database_url or f"sqlite:///{tmp_path}/faces.db",
        "redis_url": redis_server.url,
        "model_dir": yunet_dir,
    }
    apis = [servers.Api(data_dir=tmp_path / host, api_key="sesame", **shared) for host in "ab"]
    office = Office(orl, chance := random.Random(0))
    steps = [office.rename, office.merge, office.move, office.erase_face, office.add_example] * 2
    steps += [office.enroll] * 8 + [office.erase_person, office.delete_listed, office.rebuild]
    with apis[0], servers.together(apis[1], servers.Worker(data_dir=tmp_path / "worker", **shared)):
        rights = {"name": "office", "scopes": SCOPES, "galleries": ["staff"]}
        key = apis[0].client.post("/v1/keys", json=rights).json()["key"]
        for api in apis:
            api.client.headers["authorization"] = f"Bearer {key}"
        apis[0].client.put(URL).raise_for_status()
        for _ in range(4):
            for step in chance.sample(steps, len(steps)):
                (step if office.faces else office.enroll)(chance.choice(apis).client)
                office.check(chance.choice(apis).client)
            office.race(*(api.client for api in apis))
            office.check(chance.choice(apis).client)
