"""Identify, verify and explain."""

import base64
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from warpcore.algorithms.options import Options
from warpcore.alignment import Alignment, warp
from warpcore.errors import invalid_option
from warpcore.explanation import draw
from warpcore.imaging.decode import encode_png
from warpcore.imaging.face import Face
from warpcore.imaging.load import load_face, load_pair
from warpcore.recognition.query import Choice, SearchChoice, parse_query
from warpcore.recognition.verify import verify_pair
from warpcore.results import Identification, Job, Verdict
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.service import GalleryDep, Service, ServiceDep

router = APIRouter(tags=["recognition"])


@router.post(
    "/v1/galleries/{id}/identify",
    response_model=None,
    responses={
        200: {"model": Identification},
        202: {"model": Job, "description": "`wait` seconds have passed."},
    },
    openapi_extra=documented(schemas.Identify, SearchChoice, Options),
)
async def identify(
    gallery: GalleryDep,
    body: Annotated[schemas.Identify, Depends(reader(schemas.Identify))],
    service: ServiceDep,
) -> Response:
    """Rank the gallery's identities for every face in the images. Nothing checks liveness."""
    query, started = parse_query(body.options, SearchChoice), time.monotonic()
    probes = await service.call(gallery.find_probes, body.image, detect=body.detect)
    reply = await service.search(gallery, probes, query, body.wait, started)
    if isinstance(reply, Job):
        return Response(
            reply.model_dump_json(), 202, {"location": f"/v1/jobs/{reply.id}"}, "application/json"
        )
    return Response(reply.model_dump_json(), media_type="application/json")


@router.post("/v1/verify", openapi_extra=documented(schemas.VerifyPair, Choice, Options))
async def verify(
    body: Annotated[schemas.VerifyPair, Depends(reader(schemas.VerifyPair))], service: ServiceDep
) -> Verdict:
    """Say whether two images show the same person."""
    query = parse_query(body.options, Choice)

    def run() -> Verdict:
        images, boxes = (body.image_a, body.image_b), (body.box_a, body.box_b)
        faces = load_pair(images, boxes, detect=body.detect, detector=service.catalog.detector())
        return verify_pair(faces, query, service.settings.model_dir)

    return await service.compute(run)


@router.post("/v1/galleries/{id}/verify", openapi_extra=documented(schemas.VerifyIdentity, Choice, Options))
async def verify_identity(
    gallery: GalleryDep,
    body: Annotated[schemas.VerifyIdentity, Depends(reader(schemas.VerifyIdentity))],
    service: ServiceDep,
) -> Verdict:
    """Say whether an image shows an enrolled identity."""
    return await service.compute(
        gallery.verify, body.image, body.identity, detect=body.detect, box=body.box, **body.options
    )


@router.post(
    "/v1/explain",
    response_model=None,
    responses={200: {"model": schemas.Explanation, "content": {"image/png": {}}}},
    openapi_extra=documented(schemas.Explain, Options),
)
async def explain(
    body: Annotated[schemas.Explain, Depends(reader(schemas.Explain))], service: ServiceDep
) -> Response:
    """Draw the probe, the warped reference, the deformation grid, the local similarity and the reference."""

    def run() -> Response:
        probe, reference = _explained_faces(body, service)
        alignment = warp(probe, reference, body.algorithm, **body.options)
        if body.format == "png":
            return Response(draw(alignment), media_type="image/png")
        return Response(
            _as_data(alignment, probe, reference).model_dump_json(), media_type="application/json"
        )

    return await service.compute(run)


def _explained_faces(body: schemas.Explain, service: Service) -> tuple[Face, Face]:
    stored, pair = (body.image, body.gallery, body.face_id), (body.image_a, body.image_b)
    if body.image_a is not None and body.image_b is not None and not any(stored):
        images, boxes = (body.image_a, body.image_b), (body.box_a, body.box_b)
        return load_pair(images, boxes, detect=body.detect, detector=service.catalog.detector())
    if body.image is not None and body.gallery and body.face_id and not any(pair):
        gallery = service.gallery(body.gallery)
        detector = service.catalog.detector(gallery.newest().detector)
        return load_face(body.image, detect=body.detect, box=body.box, detector=detector), gallery.face(
            body.face_id
        )
    raise invalid_option("Give image_a and image_b, or image, gallery and face_id.")


def _as_data(alignment: Alignment, *faces: Face) -> schemas.Explanation:
    probe, reference = (
        f"data:image/png;base64,{base64.b64encode(encode_png(face.crop)).decode()}" for face in faces
    )
    return schemas.Explanation(
        algorithm=alignment.algorithm,
        energy=alignment.energy,
        probe=probe,
        reference=reference,
        mapping=alignment.mapping.tolist(),
    )
