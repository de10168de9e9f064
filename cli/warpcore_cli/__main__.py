"""`python -m warpcore_cli`."""

from warpcore_cli.main import run

run()
