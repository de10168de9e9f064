"""Keys and the audit trail, on a service with `WARPCORE_API_KEY`."""

import base64
import collections
import contextlib
import json
import re
import subprocess
import uuid

import httpx
import pytest

import warpcore
import warpcore_client
from tests import rest, servers
from tests.photos import encode, people_zip, portrait, zipped
from tests.servers import until
from warpcore.access.grants import SCOPES
from warpcore.settings import Settings
from warpcore.store import schema
from warpcore_api.rules import OPEN, RULES

FORBIDDEN, UNAUTHORIZED = (403, "forbidden"), (401, "unauthorized")
# By operation, and apart from the service's own table. A new route fails the walk until it is listed.
NEEDS = {
    "": "health readiness metrics list_algorithms",
    "identify": "identify verify verify_identity detect_faces explain show_job cancel_job "
    "recognize verify_example verify_images detect_in_image list_jobs search_archive group_archive "
    "preview_image show_rights",
    "enroll": "enroll import_archive add_identity edit_identity edit_face create_gallery show_job cancel_job "
    "enroll_visitor "
    "dismiss_finding start_job add_subject rename_subject add_example list_jobs preview_image show_rights",
    "read": "list_galleries show_gallery list_faces list_identities show_face face_image "
    "export_gallery explain list_subjects list_examples example_image "
    "list_visits show_attendance list_cameras list_visitors visitor_image "
    "review_gallery list_jobs show_job cancel_job show_rights",
    "delete": "delete_gallery delete_identity delete_face delete_visits dismiss_visitor "
    "delete_subject delete_all_subjects delete_examples delete_listed_examples delete_example show_rights",
    "admin": "create_gallery rebuild_gallery create_key list_keys revoke_key list_events show_rights "
    "list_jobs show_job cancel_job",
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("keyed") / "data"
    with servers.Api(data_dir=data_dir, api_key="sesame") as server:
        server.data_dir = data_dir
        yield server


@pytest.fixture
def holder(api):
    """Make a key, and return a client that sends it."""

    def holder(*scopes, by=api.client, **fields):
        made = (
            by.post("/v1/keys", json={"name": "kiosk", "scopes": scopes} | fields).raise_for_status().json()
        )
        client = stack.enter_context(calling(api, made["key"]))
        client.made = made
        return client

    with contextlib.ExitStack() as stack:
        yield holder


def calling(api, key=None):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=api.url, headers=headers, timeout=300, trust_env=False)


def trail(client, **query):
    return client.get("/v1/audit", params={"limit": 1000} | query).raise_for_status().json()["events"]


def test_the_trail_pages_from_either_end(client, holder):
    for _ in range(3):
        holder("read")
    newest = trail(client, newest_first=True, limit=2)
    newest += trail(client, newest_first=True, after=newest[-1]["id"])
    assert newest == trail(client)[::-1]


def test_the_trail_is_filtered_and_names_people_only_to_a_key_that_may_read(client, gallery, holder, orl):
    def actions(**filters):
        return [event["action"] for event in trail(client, gallery=gallery, **filters)]

    face = rest.enroll(client, gallery, orl[0, 0], "Ada").json()["face_id"]
    reader, admin = holder("read", name="100% Desk"), holder("admin")
    for one in (reader, admin):
        one.get(f"/v1/galleries/{gallery}/faces/{face}/image")
    assert actions(action="enroll,create_gallery") == ["create_gallery", "enroll"]
    assert actions(without="show_image,create_gallery") == ["enroll", "show_image"]
    assert actions(outcome="forbidden") == actions(key="0% d") == ["show_image"]
    assert actions(key="1%k") == actions(until="2020-01-01") == actions(since="9999-12-31T23:00-12:00") == []
    assert actions(since="2020-01-01T00:00Z") == actions()
    enrollment = {"gallery": gallery, "action": "enroll"}
    asked = ((client, True), (client, False), (admin, True))
    assert [trail(one, names=names, **enrollment)[0]["identities"] for one, names in asked] == [
        ["Ada"],
        None,
        None,
    ]
    client.delete(f"/v1/keys/{reader.made['id']}").raise_for_status()
    assert trail(admin, action="revoke_key", names=True)[-1]["subject_name"] == "100% Desk"


