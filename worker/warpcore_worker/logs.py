"""Logs as one JSON object a line. They hold no names, file names, metadata or pixels."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from warpcore.errors import UnavailableError


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip(),
        }
        failure = _describe(record.exc_info[1]) if record.exc_info and record.exc_info[1] else {}
        return json.dumps(line | failure | getattr(record, "fields", {}))


def _describe(error: BaseException) -> dict[str, Any]:
    """An exception's type and place. Its message might quote personal data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "at": [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames],
    }


def configure_logging() -> None:
    """Send the logs of this process to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("warpcore").setLevel(logging.INFO)


def log_failure(logger: logging.Logger, error: BaseException, **fields: Any) -> None:
    """Log an exception that nobody else will see."""
    if isinstance(error, UnavailableError):
        logger.warning(error.message, extra={"fields": {"code": error.code} | fields})
    else:
        logger.error("unexpected failure", exc_info=error, extra={"fields": fields})
