"""The commands that fill the model folder."""

import hashlib
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from warpcore.errors import InputError, UnavailableError
from warpcore_cli import output
from warpcore_cli.common import Detect, Json, announce_compiling

_YUNET_REPOSITORY = "opencv/face_detection_yunet"


def fetch(as_json: Json = False) -> None:
    """Download the YuNet face detector from Hugging Face, or from the mirror in HF_ENDPOINT.

    Example: warpcore models fetch
    """
    import httpx

    from warpcore.imaging.detect import YUNET_FILE, YUNET_SHA256
    from warpcore.settings import Settings

    path = Settings().model_dir / YUNET_FILE
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != YUNET_SHA256:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        url = f"{hub}/{_YUNET_REPOSITORY}/resolve/main/{YUNET_FILE}"
        try:
            data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        except httpx.HTTPError as error:
            reason = str(error).partition("\n")[0]
            raise UnavailableError(
                "download_failed", f"Cannot download {url}: {reason}. Or save it as {path}."
            ) from None
        if hashlib.sha256(data).hexdigest() != YUNET_SHA256:
            raise UnavailableError(
                "download_failed", f"{url} does not have the expected SHA-256. Nothing was saved."
            )
        partial = _partial(path)
        partial.write_bytes(data)
        partial.replace(path)
    _report(path, "YuNet", as_json)


def train(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds a folder per person.")],
    out: Annotated[
        Path | None,
        typer.Option("-o", "--output", dir_okay=False, help="By default, a new file in the model folder."),
    ] = None,
    detect: Detect = True,
    as_json: Json = False,
) -> None:
    """Adapt the cascade's model to your own photos; with 2,000 people or more, learn it anew.

    Example: warpcore train photos/ && warpcore gallery rebuild staff
    """
    announce_compiling()
    from warpcore.cascade.training import learn_from_photos
    from warpcore.gallery.sources import open_source
    from warpcore.settings import Settings

    model_dir = Settings().model_dir
    path = out or model_dir / time.strftime("model-%Y%m%d-%H%M%S.npz", time.gmtime())
    with open_source(folder) as entries:
        photos = [(entry.identity, folder / entry.file) for entry in entries]
    if not photos:
        raise InputError("empty_source", f"{folder} holds no photos.")
    partial = _partial(path)
    with output.progress_bar("Training") as update:
        model = learn_from_photos(photos, model_dir, lambda stage: update(description=stage), detect=detect)
    model.save(partial)
    partial.replace(path)
    if out is None:
        output.say("It now serves verify and new galleries; delete the file to go back.", aside=True)
    _report(path, f"Model {model.digest[:12]}", as_json)


def _partial(path: Path) -> Path:
    """Where a file is written before it takes its name, so that a running service never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{path.stem}.npz")


def _report(path: Path, what: str, as_json: bool) -> None:
    if as_json:
        output.show_json({"file": str(path)})
    else:
        output.say(f"{what} is in {path}. To move an existing gallery to it, run `warpcore gallery rebuild`.")
