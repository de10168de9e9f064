"""With the models present, nothing is sent anywhere, and no device id is written.

The commands run in a network namespace whose only interface is loopback. Every address is routed to it, so
a listener there sees each attempt, and none can leave.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import rest, servers
from tests.photos import encode, portrait
from warpcore.kernels.jit import cache_folder

pytestmark = pytest.mark.slow

ROUTES = "ip link set lo up && ip route add default dev lo && (ip -6 route add default dev lo || true)"
EVERY_PROTOCOL, IPV4, IPV6, TCP = 3, 0x0800, 0x86DD, 6
PASSED_ON = "PATH", "PYTHON", "NUMBA_", "WARPCORE_"
LINGER = 12  # seconds; ONNX Runtime's telemetry first calls home after about ten


def attempts(listener):
    """Yield the port of each connection that was begun, and None for any other packet but TCP."""
    with contextlib.suppress(BlockingIOError):
        while True:
            packet, (_, kind, *_) = listener.recvfrom(128)
            protocol, start = {IPV4: (packet[9], 4 * (packet[0] & 15)), IPV6: (packet[6], 40)}[kind]
            if protocol != TCP:
                yield None
            elif packet[start + 13] == 2:  # only SYN is set
                yield int.from_bytes(packet[start + 2 : start + 4])


def use_the_product(photo):
    """Runs inside the namespace."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(EVERY_PROTOCOL)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, 33, 1 << 27)  # SO_RCVBUFFORCE, so that none is dropped
        listener.setblocking(False)
        for command in (["enroll", "staff", photo.parent], ["identify", "staff", photo]):
            subprocess.run([*servers.WARPCORE, *command], check=True, stdout=sys.stderr)
        with servers.Api() as api:
            ((name, _),) = rest.ranking(rest.identify(api.client, "staff", photo.read_bytes(), detect=True))
            time.sleep(LINGER)
            api.stop()
        print(json.dumps([name, api.client.base_url.port, list(set(attempts(listener)))]))


def test_enroll_identify_and_serve_connect_to_nothing_and_write_no_device_id(models_dir, orl, tmp_path):
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    (photo := tmp_path / "staff/Ada.png").parent.mkdir()
    photo.write_bytes(encode(portrait(orl[4, 0])))
    (home := tmp_path / "home").joinpath(".cache").mkdir(parents=True)
    (home / ".cache/warpcore").symlink_to(cache_folder().parent)
    # Libraries keep quiet when they see CI, so only what is needed is passed on.
    kept = {name: os.environ[name] for name in os.environ if name.startswith(PASSED_ON)}
    own = {"HOME": home, "WARPCORE_MODEL_DIR": models_dir}
    inside = ["unshare", "--net", "sh", "-c", f'{ROUTES} && exec "$@"', "sh", sys.executable]
    run = subprocess.run(
        [*inside, "-m", "tests.test_silence", photo],
        env=kept | own,
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        check=True,
    )
    name, port, reached = json.loads(run.stdout)
    assert (name, reached, [path for path in home.rglob("*") if path.is_file()]) == ("Ada", [port], [])


if __name__ == "__main__":
    use_the_product(Path(sys.argv[1]))
