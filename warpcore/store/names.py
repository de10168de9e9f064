"""The store checks names as the client does, with the code that is written there."""

from warpcore_client.names import *  # noqa: F403
