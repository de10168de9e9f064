"""CompreFace's recognition, verification and detection."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from warpcore import limits
from warpcore.detection.detect import Detector
from warpcore.detection.load import load_face, load_faces
from warpcore.errors import InputError, naming, too_large
from warpcore.imaging.face import Face
from warpcore.recognisers import table
from warpcore.recognisers.protocol import Recogniser
from warpcore.search.by_signature import BySignature
from warpcore.search.identify import Probes
from warpcore.search.method import Strictness, usable, verify_against
from warpcore.search.probes import without_refused
from warpcore.search.query import VERIFY_RATE, IdentifyFields, parse_query
from warpcore.search.work import Control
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


def similarity(score: float, threshold: float | None, *, match: bool) -> float:
    """Put a score on CompreFace's scale, keeping the order."""
    bar = threshold or 1
    if match:
        return round(_LEAST_MATCH + (1 - _LEAST_MATCH) * (score - bar) / max(1 - bar, 1e-9), 5)
    return round(_MOST_OTHER * score, 5)


def likely(faces: Sequence[Face], least: float) -> list[Face]:
    """Return the faces that the detector is sure enough of, or refuse if there is none."""
    if not (kept := [face for face in faces if (face.confidence or 1) >= least]):
        raise InputError("no_face", "No face reaches det_prob_threshold.")
    return kept


def _faces(
    image: bytes, detector: Detector, asked: Finding, recogniser: Recogniser | None = None
) -> list[Face]:
    faces = likely(load_faces(image, detector=detector), asked.det_prob_threshold)
    if recogniser:
        faces = without_refused(BySignature(recogniser), faces)
    if len(faces := faces[: asked.limit or None]) > limits.REQUEST_FACES:
        raise too_large("The number of faces", str(limits.REQUEST_FACES))
    return faces


def _shown(face: Face, asked: Finding) -> Reply:
    x, y, width, height = face.box.rounded()
    box = {
        "probability": round(face.confidence or 1, 5),
        "x_min": x,
        "y_min": y,
        "x_max": x + width,
        "y_max": y + height,
    }
    landmarks = {"landmarks": [[round(x), round(y)] for x, y in face.landmarks]}
    return {"box": box} | (landmarks if "landmarks" in asked.face_plugins else {})


def _versions(asked: Finding, detector: Detector, recogniser: Recogniser | None = None) -> Reply:
    versions = {"detector": str(detector.name)} | ({"calculator": recogniser.name} if recogniser else {})
    return {"plugins_versions": versions} if asked.status else {}


def _compared(recogniser: Recogniser, probes: Sequence[Face], reference: Face, asked: Finding) -> list[Reply]:
    method, replies = BySignature(recogniser), []
    stored, *templates = method.templates([reference, *probes])
    for face, template in zip(probes, templates, strict=True):
        verdict = verify_against(method, template, [stored], Strictness(VERIFY_RATE))
        alike = similarity(verdict.score, verdict.threshold, match=bool(verdict.same))
        replies.append(_shown(face, asked) | {"similarity": alike})
    return replies


@router.post("/recognition/recognize", openapi_extra=documented(fields.Recognize))
async def recognize(
    gallery: KeysGallery,
    body: Annotated[fields.Recognize, Depends(reader(fields.Recognize))],
    service: ServiceDep,
) -> Reply:
    count = limits.TOP_K if body.prediction_count < 0 else min(max(body.prediction_count, 1), limits.TOP_K)
    row = await service.call(gallery.newest)
    detector = await service.call(service.catalog.detector, row.detector)
    recogniser = (await service.call(service.catalog.recipe, row)).recogniser
    faces = await service.compute(_faces, body.file, detector, body, recogniser)
    query, control = (
        parse_query({"top_k": count}, IdentifyFields),
        Control(time.monotonic() + service.settings.deadline_seconds),
    )
    found = await service.call(gallery.search, Probes([(0, face) for face in faces]), query, control)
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
    return {"result": results} | _versions(body, detector, recogniser)


@router.post("/recognition/faces/{image_id}/verify", openapi_extra=documented(fields.OneImage))
async def verify_example(gallery: KeysGallery, image_id: str, body: OneImage, service: ServiceDep) -> Reply:
    def run() -> Reply:
        row, face_id = gallery.newest(), fields.face_id(image_id)
        detector, recogniser = service.catalog.detector(row.detector), service.catalog.recipe(row).recogniser
        subject = {"subject": gallery.face_info(face_id).identity}
        results = _compared(
            recogniser, _faces(body.file, detector, body, recogniser), gallery.face(face_id), body
        )
        return {"result": [result | subject for result in results]} | _versions(body, detector, recogniser)

    return await service.compute(run)


@router.post("/verification/verify", openapi_extra=documented(fields.TwoImages))
async def verify_images(
    body: Annotated[fields.TwoImages, Depends(reader(fields.TwoImages))], service: ServiceDep
) -> Reply:
    def run() -> Reply:
        detector, recogniser = service.catalog.detector(), table.current(service.settings.model_dir)
        with naming("source_image"):
            (source,) = likely([load_face(body.source_image, detector=detector)], body.det_prob_threshold)
            usable(BySignature(recogniser), source)
        with naming("target_image"):
            targets = _faces(body.target_image, detector, body, recogniser)
        result = {
            "source_image_face": _shown(source, body),
            "face_matches": _compared(recogniser, targets, source, body),
        }
        return {"result": [result | _versions(body, detector, recogniser)]}

    return await service.compute(run)


@router.post("/detection/detect", openapi_extra=documented(fields.OneImage))
async def detect_in_image(body: OneImage, service: ServiceDep) -> Reply:
    def run() -> Reply:
        faces = _faces(body.file, detector := service.catalog.detector(), body)
        return {"result": [_shown(face, body) for face in faces]} | _versions(body, detector)

    return await service.compute(run)
