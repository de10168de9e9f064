"""Finding a data set's images and reading its lists."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from warpcore.evaluation.samples import data_error
from warpcore_client.sources.files import IMAGE_SUFFIXES, walk


def images(folder: Path) -> list[Path]:
    """List the images at any depth, with numbers in their numeric order: s2 comes before s10."""
    if not folder.is_dir():
        raise data_error(f"{folder} is not a folder.")
    try:
        return sorted(
            (p for p in walk(folder) if p.suffix.lower() in {*IMAGE_SUFFIXES, ".raw"}), key=_natural
        )
    except OSError as error:
        raise data_error(f"Cannot read {error.filename}: {error.strerror}.") from None


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each line's place, for messages, and its fields. Empty lines and # comments are left out.

    A line's fields are separated by tabs, semicolons or commas, or failing those by spaces.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise data_error(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise data_error(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        place, separator = f"{path}, line {number}", next((mark for mark in "\t;," if mark in line), " ")
        try:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise data_error(f"{place}: {error}.") from None
        if (fields := [field.strip() for field in fields if field.strip()]) and not line.startswith("#"):
            yield place, fields


def _natural(path: Path) -> list[list[int | str]]:
    return [
        [int(run) if k % 2 else run for k, run in enumerate(re.split(r"(\d+)", part))] for part in path.parts
    ]