def test_the_client_filters_the_trail_and_asking_whether_a_key_is_needed_is_not_on_it(api, client, gallery):
    def refusals():
        return sum(event["count"] for event in trail(client, action="show_rights"))

    before = refusals()
    for key, added in ((None, 0), ("wck_unknown", 1)):
        with calling(api, key) as asking:
            assert asking.get("/v1/me").status_code == 401
        assert refusals() == before + added
    with warpcore_client.Client(api.url, key="sesame") as remote:
        page = remote.trail.events(gallery=gallery, action=["enroll", "create_gallery"], without=[])
    assert [event.action for event in page.events] == ["create_gallery"]


def test_every_route_needs_its_scope_its_gallery_and_a_living_key(api, client, gallery, holder):
    single = {scope: holder(scope, galleries=[gallery]) for scope in SCOPES}
    elsewhere, revoked = holder(*SCOPES, galleries=["elsewhere"]), holder(*SCOPES)
    client.delete(f"/v1/keys/{revoked.made['id']}").raise_for_status()
    expired = holder(*SCOPES)
    with warpcore.Galleries.open(Settings(data_dir=api.data_dir)).catalog.database.write() as connection:
        connection.execute(schema.keys.update().filter_by(id=expired.made["id"]).values(expires=1))
    with calling(api) as nobody, calling(api, "wck_unknown") as guesser:
        outsiders = (nobody, guesser, revoked, expired)
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            for method, operation in methods.items():
                needs = {scope for scope, names in NEEDS.items() if operation["operationId"] in names.split()}
                assert needs, path
                assert (RULES.get((method.upper(), path)) is OPEN) == (needs == {""}), path
                url = re.sub(r"\{\w+\}", gallery, path)
                if needs == {""}:
                    assert nobody.request(method, url).status_code == 200
                    continue
                url += "?harmless="  # a request that gets past the gate is refused for this
                if path.startswith("/api/"):  # CompreFace's routes ignore it, and have errors of their own
                    assert {one.request(method, url).status_code for one in outsiders} == {401}, path
                    refused = {
                        scope for scope, one in single.items() if one.request(method, url).status_code == 403
                    }
                    assert (refused, client.request(method, url.partition("?")[0]).status_code) == (
                        set(SCOPES) - needs,
                        403,
                    ), path
                    continue
                assert {rest.problem(one.request(method, url)) for one in outsiders} == {UNAUTHORIZED}, path
                statuses = {scope: one.request(method, url).status_code for scope, one in single.items()}
                assert statuses == {scope: 422 if scope in needs else 403 for scope in SCOPES}, path
                own = 403 if path.startswith("/v1/galleries/") else 422
                assert elsewhere.request(method, url).status_code == own, path


# What a key that may not read may learn about somebody whom its request does not name.
OWNER, ABOUT, NOTE = "Hatshepsut", "Thebes", "Karnak"
MAY_REVEAL = {"identify": {OWNER, ABOUT}, "recognize": {OWNER}, "delete_example": {OWNER}}


