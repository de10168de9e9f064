"""Short forms of the REST calls that many tests make. Images are arrays of ready crops, or bytes."""

from tests.photos import encode
from tests.servers import until


def upload(client, path, files, **fields):
    parts = [(name, image if isinstance(image, bytes) else encode(image)) for name, image in files]
    return client.post(path, files=parts, data={"detect": False} | fields)


def enroll(client, gallery, image, identity, **fields):
    return upload(client, f"/v1/galleries/{gallery}/faces", [("image", image)], identity=identity, **fields)


def identify(client, gallery, image, **fields):
    return upload(client, f"/v1/galleries/{gallery}/identify", [("image", image)], **fields)


def ranking(reply):
    """The first result's (identity, energy) pairs; under `cascade`, which has no energy, the score."""
    assert reply.status_code == 200, reply.text
    return [
        (c["identity"], c["score"] if c["energy"] is None else c["energy"])
        for c in reply.json()["results"][0]["candidates"]
    ]


def start_import(client, gallery, archive, **fields):
    return upload(client, f"/v1/galleries/{gallery}/imports", [("archive", archive)], **fields)


def finished(client, reply):
    """Wait for the job in a 202 reply to end, and return it."""
    assert reply.status_code == 202, reply.text

    def ended():
        job = client.get(reply.headers["location"]).json()
        return job if job["state"] not in ("queued", "running") else None

    return until(ended, 300, 0.05)


def fill(client, gallery, archive, **fields):
    """Create a gallery and import an archive into it."""
    client.put(f"/v1/galleries/{gallery}").raise_for_status()
    job = finished(client, start_import(client, gallery, archive, **fields))
    assert job["state"] == "done", job
    return job["result"]


def problem(reply):
    """A refusal's status and code."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    assert reply.json()["status"] == reply.status_code
    return reply.status_code, reply.json()["code"]
