"""In Chromium: searching and grouping many photos at once."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.console.browser import button, choose, upload
from tests.console.pages import dialog, enrolled, photo, shots, table
from tests.photos import encode, zipped

pytestmark = pytest.mark.slow


def test_a_zip_is_searched_filtered_downloaded_and_kept(visit, api, people, orl):
    files = {
        "=pair.png": photo(orl, 0, 2)["buffer"],
        "day/one.png": photo(orl, 1)["buffer"],
        "wall.png": encode(0 * orl[0, 0]),
    }
    page = visit(api, f"/#/photos/{people}")
    choose(button(page, "Choose photos or zip"), upload("party.zip", zipped(files)))
    button(page, "Who is in each?").click()
    expect(page.locator(".line", has_text="wall.png")).to_contain_text("No face")
    expect(page.locator(".line canvas")).to_have_count(3)
    page.get_by_label("Person").select_option(label="person 2 (1)")
    expect(page.locator(".line > bdi")).to_have_text(["=pair.png"])
    rows = table(button(page, "Download list"))
    assert {(row["file"], row["identity"]) for row in rows} == {("'=pair.png", f"person {n}") for n in (0, 2)}
    with page.expect_download() as download:
        button(page, "Download photos").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"=pair.png": files["=pair.png"]}
    button(page, "Show =pair.png").click()
    expect(dialog(page).locator(".box bdi")).to_have_text(["person 0", "person 2"])
    button(page, "Close").click()

    page.get_by_role("link", name="Compare").click()
    page.get_by_role("link", name="Many photos").click()
    expect(page.locator(".line canvas")).to_have_count(3)
    page.get_by_label("Strictness").select_option("Strict: 0.1%")
    expect(page.locator(".line")).to_have_count(0)
    button(page, "Show that result").click()
    expect(page.get_by_label("Strictness")).to_have_value("")
    expect(page.locator(".line")).to_have_count(3)


def test_only_the_faces_shown_are_enrolled_and_never_unannounced(visit, api, people, orl):
    page = visit(api, f"/#/photos/{people}")
    choose(button(page, "Choose photos or zip"), files := shots(orl, 4, 16))
    button(page, "Group by person").click()
    expect(page.locator(".group canvas")).to_have_count(14)
    page.reload()
    expect(page.get_by_text("Choose the same photos again")).to_be_visible()
    choose(button(page, "Choose photos or zip"), [photo(orl, 7)])
    expect(page.get_by_text("The last result is for other photos")).to_be_visible()
    choose(button(page, "Choose photos or zip"), files[::-1])
    expect(page.locator(".group canvas")).to_have_count(14)
    assert len(table(button(page, "Download list"))) == 16

    page.locator(".group .tile").first.click()
    enroll = button(page, f"Enroll 13 faces in {people}")
    (name := page.get_by_label("Name", exact=True)).fill(" ")
    enroll.click()
    expect(page.get_by_role("alert")).to_contain_text("A name must not be empty")
    name.fill(" person 1")
    enroll.click()
    expect(dialog(page)).to_contain_text(f"The gallery {people} already has person 1")
    expect(dialog(page).locator(".side").last.locator("img")).to_be_visible()
    button(dialog(page), "Cancel").click()
    name.fill("Ada")
    enroll.click()
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    expect(page.get_by_text(f"Added to Ada in the gallery {people}")).to_be_visible()
    assert enrolled(api, people) == {"person 0": 1, "person 1": 1, "person 2": 1, "Ada": 13}


def test_a_first_gallery_is_created_without_losing_the_groups(visit, api, orl):
    page = visit(api, "/#/compare")
    page.route(
        "**/v1/galleries", lambda route: route.fulfill(json={"galleries": []})
    )  # others share the service
    page.get_by_role("link", name="Many photos").click()
    expect(page.get_by_text("There is no gallery yet")).to_be_visible()
    choose(button(page, "Choose photos or zip"), shots(orl, 1, 2))
    button(page, "Group by person").click()
    page.get_by_label("Name", exact=True).fill("Ada")
    button(page, "New gallery").click()
    page.get_by_placeholder("such as staff").fill("console-first")
    button(page, "Create").click()
    button(page, "Enroll 2 faces in console-first").click()
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    assert enrolled(api, "console-first") == {"Ada": 2}
    api.client.delete("/v1/galleries/console-first").raise_for_status()
