"""The command that watches a camera."""

import signal
import sys
import threading
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpcore_cli import output
from warpcore_cli.common import Server, open_backend, split_options, without_none
from warpcore_cli.faces import Rate, Threshold

if TYPE_CHECKING:
    from warpcore.results import Visit

_UNNAMED = {"no_match": "(unknown)", "not_live": "(not live)"}


def watch(
    arguments: Annotated[list[str], typer.Argument(metavar="GALLERY [SOURCE]")],
    camera: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The name in the visits; by default the host's or file's."),
    ] = None,
    liveness: Annotated[str, typer.Option(help="off, passive or challenge.")] = "passive",
    every: Annotated[float, typer.Option(help="Seconds between the frames that are looked at.")] = 0.2,
    false_match_rate: Rate = None,
    threshold: Threshold = None,
    server: Server = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON when a visit is decided, and when it ends.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print no visits, so that a service's output holds no names.")
    ] = False,
) -> None:
    """Watch a camera or a video file, and print a line for each visit.

    SOURCE is an rtsp:// or http:// address, a device or a file. Other users of a computer can read a command
    line, so leave out an address with a password and set WARPCORE_CAMERA_URL instead.

    Example: warpcore watch staff rtsp://192.168.1.20/live --camera door

    Example: warpcore watch staff /dev/video0 --json
    """
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    backend = open_backend(server)
    from warpcore.settings import Settings

    plain, extra = split_options(arguments)
    if len(plain) == 1 and (address := Settings().camera_url):
        plain.append(address.get_secret_value())
    if len(plain) != 2:
        raise typer.BadParameter("Give a gallery and one source.")
    options: dict[str, Any] = extra | without_none(
        {"false_match_rate": false_match_rate, "threshold": threshold}
    )
    options |= {"camera": camera, "liveness": liveness, "every": every, "stop": stop, "on_prompt": _show}
    for visit in backend.gallery(plain[0]).watch(plain[1], **options):
        if quiet:
            continue
        if as_json:
            print(visit.model_dump_json())
        elif not visit.end:
            output.say(_line(visit))
        sys.stdout.flush()


def _show(prompt: str | None) -> None:
    if prompt:
        output.say(f"Prompt: {prompt}", aside=True)


def _line(visit: "Visit") -> str:
    when = f"{visit.start.astimezone():%Y-%m-%d %H:%M:%S}"
    if visit.position is not None:
        minutes, seconds = divmod(round(visit.position, 1), 60)
        when = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:04.1f}"
    who = f"{visit.identity}  {visit.score:.4f}" if visit.identity else _UNNAMED[visit.decision]
    return f"{when}  {visit.camera}  {who}"
