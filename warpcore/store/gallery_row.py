"""A gallery as its row in the database has it."""

from typing import NamedTuple

from warpcore.detection.detect import DetectorName


class GalleryRow(NamedTuple):
    """A gallery at one version; the fields are the table's columns."""

    serial: int
    id: str
    detector: DetectorName
    model: str
    shipped: bool
    recipe: str
    layout: str
    version: int
    faces: int
    identities: int
    created: float
    recogniser: str
    signature_size: int
    format: int
    stamp: str


NO_GALLERY = GalleryRow(0, "", "yunet", "", False, "", "", 0, 0, 0, 0, "", 0, 0, "")
"""Stands in where work belongs to no gallery."""
