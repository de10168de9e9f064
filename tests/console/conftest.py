import contextlib
import shutil
import uuid

import cv2
import pytest

from tests.console.browser import DESKTOP, PATIENCE_MS, chromium, fake_camera, write_film
from tests.photos import encode, portrait


@pytest.fixture(scope="module")
def film(orl, tmp_path_factory):
    """The file that the webcam plays. It shows person 1, unless a module writes another."""
    path = tmp_path_factory.mktemp("webcam") / "film.y4m"
    write_film(path, [cv2.resize(portrait(orl[1, 0]), (480, 496))])
    return path


@pytest.fixture(scope="module")  # not longer: Playwright's event loop would meet other tests' loops
def browser(film):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium: `sudo apt-get install chromium`")
    with chromium(*fake_camera(film)) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a server's page. The test fails if the page logs an error or asks another origin for anything."""
    faults = []

    def logged(message):
        # Chromium logs each refusal by the API and each request made offline, and tests ask for some.
        refused = "status of 4" in message.text and "/v1/" in message.location["url"]
        refused |= message.text.startswith("WebSocket connection")
        if message.type == "error" and not refused and "ERR_INTERNET_DISCONNECTED" not in message.text:
            faults.append(message.text)

    def visit(server, path="/", **settings):
        def requested(request):
            if not request.url.removeprefix("blob:").startswith((f"{server.url}/", "data:")):
                faults.append(request.url)

        context = contexts.enter_context(browser.new_context(**{"viewport": DESKTOP} | settings))
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", logged)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", requested)
        page = context.new_page()
        page.goto(server.url + path)
        return page

    with contextlib.ExitStack() as contexts:
        yield visit
    assert faults == []


@pytest.fixture
def gallery(api):
    """The id of an empty gallery."""
    path = f"/v1/galleries/{(name := f'console-{uuid.uuid4().hex[:8]}')}"
    api.client.put(path).raise_for_status()
    yield name
    api.client.delete(path)


@pytest.fixture
def people(api, gallery, orl):
    """The id of a gallery with the first photo of `person 0` to `person 2`."""
    for person in range(3):
        fields = {
            "data": {"identity": f"person {person}"},
            "files": {"image": encode(portrait(orl[person, 0]))},
        }
        api.client.post(f"/v1/galleries/{gallery}/faces", **fields).raise_for_status()
    return gallery
