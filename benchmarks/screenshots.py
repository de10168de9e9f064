"""Make the README's pictures: `python -m benchmarks.screenshots`. It needs Chromium, YuNet and SFace.

The faces are from the ORL Database of Faces, by the Olivetti Research Laboratory, Cambridge.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import expect

import warpcore
from examples.orl import orl_faces
from tests.console.browser import PATIENCE_MS, button, choose, chromium, upload
from tests.servers import Api
from warpcore.explanation import draw
from warpcore.imaging.decode import encode_png

IMAGES = Path(__file__).parents[1] / "docs" / "images"
ENROLLED = (0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12, 13)  # the wheel has damaged photos of subjects 8 and 9
PROBES = ((4, 3), (9, 3))  # person and photo; neither photo is enrolled


def group_photo(faces: NDArray[np.uint8]) -> bytes:
    """Put the probes side by side."""
    return encode_png(
        np.hstack([np.pad(faces[probe], ((14, 14), (8, 8)), constant_values=40) for probe in PROBES])
    )


def console(faces: NDArray[np.uint8]) -> bytes:
    """Identify the probes in the console, and return a screenshot."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Api(data_dir=folder, model_dir=warpcore.Settings().model_dir) as api,  # type: ignore[no-untyped-call]
        chromium() as browser,
    ):
        api.client.put("/v1/galleries/orl").raise_for_status()
        for person in ENROLLED:
            fields = {"identity": f"Subject {person + 1}"}
            files = {"image": encode_png(faces[person, 0])}
            api.client.post("/v1/galleries/orl/faces", data=fields, files=files).raise_for_status()
        page = browser.new_page(viewport={"width": 1200, "height": 820}, device_scale_factor=1.5)
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{api.url}/#/identify/orl")
        page.get_by_label("Candidates").fill("3")
        page.keyboard.press("Tab")
        for _ in range(2):  # the first search also compiles, which would show in its time
            choose(button(page, "Choose photo"), upload("probe.png", group_photo(faces)))
            expect(page.locator(".candidate img")).to_have_count(3 * len(PROBES))
        page.get_by_role("heading", name="Identify").click()  # takes the focus ring off the button
        return page.screenshot(full_page=True)


def explanation(faces: NDArray[np.uint8]) -> bytes:
    """Explain the match of a turned face with a frontal one."""
    return draw(warpcore.explain(faces[4, 3], faces[4, 0]))


def main() -> None:
    """Write both pictures."""
    faces = orl_faces()
    IMAGES.mkdir(parents=True, exist_ok=True)
    for make in (explanation, console):
        path = IMAGES / f"{make.__name__}.png"
        Image.open(io.BytesIO(make(faces))).save(path, optimize=True)
        print(f"{path.name}: {path.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
