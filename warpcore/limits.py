"""The library shares its limits with the client, where they are written."""

from warpcore_client.limits import *  # noqa: F403
