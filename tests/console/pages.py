"""What the console's tests do again and again."""

import numpy as np

from tests.console.browser import button, upload
from tests.photos import encode, portrait


def photo(orl, *people, shot=0, name="photo.png"):
    return upload(name, encode(np.hstack([portrait(orl[person, shot]) for person in people])))


def enrolled(api, gallery):
    page = api.client.get(f"/v1/galleries/{gallery}/identities", params={"limit": 1000}).json()
    return {row["identity"]: row["faces"] for row in page["identities"]}


def dialog(page):
    return page.get_by_role("dialog").last


def delete(page, label):
    button(page, label).first.click()
    button(dialog(page), "Delete").click()
