"""In Chromium: work that outlasts a reload or a lost connection, and work that is cancelled."""

import shutil

import pytest
from playwright.sync_api import expect

from tests import rest, servers
from tests.cluster.rig import Cluster
from tests.console.browser import button, choose, upload
from tests.console.pages import approve, best, crowd, enrolled, offline, photo, searches_become_jobs, shots
from tests.photos import encode, people_zip, portrait, zipped

pytestmark = pytest.mark.slow


def reload_during_the_job(page, begin):
    """Reload a page that has begun a job, before it has heard of the job's end."""
    page.evaluate(
        """() => {
            const original = fetch;
            window.fetch = (url, request) =>
                url.includes("?limit=0") ? (window.polled = new Promise(() => {})) : original(url, request);
        }"""
    )
    begin()
    servers.until(lambda: page.evaluate("'polled' in window"))
    page.reload()


def test_an_import_is_followed_through_a_reload_and_a_lost_connection(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose photos or zip"), upload("all.zip", people_zip(orl, range(40), range(10))))
    with page.expect_response("**/start"):
        approve(page)
    page.add_init_script(
        """const original = fetch;
        window.lost = 0;
        window.fetch = (url, request) =>
            url.includes("v1/jobs/") && lost < 2 && ++lost
                ? Promise.reject(new TypeError())
                : original(url, request);"""
    )
    page.reload()
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    assert page.evaluate("lost") == 2
    expect(page.get_by_text(f"{sum(enrolled(api, gallery).values())} enrolled")).to_be_visible()


def test_an_import_that_ends_unseen_shows_its_failures_until_they_are_dismissed(visit, api, gallery, orl):
    for files in ({"Ada/1.png": encode(portrait(orl[0, 0]))}, {"Bob/wall.png": encode(0 * orl[0, 0])}):
        job = api.client.post(f"/v1/galleries/{gallery}/imports", files={"archive": zipped(files)})
        assert rest.finished(api.client, job)["state"] == "done"
    page = visit(api, f"/#/galleries/{gallery}")
    expect(page.locator(".failures li")).to_contain_text(["Bob/wall.png"])
    expect(page.locator(".batch")).to_contain_text(["0 enrolled, 0 already there, 1 failed"])
    button(page, "Dismiss").click()
    choose(button(page, "Choose photos or zip"), photo(orl, 2))
    expect(page.locator(".plan")).to_be_visible()
    page.reload()
    expect(page.locator(".batch header .badge")).to_have_text(["Waiting"])
    button(page, "Cancel").click()
    expect(page.locator(".batch header .badge")).to_have_text(["Cancelled"])


def test_an_import_whose_report_was_forgotten_unseen_says_so(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    choose(button(page, "Choose photos or zip"), photo(orl, 0))
    expect(page.locator(".plan")).to_be_visible()
    page.route("**/v1/jobs?*", lambda route: route.fulfill(json={"jobs": []}))  # as it is an hour later
    reload_during_the_job(page, lambda: approve(page))
    expect(page.get_by_role("alert")).to_contain_text("has since forgotten its report")


def test_a_search_is_followed_through_a_reload_and_shown_only_under_its_own_settings(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    searches_become_jobs(page)
    page.get_by_label("Algorithm").select_option("ctsdp")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Threshold", exact=True).fill("0.25")
    reload_during_the_job(page, lambda: choose(button(page, "Choose photo"), photo(orl, 2)))
    expect(best(page)).to_have_text(["person 2"])
    expect(page.get_by_label("Algorithm")).to_have_value("ctsdp")
    expect(page.get_by_label("Threshold", exact=True)).to_have_value("0.25")
    page.get_by_label("Gallery").dispatch_event("input")
    expect(page.get_by_text("No photo yet")).to_be_visible()


def test_a_job_on_many_photos_is_followed_through_a_reload(visit, api, people, orl):
    page = visit(api, f"/#/photos/{people}")
    choose(button(page, "Choose photos or zip"), shots(orl, 1, 2, "same name.png"))
    reload_during_the_job(page, button(page, "Who is in each?").click)
    expect(page.get_by_role("heading", name="2 photos searched")).to_be_visible()
    choose(button(page, "Choose photos or zip"), shots(orl, 1, 2, "same name.png"))
    expect(page.locator(".line canvas")).to_have_count(2)


def test_a_lost_reply_starts_no_second_job(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    page.evaluate(
        """() => {
            const original = fetch;
            window.lost = 0;
            window.fetch = async (url, request) => {
                const reply = await original(url, request);
                if (url.endsWith("/imports") && !lost++) throw new TypeError();
                return reply;
            };
        }"""
    )
    choose(button(page, "Choose photos or zip"), photo(orl, 0))
    approve(page)
    expect(page.locator(".batch .badge")).to_have_text("Finished")
    assert page.evaluate("lost") == 2
    assert len(api.client.get("/v1/jobs", params={"gallery": gallery}).json()["jobs"]) == 1


def test_a_search_waits_out_a_lost_connection(visit, api, people, orl):
    page = visit(api, f"/#/identify/{people}")
    expect(button(page, "Choose photo")).to_be_visible()
    searches_become_jobs(page)
    with offline(page):
        choose(button(page, "Choose photo"), photo(orl, 2))
    expect(best(page)).to_have_text(["person 2"])
    expect(page.locator(".photo img")).to_be_visible()

    polls = []
    page.route("**/v1/jobs/*", lambda route: polls.append(route), times=1)
    choose(button(page, "Choose photo"), photo(orl, 1))
    servers.until(lambda: page.title() and polls)  # asking the page lets Playwright deliver its events
    with offline(page):
        polls[0].abort("internetdisconnected")
    expect(best(page)).to_have_text(["person 1"])


def test_uploads_wait_out_a_lost_connection(visit, api, gallery, orl, tmp_path):
    (tmp_path / "Ada").mkdir()
    (tmp_path / "Ada/1.png").write_bytes(encode(portrait(orl[0, 0])))
    page = visit(api, f"/#/galleries/{gallery}")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    with offline(page):
        choose(button(page, "Choose folder"), tmp_path / "Ada")
        page.get_by_label("Name", exact=True).fill("Bob")
        choose(button(page, "Choose photos or zip"), photo(orl, 4))
    approve(page)
    expect(page.locator(".tile .name")).to_have_text(["Ada", "Bob"])


def test_an_upload_that_keeps_breaking_off_says_so(visit, api, gallery, orl):
    page = visit(api, f"/#/galleries/{gallery}")
    page.route("**/imports", lambda route: route.abort("internetdisconnected"))
    choose(button(page, "Choose photos or zip"), photo(orl, 0))
    expect(page.locator(".batch .badge")).to_have_text("Failed")
    expect(page.get_by_role("alert")).to_contain_text("broke off the request")


def test_leaving_during_an_upload_asks_first(visit, api, gallery, orl):
    page, held = visit(api, f"/#/galleries/{gallery}"), []
    page.route("**/imports", lambda route: held.append(route))
    with page.expect_request("**/imports"):
        choose(button(page, "Choose photos or zip"), photo(orl, 0))
    with page.expect_event("dialog") as question:
        page.close(run_before_unload=True)
    assert question.value.type == "beforeunload"
    question.value.dismiss()
    held[0].continue_()
    approve(page)
    expect(page.locator(".tile")).to_have_count(1)


def test_cancel_stops_a_search_and_an_import_on_celery_workers(visit, data_dir, orl):
    if not shutil.which("redis-server"):
        pytest.skip(servers.Redis.MISSING)

    def newest_job():
        return cluster.client.get("/v1/jobs").json()["jobs"][0]

    with Cluster(data_dir, workers=1) as cluster:
        cluster.fill("staff", orl, 40, 10)
        page = visit(cluster.api, "/#/identify/staff")
        page.get_by_label("Algorithm").select_option("ctsdp")
        page.get_by_label("Candidates").fill("100")
        with page.expect_response("**/identify"):
            choose(button(page, "Choose photo"), crowd(orl, range(16)))
        cluster.await_scanning()
        button(page, "Cancel").click()
        expect(page.get_by_text("Search cancelled")).to_be_visible()
        servers.until(lambda: newest_job()["state"] == "cancelled" and not cluster.boards())

        cluster.client.put("/v1/galleries/new").raise_for_status()
        page.goto(f"{cluster.api.url}/#/galleries/new")
        choose(button(page, "Choose photos or zip"), upload("all.zip", people_zip(orl, range(40), range(10))))
        approve(page)
        servers.until(lambda: newest_job()["progress"]["done"])
        button(page, "Cancel").click()
        expect(page.locator(".batch .badge")).to_have_text("Cancelled")
        assert newest_job()["state"] == "cancelled"
        expect(page.get_by_text(f"{sum(enrolled(cluster.api, 'new').values())} enrolled")).to_be_visible()
        page.close()
