"""Chromium for the console's tests and screenshots."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Browser, FilePayload, Locator, Page, ViewportSize, expect, sync_playwright

PATIENCE_MS = 180_000  # the first use of an algorithm compiles it
DESKTOP: ViewportSize = {"width": 1280, "height": 800}
PHONE: ViewportSize = {"width": 360, "height": 740}
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextlib.contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_QUIET, *flags])
        yield browser
        browser.close()


def upload(name: str, data: bytes) -> FilePayload:
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def button(scope: Page | Locator, name: str) -> Locator:
    return scope.get_by_role("button", name=name, exact=True)


def choose(control: Locator, files: Any) -> None:
    """Click a button and answer the file dialog that it opens."""
    with control.page.expect_file_chooser() as dialog:
        control.click()
    dialog.value.set_files(files)
