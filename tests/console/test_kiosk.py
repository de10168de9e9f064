"""In Chromium: the kiosk before a camera that plays real clips, and the visits that it logs."""

import itertools
import json
import os
import re
import signal
from pathlib import Path

import av
import pytest
from playwright.sync_api import expect

from tests import rest, servers
from tests.console.browser import button, write_film
from tests.console.pages import dialog, enrolled, table, unlocked

pytestmark = pytest.mark.slow

KEY = "sesame"


def clip(name):
    """The start of one of NUAA's clips, forwards and then backwards, so that it loops without a jump."""
    path = Path(os.environ.get("WARPCORE_BENCH_DATA", "")) / "nuaa" / f"{name}.mp4"
    if not path.is_file():
        pytest.skip("needs NUAA's clips in $WARPCORE_BENCH_DATA/nuaa")
    with av.open(str(path)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in itertools.islice(video.decode(video=0), 10)]
    return frames + frames[::-1]


@pytest.fixture(scope="module")
def office(tmp_path_factory, models_dir):
    """A service that needs a key, and keeps unknown visitors."""
    settings = {"model_dir": models_dir, "api_key": KEY, "unknown_visitor_days": 1}
    with servers.Api(data_dir=tmp_path_factory.mktemp("office"), **settings) as api:
        yield api


@pytest.fixture
def staff(office):
    """The id of a gallery in which NUAA's first person is Ada."""
    office.client.put("/v1/galleries/staff").raise_for_status()
    rest.enroll(
        office.client, "staff", clip("real/person01_session2")[0], "Ada", detect=True
    ).raise_for_status()
    yield "staff"
    office.client.delete("/v1/galleries/staff")


@pytest.fixture
def kiosk(visit, office, staff, film):
    """Start a kiosk on a clip, with a key that may only identify. The page's `said` lists its messages."""

    def start(name, check="Notice pictures"):
        write_film(film, clip(name))
        key = office.client.post(
            "/v1/keys", json={"name": "door", "scopes": ["identify"], "galleries": [staff]}
        )
        page = unlocked(visit(office, "/#/kiosk"), key.json()["key"])
        page.key_id = key.json()["id"]
        page.get_by_label("Pictures of people").select_option(check)
        page.evaluate(
            """() => {
                window.said = [];
                const note = () => said.push(document.querySelector(".banner strong")?.textContent ?? "");
                new MutationObserver(note).observe(document.body, {childList: true, subtree: true});
            }"""
        )
        button(page, "Start the kiosk").click()
        return page

    return start


def test_a_member_is_greeted_only_while_the_service_and_the_camera_work(kiosk, office):
    page = kiosk("real/person01_session1")
    expect(banner := page.locator(".banner")).to_contain_text("Hello, Ada")
    assert page.evaluate("document.fullscreenElement !== null")
    office.signal(signal.SIGSTOP)
    try:
        expect(banner).to_have_text("Out of serviceThe service is not answering.")
        expect(page.locator(".box")).to_have_count(0)
    finally:
        office.signal(signal.SIGCONT)
    expect(banner).to_contain_text("Hello, Ada")

    page.evaluate(
        """() => {
            const {mediaDevices} = navigator, original = mediaDevices.getUserMedia.bind(mediaDevices);
            const plugged = new Promise((resolve) => (window.plugIn = resolve));
            mediaDevices.getUserMedia = (wish) => plugged.then(() => original(wish));
            document.querySelector("video").srcObject.getTracks()[0].stop();
        }"""
    )
    expect(banner).to_have_text("Out of serviceThe camera has stopped.")
    page.evaluate("plugIn()")
    expect(banner).to_contain_text("Hello, Ada")
    page.reload()
    expect(banner).to_contain_text("Hello, Ada")

    office.client.delete(f"/v1/keys/{page.key_id}").raise_for_status()
    expect(dialog(page).get_by_role("alert")).to_have_text("That key was refused.")
    expect(banner).to_contain_text("Out of service")
    track = unlocked(page, KEY).locator("video").evaluate_handle("video => video.srcObject.getTracks()[0]")
    page.get_by_role("link", name="Leave the kiosk").click()
    expect(button(page, "Start the kiosk")).to_be_visible()
    assert track.evaluate("track => track.readyState") == "ended"


