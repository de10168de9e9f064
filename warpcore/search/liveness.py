"""Passive liveness for single photos: what the network says of a face, and what that makes of a reply."""

from collections.abc import Sequence
from pathlib import Path

from warpcore.detection import copies
from warpcore.imaging.decode import Source, decoded
from warpcore.imaging.face import Face
from warpcore.results import Failure, Result, Verdict
from warpcore.search.query import Query

_COPY = Failure(code="copy", detail="The face looks like a print or a screen.")


def notices(
    query: Query, model_dir: Path, image: Source | Face, faces: Sequence[Face]
) -> list[Failure | None]:
    """Say of each face in an image that it is a copy, or why that is unknown, or nothing."""
    if query.liveness == "off":
        return [None] * len(faces)
    if isinstance(image, Face):
        return [copies.TIGHT]
    judge = copies.Judge(model_dir)
    with decoded(image) as photo:  # a `Face` keeps too little of its surroundings
        scores = [judge.realness(photo.pixels, face.box.moved(1 / photo.scale)) for face in faces]
    return [s if isinstance(s, Failure) else _COPY if s < copies.EXPOSED else None for s in scores]


def checked_result(result: Result, notice: Failure | None) -> Result:
    """Add a notice to a result. A copy gets no name."""
    refusal: dict[str, object] = {"decision": "not_live", "match": None, "reason": None, "candidates": []}
    return (
        result.model_copy(update={"notice": notice} | (refusal if notice == _COPY else {}))
        if notice
        else result
    )


def checked_verdict(
    verdict: Verdict, query: Query, model_dir: Path, images: Sequence[Source | Face], faces: Sequence[Face]
) -> Verdict:
    """Add the gravest notice of one image, or of a pair, to a verdict.

    Both of a pair are judged: nothing says which is the probe, and a wrong guess would pass every copy.
    """
    found = [notices(query, model_dir, image, [face])[0] for image, face in zip(images, faces, strict=True)]
    if not (notice := _COPY if _COPY in found else next(filter(None, found), None)):
        return verdict
    refusal = {"decision": "not_live", "same": False} if notice == _COPY else {}
    if found[0] != found[-1]:
        which = "First" if found[0] == notice else "Second"
        notice = Failure(code=notice.code, detail=f"{which} image: {notice.detail}")
    return verdict.model_copy(update={"notice": notice} | refusal)
