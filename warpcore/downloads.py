"""Fetching the pretrained models from Hugging Face into the model folder."""

import contextlib
import hashlib
import logging
import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from warpcore.errors import UnavailableError

_log = logging.getLogger("warpcore.models")

BUNDLED = Path(sys.prefix, "share/warpcore/models")
"""Models that came with the installation, as in the image, where no volume can hide or outlast them."""

_REFUSED = ".download-refused"  # a file in the model folder, whose age says when fetching last failed
_RETRY_SECONDS = 24 * 3600
_lock = threading.Lock()
_tried: set[Path] = set()  # by this process


class Published(NamedTuple):
    """A file on the hub."""

    repository: str
    name: str
    sha256: str


YUNET = Published(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = Published(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
MODELS = (YUNET, SFACE)


def locate(name: str, model_dir: Path) -> Path:
    """Return where a model's file is, or belongs."""
    return BUNDLED / name if (BUNDLED / name).is_file() else model_dir / name


def provide(model: Published, model_dir: Path) -> bool:
    """Say whether a model is in the folder, first fetching all that are missing.

    After a failure this process does not try again, and no other does for a day.
    """
    path = locate(model.name, model_dir)
    if not path.is_file():
        with _lock:
            if model_dir not in _tried and not _offline() and not _refused_lately(model_dir):
                _fetch_missing(model_dir)
            _tried.add(model_dir)
    return path.is_file()


def fetch(model: Published, model_dir: Path) -> Path:
    """Download a model, unless the folder holds it undamaged. It appears whole or not at all."""
    path = locate(model.name, model_dir)
    if _intact(path, model):
        return path
    import huggingface_hub

    try:
        model_dir.parent.mkdir(0o700, parents=True, exist_ok=True)  # by default, the data folder
        model_dir.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=model_dir) as folder:
            got = Path(
                huggingface_hub.hf_hub_download(model.repository, model.name, local_dir=folder, token=False)
            )
            if _intact(got, model):
                return got.replace(path)
        reason = "it does not have the expected SHA-256"
    except Exception as error:  # the client raises its own types, those of its HTTP library, and OSError
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    raise UnavailableError(
        "download_failed",
        f"Cannot download {model.name} from {model.repository}: {reason}. Or save it as {path}.",
    )


def _fetch_missing(model_dir: Path) -> None:
    try:
        for model in MODELS:
            if not locate(model.name, model_dir).is_file():
                fetch(model, model_dir)
    except UnavailableError as error:
        _log.warning(error.message)
        with contextlib.suppress(OSError):  # the folder may be read-only
            (model_dir / _REFUSED).touch(0o600)


def _intact(path: Path, model: Published) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == model.sha256


def _offline() -> bool:
    """Read the hub's own switch, without the time that importing its client takes."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def _refused_lately(model_dir: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - (model_dir / _REFUSED).stat().st_mtime < _RETRY_SECONDS
    return False
