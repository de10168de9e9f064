"""What the commands share. Nothing heavy is imported here, so that `--help` is quick."""

from collections.abc import Sequence

import typer

EXTRA_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}
"""Context settings for a command that passes unknown `--name value` arguments to the algorithm."""


def split_options(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separate plain arguments from `--name value`, `--name=value`, `--flag` and `--no-flag`."""
    plain: list[str] = []
    options: dict[str, str] = {}
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith("--"):
            plain.append(argument)
            continue
        name, equals, value = argument[2:].partition("=")
        if not equals and _is_flag(name.removeprefix("no-")):
            said = rest.pop(0) if rest and rest[0].lower() in ("true", "false") else None
            name, value = name.removeprefix("no-"), said or str(not name.startswith("no-")).lower()
        elif not equals:
            value = rest.pop(0) if rest else ""
        options[name.replace("-", "_")] = value
    return plain, options


def parse_options(arguments: Sequence[str]) -> dict[str, str]:
    """Return the algorithm's options from a command's extra arguments."""
    plain, options = split_options(arguments)
    if plain:
        raise typer.BadParameter(f"Unexpected argument {plain[0]!r}.")
    return options


def _is_flag(name: str) -> bool:
    from warpcore.algorithms.options import Options

    return name in Options.model_fields and Options.model_fields[name].annotation is bool
