"""Write the passwords, URLs and API key of a deployment into a folder. Existing secrets are kept."""

import argparse
import os
import secrets
from pathlib import Path


def write(path: Path, text: str) -> None:
    """Replace a file in one step, so that a crash cannot leave half a password."""
    partial = path.with_name(f".{path.name}")
    with partial.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def secret(path: Path, prefix: str = "") -> str:
    """Return the secret in a file, first making one up if there is none."""
    if not path.exists():
        write(path, prefix + secrets.token_hex(24))
    return path.read_text().strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--postgres", default="postgres:5432", metavar="HOST:PORT")
    parser.add_argument("--redis", default="redis:6379", metavar="HOST:PORT")
    given = parser.parse_args()

    os.umask(0o077)
    (folder := given.folder).mkdir(parents=True, exist_ok=True)
    secret(folder / "warpcore_api_key")
    secret(folder / "warpcore_webhook_secret", "whsec_")  # 48 hex digits are also base64
    postgres, redis = secret(folder / "postgres_password"), secret(folder / "redis_password")
    write(folder / "warpcore_database_url", f"postgresql://warpcore:{postgres}@{given.postgres}/warpcore")
    write(folder / "warpcore_redis_url", f"redis://:{redis}@{given.redis}/0")
    write(folder / "redis.conf", f"requirepass {redis}\n")


if __name__ == "__main__":
    main()
