import asyncio
import inspect
import uuid

import pytest

import warpcore
from warpcore_client import AsyncClient, Client


class Awaited:
    """Calls an asynchronous object's methods on a real event loop, so that one test serves all three."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        async def listed(items):
            return [item async for item in items]

        def call(*arguments, **named):
            result = value(*arguments, **named)
            return (
                iter(self._runner.run(listed(result)))
                if inspect.isasyncgen(result)
                else self._runner.run(result)
            )

        value = getattr(self._target, name)
        return call if callable(value) else value if name == "id" else Awaited(value, self._runner)


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture(params=["Gallery", "Client", "AsyncClient"])
def gallery(request, name):
    """An empty gallery, reached in each of the three ways."""
    if request.param == "Gallery":
        yield warpcore.Gallery.open(name)
        return
    with Client(url := request.getfixturevalue("api").url) as client, asyncio.Runner() as runner:
        client.create(name)
        if request.param == "Client":
            yield client.gallery(name)
        else:
            yield Awaited((twin := AsyncClient(url)).gallery(name), runner)
            runner.run(twin.close())