@pytest.mark.parametrize("scope", [scope for scope in SCOPES if scope != "read"])
def test_no_reply_tells_a_key_without_read_who_is_stored(client, gallery, holder, orl, scope):
    key, theirs, stranger = (
        holder(scope, galleries=[gallery]),
        portrait(orl[4, 0]),
        encode(portrait(orl[20, 0])),
    )
    photo, archive = (base64.b64encode(data).decode() for data in (stranger, zipped({"Eve/1.png": stranger})))
    fields = dict.fromkeys(("image", "image_a", "image_b", "file", "source_image", "target_image"), photo)
    fields |= {"archive": archive, "identity": OWNER, "subject": "Eve", "name": "door", "scopes": ["read"]}
    further = {
        "edit_identity": {"name": "Eve", "merge": True},
        "edit_face": {"metadata": {"sent": 1}},
        "enroll": {"image": base64.b64encode(encode(theirs)).decode()},
        "create_key": {"galleries": [gallery]},
    }

    def stock():
        job = rest.finished(
            client,
            rest.start_import(client, gallery, zipped({f"{OWNER}/1.png": encode(theirs)}), detect=True),
        )
        face, path = job["result"]["files"][0]["face_id"], f"/v1/galleries/{gallery}"
        client.patch(
            f"{path}/faces/{face}", json={"identity": OWNER, "metadata": {"a": NOTE}}
        ).raise_for_status()
        client.patch(
            f"{path}/identities", json={"identity": OWNER, "metadata": {"a": ABOUT}}
        ).raise_for_status()
        return {
            "job": job["id"],
            "face_id": face,
            "image_id": f"00000000-0000-4000-8000-{face}",
            "name": OWNER,
        }

    ids, answered = stock(), set()
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            if (name := operation["operationId"]) not in NEEDS[scope].split():
                continue
            body = (
                operation.get("requestBody", {})
                .get("content", {})
                .get("application/json", {})
                .get("schema", {})
            )
            sent = {field: fields.get(field) for field in body.get("required", [])} | further.get(name, {})
            query = {
                p["name"]: fields.get(p["name"])
                for p in operation.get("parameters", [])
                if p["in"] == "query" and p["required"]
            }
            url = path.format_map(
                collections.defaultdict(str, ids, id=ids["job"] if "/jobs/" in path else gallery)
            )
            before = client.get(f"/v1/galleries/{gallery}/faces").text
            reply = key.request(method, url, params=query, json=sent or None)
            told = {
                word
                for word in (OWNER, ABOUT, NOTE)
                if word in reply.text and word not in f"{url}{query}{sent}"
            }
            assert told <= MAY_REVEAL.get(name, set()), name
            answered |= {name} if reply.is_success else set()
            if client.get(f"/v1/galleries/{gallery}/faces").text != before:
                client.delete(f"/v1/galleries/{gallery}")
                client.put(f"/v1/galleries/{gallery}").raise_for_status()
                ids = stock()
    assert answered >= {*further, *MAY_REVEAL, "add_identity", "show_job"} & set(NEEDS[scope].split()) - (
        {"show_job"} if scope != "enroll" else set()
    )


def test_a_key_without_read_cannot_try_guesses_at_metadata(client, gallery, holder):
    asked = {"identity": "Ada", "metadata": {"desk": 4}}
    client.post(f"/v1/galleries/{gallery}/identities", json=asked).raise_for_status()
    guess = holder("enroll").patch(
        f"/v1/galleries/{gallery}/identities", json=asked | {"expected_metadata": {}}
    )
    assert rest.problem(guess) == FORBIDDEN


def test_an_image_that_compreface_fetches_is_recorded_with_its_face(client, gallery, holder, orl):
    face = rest.enroll(client, gallery, orl[0, 0], "Ada").json()["face_id"]
    key = holder("read", galleries=[gallery])
    image = f"00000000-0000-4000-8000-{face}"
    for path in (f"recognition/faces/{image}/img", f"static/{key.made['key']}/images/{image}"):
        assert key.get(f"/api/v1/{path}").raise_for_status().content
        last = trail(client, gallery=gallery)[-1]
        assert (last["action"], last["face_ids"]) == ("show_image", [face])


def test_any_other_path_needs_a_key_and_no_path_takes_a_large_body(api, client, holder):
    with calling(api) as nobody:
        for path in ("/anything", "/api/x", "/v1", "//v1/galleries", "/console/%2E%2E/access.py"):
            assert rest.problem(nobody.get(api.url + path)) == UNAUTHORIZED
        assert [nobody.get(page).status_code for page in ("/", "/docs", "/console/main.js")] == [200] * 3
    assert [one.get("/anything").status_code for one in (client, holder(*SCOPES))] == [404, 404]
    for path in ("/healthz", "/v1/algorithms", "/", "/anything"):
        with contextlib.closing(
            api.begin(client.build_request("GET", path, content=bytes(2 * 10**6)), 0)
        ) as sent:
            assert sent.getresponse().status == 413


def test_a_key_lists_the_jobs_that_it_may_follow_and_no_other_keys_groups(client, gallery, holder, orl):
    owner, other = (holder("identify", galleries=[gallery]) for _ in range(2))
    archive = people_zip(orl, [0], [0])
    imported = rest.start_import(client, gallery, archive).json()["id"]
    search, groups = (
        rest.upload(owner, route, [("archive", archive)]).json()["id"]
        for route in (f"/v1/galleries/{gallery}/searches", "/v1/groups")
    )

    def listed(by):
        return [job["id"] for job in by.get("/v1/jobs").json()["jobs"]]

    assert (listed(owner), listed(other)) == ([groups, search], [search])
    assert (listed(client)[:3], groups in listed(holder("identify"))) == ([groups, search, imported], False)
    assert [one.get(f"/v1/jobs/{groups}").status_code for one in (owner, other)] == [200, 404]


