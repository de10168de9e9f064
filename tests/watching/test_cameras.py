"""Live sources: a real RTSP server, and MJPEG over HTTP."""

import contextlib
import http.server
import itertools
import json
import shutil
import signal
import threading
import time
import traceback

import pytest

from tests import clips, servers
from tests.photos import encode
from tests.servers import until
from warpcore.errors import InputError
from warpcore_client.sources.cameras import Camera


@pytest.fixture
def rtsp():
    if not shutil.which("mediamtx"):
        pytest.skip(servers.Rtsp.MISSING)
    with servers.Rtsp() as server:
        yield server


@pytest.fixture
def publish(rtsp, orl, tmp_path):
    """Make someone stand before the RTSP camera."""

    def publish(name):
        clip = clips.write(tmp_path / f"{name}.mp4", clips.standing(orl[clips.MEMBERS[name], 1], 3))
        source = ["-re", "-stream_loop", -1, "-i", clip, "-c", "copy"]
        return servers.Process(
            clips.ffmpeg_command(*source, "-f", "rtsp", "-rtsp_transport", "tcp", rtsp.address)
        )

    return publish


def visits(watcher):
    """(identity, whether the visit has ended) for each line so far."""
    told = (json.loads(line) for line in watcher.log.splitlines() if line.endswith("}"))
    return [(visit["identity"], bool(visit["end"])) for visit in told]


def watcher_of(url):
    command = [*servers.WARPCORE, "watch", "staff", "--json", "--liveness", "off"]
    return servers.Process(command, env=servers.environment(camera_url=url))


@pytest.mark.slow
def test_a_watcher_outlasts_its_stream_and_its_server_and_never_shows_the_password(staff, rtsp, publish):
    with watcher_of(rtsp.url) as watcher:
        until(lambda: "No picture from 127.0.0.1" in watcher.log, 300)
        with publish("Ada"):
            until(lambda: visits(watcher) == [("Ada", False)], 300)
        until(lambda: ("Ada", True) in visits(watcher))
        rtsp.kill()
        until(lambda: "refused" in watcher.log)
        rtsp.start()
        with publish("Bob"):
            until(lambda: ("Bob", False) in visits(watcher))
            rtsp.signal(signal.SIGSTOP)  # as when a cable is pulled
            until(lambda: "does not answer" in watcher.log)
            rtsp.kill()
        rtsp.start()
        with publish("Cy"):
            until(lambda: ("Cy", False) in visits(watcher))
            assert watcher.stop() == 0
        assert sorted(visits(watcher)) == list(itertools.product(clips.MEMBERS, (False, True)))
        assert "s3cret" not in watcher.log


def test_rtsp_is_read_with_its_password_and_a_wrong_one_is_an_error(staff, rtsp, publish):
    with publish("Bob"):
        visit = next(staff.watch(rtsp.url, liveness="off"))
        assert (visit.identity, visit.camera, visit.position) == ("Bob", "127.0.0.1", None)
        assert abs(visit.start.timestamp() - time.time()) < 60
        with pytest.raises(InputError, match="401") as refusal:
            next(staff.watch(rtsp.url.replace("word", "sword")))
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value))


@contextlib.contextmanager
def http_camera(respond):
    """Serve on loopback with `respond(handler)`, and give the address."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(OSError):
                respond(self)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/video?password=s3cret"
        server.shutdown()


def mjpeg(pictures):
    def respond(handler):
        handler.send_response(200)
        handler.send_header("content-type", "multipart/x-mixed-replace; boundary=frame")
        handler.end_headers()
        for pixels in pictures():
            image = encode(pixels, "JPEG")
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(image)}\r\n\r\n"
            handler.wfile.write(head.encode() + image + b"\r\n")
            time.sleep(0.05)

    return respond


def test_mjpeg_is_watched_across_broken_connections(staff, orl, caplog):
    people = itertools.cycle([orl[4, 1], orl[20, 1]])
    with http_camera(mjpeg(lambda: clips.standing(next(people), 3))) as url:
        names = (visit.identity for visit in staff.watch(url, liveness="off"))
        assert "Ada" in names
        assert "Bob" in names
        names.close()
    assert "Trying again" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_slow_reader_gets_the_newest_frame_and_no_backlog():
    wall = clips.frame(size=(64, 48))
    with http_camera(mjpeg(lambda: itertools.repeat(wall))) as url:
        frames = Camera.at(url).samples(0.01)
        next(filter(None, frames))
        time.sleep(1)  # twenty frames' time
        resumed = time.monotonic()
        later = [seconds for seconds, _ in itertools.islice(filter(None, frames), 3)]
        frames.close()
    assert later[-1] > resumed


@pytest.mark.parametrize("status", [200, 302])
def test_a_camera_cannot_send_its_watcher_to_another_address(status, caplog):
    asked = []
    with http_camera(asked.append) as other:

        def respond(handler):
            handler.send_response(status)
            handler.send_header("content-type", "application/vnd.apple.mpegurl")
            handler.send_header("location", other)
            handler.end_headers()
            handler.wfile.write(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}.ts\n".encode())

        with http_camera(respond) as url, contextlib.closing(Camera.at(url).samples(0.2)) as frames:
            until(lambda: next(frames) or "No picture" in caplog.text)
    assert not asked


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:s3cret@door.example:554/live", "door.example"),
        ("RTSP://admin:s3@cret@[::1]/live", "[::1]"),
        ("http://door.example/user=admin&password=s3cret", "door.example"),
        ("rtsp://admin:123/s3cret@door.example", "camera"),
        ("rtsp://admin:s3#cret@door.example", None),
        ("rtps://admin:s3cret@door.example", None),
        ("admin:s3cret@door.example/live", None),
    ],
)
def test_only_the_host_of_an_address_is_shown(address, name):
    if name:
        assert Camera.at(address).name == name
        assert "cret" not in repr(Camera.at(address))
    else:
        with pytest.raises(InputError, match="USER:PASSWORD") as refusal:
            Camera.at(address)
        assert "cret" not in str(refusal.value)


def test_a_missing_device_is_an_error(staff, tmp_path):
    with pytest.raises(InputError, match="Cannot read null"):
        next(staff.watch("/dev/null"))
