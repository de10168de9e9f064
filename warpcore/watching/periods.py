"""Stretches of time as users name them: by days and times in their own zone."""

import contextlib
import math
import zoneinfo
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, TypeAlias

from warpcore.errors import invalid_option

When: TypeAlias = datetime | date | str

_DAYS_AGO = {"today": 0, "yesterday": 1}


class Period(NamedTuple):
    """From `since` up to `until`, in seconds since 1970. Without a zone, this machine's holds."""

    since: float
    until: float
    zone: zoneinfo.ZoneInfo | None

    @classmethod
    def of(cls, since: When | None, until: When | None, timezone: str | None) -> "Period":
        """Read a period. A day as `until` is included."""
        zone = zone_named(timezone)
        return cls(
            -math.inf if since is None else _seconds("since", since, zone, days_on=0),
            math.inf if until is None else _seconds("until", until, zone, days_on=1),
            zone,
        )


def zone_named(timezone: str | None) -> zoneinfo.ZoneInfo | None:
    """Return a time zone. None stands for this machine's, here as in `datetime`."""
    try:
        return None if timezone is None else zoneinfo.ZoneInfo(timezone)
    except (LookupError, ValueError, OSError):
        raise invalid_option("timezone: give a name such as Europe/Berlin or UTC.") from None


def _seconds(option: str, when: When, zone: zoneinfo.ZoneInfo | None, days_on: int) -> float:
    try:
        moment = _parse(when, zone) if isinstance(when, str) else when
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days_on), time())
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError, OSError):
        examples = "today, yesterday, 2026-03-01, 2026-03-01T08:30 or 2026-03-01T07:30:00Z"
        raise invalid_option(f"{option}: give a day or a time, such as {examples}.") from None


def _parse(text: str, zone: zoneinfo.ZoneInfo | None) -> datetime | date:
    if text in _DAYS_AGO:
        return datetime.now(zone).date() - timedelta(_DAYS_AGO[text])
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text)
    return datetime.fromisoformat(text)
