"""Fetching the pretrained models from Hugging Face into the model folder."""

import contextlib
import hashlib
import logging
import os
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from warpcore.errors import UnavailableError

_log = logging.getLogger("warpcore.models")

BUNDLED = Path(sys.prefix, "share/warpcore/models")
"""Models that came with the installation, as in the image, where no volume can hide or outlast them."""

_RETRY_SECONDS = 24 * 3600
_PATIENCE = 15.0  # seconds that the hub has for each part of a file, and for its first answer
_PART = 32 * 1024  # bytes
_lock = threading.Lock()
_tried: set[Path] = set()  # by this process, as their marks of failure


class Published(NamedTuple):
    """A file on the hub."""

    repository: str
    name: str
    sha256: str
    revision: str = "main"  # a commit, where one is known to hold this very file


YUNET = Published(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
)
SFACE = Published(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
MODELS = (YUNET, SFACE)
"""What recognition needs. They are fetched together."""

MINIFASNET = Published(
    "yakhyo/uniface-weights",
    "minifasnet_v2.onnx",
    "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
)
"""For passive liveness. It is fetched apart, so that a failure here costs nobody the others."""


def locate(name: str, model_dir: Path) -> Path:
    """Return where a model's file is, or belongs."""
    return BUNDLED / name if (BUNDLED / name).is_file() else model_dir / name


def provide(model: Published, model_dir: Path) -> bool:
    """Say whether a model is in the folder, first fetching it and the missing ones that go with it.

    After a failure this process does not try again, and no other does for a day.
    """
    path = locate(model.name, model_dir)
    if not path.is_file():
        models = MODELS if model in MODELS else (model,)
        refused = model_dir / f".{models[0].name}.refused"  # its age says when fetching last failed
        with _lock:
            if refused not in _tried and not _offline() and not _is_recent(refused):
                _fetch_missing(models, model_dir, refused)
            _tried.add(refused)
    return path.is_file()


def fetch(model: Published, model_dir: Path) -> Path:
    """Download a model, unless the folder holds it undamaged. It appears whole or not at all."""
    path = locate(model.name, model_dir)
    if _intact(path, model):
        return path
    try:
        model_dir.parent.mkdir(0o700, parents=True, exist_ok=True)  # by default, the data folder
        model_dir.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=model_dir) as folder:
            with (partial := Path(folder, model.name)).open("wb") as file:
                file.writelines(_in_time(_parts(model)))
            if _intact(partial, model):
                return partial.replace(path)
        reason = "it does not have the expected SHA-256"
    except Exception as error:  # the client raises its own types, those of its HTTP library, and OSError
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
    from huggingface_hub.constants import ENDPOINT

    hub = ENDPOINT.rpartition("@")[2]  # a mirror's address may hold a password
    raise UnavailableError(
        "download_failed",
        f"Cannot download {model.name} from {hub}/{model.repository}: {reason}. Or save it as {path}.",
    )


def _parts(model: Published) -> Iterator[bytes]:
    """Yield a file's content, from plain GET requests.

    `hf_hub_download` would report on this machine and its software, and try a silent hub for minutes.
    """
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils.tqdm import tqdm

    for revision in dict.fromkeys([model.revision, "main"]):  # a mirror may hold only `main`
        url = hf_hub_url(model.repository, model.name, revision=revision)
        with get_session().stream("GET", url, timeout=2 * _PATIENCE, follow_redirects=True) as reply:
            if reply.is_success:
                size = int(reply.headers.get("content-length", 0))
                bar = tqdm(desc=model.name, total=size, unit="B", unit_scale=True, disable=None)  # type: ignore[no-untyped-call]
                with bar:
                    for part in reply.iter_bytes(_PART):
                        bar.update(len(part))
                        yield part
                return
    raise ConnectionError(f"the hub answered {reply.status_code} {reply.reason_phrase}")


def _in_time(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Pass parts on until one is late. A socket's timeout covers neither a name's look-up nor a trickle."""
    arrived, abandoned = queue.SimpleQueue[bytes | Exception | None](), threading.Event()

    def receive() -> None:
        try:
            for part in parts:
                if abandoned.is_set():
                    return
                arrived.put(part)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=receive, daemon=True).start()
    try:
        while (part := arrived.get(timeout=_PATIENCE)) is not None:
            if isinstance(part, Exception):
                raise part
            yield part
    except queue.Empty:
        raise TimeoutError(f"the hub did not answer for {_PATIENCE:g} s") from None
    finally:
        abandoned.set()


def _fetch_missing(models: tuple[Published, ...], model_dir: Path, refused: Path) -> None:
    try:
        for model in models:
            if not locate(model.name, model_dir).is_file():
                fetch(model, model_dir)
    except UnavailableError as error:
        _log.warning(error.message)
        with contextlib.suppress(OSError):  # the folder may be read-only
            refused.touch(0o600)


def _intact(path: Path, model: Published) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == model.sha256


def _offline() -> bool:
    """Read the hub's own switch, without the time that importing its client takes."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def _is_recent(refused: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - refused.stat().st_mtime < _RETRY_SECONDS
    return False
