"""In Chromium: what a person sees and can reach, on a desktop and on a phone."""

import pytest
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import PHONE, button, choose, upload
from tests.console.pages import best, crowd, delete, dialog, enrolled, photo
from tests.photos import encode, portrait

pytestmark = pytest.mark.slow

ON_A_PHONE = {"viewport": PHONE, "is_mobile": True, "has_touch": True}


def blank(orl):
    return upload("wall.png", encode(0 * portrait(orl[0, 0])))


def test_back_closes_one_dialog_at_a_time_and_then_leaves_the_gallery(visit, api, people):
    page = visit(api)
    page.get_by_role("link", name=people).click()
    (tile := page.locator("main .tile").first).click()
    button(page, "Rename or merge").click()
    for remaining in (1, 0):
        page.go_back()
        expect(page.locator("dialog")).to_have_count(remaining)
    expect(tile).to_be_focused()
    tile.click()
    button(page, "Close").click()
    expect(page.locator("dialog")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", name="Galleries")).to_be_visible()


def test_the_focus_stays_near_when_a_dialog_changes_what_opened_it(visit, api, people, orl):
    page = visit(api, f"/#/galleries/{people}")
    (tile := page.locator("main .tile", has_text="person 1")).click()
    choose(button(page, "Add photos"), photo(orl, 1, shot=2))
    expect(tile).to_contain_text("2 faces")
    delete(page, "Delete face")
    expect(button(page, "Delete face")).to_have_count(1)
    expect(page.locator("dialog :focus")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(tile).to_contain_text("1 face")
    expect(tile).to_be_focused()
    tile.click()
    delete(page, "Delete person")
    expect(page.locator(":focus .tile .name")).to_have_text(["person 0", "person 2"])


def test_a_click_that_begins_just_after_typing_counts(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), photo(orl, 0))
    page.locator(".candidate").first.hover()
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
    page.get_by_label("Candidates").fill("2")
    page.mouse.down()
    page.clock.run_for(5000)
    page.mouse.up()
    page.clock.resume()
    expect(dialog(page).get_by_role("heading")).to_have_text("person 0")
    expect(page.locator(".candidate")).to_have_count(2)


def test_a_near_miss_is_told_from_a_stranger(visit, api, people, orl):
    probe = photo(orl, 0, shot=2)
    found = rest.identify(api.client, people, probe["buffer"], detect=True).json()
    score = found["results"][0]["candidates"][0]["score"]
    page = visit(api, f"/#/identify/{people}")
    page.get_by_text("Options", exact=True).click()
    choose(button(page, "Choose photo"), probe)
    for gap, hints in ((0.01, 1), (0.1, 0)):
        page.get_by_label("Threshold", exact=True).fill(threshold := f"{score + gap:.3f}")
        expect(page.get_by_text(f"A match needs a score of {threshold}")).to_be_visible()
        expect(page.locator(".result .badge")).to_have_text("No match")
        expect(page.get_by_text("A near miss")).to_have_count(hints)


def test_messages_speak_of_what_the_page_shows(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    choose(button(page, "Choose photo"), blank(orl))
    expect(alert := page.get_by_role("alert")).to_contain_text("No face was found")
    choose(button(page, "Choose photo"), upload("shirt.png", encode(orl[0, 0, :40].repeat(4, 0))))
    expect(alert).to_have_text("No face was found. If the image is only a face, switch on Ready crops.")
    page.get_by_label("Candidates").fill("0")
    expect(alert).to_have_text("Candidates should be greater than or equal to 1.")
    page.get_by_role("link", name="Compare").click()
    choose(button(page.get_by_role("region", name="First photo"), "Choose photo"), photo(orl, 0))
    choose(button(page, "Choose photo").last, photo(orl, 0, 1))
    expect(alert.first).to_have_text("Second photo shows 2 faces.")


def test_the_picker_offers_every_face_and_a_comparison_can_be_cancelled(visit, api, orl):
    page = visit(api, "/#/compare")
    for name in ("rigid", "p2dw", "ctsdp"):
        page.get_by_role("checkbox", name=name, exact=True).uncheck()
    choose(button(page, "Choose photo").first, photo(orl, 0))
    choose(button(page, "Choose photo").last, group := crowd(orl, range(16)))
    faces = api.client.post("/v1/detect", files={"image": group["buffer"]}).json()["faces"]
    assert len(faces) > 10
    button(page, "Choose a face").click()
    expect(dialog(page).locator(".box")).to_have_count(len(faces))

    held = []
    page.route("**/verify", lambda route: held.append(route), times=1)
    with page.expect_request("**/verify"):
        button(page, f"Face {len(faces)}").click()
    expect(page.locator(".busy")).to_have_text("Comparing…Cancel")  # and no guess at why it takes long
    with page.expect_event("requestfailed"):
        button(page, "Cancel").click()
    held[0].continue_()
    button(page, "Compare again").click()
    expect(page.locator(".verdict")).to_have_count(1)


def test_a_long_name_is_shown_whole(visit, api, gallery, orl):
    def whole(selector):
        expect(label := page.locator(selector)).to_contain_text(name)
        assert label.evaluate("e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight")
        label.scroll_into_view_if_needed()
        expect(label).to_be_in_viewport(ratio=0.99)  # which also counts what the photo's edges cut off

    name = "A name that is far too long for one line of a tile or of a box"
    rest.enroll(api.client, gallery, portrait(orl[0, 0]), name, detect=True).raise_for_status()
    page = visit(api, f"/#/galleries/{gallery}", **ON_A_PHONE)
    whole(".tile .name")
    page.get_by_role("link", name="Identify a photo").tap()
    choose(button(page, "Choose photo"), photo(orl, 0, 4, 5, 6))
    whole(".result:first-child .name")


def test_names_break_only_between_words_and_an_edit_keeps_the_place_in_the_list(visit, api, gallery):
    names = [*(f"A {n:02}" for n in range(58)), "Arnold_Schwarzenegger", "Zoë Papadimitropoulos"]
    for name in names:
        api.client.post(f"/v1/galleries/{gallery}/identities", json={"identity": name}).raise_for_status()
    page = visit(api, f"/#/galleries/{gallery}", **ON_A_PHONE)
    button(page, "Show more").tap()
    expect(labels := page.locator(".tile .name")).to_have_text(names)
    lines_of_each_word = """label => [...label.childNodes].flatMap((node) =>
        [...node.textContent.matchAll(/\\S+/g)].map(({0: word, index}) => {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            return range.getClientRects().length;
        }))"""
    assert [labels.nth(n).evaluate(lines_of_each_word) for n in (58, 59)] == [[1, 1], [1, 1]]
    labels.nth(55).tap()
    place = page.evaluate("scrollY")
    button(page, "Rename or merge").tap()
    page.get_by_label("New name").fill("A 55b")
    button(page, "Rename").tap()
    expect(labels.nth(55)).to_have_text("A 55b")
    assert page.evaluate("scrollY") == place > PHONE["height"]


@pytest.mark.parametrize("screen", [{}, ON_A_PHONE])
def test_no_label_covers_a_face_in_a_crowd(visit, api, gallery, orl, screen):
    for person in range(4):
        name = f"Person number {person} of the crowd"
        rest.enroll(api.client, gallery, portrait(orl[person, 0]), name, detect=True).raise_for_status()
    page = visit(api, f"/#/identify/{gallery}", **screen)
    choose(button(page, "Choose photo"), crowd(orl, range(8)))
    expect(page.locator(".box.match")).not_to_have_count(0)
    covering = """boxes => boxes.filter((box) => {
        const a = box.firstChild.getBoundingClientRect();
        return boxes.some((other) => {
            const b = other.getBoundingClientRect();
            return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        });
    }).length"""
    assert page.locator(".box").evaluate_all(covering) == 0


def test_a_phone_scrolls_to_the_verdict_or_the_error(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}", **ON_A_PHONE)
    choose(button(page, "Choose photo"), blank(orl))
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.99)
    choose(button(page, "Choose photo"), photo(orl, 1))
    expect(best(page)).to_have_text(["person 1"])
    expect(page.locator(".result .badge")).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Algorithm").select_option("rigid")
    page.locator(".candidate", has_text="energy").first.tap()
    expect(page.locator(".picture img").first).to_be_visible()
    frame = page.locator(".picture").bounding_box()
    rows = [image.bounding_box() for image in page.locator(".picture img").all()]
    starts = [(frame["x"] - row["x"]) / row["width"] for row in rows]
    assert [*starts, frame["width"] / rows[0]["width"]] == pytest.approx([0, 0.4, 0.8, 0.4], abs=0.01)
    button(page, "Close").tap()

    page.get_by_role("link", name="Compare").tap()
    choose(button(page.get_by_role("region", name="First photo"), "Choose photo"), photo(orl, 0))
    choose(button(page, "Choose photo").last, blank(orl))
    expect(page.get_by_role("alert").first).to_be_in_viewport(ratio=0.99)
    page.evaluate("scrollTo(0, 0)")
    choose(button(page, "Choose photo").last, photo(orl, 0))
    expect(page.get_by_role("region", name="cascade").locator(".verdict")).to_be_in_viewport(ratio=0.99)


def test_a_double_tap_does_not_go_through_the_confirmation(visit, api, people):
    page = visit(api, f"/#/galleries/{people}", **ON_A_PHONE)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
    button(page, "Delete gallery").tap()
    box = (confirm := button(page, "Delete")).bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.clock.resume()
    expect(confirm).to_be_enabled()
    assert len(enrolled(api, people)) == 3
    confirm.tap()
    expect(page.get_by_role("heading", name="Galleries")).to_be_visible()
    assert api.client.get(f"/v1/galleries/{people}").status_code == 404
