"""The console in Chromium. Probes are enrolled photos, so that no test depends on the model's scores."""

import re
import zipfile

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import PHONE, button, choose, upload
from tests.console.pages import approve, best, delete, dialog, enrolled, photo, searches_become_jobs
from tests.photos import encode, people_zip, portrait, zipped
from tests.servers import Api

pytestmark = pytest.mark.slow
pillow_heif.register_heif_opener()

MARKUP = '<img src=x onerror="alert(1)"><b>Zoë</b> & a/b?c=#+%'


def tab_to(control):
    expect(control).to_be_visible()
    for _ in range(60):
        if control.evaluate("element => element === document.activeElement"):
            return control.page.keyboard
        control.page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}.")


def test_a_name_with_markup_stays_text_from_enrollment_to_deletion(visit, api, orl):
    page = visit(api)
    page.get_by_label("New gallery").fill("console-markup")
    button(page, "Create").click()
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    choose(button(page, "Choose photos or zip"), [photo(orl, 0), photo(orl, 0, shot=2)])
    expect(page.locator(".tile .name")).to_have_text([MARKUP])
    expect(page.locator(".tile img")).to_be_visible()
    assert enrolled(api, "console-markup") == {MARKUP: 2}

    page.get_by_role("link", name="Identify a photo").click()
    choose(button(page, "Choose photo"), photo(orl, 0))
    expect(best(page)).to_have_text([MARKUP])
    page.locator(".candidate").click()
    expect(dialog(page).get_by_role("heading")).to_have_text(MARKUP)
    expect(dialog(page).locator(".duo img").first).to_be_visible()
    expect(page.locator("img[src=x], b:has-text('Zoë')")).to_have_count(0)

    button(page, "Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_back()
    page.locator(".tile").click()
    delete(page, "Delete face")
    expect(button(page, "Delete face")).to_have_count(1)
    assert enrolled(api, "console-markup") == {MARKUP: 1}
    delete(page, "Delete person")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    delete(page, "Delete gallery")
    expect(page.get_by_role("heading", name="Galleries")).to_be_visible()
    assert api.client.get("/v1/galleries/console-markup").status_code == 404


def test_a_zip_is_imported_reported_paged_searched_and_exported(visit, api, gallery, orl):
    files = {f"{n} + &/a.png": encode(orl[n % 40, n // 40]) for n in range(50)} | {"x/<b>.jpg": b"text"}
    page = visit(api, f"/#/galleries/{gallery}")
    page.get_by_label("Ready crops").check()
    choose(button(page, "Choose photos or zip"), upload("people.zip", zipped(files)))
    approve(page)
    expect(page.locator(".failures li")).to_contain_text(["x/<b>.jpgThe file is not"])
    expect(page.get_by_text("50 enrolled, 0 already there, 1 failed")).to_be_visible()
    button(page, "Show more").click()
    expect(page.locator(".tile")).to_have_count(50)
    for query, names in (("17 +", ["17 + &"]), ("7 - &", [])):
        page.get_by_label("Find a person").fill(query)
        button(page, "Find").click()
        expect(page.locator(".tile .name")).to_have_text(names)
    expect(page.get_by_text("Nobody has that name")).to_be_visible()
    with page.expect_download() as download:
        button(page, "Export").click()
    with zipfile.ZipFile(download.value.path()) as export:
        assert sum(name.endswith(".png") for name in export.namelist()) == 50


def test_cancel_stops_an_import(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    with page.expect_response("**/imports") as accepted:
        choose(button(page, "Choose photos or zip"), upload("all.zip", people_zip(orl, range(40), range(10))))
    approve(page)
    expect(page.locator(".batch header .badge")).to_contain_text("of 400")
    button(page, "Cancel").click()
    expect(page.locator(".batch .badge")).to_have_text("Cancelled")
    assert api.client.get(accepted.value.headers["location"]).json()["state"] == "cancelled"


def test_photos_are_named_after_their_folder_or_file(visit, api, gallery, orl, tmp_path):
    files = {"A/1.png": (0, 0), "A/2020/2.png": (0, 2), "B/1.png": (2, 0), "B/.DS_Store": (3, 0)}
    for name, shot in files.items():
        (path := tmp_path / "people" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(portrait(orl[shot])))
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose folder"), tmp_path / "people")
    approve(page)
    expect(page.get_by_text("3 enrolled, 0 already there, 0 failed")).to_be_visible()
    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "C. D.png"));
            return transfer;
        }""",
        list(encode(portrait(orl[4, 0]))),
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    approve(page)
    expect(page.locator(".tile")).to_have_count(3)
    assert enrolled(api, gallery) == {"A": 2, "B": 1, "C. D": 1}


def test_the_chosen_face_of_a_group_in_a_zip_is_enrolled(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    archive = zipped({"team/Zoë.png": photo(orl, 0, 1)["buffer"]})
    choose(button(page, "Choose photos or zip"), upload("team.zip", archive))
    approve(page)
    button(page, "Choose a face").click()
    expect(boxes := dialog(page).locator(".box")).to_have_count(2)
    max(boxes.all(), key=lambda box: box.bounding_box()["x"]).click()
    expect(page.get_by_text("1 enrolled, 0 already there, 0 failed")).to_be_visible()
    [face] = api.client.get(f"/v1/galleries/{gallery}/faces").json()["faces"]
    assert face["box"]["x"] > portrait(orl[0, 0]).shape[1]


@pytest.mark.parametrize(("kind", "zoom"), [("JPEG", 1), ("WEBP", 1), ("HEIF", 1), ("WEBP", 9)])
def test_boxes_lie_on_the_faces_of_a_rotated_photo(visit, api, people, orl, kind, zoom):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = np.rot90(np.hstack([portrait(orl[2, 0]), portrait(orl[0, 0])]))
    data = encode(sideways.repeat(zoom, 0).repeat(zoom, 1), kind, exif=exif.tobytes(), quality=95)
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), upload("group", data))
    expect(best(page)).to_have_text(["person 2", "person 0"])
    expect(page.locator(".box")).to_have_count(2)
    frame = page.locator(".photo img").bounding_box()
    boxes = [box.bounding_box() for box in page.locator(".box").all()]
    centres = [(box["x"] + box["width"] / 2 - frame["x"]) / frame["width"] for box in boxes]
    assert centres == pytest.approx([0.25, 0.75], abs=0.05)


def test_the_webcam_identifies_and_is_then_switched_off(visit, api, people):
    page = visit(api, f"/#/identify/{people}")
    button(page, "Use webcam").click()
    track = page.locator("video").evaluate_handle("video => video.srcObject.getTracks()[0]")
    button(page, "Take photo").click()
    expect(best(page)).to_have_text(["person 1"])
    assert track.evaluate("track => track.readyState") == "ended"


def test_a_search_that_becomes_a_job_is_followed(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    searches_become_jobs(page)
    page.get_by_label("Algorithm").select_option("ctsdp")
    with page.expect_response("**/identify") as reply:
        choose(button(page, "Choose photo"), photo(orl, 2))
    assert reply.value.status == 202
    expect(best(page)).to_have_text(["person 2"])


def test_a_probe_that_the_browser_cannot_show_is_identified_and_a_bad_one_refused(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), upload("scan.tif", encode(portrait(orl[1, 0]), "TIFF")))
    expect(best(page)).to_have_text(["person 1"])
    expect(page.locator(".photo img")).to_be_visible()
    choose(button(page, "Choose photo"), upload("notes.jpg", b"text"))
    refusal = api.client.post(f"/v1/galleries/{people}/identify", files={"image": b"text"})
    expect(page.get_by_role("alert")).to_have_text(refusal.json()["detail"])


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_the_reference_moves_onto_the_probe(visit, api, gallery, orl, motion):
    probe, reference = (encode(orl[0, 0, 25:105, left : left + 80]) for left in (2, 10))
    fields = {"data": {"identity": "shifted", "detect": False}, "files": {"image": reference}}
    api.client.post(f"/v1/galleries/{gallery}/faces", **fields).raise_for_status()
    page = visit(api, f"/#/identify/{gallery}", reduced_motion=motion)
    page.evaluate(
        """() => {
            const original = requestAnimationFrame;
            window.animated = false;
            window.requestAnimationFrame = (step) => original((now) => ((animated = true), step(now)));
        }"""
    )
    page.get_by_label("Ready crops").check()
    page.get_by_label("Algorithm").select_option("ctsdp")
    choose(button(page, "Choose photo"), upload("probe.png", probe))
    page.locator(".candidate").click()
    expect(page.locator(".picture img").first).to_be_visible()

    def distance_to_probe(amount):
        page.get_by_label("Amount of warping").fill(amount)
        return page.evaluate(
            """() => {
                const [probe, warped] = [...document.querySelectorAll(".face")].map((picture) => {
                    const context = new OffscreenCanvas(64, 64).getContext("2d");
                    context.drawImage(picture, 0, 0, 64, 64);
                    return context.getImageData(0, 0, 64, 64).data;
                });
                return probe.reduce((sum, level, index) => sum + Math.abs(level - warped[index]), 0);
            }"""
        )

    assert distance_to_probe("100") < distance_to_probe("0") / 2
    assert page.evaluate("animated") == (motion == "no-preference")


@pytest.mark.parametrize("algorithm", ["cascade", "rigid"])
def test_a_candidate_is_explained_by_its_own_score_and_verdict(visit, api, gallery, orl, algorithm):
    for person in (0, 4):
        rest.enroll(api.client, gallery, portrait(orl[person, 0]), f"p{person}", detect=True)
    page = visit(api, f"/#/identify/{gallery}")
    page.get_by_label("Algorithm").select_option(algorithm)
    choose(button(page, "Choose photo"), photo(orl, 4))
    for place, verdict in enumerate(("Match", "No match")):
        score = (candidate := page.locator(".candidate").nth(place)).locator("strong").inner_text()
        candidate.click()
        expect(dialog(page).locator(".verdict strong")).to_have_text(score)
        expect(dialog(page).locator(".badge")).to_have_text(verdict)
        expect(dialog(page).locator(".lead")).to_be_visible()
        button(page, "Close").click()


def test_on_a_tie_the_explanation_says_what_the_list_says_and_leads_with_what_counts(visit, api, people, orl):
    rest.enroll(api.client, people, portrait(orl[1, 0]), "twin", detect=True).raise_for_status()
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), photo(orl, 1))
    expect(page.locator(".result .badge")).to_have_text("No match")
    expect(page.locator(".score.match")).to_have_count(0)
    page.locator(".candidate").first.click()
    expect(dialog(page).locator(".badge")).to_have_text("No match")
    expect(dialog(page)).to_contain_text("match about equally well")
    expect(dialog(page).locator(".lead")).to_contain_text("The score rests most on the")
    expect(dialog(page)).to_contain_text("Yellow marks the parts that count most")
    expect(dialog(page).locator("figcaption")).to_have_text(["Your photo", "Enrolled photo"])
    page.get_by_text("How the two faces line up").click()
    expect(dialog(page).locator("canvas")).to_be_visible()
    assert not re.search("probe|reference|deformation", dialog(page).inner_text(), re.IGNORECASE)
    with page.expect_download() as download:
        button(page, "Save picture").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_gallery_says_that_it_is_on_the_weaker_recogniser(visit, api, gallery):
    api.client.post(f"/v1/galleries/{gallery}/identities", json={"identity": "Ada"}).raise_for_status()
    page = visit(api, f"/#/galleries/{gallery}")
    expect(page.get_by_role("note")).to_contain_text("models fetch")
    expect(page.locator(".tile")).to_contain_text("No photo")


def test_compare_shows_each_algorithm_with_its_options(visit, api, orl):
    page = visit(api, "/#/compare")
    offered = [row["name"] for row in api.client.get("/v1/algorithms").json()["algorithms"]]
    expect(page.locator(".chip")).to_have_text(offered)
    page.get_by_role("checkbox", name="p2dw", exact=True).uncheck()
    photos = {"image_a": photo(orl, 0), "image_b": photo(orl, 0, shot=2)}
    for index, file in enumerate(photos.values()):
        choose(button(page, "Choose photo").nth(index), file)

    def shows(algorithm, **options):
        files = {name: file["buffer"] for name, file in photos.items()}
        verdict = api.client.post("/v1/verify", files=files, data={"algorithm": algorithm, **options}).json()
        expect(score := page.get_by_role("region", name=algorithm).locator(".verdict strong")).to_be_visible()
        assert float(score.inner_text()) == pytest.approx(verdict["score"], abs=0.001)

    for algorithm in ("cascade", "rigid", "ctsdp"):
        shows(algorithm)
    column = page.get_by_role("region", name="ctsdp")
    column.get_by_text("Options").click()
    column.get_by_label("features").select_option("sobel")
    shows("ctsdp", features="sobel")
    column.get_by_label("reverse").select_option("yes")
    button(column, "Explain").click()
    expect(dialog(page).get_by_text("First photo, bent to fit")).to_be_visible()
    button(page, "Close").click()

    choose(button(page, "Choose photo").last, photo(orl, 0, 1))
    button(column, "Choose a face").click()
    button(page, "Face 2").click()
    expect(page.locator(".verdict")).to_have_count(3)
    expect(button(page, "Change")).to_be_visible()
    expect(column.locator(".badge")).to_have_text("Uncalibrated")
    column.get_by_label("threshold").fill("0.999")
    expect(column.locator(".badge")).to_have_text("No match")
    button(page, "Change").click()
    button(page, "Face 1").click()
    expect(column.locator(".badge")).to_have_text("Match")


def test_the_key_is_asked_for_and_kept_for_the_tab(visit, data_dir, orl):
    key = "a-key-that-is-long-enough"
    with Api(data_dir=data_dir, api_key=key) as api:
        api.client.put("/v1/galleries/locked")
        api.client.post("/v1/galleries/locked/faces?identity=A", files={"image": encode(portrait(orl[0, 0]))})
        page = visit(api, "/#/galleries/locked")
        button(page, "Close").click()
        button(page, "Try again").click()
        page.get_by_label("API key", exact=True).fill("wrong ключ")
        button(page, "Unlock").click()
        expect(dialog(page).get_by_role("alert")).to_have_text("That key was refused.")
        page.get_by_label("API key", exact=True).fill(key)
        button(page, "Unlock").click()
        expect(page.locator(".tile img")).to_be_visible()
        page.reload()
        expect(page.locator(".tile img")).to_be_visible()
        assert page.evaluate("[sessionStorage.length, localStorage.length, document.cookie]") == [1, 0, ""]


def test_the_keyboard_is_enough(visit, api, people, orl):
    page = visit(api, f"/#/galleries/{people}")
    tab_to(page.locator(".tile").first).press("Enter")
    tab_to(button(page, "Delete person")).press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, "Delete person")).to_be_focused()
    assert len(enrolled(api, people)) == 3
    page.keyboard.press("Enter")
    tab_to(button(page, "Delete")).press("Enter")
    expect(page.locator(".tile .name")).to_have_text(["person 1", "person 2"])

    tab_to(page.get_by_role("link", name="Identify a photo")).press("Enter")
    expect(page.get_by_role("heading", name="Identify")).to_be_focused()
    with page.expect_file_chooser() as files:
        tab_to(button(page, "Choose photo")).press("Enter")
    files.value.set_files(photo(orl, 1))
    tab_to(candidate := page.locator(".candidate").first).press("Enter")
    expect(dialog(page).get_by_role("heading")).to_have_text("person 1")
    page.keyboard.press("Escape")
    expect(candidate).to_be_focused()


def test_no_view_scrolls_sideways_on_a_phone(visit, api, people, orl):
    def fits(selector):
        expect(page.locator(selector).first).to_be_visible()
        widths = page.locator("html, dialog").evaluate_all("all => all.map(element => element.scrollWidth)")
        assert max(widths) <= PHONE["width"], selector

    page = visit(api, viewport=PHONE, is_mobile=True, has_touch=True, color_scheme="dark")
    fits(".gallery")
    page.get_by_role("link", name=people).tap()
    files = [photo(orl, 4, name="W" * 150 + ".png"), upload("W" * 150, b"text")]
    choose(button(page, "Choose photos or zip"), files)
    approve(page)
    fits(".tile:has-text('WWW')")
    page.get_by_role("link", name="Identify a photo").tap()
    choose(button(page, "Choose photo"), photo(orl, 4))
    fits(".candidate")
    page.locator(".candidate").first.tap()
    fits(".duo")
    button(page, "Close").tap()
    page.get_by_role("link", name="Compare").tap()
    page.get_by_role("region", name="ctsdp").get_by_text("Options").tap()
    fits("details[open]")
    for view, selector in (
        ("Many photos", ".drop"),
        ("Kiosk", ".filters"),
        ("Visits", ".halves"),
        ("Access", ".line"),
    ):
        page.get_by_role("link", name=view).tap()
        fits(selector)


def test_the_api_docs_enroll_and_identify(visit, api, gallery, orl):
    page = visit(api, "/docs")

    def execute(operation, **fields):
        block = page.locator(f"#operations-{operation}")
        block.locator(".opblock-summary-control").click()
        button(block, "Try it out").click()
        for name, value in fields.items():
            block.get_by_placeholder(name, exact=True).fill(value)
        block.locator("input[type=file]").set_input_files(photo(orl, 0))
        with page.expect_response(re.compile("/v1/galleries/")) as reply:
            button(block, "Execute").click()
        assert reply.value.ok, reply.value.text()
        return reply.value.json()

    assert execute("faces-enroll", id=gallery, identity="A")["identity"] == "A"
    assert execute("recognition-identify", id=gallery)["results"][0]["candidates"][0]["identity"] == "A"
