"""In Chromium: a gallery's recogniser, and how strict a search is."""

import pytest
from playwright.sync_api import expect

from tests import rest
from tests.console.browser import button, choose
from tests.console.pages import dialog, photo
from tests.photos import portrait
from tests.servers import Api

pytestmark = pytest.mark.slow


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


def test_a_threshold_is_seen_to_overrule_strictness(visit, api, people):
    page = visit(api, f"/#/identify/{people}")
    (strictness := page.get_by_label("Strictness")).select_option("Strict: 0.1%")
    page.get_by_text("Options", exact=True).click()
    (threshold := page.get_by_label("Threshold", exact=True)).fill("0.3")
    expect(strictness).to_be_disabled()
    expect(strictness).to_have_text("Set by Threshold")
    threshold.fill("")
    expect(strictness).to_have_value("0.001")
