"""Chromium for the console's tests and screenshots."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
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


def write_film(path: Path, frames: Sequence[Any], rate: int = 5) -> None:
    """Save RGB frames for Chromium's fake camera, which reads the file anew whenever it is switched on."""
    height, width = frames[0].shape[:2]
    header = f"YUV4MPEG2 W{width} H{height} F{rate}:1 Ip A1:1 C420jpeg\n".encode()
    planes = (b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in frames)
    path.unlink(missing_ok=True)  # a camera that is still on keeps the old one
    path.write_bytes(header + b"".join(planes))


def fake_camera(film: Path) -> list[str]:
    """Chromium's flags for a camera that plays a film in a loop."""
    return [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]


def upload(name: str, data: bytes) -> FilePayload:
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def button(scope: Page | Locator, name: str) -> Locator:
    return scope.get_by_role("button", name=name, exact=True)


def choose(control: Locator, files: Any) -> None:
    """Click a button and answer the file dialog that it opens."""
    with control.page.expect_file_chooser() as dialog:
        control.click()
    dialog.value.set_files(files)
