"""`python -m warpcore_cli`."""

from warpcore_cli.main import run

if __name__ == "__main__":  # a spawned worker process imports this module too
    run()
