"""Retake the README's pictures, or with `--tour FOLDER` photograph every view, to look them over.

Run it as `WARPCORE_MODEL_DIR=... python -m tests.console.screenshots`. All faces are from ORL.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import Page, expect

from examples.orl import orl_faces
from tests import rest, servers
from tests.console.browser import DESKTOP, PHONE, button, choose, chromium, fake_camera, upload, write_film
from tests.console.pages import dialog
from tests.photos import encode, zipped

IMAGES = Path(__file__).parents[2] / "docs/images"
FACES = orl_faces()


def framed(*shots: tuple[int, int]) -> np.ndarray:
    """An RGB photo of some (person, photo) pairs side by side."""
    heads = [cv2.resize(FACES[shot], None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) for shot in shots]
    row = np.hstack([np.pad(head, ((48, 48), (24, 24)), constant_values=40) for head in heads])
    return np.dstack([row] * 3)


def named(person: int, shot: int) -> tuple[str, bytes]:
    return f"Subject {person + 1}/{shot}.png", encode(framed((person, shot)))


def identify(page: Page) -> None:
    page.get_by_role("link", name="Identify", exact=True).click()
    page.get_by_label("Candidates").fill("3")
    choose(button(page, "Choose photo"), upload("pair.png", encode(framed((4, 6), (9, 4)))))
    expect(page.locator(".candidate img")).to_have_count(6)
    page.wait_for_function(
        "() => [...document.querySelectorAll('.candidate img')].every(i => i.naturalWidth)"
    )


def readme(page: Page, api: servers.Api) -> None:
    identify(page)
    page.screenshot(path=IMAGES / "console.png", full_page=True)
    pair = [("image_a", encode(framed((4, 6)))), ("image_b", encode(framed((4, 0))))]
    picture = rest.upload(api.client, "/v1/explain", pair, algorithm="cascade", detect=True)
    (IMAGES / "explanation.png").write_bytes(picture.raise_for_status().content)


def tour(page: Page, take: Callable[[str, str], None]) -> None:
    """`take(name, selector)` waits for an element and photographs the page."""

    def go(view: str) -> None:
        page.get_by_role("link", name=view, exact=True).click()

    def close(dialogs: int = 1) -> None:
        for left in reversed(range(dialogs)):
            button(dialog(page), "Close").click()
            expect(page.locator("dialog")).to_have_count(left)

    take("galleries", ".previews img")
    page.locator(".gallery").click()
    choose(button(page, "Choose photos or zip"), upload("new.zip", zipped(dict([named(0, 1), named(20, 0)]))))
    take("gallery", ".plan")
    button(page, "Cancel").click()
    page.locator(".tile").first.click()
    take("person", "dialog img")
    button(page, "Edit details").click()
    take("details", ".detail")
    close(2)
    button(page, "Review").click()
    take("review", ".finding img")
    page.get_by_role("button", name="Merge into").first.click()
    take("merge", ".side img")
    close(2)
    identify(page)
    take("identify", ".box")
    page.locator(".candidate").first.click()
    take("explanation", ".duo")
    close()
    go("Many photos")
    party = [[(1, 2), (2, 2)], [(1, 3), (24, 0), (2, 3)], [(24, 1)]]
    choose(
        button(page, "Choose photos or zip"),
        [upload(f"IMG_{n}.png", encode(framed(*shots))) for n, shots in enumerate(party)],
    )
    button(page, "Who is in each?").click()
    take("search", ".line canvas")
    button(page, "Group by person").click()
    take("groups", ".group canvas")
    go("Compare")
    for n in range(2):
        choose(button(page, "Choose photo").nth(n), upload("face.png", encode(framed((4, 6 * n)))))
    take("compare", "[aria-label=ctsdp] canvas")
    button(page.get_by_role("region", name="ctsdp"), "Explain").click()
    take("warp", ".picture")
    close()
    go("Access")
    take("access", "[aria-label='Audit trail'] .line")
    button(page, "New key").click()
    take("key", "fieldset")
    close()
    go("Kiosk")
    take("kiosk-form", "form")
    page.get_by_label("Pictures of people").select_option("No check")
    button(page, "Start the kiosk").click()
    take("kiosk", ".box.match")
    go("Leave the kiosk")
    go("Visits")
    take("visits", ".when")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tour", type=Path, metavar="FOLDER")
    folder = parser.parse_args().tour
    with tempfile.TemporaryDirectory() as scratch:
        write_film(film := Path(scratch, "film.y4m"), [framed((4, 6), (30, 0))])
        with (
            servers.Api(data_dir=scratch, unknown_visitor_days=1) as api,
            chromium(*fake_camera(film)) as browser,
        ):
            rest.fill(api.client, "orl", zipped(dict(named(person, 0) for person in range(12))), detect=True)
            if not folder:
                page = browser.new_page(viewport={"width": 1200, "height": 800}, device_scale_factor=1.5)
                page.goto(api.url)
                readme(page, api)
                return
            rest.enroll(api.client, "orl", framed((6, 1)), "Seventh_Subject_Enrolled_Twice", detect=True)
            page = browser.new_page(viewport=DESKTOP, reduced_motion="reduce")
            page.set_default_timeout(180_000)

            def take(name: str, selector: str) -> None:
                expect(page.locator(selector).first).to_be_visible()
                whole = not page.locator("dialog, .kiosk").count()
                page.evaluate("document.fullscreenElement && document.exitFullscreen()")
                for width, size in (("narrow", PHONE), ("wide", DESKTOP)):
                    page.set_viewport_size(size)
                    for scheme in ("dark", "light"):
                        page.emulate_media(color_scheme=scheme)
                        page.screenshot(path=folder / f"{name}-{width}-{scheme}.png", full_page=whole)

            page.goto(api.url)
            tour(page, take)


if __name__ == "__main__":
    main()
