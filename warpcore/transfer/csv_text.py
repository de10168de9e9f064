"""Writing CSV that a spreadsheet shows and does not run."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some programs take the full-width forms too


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text is always quoted, since a spreadsheet may also split at `;` or a tab."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    csv.writer(file, lineterminator="\n").writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_SIGNS) else cell
