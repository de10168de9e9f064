"""Visits and attendance as tables, with times that a spreadsheet reads."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from warpcore.results import AttendedDay, Visit, VisitPage
from warpcore.transfer.csv_text import write_rows
from warpcore.watching.periods import zone_named as zone_named

VISIT_COLUMNS: Sequence[str] = ("start", "end", "timezone", "camera", "decision", "identity", "score", "id")
DAY_COLUMNS: Sequence[str] = ("day", "identity", "first", "last", "timezone", "visits")


def pages(visits: Callable[..., VisitPage], **query: Any) -> Iterator[list[Visit]]:
    """Yield all that a gallery's `visits` lists for a query."""
    yield (page := visits(limit=1000, **query)).visits
    while page.next:
        yield (page := visits(limit=1000, **query | {"after": page.next})).visits


def visit_row(visit: Visit, zone: tzinfo | None) -> Sequence[object]:
    """Return a visit's cells, with its times in a zone or else in this machine's."""
    start, end = visit.start.astimezone(zone), visit.end and _clock(visit.end.astimezone(zone))
    score = None if visit.score is None else round(visit.score, 4)
    return _clock(start), end, _offset(start), visit.camera, visit.decision, visit.identity, score, visit.id


def day_row(day: AttendedDay) -> Sequence[object]:
    """Return a day's cells."""
    return str(day.day), day.identity, _clock(day.first), _clock(day.last), _offset(day.first), day.visits


def as_csv(columns: Sequence[str], pages: Iterable[Iterable[Sequence[object]]]) -> Iterator[str]:
    """Yield a table's text, one page of rows at a time."""
    for number, rows in enumerate(pages):
        write_rows(text := io.StringIO(), columns, rows)
        yield text.getvalue().partition("\n")[2] if number else text.getvalue()


def _clock(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def _offset(time: datetime) -> str:
    offset = f"{time:%z}"
    return f"UTC{offset[:3]}:{offset[3:5]}"
