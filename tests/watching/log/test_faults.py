"""A real watcher on a real stream, while its receivers and its database are cut and it is killed."""

import shutil
import signal
import threading

import pytest

import warpcore
from tests import clips, servers
from tests.servers import until
from tests.watching.log.door import Door

pytestmark = pytest.mark.slow


@pytest.fixture
def database():
    """One of its own, which may be stopped."""
    if not servers.Postgres.programs():
        pytest.skip("needs PostgreSQL: `sudo apt-get install postgresql`")
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def camera(orl, tmp_path):
    """An RTSP server, before which `showing` makes someone stand."""
    if not shutil.which("mediamtx"):
        pytest.skip(servers.Rtsp.MISSING)

    def showing(name):
        clip = clips.write(tmp_path / f"{name}.mp4", clips.standing(orl[clips.MEMBERS[name], 1], 3))
        source = ["-re", "-stream_loop", -1, "-i", clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        return servers.Process(clips.ffmpeg_command(*source, server.address))

    with servers.Rtsp() as server:
        server.showing = showing
        yield server


def test_no_logged_visit_and_no_notice_is_lost(camera, database, hook, broker, orl, models_dir):
    settings = {"model_dir": models_dir, "database_url": database.new_database()}
    door, messages = Door(orl, warpcore.Settings(**settings)), broker.subscribe("warpcore/#")
    environment = servers.environment(camera_url=camera.url, mqtt_url=broker.url, **settings, **hook.settings)
    command = [*servers.WARPCORE, "watch", "staff", "--quiet", "--camera", "door", "--liveness", "off"]

    def logged():
        return [(visit.identity, bool(visit.end)) for visit in door.gallery.visits().visits]

    def received(notices):
        return list(dict.fromkeys(notice["id"] for notice in notices))

    # The broker is away and the receiver hangs. The watcher is killed while it sees Ada and sends her notice.
    broker.stop()
    released = threading.Event()
    hook.answer = lambda notice: released.wait(600) and 500
    with servers.Process(command, env=environment), camera.showing("Ada"):
        until(lambda: hook.attempts, 300, 0.1)
    hook.kill()
    released.set()
    assert door.names() == ["Ada"]

    with servers.Process(command, env=environment) as watcher:
        # The database crashes while Bob is in view, and he leaves before it is back.
        with camera.showing("Bob"):
            until(lambda: "Bob" in door.names(), 300, 0.2)
            database.process.send_signal(signal.SIGQUIT)
            database.process.wait()
        until(lambda: "Visits will be logged later" in watcher.log, 120, 0.2)
        database.start()
        until(lambda: ("Bob", True) in logged(), 120, 0.2)
        assert watcher.stop() == 0
        assert not any(private in watcher.log for private in ("s3cret", "p%40ss", "p@ss", "Bob"))

    # No watcher runs any more. The service ends Ada's visit, and sends what is left.
    hook.answer = lambda notice: 204
    with servers.Api(mqtt_url=broker.url, **settings, **hook.settings):
        hook.start()
        broker.start()
        until(lambda: len(received(hook.notices)) == len(received(m for _, m in messages)) == 4, 180, 0.2)
    assert logged() == [("Ada", True), ("Bob", True)]
    for notices in (received(hook.notices), received(notice for _, notice in messages)):
        for visit in door.gallery.visits().visits:
            own = [name for name in notices if name.startswith(visit.id)]
            assert own == [f"{visit.id}-decided-match", f"{visit.id}-ended-match"]
