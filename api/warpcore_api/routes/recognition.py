"""Identify, verify and explain."""

import base64
import functools
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from warpcore import Alignment, Face, load_face, warp
from warpcore.errors import invalid_option
from warpcore.explanation import MatchExplanation, draw
from warpcore.gallery.pairs import Comparer
from warpcore.gallery.public import (
    CASCADE,
    CompareFields,
    IdentifyFields,
    Options,
    VerifyFields,
    encode_png,
    load_pair,
    parse_query,
)
from warpcore.results import Identification, Job, Rectangle, Verdict
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.callers import caller
from warpcore_api.service import GalleryDep, IdempotencyKey, Service, ServiceDep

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
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Rank the gallery's identities for every face in the images."""
    reply = await service.search(
        id, body.image, body.options | {"detect": body.detect}, body.wait, idempotency_key
    )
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

    def run() -> Verdict:
        comparer, faces = _uploaded(body, body.options, service)
        return comparer.verify(faces, (body.image_a, body.image_b))

    return await service.compute_for(_purpose(body.options), run)


@router.post(
    "/v1/galleries/{id}/verify", openapi_extra=documented(schemas.VerifyIdentity, VerifyFields, Options)
)
async def verify_identity(
    gallery: GalleryDep,
    body: Annotated[schemas.VerifyIdentity, Depends(reader(schemas.VerifyIdentity))],
    service: ServiceDep,
) -> Verdict:
    """Say whether an image shows an enrolled identity."""
    run = functools.partial(
        gallery.verify, body.image, body.identity, detect=body.detect, box=body.box, **body.options
    )
    # An identity may have many faces, so even a cheap algorithm can take long.
    return await service.compute_for(_purpose(body.options, warping="long"), run)


@router.post(
    "/v1/explain",
    response_model=None,
    responses={200: {"model": schemas.Explanation, "content": {"image/png": {}}}},
    openapi_extra=documented(schemas.Explain, CompareFields, Options),
)
async def explain(
    body: Annotated[schemas.Explain, Depends(reader(schemas.Explain))], service: ServiceDep
) -> Response:
    """Draw the warp, with the local similarity or, for `cascade`, what the score rests on."""
    client = caller.get()
    client.gallery, client.face_ids = body.gallery, [body.face_id] if body.face_id else []
    client.grant.require("read" if body.gallery else "identify", gallery=body.gallery)
    fields = body.options | {"algorithm": body.algorithm}
    parse_query(fields, CompareFields)

    def run() -> Response:
        comparer, faces = _explained(body, fields, service)
        options = {
            name: value for name, value in body.options.items() if name not in VerifyFields.model_fields
        }
        why = warp(*faces, body.algorithm, **options) if comparer.query.warping else comparer.explain(faces)
        if body.format == "png":
            return Response(draw(why), media_type="image/png")
        return Response(_as_data(why, faces).model_dump_json(), media_type="application/json")

    return await service.compute_for(_purpose(fields, "pictures", "pictures"), run)


def _purpose(options: dict[str, Any], cascade: str | None = None, warping: str | None = None) -> str | None:
    """Choose the pool for comparing faces. Costly options have one to themselves."""
    if not (method := parse_query(options, VerifyFields).warping):
        return cascade
    return "costly" if method.algorithm.is_costly(method.options) else warping


def _uploaded(body: Any, options: dict[str, Any], service: Service) -> tuple[Comparer, tuple[Face, Face]]:
    comparer = Comparer.of(service.settings.model_dir, options, body.recogniser)
    images, boxes = (body.image_a, body.image_b), (body.box_a, body.box_b)
    return comparer, load_pair(images, boxes, detect=body.detect, detector=comparer.detector)


def _explained(
    body: schemas.Explain, options: dict[str, Any], service: Service
) -> tuple[Comparer, tuple[Face, Face]]:
    stored, pair = (body.image, body.gallery, body.face_id), (body.image_a, body.image_b)
    if None not in pair and not any(stored):
        return _uploaded(body, options, service)
    if body.image is not None and body.gallery and body.face_id and not any((*pair, body.recogniser)):
        comparer = (gallery := service.reachable().gallery(body.gallery)).comparer(options)
        probe = load_face(body.image, detect=body.detect, box=body.box, detector=comparer.detector)
        return comparer, (probe, gallery.face(body.face_id))
    raise invalid_option("Give image_a and image_b, or image, gallery and face_id, whose recogniser is used.")


def _data_url(pixels: Any) -> str:
    return f"data:image/png;base64,{base64.b64encode(encode_png(pixels)).decode()}"


def _as_data(why: Alignment | MatchExplanation, faces: tuple[Face, Face]) -> schemas.Explanation:
    fields: dict[str, Any]
    if isinstance(why, Alignment):
        images, fields = [face.crop for face in faces], {"algorithm": why.algorithm, "energy": why.energy}
    else:
        regions = [schemas.Region(box=Rectangle.around(box), weight=weight) for box, weight in why.regions]
        images, fields = [why.probe, why.reference], dict(why.verdict, algorithm=CASCADE, regions=regions)
        fields |= {"summary": why.summary, "highlighted": _data_url(why.highlighted)}
    probe, reference = map(_data_url, images)
    return schemas.Explanation(probe=probe, reference=reference, mapping=why.mapping.tolist(), **fields)
