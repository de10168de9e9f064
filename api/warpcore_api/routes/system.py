"""What the service offers, and how it is doing."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from warpcore.errors import UnavailableError
from warpcore.gallery.public import ALGORITHMS, CASCADE, CASCADE_SUMMARY, Options, weakness
from warpcore_api import schemas
from warpcore_api.service import ServiceDep

router = APIRouter(tags=["system"])


@router.get("/v1/algorithms")
def list_algorithms() -> schemas.Algorithms:
    fields = Options.model_json_schema()["properties"]
    papers = [
        schemas.AlgorithmInfo(
            name=row.name,
            summary=row.summary,
            options={name: fields[name] | {"default": default} for name, default in row.defaults.items()},
        )
        for row in ALGORITHMS.values()
    ]
    cascade = schemas.AlgorithmInfo(name=CASCADE, summary=CASCADE_SUMMARY, options={})
    return schemas.Algorithms(default=CASCADE, algorithms=[cascade, *papers])


@router.get("/healthz")
async def health() -> schemas.Health:
    """The process answers."""
    return schemas.Health()


@router.get("/readyz")
def readiness(service: ServiceDep) -> schemas.Readiness:
    """The database answers and, in a cluster, a worker is alive."""
    recipe = service.galleries.check()
    if not (workers := service.runner.workers()):
        raise UnavailableError("no_workers", "No worker is running, or Redis cannot be reached.")
    return schemas.Readiness(
        mode="cluster" if service.settings.redis_url else "embedded",
        workers=workers,
        detector=recipe.detector,
        recogniser=recipe.recogniser.name,
        model=recipe.recogniser.digest,
        notice=weakness(recipe.recogniser.name, recipe.detector),
        key_required=bool(service.settings.api_key),
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: ServiceDep) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
