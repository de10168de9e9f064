"""Reaching the Redis server."""

import logging
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from warpcore.errors import InputError

_log = logging.getLogger("warpcore.redis")


def verified(url: str) -> str:
    """Make a `rediss://` URL check the server's certificate and name, unless it says otherwise.

    Left to itself, Celery's connection checks neither.
    """
    if (parts := urlsplit(url)).scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    options.setdefault("ssl_check_hostname", str(options["ssl_cert_reqs"] != "none").lower())
    return parts._replace(query=urlencode(options)).geturl()


def connect(url: str) -> redis.Redis:
    """Return a client that fails at once, since its callers have their own ways to recover."""
    return redis.Redis.from_url(
        verified(url),
        socket_timeout=3,
        socket_connect_timeout=2,
        max_connections=10_000,
        retry=Retry(NoBackoff(), 1),
    )


def check_server(url: str) -> None:
    """Refuse Redis Cluster. A server that cannot be reached may come later, so that is only logged."""
    try:
        with connect(url) as client:
            clustered = client.info("cluster").get("cluster_enabled")
    except redis.ResponseError as error:  # a Cluster refuses to select any database but 0
        clustered = "cluster mode" in str(error)
    except redis.RedisError as error:
        _log.warning(f"Redis cannot be reached: {error}", extra={"fields": {"code": "redis_unavailable"}})
        return
    if clustered:
        raise InputError(
            "invalid_setting",
            "WARPCORE_REDIS_URL names a Redis Cluster, which Celery cannot use. Name a single Redis server.",
        )