def test_lists_jobs_and_explanations_show_only_what_the_key_may_see(client, gallery, holder, orl):
    other = uuid.uuid4().hex
    face = rest.fill(client, gallery, people_zip(orl, [0], [0]))["files"][0]["face_id"]
    client.put(f"/v1/galleries/{other}")
    stranger, reader, kiosk = holder(*SCOPES, galleries=[other]), holder("read"), holder("identify")
    assert [one["id"] for one in stranger.get("/v1/galleries").json()["galleries"]] == [other]

    search = rest.identify(kiosk, gallery, orl[0, 0], wait=0)
    assert rest.finished(kiosk, search)["result"]["results"][0]["match"] == "person 0"
    imported = rest.start_import(client, gallery, people_zip(orl, [0], [0])).headers["location"]
    for method in ("GET", "DELETE"):
        assert rest.problem(stranger.request(method, search.headers["location"])) == (404, "unknown_job")
        assert rest.problem(kiosk.request(method, imported)) == FORBIDDEN

    def explain(by, *names, **fields):
        files = [(name, orl[0, 1]) for name in names]
        return rest.upload(by, "/v1/explain", files, format="json", **fields).status_code

    stored = {"gallery": gallery, "face_id": face}
    assert [explain(by, "image", **stored) for by in (stranger, kiosk, reader)] == [403, 403, 200]
    assert [explain(by, "image_a", "image_b") for by in (reader, kiosk)] == [403, 200]


def test_a_limited_admin_reaches_no_further_than_its_own_key(client, gallery, holder):
    admin, wide = holder("admin", galleries=[gallery], expires="2100-01-01T00:00:00Z"), holder("read")
    for galleries in (None, [gallery, "other"]):
        asked = {"name": "wider", "scopes": ["read"], "galleries": galleries}
        assert rest.problem(admin.post("/v1/keys", json=asked)) == FORBIDDEN
    made = holder("identify", by=admin, galleries=[gallery]).made
    assert made["expires"] == "2100-01-01T00:00:00Z"
    assert [key["id"] for key in admin.get("/v1/keys").json()["keys"]] == [admin.made["id"], made["id"]]
    assert rest.problem(admin.delete(f"/v1/keys/{wide.made['id']}")) == (404, "unknown_key")
    admin.delete(f"/v1/keys/{made['id']}").raise_for_status()
    assert {(e["action"], e["gallery"] or e["subject"], e["outcome"]) for e in trail(admin)} == {
        ("create_gallery", gallery, "ok"),
        ("create_key", admin.made["id"], "ok"),
        ("create_key", made["id"], "ok"),
        ("revoke_key", made["id"], "ok"),
        ("create_key", None, "forbidden"),
    }
    assert rest.problem(admin.get("/v1/audit?gallery=other")) == FORBIDDEN


@pytest.mark.parametrize(
    "fields",
    [
        {"scopes": []},
        {"scopes": ["root"]},
        {"galleries": []},
        {"name": " "},
        {"name": "(local)"},
        {"expires": 1e30},
        {"expires": "2020-01-01T00:00Z"},
    ],
)
def test_a_malformed_key_is_refused(client, fields):
    reply = client.post("/v1/keys", json={"name": "kiosk", "scopes": ["read"]} | fields)
    assert rest.problem(reply) == (422, "invalid_option")


