"""The service behind nginx at /faces/, and called from a page of another origin."""

import re
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests import rest, servers
from tests.photos import people_zip
from warpcore.errors import InputError
from warpcore.settings import Settings

pytestmark = pytest.mark.slow

# The service's command, with exports in parts of two faces.
SMALL_PARTS = (
    "import warpcore.transfer.archive as a; a.PART_FACES = 2; from warpcore_cli.main import run; run()"
)


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, orl):
    """nginx with the manual's directives, before a service with three people in `staff`. It sends the key."""
    if not servers.Nginx.program():
        pytest.skip("needs nginx: `sudo apt-get install nginx`")
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    directives = re.search(r"proxy_pass \S+;(.*?)\}", manual, re.DOTALL)[1]
    api = servers.Api(data_dir=tmp_path_factory.mktemp("proxied"), api_key="sesame")
    api.command[1:3] = ["-c", SMALL_PARTS]
    with api, servers.Nginx(api.url, directives + "proxy_set_header X-Api-Key sesame;") as nginx:
        rest.fill(api.client, "staff", people_zip(orl, range(3), [0]))
        yield nginx


def test_the_console_and_the_docs_work_under_a_prefix(proxied, visit):
    page = visit(proxied, "/faces/")
    page.get_by_role("link", name="staff").click()
    expect(page.get_by_text("person 2")).to_be_visible()
    page.get_by_role("link", name="API").click()
    page.get_by_text("List Galleries").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("staff")


def test_location_and_link_carry_the_prefix(proxied, orl, tmp_path):
    with httpx.Client(base_url=proxied.url, trust_env=False) as client:
        job = rest.upload(client, "/faces/v1/galleries/staff/identify", [("image", orl[0, 0])], wait=0)
        assert rest.finished(client, job)["state"] == "done"
        assert client.get(client.get("/faces/v1/galleries/staff/export").links["next"]["url"]).is_success
    export = ["gallery", "export", "staff", "-o", tmp_path / "staff.zip", "--server", f"{proxied.url}/faces"]
    subprocess.run([*servers.WARPCORE, *export], check=True)
    assert len(list(tmp_path.glob("staff*.zip"))) == 2


def test_a_bare_nginx_gets_nothing_from_a_service_without_a_key(api):
    with servers.Nginx(api.url) as nginx:
        assert rest.problem(httpx.get(f"{nginx.url}/faces/v1/galleries", trust_env=False)) == (
            403,
            "forbidden",
        )


def test_only_a_listed_origin_may_call_from_a_browser(proxied, browser, data_dir):
    call = """async (url) => {
        const request = {method: "PUT", headers: {authorization: "Bearer any"}};
        const reply = await fetch(url, request).catch(() => null);
        return reply && [reply.status, reply.headers.has("x-request-id")];
    }"""
    with (
        servers.Api(
            data_dir=data_dir, allowed_origins=f"https://app.example, {proxied.url}/", path_prefix="/x/"
        ) as api,
        browser.new_page() as page,
    ):
        page.goto(f"{proxied.url.replace('127.0.0.1', 'localhost')}/elsewhere")
        assert page.evaluate(call, f"{api.url}/v1/galleries/new") is None
        page.goto(f"{proxied.url}/elsewhere")
        assert page.evaluate(call, f"{api.url}/v1/galleries/new") == [201, True]
        assert api.client.get("/openapi.json").json()["servers"] == [{"url": "/x"}]


@pytest.mark.parametrize(
    "given", [{"allowed_origins": "*"}, {"path_prefix": "faces"}, {"path_prefix": "//a"}]
)
def test_a_malformed_origin_or_prefix_is_refused(given):
    with pytest.raises(InputError, match=f"WARPCORE_{next(iter(given)).upper()}"):
        Settings(**given)
