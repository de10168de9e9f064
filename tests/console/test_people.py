"""In Chromium: who photos are filed under, and correcting that."""

import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import button, choose, upload
from tests.console.pages import approve, delete, dialog, enrolled, photo
from tests.photos import encode, people_zip, portrait, zipped

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["README.txt", "all/Zoë/1.png", "all/Bob/1.png"], {"Zoë": 1, "Bob": 1}),
        (["Ann.png", "Bob.png", "Cy.png"], {"Ann": 1, "Bob": 1, "Cy": 1}),
    ],
)
def test_a_folder_names_its_people_whatever_was_typed(visit, api, gallery, orl, tmp_path, files, expected):
    for person, name in enumerate(files):
        (path := tmp_path / "team" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"text" if name.endswith(".txt") else encode(portrait(orl[3 * person, 0])))
    page = visit(api, f"/#/galleries/{gallery}")
    page.get_by_label("Name", exact=True).fill("left over")
    choose(button(page, "Choose folder"), tmp_path / "team")
    expect(page.locator(".plan .name").first).to_be_visible()
    assert sorted(page.locator(".plan .name").all_inner_texts()) == sorted(expected)
    assert enrolled(api, gallery) == {}
    approve(page)
    expect(page.locator(".plan")).to_have_count(0)
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    assert enrolled(api, gallery) == expected
    assert sorted(page.locator(".added bdi").all_inner_texts()) == sorted(expected)
    expect(page.locator(".tile .name")).to_have_text(sorted(expected))


def test_an_unzipped_export_keeps_its_names_and_metadata(visit, api, gallery, orl, tmp_path):
    path, face = f"/v1/galleries/{gallery}", {"identity": "A/B: C", "metadata": '{"desk": 4}'}
    api.client.post(f"{path}/faces", data=face, files={"image": encode(portrait(orl[0, 0]))})
    zipfile.ZipFile(io.BytesIO(api.client.get(f"{path}/export").content)).extractall(tmp_path / "export")
    api.client.delete(f"{path}/faces", params={"identity": face["identity"]}).raise_for_status()
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose folder"), tmp_path / "export")
    expect(page.locator(".plan .name")).to_have_text(["A/B: C"])
    approve(page)
    expect(page.locator(".tile .name")).to_have_text(["A/B: C"])
    assert api.client.get(f"{path}/faces").json()["faces"][0]["metadata"] == {"desk": 4}


def test_a_typed_name_outlasts_a_refused_photo(visit, api, people, orl):
    page = visit(api, f"/#/galleries/{people}")
    (name := page.get_by_label("Name", exact=True)).fill("son 1")
    expect(page.locator("datalist option")).to_have_attribute("value", "person 1")
    name.fill("Ada")
    choose(button(page, "Choose photos or zip"), upload("IMG_1.png", b"text"))
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    expect(name).to_have_value("Ada")
    choose(button(page, "Choose photos or zip"), photo(orl, 1, name="IMG_2.png"))
    expect(page.get_by_text(f"Added to Ada in the gallery {people}")).to_be_visible()
    expect(page.locator(".batch").get_by_role("note")).to_contain_text("Ada resembles person 1")
    expect(name).to_have_value("")


