import subprocess
import threading

import pytest

import warpcore
from tests import receivers, servers
from tests.servers import until
from warpcore.errors import InputError
from warpcore.watching.notices import sender


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(sender, "_PAUSE", 0.1)


def told(notices):
    return [(notice["type"].removeprefix("visit."), notice["data"]["identity"]) for notice in notices]


def deliver(door, count, notices, **settings):
    """Run another watcher until there are so many notices."""
    with door.log(**settings):
        until(lambda: len(notices) >= count)


def test_a_webhook_is_signed_and_tells_of_each_decision_and_end(any_door, hook, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{servers.free_port()}")
    settings = hook.settings | {"webhook_url": hook.url.replace("//", "//ada:p%40ss@") + "/ä?token=1"}
    decided, ended = any_door.events("Ada")
    at_first = decided._replace(
        visit=decided.visit.model_copy(update={"decision": "no_match", "identity": None})
    )
    any_door.record((at_first, decided, ended), **settings)
    deliver(any_door, 3, hook.notices, **settings)
    assert told(hook.notices) == [("decided", None), ("decided", "Ada"), ("ended", "Ada")]
    assert [notice["data"]["end"] for notice in hook.notices[:2]] == [None, None]
    assert hook.notices[2]["data"] == {"gallery": "staff"} | ended.visit.model_dump(mode="json")
    assert len({notice["id"] for notice in hook.notices}) == 3
    path, headers, _ = hook.attempts[0]
    assert (path, headers["authorization"]) == ("/hook/%C3%A4?token=1", "Basic YWRhOnBAc3M=")


def test_notices_wait_for_an_absent_receiver_and_follow_renames_and_erasures(any_door, hook):
    hook.kill()
    any_door.record("Ada", "Bob", "Cy", **hook.settings)
    any_door.gallery.edit_identity("Ada", name="Adele")
    any_door.gallery.delete(identity="Bob")
    with receivers.Hook() as other:
        any_door.record(**hook.settings | {"webhook_url": other.url})
    deliver(any_door, 4, hook.start().notices, **hook.settings)
    assert told(hook.notices) == [
        ("decided", "Adele"),
        ("ended", "Adele"),
        ("decided", "Cy"),
        ("ended", "Cy"),
    ]
    assert other.attempts == []


@pytest.mark.parametrize("status", [307, 500, None])
def test_a_refused_notice_is_sent_again_under_its_id_and_holds_up_no_other_visit(door, hook, status):
    hook.answer = lambda notice: status if notice["data"]["identity"] == "Ada" else 204
    door.record("Ada", "Bob", **hook.settings)
    deliver(door, 2, hook.notices, **hook.settings)
    hook.answer = lambda notice: 204
    deliver(door, 4, hook.notices, **hook.settings)
    assert told(hook.notices) == [("decided", "Bob"), ("ended", "Bob"), ("decided", "Ada"), ("ended", "Ada")]
    assert hook.attempts[0][2] == hook.notices[2]
    assert {path for path, _, _ in hook.attempts} == {"/hook"}


def test_a_receiver_that_hangs_holds_up_neither_the_log_nor_the_broker(door, hook, broker):
    released, messages = threading.Event(), broker.subscribe("warpcore/#")
    hook.answer = lambda notice: released.wait(120) and 204
    with door.log(mqtt_url=broker.url, **hook.settings) as log:
        for event in (*door.events("Ada"), *door.events("Bob")):
            log.record(event)
        until(lambda: len(messages) == 4 and hook.attempts)
        assert (door.names(), hook.notices) == (["Ada", "Bob"], [])
        released.set()
        until(lambda: len({notice["id"] for notice in hook.notices}) == 4)


def test_two_watchers_send_each_notice_once(any_door, hook):
    hook.kill()
    any_door.record(*["Ada", "Bob"] * 4, **hook.settings)
    hook.start()
    with any_door.log(**hook.settings):
        deliver(any_door, 16, hook.notices, **hook.settings)
    assert len(hook.notices) == len({notice["id"] for notice in hook.notices}) == 16


def test_home_assistant_learns_of_a_camera_before_its_first_visit_and_no_name_is_retained(door, broker):
    configs = broker.subscribe("homeassistant/+/+/config")
    with door.log(mqtt_url=broker.url) as log:
        until(lambda: len(configs) == 2)
        (event_topic, event), (_, sensor) = configs
        messages = broker.subscribe(event["state_topic"])
        log.record(door.events("Ada")[0])
        ((topic, notice),) = until(lambda: messages)
    assert event_topic == f"homeassistant/event/{event['device']['identifiers'][0]}/config"
    assert (topic, sensor["state_topic"]) == ("warpcore/staff/door/decided",) * 2
    assert notice["event_type"] in event["event_types"]
    assert notice["data"]["identity"] == "Ada"

    retained = broker.subscribe("#")
    door.record(door.events("Bob", camera="a/#+"), mqtt_url=broker.url, mqtt_discovery="off")
    deliver(door, 4, retained, mqtt_url=broker.url, mqtt_discovery="off")
    assert sorted(topic.rpartition("/")[2] for topic, _ in retained) == [
        "config",
        "config",
        "decided",
        "ended",
    ]
    assert retained[-1][0] == "warpcore/staff/a%2F%23%2B/ended"


def test_notices_outlast_a_stopped_broker_and_a_wrong_password(door, broker, caplog):
    messages = broker.subscribe("warpcore/#")
    with door.log(mqtt_url=broker.url.replace("p%40ss", "wrong")) as log:
        log.record(door.events("Ada")[1])
        until(lambda: "Not authorized" in caplog.text)
    broker.stop()
    with door.log(mqtt_url=broker.url) as log:
        log.record(door.events("Bob")[1])
        until(lambda: "refused" in caplog.text)
        broker.start()
        until(lambda: len(messages) == 4)
    assert [name for _, name in told(notice for _, notice in messages)] == ["Ada", "Ada", "Bob", "Bob"]
    assert not any(secret in caplog.text for secret in ("wrong", "word", "Ada"))


def test_a_topic_that_the_broker_forbids_does_not_count_as_delivered(door, broker, caplog):
    with door.log(mqtt_url=f"{broker.url}/elsewhere") as log:
        log.record(door.events("Ada")[0])
        until(lambda: "kept for later: it answered Not authorized" in caplog.text)


@pytest.mark.slow
def test_a_brokers_certificate_is_checked(door, tmp_path, caplog):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "ca.pem", servers.free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with receivers.Mosquitto(f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n") as broker:
        messages = broker.subscribe("warpcore/#")
        url = broker.url.replace("mqtt:", "mqtts:").replace(str(broker.port), str(port))
        with door.log(mqtt_url=url) as log:
            log.record(door.events("Ada")[1])
            until(lambda: "certificate verify failed" in caplog.text)
        assert messages == []
        deliver(door, 2, messages, mqtt_url=f"{url}?ssl_ca_certs={certificate}")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"webhook_url": "http://127.0.0.1/hook"}, "WEBHOOK_SECRET"),
        ({"webhook_url": "http://127.0.0.1/hook", "webhook_secret": "hunter2"}, "WEBHOOK_SECRET"),
        ({"webhook_url": "127.0.0.1/hunter2"}, "WEBHOOK_URL"),
        ({"mqtt_url": "mqtt://door:hunter2/x@127.0.0.1"}, "MQTT_URL"),
        ({"mqtt_url": "mqtt://127.0.0.1/a/+"}, "MQTT_URL"),
    ],
)
def test_a_bad_address_or_secret_is_refused_without_being_shown(settings, named):
    with pytest.raises(InputError, match=named) as refusal:
        warpcore.Settings(**settings)
    assert "hunter2" not in str(refusal.value)
