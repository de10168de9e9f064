import uuid

import pytest


@pytest.fixture
def client(api):
    return api.client


@pytest.fixture
def gallery(client):
    """The id of an empty gallery."""
    name = uuid.uuid4().hex
    assert client.put(f"/v1/galleries/{name}").status_code == 201
    return name
