import time

import pytest

import warpcore
from tests import receivers
from tests.watching.log.door import Door


@pytest.fixture
def door(orl, models_dir):
    return Door(orl, warpcore.Settings(model_dir=models_dir))


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def any_door(request, orl, models_dir):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    door = Door(orl, warpcore.Settings(model_dir=models_dir, database_url=url))
    yield door
    door.gallery.catalog.database.engine.dispose()


@pytest.fixture
def later(monkeypatch):
    """Put this process's clock forward by some seconds."""

    def advance(seconds):
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + seconds)

    return advance


@pytest.fixture
def hook():
    with receivers.Hook() as receiver:
        receiver.settings = {"webhook_url": receiver.url, "webhook_secret": receivers.SECRET}
        yield receiver


@pytest.fixture
def broker():
    with receivers.Mosquitto() as server:
        yield server
