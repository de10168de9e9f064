"""Two API processes and a worker, each with its own cache, agree with a simple model after every change."""

import random

import pytest

from tests import rest, servers

pytestmark = pytest.mark.slow

NAMES = ["Ada", "ada", "Bob", "Zoë", "李", "a/b", "Cy_D"]
URL = "/v1/galleries/staff"


class Office:
    """Makes a change both in the service and in the model: each face id's person and photo."""

    def __init__(self, orl, chance):
        self.faces, self._chance = {}, chance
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
        refused = new != old and new in self.names() and not merge
        assert reply.status_code == (409 if refused else 200)
        if not refused:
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
        self.faces = {i: face for i, face in self.faces.items() if face[0] != gone}

    def rebuild(self, client):
        detector = "yunet" if client.get(URL).json()["detector"] == "viola-jones" else "viola-jones"
        assert client.post(f"{URL}/rebuild", json={"detector": detector}).json()["detector"] == detector

    def check(self, client):
        listed = client.get(f"{URL}/identities", params={"order": "name"}).json()["identities"]
        owners = [name for name, _ in self.faces.values()]
        assert {p["identity"]: p["faces"] for p in listed} == {name: owners.count(name) for name in owners}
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
    apis = [servers.Api(data_dir=tmp_path / host, **shared) for host in "ab"]
    office = Office(orl, chance := random.Random(0))
    steps = [office.rename, office.merge, office.move, office.erase_face] * 2
    steps += [office.enroll] * 8 + [office.erase_person, office.rebuild]
    with apis[0], servers.together(apis[1], servers.Worker(data_dir=tmp_path / "worker", **shared)):
        apis[0].client.put(URL).raise_for_status()
        for _ in range(4):
            for step in chance.sample(steps, len(steps)):
                (step if office.faces else office.enroll)(chance.choice(apis).client)
                office.check(chance.choice(apis).client)