@pytest.mark.parametrize(
    ("check", "messages"),
    [
        ("Notice pictures", ["That looks like a picture"]),
        ("Ask for head turns", ["Look straight|Turn your head", "That did not work"]),
    ],
)
def test_a_print_is_never_greeted(kiosk, check, messages):
    page = kiosk("print/person01_session3_still", check)
    servers.until(lambda: all(re.search(words, page.evaluate("said.join()")) for words in messages), 180, 0.2)
    assert "Hello" not in page.evaluate("said.join()")


def test_a_prompt_points_the_way_that_the_mirrored_picture_must_turn(visit, api, gallery):
    face = {
        "visit": "a",
        "box": {"x": 0, "y": 0, "width": 100, "height": 100},
        "decision": "pending",
        "identity": None,
    }
    page = visit(api, "/#/compare")
    page.route_web_socket(
        "**/watch?*", lambda line: line.on_message(lambda _: line.send(json.dumps({"faces": [face]})))
    )
    page.goto(f"{api.url}/?#/kiosk/{gallery}?liveness=challenge")
    for prompt, words in (("left", "→Turn your head to the right"), ("right", "←Turn your head to the left")):
        face["prompt"] = prompt
        expect(page.locator(".banner")).to_have_text(words)
    across = "document.querySelector('.box')?.style.left"
    assert float(servers.until(lambda: page.evaluate(across)).removesuffix("%")) > 50


def test_visits_are_listed_and_downloaded_and_unknown_visitors_enrolled_or_dismissed(
    visit, office, staff, film
):
    def get(name):
        return office.client.get(f"/v1/galleries/{staff}/{name}").json()

    page = unlocked(visit(office, timezone_id="Asia/Kathmandu"), KEY)
    for camera, name, words in (
        ("front", "real/person01_session1", "Hello, Ada"),
        ("back", "real/person04_session1", "Not recognised"),
        ("back", "real/person08_session2", "Not recognised"),
    ):
        write_film(film, clip(name))
        page.goto(f"{office.url}/#/kiosk/{staff}?liveness=off&camera={camera}")
        expect(page.locator(".banner")).to_contain_text(words)
        page.get_by_role("link", name="Leave the kiosk").click()
        expect(button(page, "Start the kiosk")).to_be_visible()
    servers.until(lambda: get("unknown-visitors")["total"] >= 2, pause=0.2)
    servers.until(lambda: all(visit["end"] for visit in get("visits")["visits"]), pause=0.2)
    unknown = get("unknown-visitors")["visitors"]

    page.get_by_role("link", name="Visits").click()
    # Midnight may have passed since the first visit.
    day = page.evaluate(
        "start => new Date(start).toLocaleDateString('sv')", get("visits")["visits"][0]["start"]
    )
    page.get_by_label("Day").fill(day)
    who, every = (page.get_by_role("region", name=name) for name in ("Who came", "Every visit"))
    expect(who.locator(".name")).to_have_text(["Ada"])
    expect(every.locator(".line").last).to_contain_text("Adafront")
    [row] = table(button(who, "Download"))
    assert (row["day"], row["identity"]) == (day, "Ada")
    page.get_by_label("Camera").select_option("back")
    expect(who.get_by_text("Nobody enrolled was seen")).to_be_visible()
    assert {row["camera"] for row in table(button(every, "Download"))} <= {"back"}

    expect((visitors := page.get_by_role("region", name="Unknown visitors")).locator("img")).to_have_count(
        len(unknown)
    )
    button(visitors, "Enroll").first.click()
    page.get_by_label("Name", exact=True).fill("Ada")
    button(dialog(page), "Enroll").click()
    expect(dialog(page).locator(".side img")).to_have_count(2)
    button(page, "Cancel").click()
    page.get_by_label("Name", exact=True).fill("Bob")
    button(dialog(page), "Enroll").click()
    if unknown[0]["resembles"]:
        button(page, "Enroll as a new person").click()
    expect(visitors.locator("img")).to_have_count(len(unknown) - 1)
    assert enrolled(office, staff) == {"Ada": 1, "Bob": 1}
    button(visitors, "Dismiss").first.click()
    button(dialog(page), "Delete").click()
    expect(visitors.locator(".tile")).to_have_count(len(unknown) - 2)
    assert get("unknown-visitors")["total"] == len(unknown) - 2
