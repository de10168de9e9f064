"""Configuration, read from `WARPCORE_*` environment variables."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Where data lives and how much work is taken on. docs/operations.md lists the variables."""

    model_config = SettingsConfigDict(env_prefix="WARPCORE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("warpcore"))
    model_dir: Path = Field(default_factory=lambda given: given["data_dir"] / "models")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    api_key: SecretStr | None = None
