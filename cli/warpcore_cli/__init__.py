"""The `warpcore` command."""
