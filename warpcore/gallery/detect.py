"""Where the faces in an image are."""

import os

from warpcore.detection.detect import Detector
from warpcore.detection.load import load_faces
from warpcore.errors import InputError, TooLargeError
from warpcore.imaging.decode import Source, decode
from warpcore.imaging.face import Face
from warpcore.recognisers import table
from warpcore.results import DetectedFace, Detections, Rectangle, Size
from warpcore.settings import Settings
from warpcore_client.sources.files import read_file


def detect(
    image: Source,
    *,
    signatures: bool = False,
    recogniser: str | None = None,
    settings: Settings | None = None,
) -> Detections:
    """Find the usable faces in an image, largest first. There may be none.

    Args:
        image: A path, bytes, or an array of shape (rows, columns) or (rows, columns, 3).
        signatures: Whether to describe each face too.
        recogniser: For the signatures; by default the best one that is installed.
        settings: Says where the models are; by default those of the environment.

    Example:
        >>> len(warpcore.detect("team.jpg").faces)  # doctest: +SKIP
        4
    """
    model_dir = (settings or Settings()).model_dir
    model = table.current(model_dir, recogniser) if signatures or recogniser else None
    faces, size = _faces(image, Detector.open(model_dir))
    described = model.signatures(faces).tolist() if model and signatures and faces else [None] * len(faces)
    return Detections(
        faces=[
            DetectedFace(
                box=Rectangle.around(face.box),
                landmarks=[(round(x, 1), round(y, 1)) for x, y in face.landmarks],
                confidence=face.confidence,
                signature=signature,
            )
            for face, signature in zip(faces, described, strict=True)
        ],
        image_size=Size.of(size),
    )


def _faces(image: Source, detector: Detector) -> tuple[list[Face], tuple[int, int] | None]:
    """Return the usable faces, and the image's size."""
    content = read_file(image) if isinstance(image, str | os.PathLike) else image
    try:
        faces = load_faces(content, detector=detector)
    except InputError as error:
        if isinstance(error, TooLargeError) or error.code == "unreadable_image":
            raise
        return [], decode(content).size
    return faces, faces[0].image_size
