"""Real receivers of notices, on loopback."""

import contextlib
import http.server
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
import standardwebhooks

from tests import servers

SECRET = "whsec_" + "c2VjcmV0" * 5


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server.hook, self.rfile.read(int(self.headers["content-length"]))
        notice = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
        assert notice["id"] == self.headers["webhook-id"]
        hook.attempts.append((self.path, self.headers, notice))
        if (status := hook.answer(notice)) == 204:
            hook.notices.append(notice)
        if not status:
            return  # as a handler that crashes
        with contextlib.suppress(OSError):  # the sender may be dead
            self.send_response(status)
            self.send_header("location", f"{hook.url}/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


class Hook:
    """It checks signatures with the standard's own library. `answer` gives the status for a notice."""

    def __init__(self):
        self._port, self._server = servers.free_port(), None
        self.url, self.attempts, self.notices = f"http://127.0.0.1:{self._port}/hook", [], []
        self.answer = lambda notice: 204

    def start(self):
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", self._port), Receiver)
        self._server.hook = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def kill(self, *_):
        self._server.shutdown()
        self._server.server_close()

    __enter__, __exit__ = start, kill


class Mosquitto(servers.Process):
    """A broker with a password. Its one subscriber's session, and so its messages, outlast a `stop`."""

    PASSWORD = "p@ss/word"

    def __init__(self, more=""):
        if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
            pytest.skip("needs Mosquitto: `sudo apt-get install mosquitto`")
        self._folder, self.port = tempfile.TemporaryDirectory(prefix="warpcore-mqtt-"), servers.free_port()
        folder, self._subscribers = Path(self._folder.name), []
        self.url = f"mqtt://door:p%40ss%2Fword@127.0.0.1:{self.port}"
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "users", "door", self.PASSWORD], check=True)
        (folder / "rights").write_text("user door\ntopic warpcore/#\ntopic homeassistant/#\n")
        (folder / "conf").write_text(
            f"user root\npassword_file {folder}/users\nacl_file {folder}/rights\n"
            f"persistence true\npersistence_location {folder}/\nlistener {self.port} 127.0.0.1\n{more}"
        )
        super().__init__([program, "-c", folder / "conf"])

    def ready(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def subscribe(self, topic):
        """Return a list that fills with (topic, JSON)."""
        from paho.mqtt.client import CallbackAPIVersion, Client

        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, f"reader{len(self._subscribers)}", clean_session=False)
        client.username_pw_set("door", self.PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_message = lambda _, __, message: messages.append(
            (message.topic, json.loads(message.payload))
        )
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self._subscribers.append(client)
        assert subscribed.wait(60), self.log
        return messages

    def __exit__(self, *_):
        for client in self._subscribers:
            client.disconnect()
            client.loop_stop()
        super().__exit__()
        self._folder.cleanup()
