"""In Chromium: keys and the audit trail."""

import pytest
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import button, choose
from tests.console.pages import dialog, photo, table, unlocked
from tests.photos import portrait
from tests.servers import Api

pytestmark = pytest.mark.slow


def test_a_key_is_made_used_and_revoked_and_the_trail_says_who_and_which(visit, data_dir, orl):
    with Api(data_dir=data_dir, api_key="sesame") as api:
        for name in ("staff", "other"):
            api.client.put(f"/v1/galleries/{name}")
        rest.enroll(api.client, "staff", portrait(orl[0, 0]), "Ada", detect=True).raise_for_status()
        admin = unlocked(visit(api, permissions=["clipboard-read"]), "sesame")
        expect(admin.locator(".previews img")).to_be_visible()
        admin.get_by_role("link", name="Access").click()
        button(admin, "New key").click()
        admin.get_by_label("Name", exact=True).fill("(door)")
        admin.get_by_label("identify:").check()
        dialog(admin).get_by_label("staff").check()
        expect(admin.get_by_label("All, also future ones")).not_to_be_checked()
        button(admin, "Create").click()
        expect(admin.get_by_role("alert")).to_have_text(
            "A key's name must not be empty, or begin with a bracket."
        )
        admin.get_by_label("Name", exact=True).fill("<b>door</b>")
        button(admin, "Create").click()
        button(admin, "Copy").click()
        expect(button(admin, "Copied")).to_be_visible()
        key = admin.evaluate("navigator.clipboard.readText()")
        button(admin, "Close").click()

        door = unlocked(visit(api), key)
        views = ["Identify", "Many photos", "Compare", "Kiosk", "API"]
        expect(door.locator("nav a:visible")).to_have_text(views)
        expect(door.get_by_label("Gallery").locator("option")).to_have_text(["staff"])
        choose(button(door, "Choose photo"), photo(orl, 0))
        expect(door.get_by_role("heading", name="Face 1: Ada")).to_be_visible()
        assert {event["outcome"] for event in api.client.get("/v1/audit").json()["events"]} <= {
            "ok",
            "failed",
        }

        button(admin, "Revoke").click()
        button(dialog(admin), "Delete").click()
        trail = admin.get_by_role("region", name="Audit trail")
        expect((lines := trail.locator(".line")).first).to_contain_text("Revoke key: <b>door</b>")
        expect(lines.filter(has_text="Identify: Ada")).to_contain_text("by <b>door</b>")
        expect(lines.filter(has_text="Show image")).to_have_count(0)
        trail.get_by_label("Events").select_option("Pictures viewed")
        expect(lines).to_contain_text(["Show image: Ada"])
        trail.get_by_label("Events").select_option("Everything")
        trail.get_by_label("By key").fill("DOOR")
        expect(lines.locator("p")).to_have_text(["Identify: Ada"])
        [row] = table(button(trail, "Download"))
        assert (row["key"], row["action"], row["identities"]) == ("<b>door</b>", "identify", "Ada")
        trail.get_by_label("To", exact=True).fill("2020-01-01")
        expect(trail.get_by_text("No such events")).to_be_visible()

        door.reload()
        expect(dialog(door).get_by_role("alert")).to_have_text("That key was refused.")
        button(admin, "Lock").click()
        expect(button(admin, "Unlock")).to_be_visible()
        admin.close()
        door.close()
