"""The library shares its errors with the client, where they are written."""

from warpcore_client.errors import *  # noqa: F403
