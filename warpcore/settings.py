"""Configuration, read from `WARPCORE_*` environment variables."""

import base64
import contextlib
import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import platformdirs
from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from warpcore.errors import InputError, explain_invalid

PATH_PREFIX = r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?$"
_SCHEMES = {
    "database_url": ("postgresql://", "postgres://", "postgresql+", "sqlite:///"),
    "redis_url": ("redis://", "rediss://"),
    "webhook_url": ("https://", "http://"),
    "mqtt_url": ("mqtt://", "mqtts://"),
}
_CENTURY = 36_500  # days


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    """Where data lives and how much work is taken on. docs/operations.md lists the variables."""

    model_config = SettingsConfigDict(env_prefix="WARPCORE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("warpcore"))
    model_dir: Path = Field(default_factory=lambda given: given["data_dir"] / "models")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    api_key: SecretStr | None = None
    camera_url: SecretStr | None = None
    path_prefix: str = Field("", pattern=PATH_PREFIX)
    allowed_origins: Annotated[tuple[str, ...], NoDecode] = ()
    threads: int = Field(default_factory=usable_cores, ge=1)
    descriptor_cache_mb: int = Field(1024, ge=0)  # for each gallery
    precompile: bool = True
    max_requests: int = Field(128, ge=1)
    max_imports: int = Field(16, ge=1)
    deadline_seconds: float = Field(3600, gt=0)
    silence_seconds: float = Field(20, gt=0)
    job_seconds: float = Field(3600, gt=0)
    audit_days: float = Field(365, gt=0)
    visit_days: float = Field(90, gt=0, le=_CENTURY)
    unknown_visitor_days: float = Field(0, ge=0)  # 0 keeps none
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = Field(None, validate_default=True)
    mqtt_url: SecretStr | None = None
    mqtt_discovery: str = Field("homeassistant", pattern=r"^[\w-]+(/[\w-]+)*$")  # or "off"
    shutdown_seconds: int = Field(20, ge=0)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(_secrets_dir=os.environ.get("WARPCORE_SECRETS_DIR") or None, **values)
        except ValidationError as error:
            named = (e | {"loc": [f"WARPCORE_{e['loc'][0]}".upper()]} for e in error.errors())
            raise InputError("invalid_setting", explain_invalid(named)) from None

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _origins(cls, given: Any) -> tuple[str, ...]:
        listed = given.replace(",", " ").split() if isinstance(given, str) else given
        origins = tuple(origin.rstrip("/").lower() for origin in listed)
        if not all(re.fullmatch(r"[a-z][a-z0-9+.-]*://[a-z0-9._:\[\]-]+", origin) for origin in origins):
            raise ValueError("must be origins such as https://app.example.com, separated by commas")
        return origins

    @field_validator(*_SCHEMES)
    @classmethod
    def _known_scheme(cls, url: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        schemes = _SCHEMES[str(field.field_name)]
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError(f"must be a URL that starts with {schemes[0]}")
        return url

    @field_validator("webhook_url", "mqtt_url")
    @classmethod
    def _receiver(cls, url: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        if not url:
            return None
        with contextlib.suppress(ValueError):  # its message would quote a part of the password
            parts = urlsplit(url.get_secret_value())
            if field.field_name == "mqtt_url" and not re.fullmatch(r"[\w./-]*", unquote(parts.path)):
                raise ValueError
            if parts.hostname and parts.port != 0 and not parts.fragment:
                return url
        raise ValueError("must be a valid URL; in a password, write signs such as / and # as %2F and %23")

    @field_validator("webhook_secret")
    @classmethod
    def _signing_secret(cls, secret: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        if field.data.get("webhook_url") and len(_signing_key(secret)) < 24:
            raise ValueError(
                "is needed to sign webhooks. Make one with `echo whsec_$(openssl rand -base64 32)`"
            )
        return secret

    @property
    def webhook_key(self) -> bytes:
        """The bytes that sign webhooks."""
        return _signing_key(self.webhook_secret)


def _signing_key(secret: SecretStr | None) -> bytes:
    try:
        return base64.b64decode(
            (secret.get_secret_value() if secret else "").removeprefix("whsec_"), validate=True
        )
    except ValueError:
        return b""
