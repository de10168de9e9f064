"""Identify, verify and explain."""

import base64
import functools
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from warpcore.detection.load import load_face, load_pair
from warpcore.errors import invalid_option
from warpcore.explanation.match import MatchExplanation, explain_pair
from warpcore.explanation.picture import draw
from warpcore.imaging.decode import encode_png
from warpcore.imaging.face import Face
from warpcore.results import Identification, Job, Rectangle, Verdict
from warpcore.search.method import Method
from warpcore.search.query import CASCADE, IdentifyFields, Query, VerifyFields, parse_query
from warpcore.search.verify import pair_method, verify_pair
from warpcore.warping.alignment import Alignment, warp
from warpcore.warping.options import Options
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.callers import caller
from warpcore_api.service import GalleryDep, Service, ServiceDep

router = APIRouter(tags=["recognition"])


@router.post(
    "/v1/galleries/{id}/identify",
    response_model=None,
    responses={
        200: {"model": Identification},
        202: {"model": Job, "description": "`wait` seconds have passed."},
    },
    openapi_extra=documented(schemas.Identify, IdentifyFields, Options),
)
async def identify(
    id: str,
    body: Annotated[schemas.Identify, Depends(reader(schemas.Identify))],
    service: ServiceDep,
) -> Response:
    """Rank the gallery's identities for every face in the images. Nothing checks liveness."""
    query = parse_query(body.options, IdentifyFields)
    reply = await service.identify(id, body.image, query, detect=body.detect, wait=body.wait)
    if isinstance(reply, Job):
        return Response(
            reply.model_dump_json(), 202, {"location": f"/v1/jobs/{reply.id}"}, "application/json"
        )
    caller.get().face_ids += [result.candidates[0].face_id for result in reply.results if result.match]
    return Response(reply.model_dump_json(), media_type="application/json")


@router.post("/v1/verify", openapi_extra=documented(schemas.VerifyPair, VerifyFields, Options))
async def verify(
    body: Annotated[schemas.VerifyPair, Depends(reader(schemas.VerifyPair))], service: ServiceDep
) -> Verdict:
    """Say whether two images show the same person."""
    query = parse_query(body.options, VerifyFields)

    def run() -> Verdict:
        images, boxes = (body.image_a, body.image_b), (body.box_a, body.box_b)
        faces = load_pair(images, boxes, detect=body.detect, detector=service.catalog.detector())
        return verify_pair(faces, pair_method(query, service.settings.model_dir, body.recogniser), query)

    return await service.compute_for(_purpose(query), run)


@router.post(
    "/v1/galleries/{id}/verify", openapi_extra=documented(schemas.VerifyIdentity, VerifyFields, Options)
)
async def verify_identity(
    gallery: GalleryDep,
    body: Annotated[schemas.VerifyIdentity, Depends(reader(schemas.VerifyIdentity))],
    service: ServiceDep,
) -> Verdict:
    """Say whether an image shows an enrolled identity."""
    query = parse_query(body.options, VerifyFields)
    run = functools.partial(
        gallery.verify, body.image, body.identity, detect=body.detect, box=body.box, **body.options
    )
    # An identity may have many faces, so even a cheap algorithm can take long.
    return await service.compute_for(_purpose(query, "long" if query.warping else None), run)


@router.post(
    "/v1/explain",
    response_model=None,
    responses={200: {"model": schemas.Explanation, "content": {"image/png": {}}}},
    openapi_extra=documented(schemas.Explain, VerifyFields, Options),
)
async def explain(
    body: Annotated[schemas.Explain, Depends(reader(schemas.Explain))], service: ServiceDep
) -> Response:
    """Draw the warp, with the local similarity or, for `cascade`, what the score rests on."""
    client = caller.get()
    client.gallery, client.face_ids = body.gallery, [body.face_id] if body.face_id else []
    client.grant.require("read" if body.gallery else "identify", gallery=body.gallery)
    query = parse_query(body.options | {"algorithm": body.algorithm}, VerifyFields)

    def run() -> Response:
        faces, method = _explained(body, query, service)
        options = {
            name: value for name, value in body.options.items() if name not in VerifyFields.model_fields
        }
        why = warp(*faces, body.algorithm, **options) if query.warping else explain_pair(faces, method, query)
        if body.format == "png":
            return Response(draw(why), media_type="image/png")
        return Response(_as_data(why, faces).model_dump_json(), media_type="application/json")

    return await service.compute_for(_purpose(query, "pictures"), run)


def _purpose(query: Query, otherwise: str | None = None) -> str | None:
    """Choose the pool for comparing faces. Costly options have one to themselves."""
    costly = query.warping and query.warping.algorithm.is_costly(query.warping.options)
    return "costly" if costly else otherwise


def _explained(
    body: schemas.Explain, query: Query, service: Service
) -> tuple[tuple[Face, Face], Method[Any]]:
    stored, pair = (body.image, body.gallery, body.face_id), (body.image_a, body.image_b)
    if body.image_a is not None and body.image_b is not None and not any(stored):
        images, boxes = (body.image_a, body.image_b), (body.box_a, body.box_b)
        faces = load_pair(images, boxes, detect=body.detect, detector=service.catalog.detector())
        return faces, pair_method(query, service.settings.model_dir, body.recogniser)
    if body.image is not None and body.gallery and body.face_id and not any((*pair, body.recogniser)):
        row = (gallery := service.gallery(body.gallery)).newest()
        detector = service.catalog.detector(row.detector)
        probe = load_face(body.image, detect=body.detect, box=body.box, detector=detector)
        return (probe, gallery.face(body.face_id)), query.method(
            lambda: service.catalog.recipe(row).recogniser
        )
    raise invalid_option("Give image_a and image_b, or image, gallery and face_id, whose recogniser is used.")


def _as_data(why: Alignment | MatchExplanation, faces: tuple[Face, Face]) -> schemas.Explanation:
    fields: dict[str, Any]
    if isinstance(why, Alignment):
        images, fields = [face.crop for face in faces], {"algorithm": why.algorithm, "energy": why.energy}
    else:
        regions = [schemas.Region(box=Rectangle.around(box), weight=weight) for box, weight in why.regions]
        images, fields = [why.probe, why.reference], dict(why.verdict, algorithm=CASCADE, regions=regions)
    probe, reference = (f"data:image/png;base64,{base64.b64encode(encode_png(i)).decode()}" for i in images)
    return schemas.Explanation(probe=probe, reference=reference, mapping=why.mapping.tolist(), **fields)
