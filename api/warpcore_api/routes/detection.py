"""Finding faces without naming them."""

from typing import Annotated

from fastapi import APIRouter, Depends

from warpcore.results import Detections
from warpcore.search.detect import detect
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