def test_a_typed_name_does_not_outlast_the_choice_of_a_face(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    (name := page.get_by_label("Name", exact=True)).fill("Ada")
    choose(button(page, "Choose photos or zip"), photo(orl, 0, 1))
    button(page, "Choose a face").click()
    expect(dialog(page)).to_contain_text(f"enrolled as Ada in the gallery {gallery}")
    button(page, "Face 1").click()
    expect(page.locator(".tile .name")).to_have_text(["Ada"])
    expect(name).to_have_value("")


def test_the_layout_of_an_upload_is_corrected_in_its_preview(visit, api, gallery, orl):
    names = {"Team/Ann.png": 0, "Team/Bob.png": 3, "Other/Cy.png": 6}
    archive = zipped({name: encode(portrait(orl[person, 0])) for name, person in names.items()})
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose photos or zip"), upload("all.zip", archive))
    page.get_by_label("Layout").select_option("Each folder is a person")
    expect(page.locator(".plan .name")).to_have_text(["Team", "Other"])
    page.get_by_label("Layout").select_option("Each file is a person")
    expect(page.locator(".plan .name")).to_have_text(["Ann", "Bob", "Cy"])
    approve(page)
    expect(page.locator(".batch .badge")).to_have_text(["Finished"])
    assert enrolled(api, gallery) == {"Ann": 1, "Bob": 1, "Cy": 1}
    jobs = api.client.get("/v1/jobs", params={"gallery": gallery}).json()["jobs"]
    assert [job["state"] for job in jobs] == ["done", "cancelled", "cancelled"]


def test_people_are_renamed_merged_and_given_faces(visit, api, people):
    def ask(person, action, name, confirm):
        page.locator(".tile", has_text=person).click()
        button(page, action).first.click()
        page.get_by_label("New name").fill(name)
        button(page, confirm).click()

    page = visit(api, f"/#/galleries/{people}")
    ask("person 0", "Rename or merge", "Ada", "Rename")
    expect(page.locator(".tile .name")).to_have_text(["Ada", "person 1", "person 2"])
    ask("person 1", "Rename or merge", "Ada", "Rename")
    expect(dialog(page).locator(".side img")).to_have_count(2)
    assert len(enrolled(api, people)) == 3
    button(page, "Merge").click()
    expect(page.locator(".tile .name")).to_have_text(["Ada", "person 2"])
    ask("Ada", "Move face", "person 2", "Move")
    expect(button(page, "Move face")).to_have_count(1)
    assert enrolled(api, people) == {"Ada": 1, "person 2": 2}


def test_a_double_click_in_a_review_settles_at_most_one_finding_and_only_after_a_look(
    visit, api, people, orl
):
    for person in range(3):
        rest.enroll(api.client, people, portrait(orl[person, 0])[4:, 4:], f"twin {person}", detect=True)
    page = visit(api, f"/#/galleries/{people}")
    button(page, "Review").click()
    expect(findings := page.locator(".finding")).to_have_count(3)
    button(page, "Merge into person 1").click()
    expect(dialog(page).locator(".side .name")).to_have_text(["twin 1", "person 1"])
    expect(dialog(page).locator(".side img")).to_have_count(2)
    expect(confirm := button(page, "Merge")).to_be_enabled()
    confirm.dispatch_event("click", {"detail": 2})  # the second half of a slow double click
    expect(confirm).to_be_enabled()
    assert len(enrolled(api, people)) == 6
    confirm.dblclick()
    expect(findings).to_have_count(2)
    assert len(enrolled(api, people)) == 5

    button(findings.filter(has_text="twin 0"), "Not the same person").click()
    button(page, "They are different").click()
    expect(findings).to_have_count(1)
    button(findings.locator(".tile", has_text="twin 2"), "Remove this photo").click()
    button(dialog(page), "Delete").click()
    expect(page.get_by_text("Nothing looks wrong")).to_be_visible()
    assert enrolled(api, people) == {"person 0": 1, "person 1": 2, "person 2": 1, "twin 0": 1}
    expect(page.locator("main .tile")).to_have_count(4)
    button(page, "Close").click()
    button(page, "Review").click()
    expect(page.get_by_text("Nothing looks wrong")).to_be_visible()


def test_a_person_whom_a_colleague_has_renamed_is_neither_deleted_nor_brought_back(visit, api, people, orl):
    page = visit(api, f"/#/galleries/{people}")
    page.locator(".tile").first.click()
    expect(button(page, "Move face")).to_be_visible()
    renaming = {"identity": "person 0", "name": "Ada"}
    api.client.patch(f"/v1/galleries/{people}/identities", json=renaming).raise_for_status()
    delete(page, "Delete person")
    expect(dialog(page).get_by_role("alert")).to_contain_text("Look for them as Ada")
    button(page, "Cancel").click()
    expect(page.locator("dialog")).to_have_count(1)
    choose(button(page, "Add photos"), photo(orl, 0, shot=2))
    expect(dialog(page).get_by_role("alert").last).to_contain_text("Look for them as Ada")
    button(page, "Close").click()
    expect(page.locator(".tile .name")).to_have_text(["Ada", "person 1", "person 2"])
    assert enrolled(api, people) == {"Ada": 1, "person 1": 1, "person 2": 1}


def test_a_deletion_needs_a_second_look_and_cannot_seem_cancelled(visit, api, people):
    page, held = visit(api, f"/#/galleries/{people}"), []
    page.locator(".tile").first.click()
    assert button(page, "Delete person").evaluate(
        "control => (control.click(), document.querySelector('.destroy').disabled)"
    )
    deletion = re.compile(r"/faces\?identity=[^&]*$")
    page.route(deletion, lambda route: held.append(route))
    with page.expect_request(deletion):
        button(dialog(page), "Delete").click()
    expect(button(page, "Cancel")).to_be_disabled()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    held[0].continue_()
    expect(page.locator(".tile .name")).to_have_text(["person 1", "person 2"])


def test_identify_keeps_its_gallery_and_never_swaps_an_unknown_one(visit, api, gallery):
    api.client.put("/v1/galleries/0-first").raise_for_status()
    page = visit(api, f"/#/identify/{gallery}")
    expect(page.get_by_label("Gallery")).to_have_value(gallery)
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("link", name="Identify").click()
    expect(page.get_by_label("Gallery")).to_have_value(gallery)
    page.goto(f"{api.url}/#/identify/missing")
    expect(page.get_by_role("alert")).to_have_text("There is no gallery named missing.")
    api.client.delete("/v1/galleries/0-first")


def test_an_upload_waits_for_approval_through_a_reload_and_is_sent_once(visit, api, people, orl):
    page, uploads = visit(api, f"/#/galleries/{people}"), []
    page.on("request", lambda request: request.url.endswith("/imports") and uploads.append(request))
    choose(button(page, "Choose photos or zip"), upload("two.zip", people_zip(orl, [2, 3], [1])))
    lines = ["person 21 photoAlready enrolled", "person 31 photoNew"]
    expect(page.locator(".plan .line")).to_have_text(lines)
    page.reload()
    expect(page.locator(".plan .line")).to_have_text(lines)
    approve(page)
    expect(page.locator(".tile")).to_have_count(4)
    assert len(uploads) == 1


def test_an_upload_with_the_wrong_names_is_cancelled_and_enrolls_nobody(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose photos or zip"), photo(orl, 0, name="IMG_4821.png"))
    expect(page.locator(".plan .name")).to_have_text(["IMG_4821"])
    button(page, "Cancel").click()
    expect(page.locator(".batch .badge")).to_have_text(["Cancelled"])
    assert [job["state"] for job in api.client.get(f"/v1/jobs?gallery={gallery}").json()["jobs"]] == [
        "cancelled"
    ]
    assert enrolled(api, gallery) == {}


def test_two_photos_with_one_file_name_are_both_enrolled(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose photos or zip"), [photo(orl, 0, shot=n, name="Ada.png") for n in (0, 2)])
    approve(page)
    expect(page.get_by_text("2 enrolled, 0 already there, 0 failed")).to_be_visible()
    assert enrolled(api, gallery) == {"Ada": 2}


def test_editing_details_keeps_a_colleagues_changes_and_long_numbers(visit, api, people):
    def colleague_sets(**details):
        fields = {"identity": "person 0", "metadata": details}
        api.client.patch(f"/v1/galleries/{people}/identities", json=fields).raise_for_status()

    def stored():
        return api.client.get(f"/v1/galleries/{people}/identities").json()["identities"][0]["metadata"]

    page, badge = visit(api, f"/#/galleries/{people}"), 12345678901234567
    expect(tile := page.locator(".tile").first).to_be_visible()
    colleague_sets(desk=4, badge=badge, tags=["a"])
    tile.click()
    expect(dialog(page)).to_contain_text(f"badge {badge}")
    button(page, "Edit details").click()
    (values := page.get_by_label("Value")).first.fill("5")
    button(page, "Add a detail").click()
    page.keyboard.type("phone")
    values.last.fill("007")
    colleague_sets(desk=4, badge=badge, tags=["a"], team="<i>red</i>")
    button(page, "Save").click()
    expect(dialog(page)).to_contain_text("team <i>red</i>")
    assert stored() == {"desk": 5, "badge": badge, "tags": ["a"], "team": "<i>red</i>", "phone": "007"}

    button(page, "Edit details").click()
    values.first.fill("6")
    values.nth(1).fill(str(badge + 2))
    colleague_sets(desk=7, badge=badge)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("someone else has set desk to 7")
    assert stored() == {"desk": 7, "badge": badge}
    button(page, "Save").click()
    expect(dialog(page)).to_contain_text("desk 6")
    assert stored() == {"desk": 6, "badge": badge + 2}


def test_a_face_gets_details(visit, api, people):
    page = visit(api, f"/#/galleries/{people}")
    page.locator(".tile").first.click()
    button(page, "Face details").click()
    page.get_by_label("Value").fill("<i>door</i>")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_have_text("Each value needs a name beside it.")
    expect(button(page, "Save")).to_be_focused()
    page.get_by_label("Detail", exact=True).fill("camera")
    button(page, "Save").click()
    expect(dialog(page).locator(".details")).to_have_text("camera <i>door</i>")
    faces = api.client.get(f"/v1/galleries/{people}/faces").json()["faces"]
    assert [face["metadata"] for face in faces] == [{"camera": "<i>door</i>"}, {}, {}]