def test_the_trail_says_who_did_what_to_which_faces_and_keeps_no_secret(api, client, gallery, holder, orl):
    path, desk = f"/v1/galleries/{gallery}", holder("enroll", "identify", "read", "delete", name="desk")
    faces = [
        rest.enroll(desk, gallery, orl[0, n], "Zenobia", metadata='{"a": "Palmyra"}').json()["face_id"]
        for n in (0, 1)
    ]
    rest.identify(desk, gallery, orl[0, 1])
    desk.patch(f"{path}/identities?identity=Zenobia", json={"name": "Septimia"})
    desk.get(f"{path}/faces")
    desk.get(f"{path}/export")
    for _ in range(3):
        desk.post(f"{path}/rebuild")
    desk.delete("/v1/galleries/Zenobia")
    desk.delete(f"{path}/faces?identity=Septimia")
    client.delete(path)
    events = trail(client, gallery=gallery)
    assert [(e["key"], e["action"], sorted(e["face_ids"]), e["outcome"], e["count"]) for e in events[1:]] == [
        ("desk", "enroll", faces[:1], "ok", 1),
        ("desk", "enroll", faces[1:], "ok", 1),
        ("desk", "identify", faces[1:], "ok", 1),
        ("desk", "edit_identity", faces, "ok", 1),
        ("desk", "export", [], "ok", 1),
        ("desk", "rebuild", [], "forbidden", 3),
        ("desk", "delete_identity", faces, "ok", 1),
        ("(WARPCORE_API_KEY)", "delete_gallery", [], "ok", 1),
    ]
    page = client.get("/v1/audit", params={"gallery": gallery, "limit": 2}).json()
    assert page["events"] + trail(client, gallery=gallery, after=page["next"]) == events
    assert desk.made["id"] in [event["subject"] for event in trail(client) if event["action"] == "create_key"]
    kept = b"".join(file.read_bytes() for file in api.data_dir.glob("warpcore.db*")) + api.log.encode()
    assert not [
        word for word in ("Zenobia", "Septimia", "Palmyra", desk.made["key"]) if word.encode() in kept
    ]


def test_a_flood_of_refusals_is_counted_in_a_few_events(api, client):
    before = trail(client)
    with calling(api) as nobody:
        for number in range(200):
            nobody.head(f"/v1/galleries/guess{number}/faces/{number}/image")
    after = trail(client)
    assert sum(event["count"] for event in after) - sum(event["count"] for event in before) == 200
    assert len(after) - len(before) <= 2


@pytest.mark.slow
def test_keys_and_the_trail_work_on_the_command_line_here_and_on_a_server(api):
    def run(*arguments):
        environment = servers.environment(data_dir=api.data_dir, api_key="sesame")
        return subprocess.check_output([*servers.WARPCORE, *arguments], env=environment, text=True)

    for here, there in (([], ["--server", api.url]), (["--server", api.url], [])):
        made = json.loads(run("keys", "create", "door", "--scope", "read", "--gallery", "g", "--json", *here))
        assert made["id"] in run("keys", "list", *there)
        assert api.client.get(
            "/v1/galleries", headers={"authorization": "", "x-api-key": made["key"]}
        ).is_success
        run("keys", "revoke", made["id"], *there)
        assert run("audit", "--limit", "1000", *here).count(made["id"]) == 2


@pytest.mark.slow
def test_replicas_share_revocations_and_the_trail_also_without_the_main_key(postgres, tmp_path, orl):
    url = postgres.new_database()
    keyed, keyless = (
        servers.Api(data_dir=tmp_path / n, database_url=url, api_key=k)
        for n, k in (("a", "sesame"), ("b", ""))
    )
    with servers.together(keyed, keyless):
        settings = Settings(database_url=url)
        made = warpcore.Keys.open(settings).create("door", ["identify"], galleries=["staff"])
        rest.fill(keyless.client, "staff", people_zip(orl, [0], [0]))
        with calling(keyed, made.key) as first, calling(keyless, made.key) as second:
            assert [
                rest.identify(one, "staff", encode(orl[0, 0])).status_code for one in (first, second)
            ] == [200] * 2
            assert rest.problem(second.delete("/v1/galleries/staff")) == FORBIDDEN
            keyed.client.delete(f"/v1/keys/{made.id}").raise_for_status()
            assert [rest.problem(rest.identify(one, "staff", b"")) for one in (second, first)] == [
                UNAUTHORIZED
            ] * 2

        def counts():
            events = warpcore.AuditTrail.open(settings).events(gallery="staff").events
            return sorted((event.outcome, event.count) for event in events if event.key == "door")

        until(lambda: counts() == [("forbidden", 1), ("ok", 1), ("ok", 1), ("unauthorized", 2)])
