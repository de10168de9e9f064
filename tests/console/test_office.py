"""In Chromium: keys, the audit trail, many photos at once, and the live camera."""

import pytest
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import button, choose, upload
from tests.console.pages import dialog, enrolled, photo
from tests.photos import encode, portrait
from tests.servers import Api

pytestmark = pytest.mark.slow


def test_a_new_key_sees_only_what_it_can_use_until_it_is_revoked(visit, data_dir, orl):
    def unlocked(key, path):
        page = visit(api, path)
        page.get_by_label("API key", exact=True).fill(key)
        button(page, "Unlock").click()
        return page

    with Api(data_dir=data_dir, api_key="sesame") as api:
        for name in ("staff", "other"):
            api.client.put(f"/v1/galleries/{name}")
        rest.enroll(api.client, "staff", portrait(orl[0, 0]), "Ada", detect=True).raise_for_status()
        admin = unlocked("sesame", "/#/access")
        button(admin, "New key").click()
        admin.get_by_label("Name", exact=True).fill("<b>door</b>")
        admin.get_by_label("identify:").check()
        admin.get_by_label("Galleries", exact=True).fill("staff")
        button(admin, "Create").click()
        kiosk = unlocked(admin.get_by_label("Copy the key now").input_value(), "/")
        button(admin, "Close").click()

        expect(kiosk.locator("nav a:visible")).to_have_text(["Identify", "Many photos", "Compare", "API"])
        expect(kiosk.get_by_label("Gallery").locator("option")).to_have_text(["staff"])
        choose(button(kiosk, "Choose photo"), photo(orl, 0))
        expect(kiosk.get_by_role("heading", name="Face 1: Ada")).to_be_visible()
        assert "forbidden" not in [event["outcome"] for event in api.client.get("/v1/audit").json()["events"]]

        button(admin, "Revoke").click()
        button(dialog(admin), "Delete").click()
        lines = admin.get_by_role("region", name="Audit trail").locator(".line")
        expect(lines.first).to_contain_text("revoke key")
        expect(lines.filter(has_text="identify")).to_contain_text("<b>door</b>")
        kiosk.reload()
        expect(dialog(kiosk).get_by_role("alert")).to_have_text("That key was refused.")
        button(admin, "Lock").click()
        expect(button(admin, "Unlock")).to_be_visible()
        admin.close()
        kiosk.close()


def test_a_gallery_on_the_weaker_recogniser_is_upgraded(visit, data_dir, models_dir, orl):
    with Api(data_dir=data_dir, model_dir=models_dir) as api:
        api.client.put("/v1/galleries/old", json={"recogniser": "codebook"}).raise_for_status()
        rest.enroll(api.client, "old", portrait(orl[0, 0]), "Ada", detect=True).raise_for_status()
        page = visit(api, "/#/galleries/old")
        button(page, "Upgrade").click()
        expect(page.get_by_text("1 face · sface recogniser")).to_be_visible()
        expect(page.locator(".tile img")).to_be_visible()
        expect(button(page, "Upgrade")).to_have_count(0)
        page.close()


def test_many_photos_are_searched(visit, api, people, orl):
    page = visit(api, f"/#/photos/{people}")
    files = [photo(orl, 0, 2, name="pair.png"), upload("wall.png", encode(0 * orl[0, 0]))]
    choose(button(page, "Choose photos"), files)
    button(page, "Who is in each?").click()
    expect(page.locator(".line", has_text="wall.png")).to_contain_text("No face")
    assert sorted(page.locator(".line .match").all_inner_texts()) == ["person 0", "person 2"]


def test_a_group_is_named_and_enrolled_without_the_faces_left_out(visit, api, gallery, orl):
    page = visit(api, f"/#/photos/{gallery}")
    files = [upload(f"{n}.png", encode(portrait(orl[1, 0])[3 * n :, 3 * n :])) for n in range(3)]
    choose(button(page, "Choose photos"), [*files, photo(orl, 7)])
    button(page, "Group by person").click()
    expect(page.locator(".group canvas")).to_have_count(3)
    page.get_by_label("2.png").uncheck()
    page.get_by_label("Name", exact=True).fill("Ada")
    button(page, "Enroll").click()
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    assert enrolled(api, gallery) == {"Ada": 2}


def test_the_live_camera_names_a_face_and_is_then_switched_off(visit, api, people):
    page = visit(api, f"/#/identify/{people}")
    button(page, "Live").click()
    expect(dialog(page).locator(".box")).to_contain_text("person 1")
    track = page.locator("video").evaluate_handle("video => video.srcObject.getTracks()[0]")
    button(page, "Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert track.evaluate("track => track.readyState") == "ended"


def test_strictness_moves_the_bar_and_a_click_after_typing_counts(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), photo(orl, 0))
    normal = (note := page.get_by_text("A match needs")).inner_text()
    page.get_by_label("Strictness").select_option("Strict: 0.1%")
    expect(note).not_to_have_text(normal)
    assert note.inner_text() > normal
    page.get_by_label("Candidates").fill("2")
    expect(page.locator(".candidate")).to_have_count(2)
    page.locator(".candidate").first.click()
    expect(dialog(page).get_by_role("heading")).to_have_text("person 0")


def test_a_person_gets_more_photos_and_details(visit, api, people, orl):
    page = visit(api, f"/#/galleries/{people}")
    page.locator(".tile").first.click()
    choose(button(page, "Add photos"), photo(orl, 0, shot=2))
    expect(button(page, "Move face")).to_have_count(2)
    button(page, "Edit details").click()
    page.get_by_label("As JSON").fill('{"desk": "<i>4</i>"}')
    with page.expect_response("**/identities?*"):
        button(page, "Save").click()
    page.locator(".tile").first.click()
    expect(dialog(page)).to_contain_text("desk <i>4</i>")
