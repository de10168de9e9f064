"""The library shares its results with the client, where they are written."""

from warpcore_client.results import *  # noqa: F403
