"""Face recognition by dense 2D image warping."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warpcore.access.audit import AuditTrail
    from warpcore.access.keys import Keys
    from warpcore.detection.load import load_face, load_faces
    from warpcore.errors import WarpcoreError
    from warpcore.evaluation.protocols import evaluate
    from warpcore.execution.work import Control
    from warpcore.explanation import explain
    from warpcore.gallery.detect import detect
    from warpcore.gallery.galleries import Galleries, group
    from warpcore.gallery.gallery import Gallery
    from warpcore.imaging.face import Face
    from warpcore.search.verify import verify
    from warpcore.settings import Settings
    from warpcore.transfer.tagging import write_xmp
    from warpcore.warping.alignment import Alignment, warp

__all__ = [
    "Alignment",
    "AuditTrail",
    "Control",
    "Face",
    "Galleries",
    "Gallery",
    "Keys",
    "Settings",
    "WarpcoreError",
    "detect",
    "evaluate",
    "explain",
    "group",
    "load_face",
    "load_faces",
    "verify",
    "warp",
    "write_xmp",
]

# Imported on first use, so that `warpcore --help` does not wait for Numba.
_HOMES = {
    "Alignment": "warping.alignment",
    "AuditTrail": "access.audit",
    "Control": "execution.work",
    "Face": "imaging.face",
    "Galleries": "gallery.galleries",
    "Gallery": "gallery.gallery",
    "Keys": "access.keys",
    "Settings": "settings",
    "WarpcoreError": "errors",
    "detect": "gallery.detect",
    "evaluate": "evaluation.protocols",
    "explain": "explanation",
    "group": "gallery.galleries",
    "load_face": "detection.load",
    "load_faces": "detection.load",
    "verify": "search.verify",
    "warp": "warping.alignment",
    "write_xmp": "transfer.tagging",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpcore' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"warpcore.{_HOMES[name]}"), name)
    return globals()[name]
