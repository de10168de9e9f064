"""The `warpcore` command: its subcommands, and how errors end it."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from warpcore.errors import UnavailableError, WarpcoreError
from warpcore_cli import access, evaluate, faces, galleries, models, people, services, sorting, visits, watch
from warpcore_cli.common import EXTRA_OPTIONS

# Plain help text: rich alone would take most of the time allowed for `--help`.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        typer.echo(importlib.metadata.version("warpcore"))
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def main(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Face recognition by dense 2D image warping.

    \b
    Examples:
      warpcore enroll staff photos/
      warpcore identify staff door.jpg
      warpcore serve

    Exit codes: 0 done; 1 some files failed, or --check found no match; 2 bad input; 3 unavailable.
    """


app.command()(faces.enroll)
app.command()(faces.detect)
for _command in (faces.identify, faces.verify, faces.explain):
    app.command(context_settings=EXTRA_OPTIONS)(_command)
app.command()(sorting.group)
app.command()(sorting.write_xmp)
app.command()(sorting.review)
app.command(context_settings=EXTRA_OPTIONS)(watch.watch)
app.command()(services.serve)
app.command()(services.worker)
app.command(context_settings=EXTRA_OPTIONS)(evaluate.evaluate)
app.command()(models.train)
app.command()(visits.visits)
app.add_typer(visits.app, name="visitors")
galleries.app.command("delete-visits")(visits.delete_visits)
app.add_typer(galleries.app, name="gallery")
app.add_typer(people.app, name="people")
app.add_typer(access.app, name="keys")
app.command()(access.audit)
_models = typer.Typer(help="Download or rebuild models.", no_args_is_help=True)
_models.command()(models.fetch)
_models.command("fit-papers")(evaluate.fit)
app.add_typer(_models, name="models")


def run() -> None:
    """Run the command line. A user's mistake ends in one line, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's script
    # Collecting garbage among the libraries' many objects slows the start and the exit.
    atexit.register(gc.freeze)
    gc.set_threshold(50_000)
    try:
        app(prog_name="warpcore")
    except (WarpcoreError, OSError) as error:
        from warpcore_cli import output

        code, message = getattr(error, "code", "file_error"), str(error)
        output.say(f"Error: {message}", aside=True)
        if "--json" in sys.argv:
            output.show_json({"error": {"code": code, "detail": message}})
        sys.exit(3 if isinstance(error, UnavailableError) else 2)
