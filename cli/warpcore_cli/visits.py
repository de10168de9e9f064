"""`warpcore visits` and `warpcore visitors`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from warpcore_cli import output
from warpcore_cli.common import Json, Server, open_backend

if TYPE_CHECKING:
    from warpcore.results import UnknownVisitor

app = typer.Typer(help="See, enroll and dismiss unknown visitors.", no_args_is_help=True)

Visitor = Annotated[str, typer.Argument(help="An id from `warpcore visitors list`.")]


def visits(
    gallery: str,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="today, yesterday, 2026-03-01 or 2026-03-01T08:30.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Likewise. A day is included.")] = None,
    identity: Annotated[str | None, typer.Option(help="Only this person's.")] = None,
    camera: Annotated[str | None, typer.Option(help="Only this camera's.")] = None,
    decision: Literal["match", "no_match", "not_live"] | None = None,
    daily: Annotated[
        bool, typer.Option("--daily", help="Each person's first and last time of each day.")
    ] = False,
    timezone: Annotated[
        str | None, typer.Option(help="Such as Europe/Berlin; by default this machine's.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List who came to a gallery's cameras, and when.

    Example: warpcore visits staff --since 2026-03-01 --daily --csv > march.csv
    """
    from warpcore.gallery import visit_lists

    if as_csv and as_json:
        raise typer.BadParameter("Choose either --csv or --json.")
    if daily and decision:
        raise typer.BadParameter("--daily counts only matches, so it takes no --decision.")
    opened, zone = open_backend(server).gallery(gallery), visit_lists.zone_named(timezone)
    which: dict[str, Any] = {"since": since, "until": until, "identity": identity, "camera": camera}
    which["timezone"] = timezone
    if daily:
        found: Any = opened.attendance(**which)
        columns, rows = visit_lists.DAY_COLUMNS, [visit_lists.day_row(day) for day in found.days]
    else:
        pages = visit_lists.pages(opened.visits, decision=decision, **which)
        found = {"visits": [visit for page in pages for visit in page]}
        columns, rows = (
            visit_lists.VISIT_COLUMNS,
            [visit_lists.visit_row(one, zone) for one in found["visits"]],
        )
    if as_json:
        output.show_json(found)
    elif as_csv:
        sys.stdout.writelines(visit_lists.as_csv(columns, [rows]))
    else:
        output.show_table([column.capitalize() for column in columns], rows)


def delete_visits(
    gallery: str,
    until: Annotated[str, typer.Option(metavar="WHEN", help="A time, or the last day to erase.")],
    timezone: Annotated[str | None, typer.Option(help="By default this machine's.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Erase the visits up to a day, with their pictures and waiting notices.

    Example: warpcore gallery delete-visits staff --until 2026-02-28
    """
    deleted = open_backend(server).gallery(gallery).delete_visits(until=until, timezone=timezone)
    output.show_json({"deleted": deleted}) if as_json else output.say(f"Visits erased: {deleted}.")


@app.command("list")
def list_visitors(gallery: str, server: Server = None, as_json: Json = False) -> None:
    """List the unknown visitors, the newest first, and the members whom they resemble.

    Example: warpcore visitors list staff
    """
    opened = open_backend(server).gallery(gallery)
    found = list((page := opened.unknown_visitors(limit=1000)).visitors)
    while page.next:
        found += (page := opened.unknown_visitors(limit=1000, after=page.next)).visitors
    if as_json:
        output.show_json({"visitors": found})
    elif found:
        output.show_table(("Visitor", "Visits", "First", "Last", "Cameras", "Resembles"), map(_row, found))
    else:
        output.say("There are none. They are kept only by a watcher that has WARPCORE_UNKNOWN_VISITOR_DAYS.")


@app.command()
def image(
    gallery: str,
    visitor: Visitor,
    out: Annotated[Path, typer.Option("-o", "--output", dir_okay=False, help="The PNG file to write.")],
    server: Server = None,
) -> None:
    """Save a visitor's best picture.

    Example: warpcore visitors image staff 00000000002a -o who.png
    """
    picture = open_backend(server).gallery(gallery).visitor_image(visitor)
    out.touch(0o600)
    out.write_bytes(picture)


@app.command()
def enroll(
    gallery: str,
    visitor: Visitor,
    identity: str,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="They are none of the members whom they resemble.")
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Enroll a visitor's picture under a new name or a member's. Their visits get that name.

    Example: warpcore visitors enroll staff 00000000002a "Ada Lovelace"
    """
    face = open_backend(server).gallery(gallery).enroll_visitor(visitor, identity, confirm=confirm)
    output.show_json(face) if as_json else output.say(
        f"Enrolled as {face.identity}, with the face {face.face_id}."
    )


@app.command()
def dismiss(gallery: str, visitor: Visitor, server: Server = None) -> None:
    """Erase a visitor's picture.

    Example: warpcore visitors dismiss staff 00000000002a
    """
    open_backend(server).gallery(gallery).dismiss_visitor(visitor)


def _row(visitor: "UnknownVisitor") -> tuple[object, ...]:
    times = (f"{time.astimezone():%Y-%m-%d %H:%M}" for time in (visitor.first_seen, visitor.last_seen))
    members = ", ".join(member.identity for member in visitor.resembles)
    return visitor.id, visitor.visits, *times, ", ".join(visitor.cameras), members
