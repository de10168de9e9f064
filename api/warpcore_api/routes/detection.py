"""Finding faces without naming them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from warpcore import detect
from warpcore.gallery.public import preview
from warpcore.results import Detections
from warpcore_api import schemas
from warpcore_api.bodies import documented, reader
from warpcore_api.service import ServiceDep

router = APIRouter(tags=["recognition"])


@router.post("/v1/detect", openapi_extra=documented(schemas.DetectFaces))
async def detect_faces(
    body: Annotated[schemas.DetectFaces, Depends(reader(schemas.DetectFaces))], service: ServiceDep
) -> Detections:
    """Find the usable faces in an image, largest first. There may be none."""
    return await service.compute(
        detect, body.image, signatures=body.signatures, recogniser=body.recogniser, settings=service.settings
    )


@router.post(
    "/v1/preview",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
    openapi_extra=documented(schemas.Preview),
)
async def preview_image(
    body: Annotated[schemas.Preview, Depends(reader(schemas.Preview))], service: ServiceDep
) -> Response:
    """A small upright JPEG of an image. Divide a box by the `Image-Scale` header to draw it there."""
    jpeg, scale = await service.compute(preview, body.image)
    return Response(jpeg, media_type="image/jpeg", headers={"image-scale": str(scale)})
