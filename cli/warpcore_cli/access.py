"""`warpcore keys` and `warpcore audit`."""

from typing import Annotated, Any

import typer

import warpcore
from warpcore_cli import output
from warpcore_cli.common import Backend, Json, Server, connect

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    name: str,
    scope: Annotated[list[str], typer.Option(help="identify, enroll, read, delete or admin; repeatable.")],
    gallery: Annotated[list[str] | None, typer.Option(help="Repeatable; by default all galleries.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2030-01-31T18:00Z.")] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make a key and print it. It is never shown again.

    Example: warpcore keys create kiosk --scope identify --gallery staff
    """
    scopes: Any = scope  # checked where the key is made
    made = _galleries(server).keys.create(name, scopes, galleries=gallery or None, expires=expires)
    if as_json:
        output.show_json(made)
    else:
        output.say(f"Made the key with the id {made.id}. Keep it now; it is not shown again.", aside=True)
        output.say(made.key)


@app.command("list")
def list_keys(server: Server = None, as_json: Json = False) -> None:
    """List the keys, without their secrets.

    Example: warpcore keys list
    """
    keys = _galleries(server).keys.list()
    if as_json:
        output.show_json({"keys": keys})
        return
    rows = ((k.id, k.name, " ".join(k.scopes), " ".join(k.galleries or ["(all)"]), k.expires) for k in keys)
    output.show_table(("Id", "Name", "Scopes", "Galleries", "Expires"), rows)


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID")], server: Server = None, as_json: Json = False
) -> None:
    """End a key, on every replica at once.

    Example: warpcore keys revoke 5f0c2a9e41d7b386
    """
    _galleries(server).keys.revoke(key_id)
    output.show_json({"revoked": key_id}) if as_json else output.say("Revoked.")


def audit(
    gallery: Annotated[str | None, typer.Option(help="Only this gallery's events.")] = None,
    after: Annotated[str | None, typer.Option(metavar="ID", help="Begin after this event.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Show the audit trail, oldest first.

    Example: warpcore audit --gallery staff
    """
    page = _galleries(server).trail.events(after=after, limit=limit, gallery=gallery)
    if as_json:
        output.show_json(page)
        return
    rows = (
        (
            e.id,
            f"{e.time:%F %T}",
            e.key,
            e.action,
            e.gallery,
            e.subject or " ".join(e.face_ids),
            e.outcome,
            e.count,
        )
        for e in page.events
    )
    output.show_table(("Id", "Time (UTC)", "Key", "Action", "Gallery", "Of", "Outcome", "Count"), rows)
    if page.next:
        output.say(f"There is more: add --after {page.next}", aside=True)


def _galleries(server: str | None) -> Backend:
    return connect(server) if server else warpcore.Galleries.open()
