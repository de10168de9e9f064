"""Firefox as Debian ships it, driven over WebDriver BiDi. Playwright needs a build of its own."""

import contextlib
import itertools
import json
import shutil
import socket
import tempfile
from pathlib import Path

from websockets.sync.client import connect

from tests import servers

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
_PATIENCE = 180  # seconds
_PREFERENCES = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    # Firefox's own calls home go to a proxy on a closed port. Loopback bypasses it.
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
}


class _Browser(servers.Process):
    def ready(self):
        return "WebDriver BiDi listening" in self.log


class Tab:
    """A page, and its `errors`. Elements are named by a CSS selector and a part of their text."""

    def __init__(self, line):
        self._line, self._ids, self.errors = line, itertools.count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **parameters):
        self._line.send(json.dumps({"id": (own := next(self._ids)), "method": method, "params": parameters}))
        while (message := json.loads(self._line.recv(_PATIENCE))).get("id") != own:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        reply = self._call(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def find(self, selector, text=""):
        """Wait for an element, and scroll to it."""
        script = f"""{{
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find((element) => element.textContent.includes({json.dumps(text)}) && !element.disabled);
            found?.scrollIntoView({{block: "center"}});
            found;
        }}"""
        return {"sharedId": servers.until(lambda: self.evaluate(script).get("sharedId"), _PATIENCE, 0.2)}

    def click(self, selector, text=""):
        origin = {"type": "element", "element": self.find(selector, text)}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        self._act("pointer", steps + [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")])

    def type(self, selector, text):
        self.click(selector)
        self._act("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def _act(self, device, steps):
        self._call(
            "input.performActions",
            context=self._context,
            actions=[{"type": device, "id": device, "actions": steps}],
        )

    def choose(self, path):
        """Give a file to the page's first file input."""
        self._call(
            "input.setFiles", context=self._context, element=self.find("[type=file]"), files=[str(path)]
        )


@contextlib.contextmanager
def firefox():
    with (
        socket.socket() as closed,
        tempfile.TemporaryDirectory(prefix="warpcore-firefox-", ignore_cleanup_errors=True) as profile,
    ):
        closed.bind(("127.0.0.1", 0))
        proxy = {f"network.proxy.{scheme}_port": closed.getsockname()[1] for scheme in ("http", "ssl")}
        port, preferences = servers.free_port(), _PREFERENCES | proxy
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
        Path(profile, "user.js").write_text("".join(lines))
        command = [
            PROGRAM,
            "--headless",
            "--no-remote",
            "--profile",
            profile,
            "--remote-debugging-port",
            port,
        ]
        with (
            _Browser(command, env=servers.environment() | {"HOME": profile}),
            connect(
                f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=_PATIENCE, ping_interval=None
            ) as line,
        ):
            yield Tab(line)
