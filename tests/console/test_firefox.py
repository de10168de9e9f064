"""The console's main path in Firefox."""

import pytest

from tests.console.firefox import PROGRAM, firefox
from tests.console.pages import enrolled, photo
from tests.photos import zipped

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROGRAM, reason="needs Firefox: `sudo apt-get install firefox-esr`"),
]


def test_people_are_enrolled_identified_explained_and_erased(api, orl, tmp_path):
    files = {"Ada/1.png": photo(orl, 0), "Bob/1.png": photo(orl, 2), "Cy/1.png": photo(orl, 4, 5)}
    (archive := tmp_path / "people.zip").write_bytes(
        zipped({name: file["buffer"] for name, file in files.items()})
    )
    (probe := tmp_path / "probe.png").write_bytes(files["Bob/1.png"]["buffer"])
    with firefox() as tab:
        tab.open(api.url)
        tab.type(".inline input", "firefox")
        tab.click("button", "Create")
        tab.choose(archive)
        tab.click("button", "Enroll 3 people")
        tab.click("button", "Choose a face")
        tab.click("button.box")
        tab.find(".tile:has(img)", "Cy")
        assert enrolled(api, "firefox") == {"Ada": 1, "Bob": 1, "Cy": 1}

        details = {"identity": "Ada", "metadata": {"badge": 12345678901234567}}
        api.client.patch("/v1/galleries/firefox/identities", json=details).raise_for_status()
        tab.click(".tile", "Ada")
        tab.find("dialog:has(.tile img)", "badge 12345678901234567")
        tab.click("button", "Delete person")
        tab.click("button.destroy")
        tab.find(".heading", "2 people")

        tab.click("a", "Identify a photo")
        tab.find(".stage")
        tab.choose(probe)
        tab.find(".box", "Bob")
        tab.click(".candidate", "Bob")
        tab.find(".lead", "The score rests most on")
        tab.click("summary", "line up")
        tab.find("dialog canvas")
        tab.click("dialog .icon")
        tab.find("body:not(:has(dialog))")

        tab.click("nav a", "Kiosk")
        tab.click("button", "Start the kiosk")
        tab.find(".banner", "Nobody is in view")  # the service's reply to Firefox's test picture
        assert tab.errors == []
    api.client.delete("/v1/galleries/firefox").raise_for_status()
