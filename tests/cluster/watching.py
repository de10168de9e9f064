"""Costly requests, and seeing from its processor time whether a service works on them."""

import time

from tests.photos import encode
from tests.servers import until

CTRWS = {"algorithm": "ctrws", "iterations": 1000, "halves": True}
BEAM = {"algorithm": "beam-2dw", "beam_width": 10_000, "grid": 32, "halves": True}
ITSDP = {"algorithm": "itsdp", "iterations": 1000, "halves": True, "top_k": 100}
IDENTIFY = "/v1/galleries/staff/identify"


class Service:
    """An API and the workers that it uses."""

    def __init__(self, api, workers, orl):
        self.api, self.client, self._processes, self._orl = api, api.client, (api, *workers), orl

    def request(self, path, options):
        names = ("image",) if "galleries" in path else ("image_a", "image_b")
        files = [(name, encode(self._orl[number, 9])) for number, name in enumerate(names)]
        return self.client.build_request("POST", path, files=files, data={"detect": False} | options)

    def _seconds(self):
        return sum(process.processor_seconds() for process in self._processes)

    def await_work(self):
        before = self._seconds()
        until(lambda: self._seconds() > before + 0.4)

    def await_rest(self, window=0.5):
        """Return after the first window, of so many seconds, without work."""

        def resting():
            before = self._seconds()
            time.sleep(window)
            return self._seconds() < before + window / 6

        until(resting, 10, 0)

    def compile(self):
        """Compiling cannot be stopped, so it is done first."""
        for options in ({"algorithm": "ctrws"}, {"algorithm": "beam-2dw", "grid": 32, "beam_width": 1}):
            quick = options | {"search": "fast", "top_k": 1, "wait": 300}
            self.client.send(self.request(IDENTIFY, quick)).raise_for_status()
