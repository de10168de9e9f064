"""Tables, messages and progress bars. What users named is always printed as plain text.

rich is imported on first use, so that `--help` is quick.
"""

import contextlib
import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

    from warpcore.results import Rectangle

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_GAP = "   "


def _console(**options: Any) -> "Console":
    from rich.console import Console

    return Console(**options)


def _plain(value: object) -> str:
    """Show control characters, which a file name may hold, instead of sending them to the terminal."""
    text = f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def say(message: str, *, aside: bool = False) -> None:
    """Print a line; an aside goes to standard error, so that it never mixes with results."""
    print(_plain(message), file=sys.stderr if aside else sys.stdout, flush=True)


def box(place: "Rectangle") -> str:
    """Return a box as options take it."""
    return ",".join(str(value) for _, value in place)


def show_json(value: Any) -> None:
    """Print results, or anything that holds them, as JSON."""
    print(json.dumps(value, indent=2, default=lambda result: result.model_dump(mode="json")))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. rich takes a millisecond for each row, so it only folds one that is too wide."""
    lines = [list(headers), *([_plain(value) for value in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    whole = sum(widths) + len(_GAP) * (len(widths) - 1)
    if sys.stdout.isatty() and whole > shutil.get_terminal_size().columns:
        _fold(headers, lines[1:])
        return
    padded = [
        _GAP.join(c + " " * (w - _width(c)) for c, w in zip(line, widths, strict=True)) for line in lines
    ]
    rule = "─" if (sys.stdout.encoding or "").lower().startswith("utf") else "-"
    print("\n".join(line.rstrip() for line in (padded[0], rule * whole, *padded[1:])), flush=True)


def _fold(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    _console().print(table)


@contextlib.contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Any]:
    """Show a bar on a terminal, and give a function that takes rich's `advance`, `completed` or `total`."""
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    console = _console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True) as progress:
        task = progress.add_task(label, total=total)
        yield lambda **change: progress.update(task, **change)
