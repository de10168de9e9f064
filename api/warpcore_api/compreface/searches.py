"""CompreFace's recognition, verification and detection."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from warpcore import Face, limits, load_face, load_faces
from warpcore.errors import InputError, naming, too_large
from warpcore.gallery.pairs import Comparer
from warpcore.results import Identification
from warpcore_api.bodies import documented, reader
from warpcore_api.callers import caller
from warpcore_api.compreface import fields
from warpcore_api.compreface.errors import RESPONSES
from warpcore_api.compreface.fields import Finding, KeysGallery
from warpcore_api.service import ServiceDep

router = APIRouter(
    prefix="/api/v1", tags=["CompreFace"], responses=RESPONSES, dependencies=[Depends(fields.gallery_name)]
)

OneImage = Annotated[fields.OneImage, Depends(reader(fields.OneImage))]
Reply = dict[str, Any]

# Clients apply fixed thresholds, from 0.4 up. Any of them up to 0.9 then gives our own verdict.
_LEAST_MATCH, _MOST_OTHER = 0.9, 0.39
# YuNet gives a clear face about 0.93, and the poorest that it keeps 0.7. CompreFace's detectors give over
# 0.999 and about 0.8, and its clients' thresholds rest on that. This logistic curve maps one to the other.
_EVEN_ODDS, _STEEPNESS = 0.65, 34


def similarity(score: float, threshold: float | None, *, match: bool) -> float:
    """Put a score on CompreFace's scale, keeping the order."""
    bar = threshold or 1
    if match:
        return round(_LEAST_MATCH + (1 - _LEAST_MATCH) * (score - bar) / max(1 - bar, 1e-9), 5)
    return round(_MOST_OTHER * score, 5)


def probability(face: Face) -> float:
    """Put the detector's confidence on CompreFace's scale, keeping the order."""
    if face.confidence is None:
        return 1
    return round(1 / (1 + math.exp(_STEEPNESS * (_EVEN_ODDS - face.confidence))), 5)


def likely(faces: Sequence[Face], least: float) -> list[Face]:
    """Return the faces that the detector is sure enough of, or refuse if there is none."""
    if not (kept := [face for face in faces if probability(face) >= least]):
        raise InputError("no_face", "No face reaches det_prob_threshold.")
    return kept


def _faces(image: bytes, comparer: Comparer, asked: Finding, *, compared: bool = True) -> list[Face]:
    faces = load_faces(image, detect=asked.detect_faces, detector=comparer.detector)
    faces = likely(faces, asked.det_prob_threshold)
    faces = comparer.usable(faces) if compared else faces
    if len(faces := faces[: asked.limit or None]) > limits.REQUEST_FACES:
        raise too_large("The number of faces", str(limits.REQUEST_FACES))
    return faces


def _shown(face: Face, asked: Finding) -> Reply:
    x, y, width, height = face.box.rounded()
    box = {
        "probability": probability(face),
        "x_min": x,
        "y_min": y,
        "x_max": x + width,
        "y_max": y + height,
    }
    landmarks = {"landmarks": [[round(x), round(y)] for x, y in face.landmarks]}
    return {"box": box} | (landmarks if "landmarks" in asked.face_plugins else {})


def _versions(asked: Finding, comparer: Comparer, *, compared: bool = True) -> Reply:
    versions = {"detector": str(comparer.detector.name)} | (
        {"calculator": comparer.recogniser} if compared else {}
    )
    return {"plugins_versions": versions} if asked.status else {}


def _compared(comparer: Comparer, probes: Sequence[Face], reference: Face, asked: Finding) -> list[Reply]:
    return [
        _shown(face, asked) | {"similarity": similarity(said.score, said.threshold, match=bool(said.same))}
        for face, said in zip(probes, comparer.verify_each(probes, reference), strict=True)
    ]


@router.post("/recognition/recognize", openapi_extra=documented(fields.Recognize))
async def recognize(
    gallery: KeysGallery,
    body: Annotated[fields.Recognize, Depends(reader(fields.Recognize))],
    service: ServiceDep,
) -> Reply:
    count = limits.TOP_K if body.prediction_count < 0 else min(max(body.prediction_count, 1), limits.TOP_K)
    comparer = await service.call(gallery.comparer, {})
    faces = await service.compute(_faces, body.file, comparer, body)
    found = await service.search(gallery.id, faces, {"top_k": count})
    assert isinstance(found, Identification)
    caller.get().face_ids += [r.candidates[0].face_id for r in found.results if r.match]
    results = [
        _shown(face, body)
        | {
            "subjects": [
                {
                    "subject": c.identity,
                    "similarity": similarity(c.score, r.threshold, match=c.identity == r.match),
                }
                for c in r.candidates
            ]
        }
        for face, r in zip(faces, found.results, strict=True)
    ]
    return {"result": results} | _versions(body, comparer)


@router.post("/recognition/faces/{image_id}/verify", openapi_extra=documented(fields.OneImage))
async def verify_example(gallery: KeysGallery, image_id: str, body: OneImage, service: ServiceDep) -> Reply:
    client = caller.get()

    def run() -> Reply:
        comparer, face_id = gallery.comparer({}), fields.face_id(image_id)
        results = _compared(comparer, _faces(body.file, comparer, body), gallery.face(face_id), body)
        owner = {"subject": gallery.face_info(face_id).identity}
        # Ids can be guessed. So a key that may not read learns whose a face is only from their own photo.
        told = [
            r | owner if "read" in client.grant.scopes or r["similarity"] >= _LEAST_MATCH else r
            for r in results
        ]
        return {"result": told} | _versions(body, comparer)

    return await service.compute(run)


@router.post("/verification/verify", openapi_extra=documented(fields.TwoImages))
async def verify_images(
    body: Annotated[fields.TwoImages, Depends(reader(fields.TwoImages))], service: ServiceDep
) -> Reply:
    def run() -> Reply:
        comparer = Comparer.of(service.settings.model_dir, {})
        with naming("source_image"):
            (source,) = likely(
                [load_face(body.source_image, detect=body.detect_faces, detector=comparer.detector)],
                body.det_prob_threshold,
            )
            comparer.usable([source])
        with naming("target_image"):
            targets = _faces(body.target_image, comparer, body)
        result = {
            "source_image_face": _shown(source, body),
            "face_matches": _compared(comparer, targets, source, body),
        }
        return {"result": [result | _versions(body, comparer)]}

    return await service.compute(run)


@router.post("/detection/detect", openapi_extra=documented(fields.OneImage))
async def detect_in_image(body: OneImage, service: ServiceDep) -> Reply:
    def run() -> Reply:
        faces = _faces(
            body.file, comparer := Comparer.of(service.settings.model_dir, {}), body, compared=False
        )
        return {"result": [_shown(face, body) for face in faces]} | _versions(body, comparer, compared=False)

    return await service.compute(run)
