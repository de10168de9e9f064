"""Finding faces: YuNet where its file is there or can be downloaded, else OpenCV's bundled Viola-Jones."""

from dataclasses import dataclass
from pathlib import Path

from warpcore import downloads
from warpcore.detection import tight, viola_jones_search, yunet, yunet_search
from warpcore.errors import UnavailableError
from warpcore.imaging import memory
from warpcore.imaging.decode import Photo
from warpcore.imaging.geometry import Box, Pixels
from warpcore.imaging.sighting import Detection, Sighting
from warpcore.inference import Network
from warpcore.results import DetectorName as DetectorName

YUNET_FILE = downloads.YUNET.name


@dataclass(frozen=True)
class Detector:
    """A face detector. It may be used from any thread."""

    name: DetectorName
    model_dir: Path

    @classmethod
    def open(cls, model_dir: Path, name: DetectorName | None = None) -> "Detector":
        """Return the named detector, or the best one that is installed."""
        installed = name != "viola-jones" and downloads.provide(downloads.YUNET, model_dir)
        if name == "yunet" and not installed:
            message = "The YuNet detector is needed but not installed here. Run `warpcore models fetch`."
            raise UnavailableError("missing_detector", message)
        return cls(name or ("yunet" if installed else "viola-jones"), model_dir)

    def __call__(self, pixels: Pixels, *, bystanders: bool = True) -> list[Detection]:
        """Return every face's box and landmarks in the image's own coordinates, largest first."""
        found = self.find(Photo(pixels), bystanders=bystanders)
        return [Detection(seen.box.intersection(Box.of(pixels)), seen.landmarks) for seen in found]

    def find(self, photo: Photo, *, bystanders: bool = True) -> list[Sighting]:
        """Return every face in a photo's pixels, largest first, with its confidence and turn.

        Without `bystanders`, time is saved by missing faces that are far smaller than the largest.
        """
        with memory.reserve(memory.for_search(*photo.pixels.shape[:2])):
            if self.name == "yunet":
                faces = yunet_search.search(self._yunet(), photo, bystanders=bystanders)
            else:
                faces = viola_jones_search.search(photo, bystanders=bystanders)
        return sorted(faces, key=lambda seen: (-seen.size, seen.box))

    def landmarks_within(self, pixels: Pixels, box: Box) -> Detection | None:
        """Return the place and landmarks of a face that is known to take up a box, if they can be seen."""
        if self.name != "yunet":
            return None
        seen = tight.face_within(self._yunet(), pixels, box)
        return seen.place if seen else None

    def _yunet(self) -> Network:
        return yunet.load(downloads.locate(YUNET_FILE, self.model_dir))
