"""What the console's tests do again and again."""

import contextlib
import csv
import re

import numpy as np
from playwright.sync_api import expect

from tests.console.browser import button, upload
from tests.photos import encode, portrait


def photo(orl, *people, shot=0, name="photo.png"):
    return upload(name, encode(np.hstack([portrait(orl[person, shot]) for person in people])))


def enrolled(api, gallery):
    page = api.client.get(f"/v1/galleries/{gallery}/identities", params={"limit": 1000}).json()
    return {row["identity"]: row["faces"] for row in page["identities"]}


def shots(orl, person, count, name="{}.png"):
    """Slightly different copies of a person's first photo."""
    return [upload(name.format(n), encode(portrait(orl[person, 0])[n:, 2 * n :])) for n in range(count)]


def table(control):
    """Click a button, and return the rows of the CSV file that it downloads."""
    with control.page.expect_download() as download:
        control.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def unlocked(page, key):
    page.get_by_label("API key", exact=True).fill(key)
    button(page, "Unlock").click()
    return page


def dialog(page):
    return page.get_by_role("dialog").last


def delete(page, label):
    button(page, label).first.click()
    button(dialog(page), "Delete").click()


def approve(page):
    """Accept the people that an upload would enroll."""
    page.get_by_role("button", name=re.compile(r"^Enroll \d")).click()


def best(page):
    return page.locator(".result li:first-child .name")


def crowd(orl, people):
    """A photo of some people, four in a row."""
    rows = [np.hstack([portrait(orl[p, 0]) for p in people[at : at + 4]]) for at in range(0, len(people), 4)]
    return upload("crowd.png", encode(np.vstack(rows)))


def searches_become_jobs(page):
    page.evaluate(
        """() => {
            const original = fetch;
            window.fetch = (url, request) => {
                if (url.endsWith("/identify")) request.body.set("wait", 0);
                return original(url, request);
            };
        }"""
    )


@contextlib.contextmanager
def offline(page):
    """Cut the connection for a block, and until the page has said so."""
    page.context.set_offline(True)
    yield
    expect(notice := page.get_by_text("The service cannot be reached. Your work")).to_be_visible()
    page.context.set_offline(False)
    expect(notice).to_be_hidden()
