"""Threads or Celery."""

from warpcore.catalog import Catalog
from warpcore.execution.threads import ThreadRunner
from warpcore.execution.work import Runner


def choose_runner(catalog: Catalog) -> Runner:
    """Return Celery if the settings name a Redis server, else threads."""
    if not (url := catalog.settings.redis_url):
        return ThreadRunner(catalog)
    from warpcore_worker.runner import CeleryRunner  # an embedded start does not wait for Celery to load

    return CeleryRunner(url.get_secret_value(), catalog.database.id)
