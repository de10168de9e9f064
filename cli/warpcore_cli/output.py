"""Tables, messages and progress bars. What users named is always printed as plain text.

rich is imported on first use, so that `--help` is quick.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from warpcore.results import Rectangle


def _console(**options: Any) -> "Console":
    from rich.console import Console

    return Console(**options)


def _plain(value: object) -> "Text":
    """Show control characters, which a file name may hold, instead of sending them to the terminal."""
    from rich.text import Text

    text = f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)
    return Text(
        "".join(
            ascii(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" or "\ud800" <= c <= "\udfff" else c
            for c in text
        )
    )


def say(message: str, *, aside: bool = False) -> None:
    """Print a line; an aside goes to standard error, so that it never mixes with results."""
    _console(stderr=aside, soft_wrap=True).print(_plain(message))


def box(place: "Rectangle") -> str:
    """Return a box as options take it."""
    return ",".join(str(value) for _, value in place)


def show_json(value: Any) -> None:
    """Print results, or anything that holds them, as JSON."""
    print(json.dumps(value, indent=2, default=lambda result: result.model_dump(mode="json")))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    console = _console()
    (console if console.is_terminal else _console(width=1000)).print(table)


@contextlib.contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Any]:
    """Show a bar on a terminal, and give a function that takes rich's `advance`, `completed` or `total`."""
    from rich.progress import MofNCompleteColumn, Progress

    console = _console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(label, total=total)
        yield lambda **change: progress.update(task, **change)
