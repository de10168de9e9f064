"""Real servers on loopback, started and stopped by tests and benchmarks."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import psycopg
import redis

WARPCORE = [sys.executable, "-m", "warpcore_cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=60, pause=0.02):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain."
        time.sleep(pause)
    return value


@contextlib.contextmanager
def together(*servers):
    """Start servers side by side, and kill them at the end."""
    with contextlib.ExitStack() as stack:
        for server in servers:
            stack.push(server).launch()
        yield [server.wait() for server in servers]


def environment(**settings):
    """This process's environment, with `name=value` as WARPCORE_NAME."""
    return os.environ | {f"WARPCORE_{name.upper()}": str(value) for name, value in settings.items() if value}


class Process:
    """A server in its own process group. As a context manager it starts, and is killed at the end."""

    def __init__(self, command, **popen):
        self.command, self.popen, self.process = list(map(str, command)), popen, None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115

    def ready(self):
        return True

    def launch(self):
        output = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        self.process = subprocess.Popen(self.command, start_new_session=True, **output, **self.popen)

    def start(self):
        self.launch()
        return self.wait()

    def wait(self):
        """Return once the launched server is ready."""

        def up():
            assert self.process.poll() is None, self.log
            return self.ready()

        try:
            until(up, 480, 0.05)
        except BaseException:
            self.kill()
            raise
        return self

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        # Once reaped, the id may come to mean another process.
        if self.process and self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()

    def stop(self):
        """Ask the server to end, and return its exit code."""
        self.process.terminate()
        return self.process.wait(120)

    def processor_seconds(self):
        """The time that the server and its children have computed for."""
        parent = psutil.Process(self.process.pid)
        return sum(sum(process.cpu_times()[:2]) for process in (parent, *parent.children()))

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 28, 0).decode()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._log.close()


class Redis(Process):
    MISSING = "needs Redis: `sudo apt-get install redis-server` or `brew install redis`"

    def __init__(self, host="127.0.0.1", options=()):
        port = free_port()
        self.url = f"redis://{host}:{port}/0"
        self.client = redis.Redis.from_url(self.url)
        self._folder = tempfile.TemporaryDirectory(prefix="warpcore-redis-")
        address = ["--bind", host, "--port", port, "--protected-mode", "no"]
        storage = ["--dir", self._folder.name, "--save", "", "--rdbcompression", "no"]
        super().__init__(["redis-server", *address, *storage, *options])

    def dump(self):
        """Return all that the server holds."""
        self.client.save()
        path = Path(self._folder.name, "dump.rdb")
        data = path.read_bytes()
        path.unlink()  # a restart is to find nothing
        return data

    def __exit__(self, *_):
        super().__exit__()
        self._folder.cleanup()

    def ready(self):
        with contextlib.suppress(redis.RedisError):
            return self.client.ping()


class Postgres(Process):
    """A fresh cluster. PostgreSQL refuses to run as root, so root lends it to `nobody`."""

    def __init__(self, host="127.0.0.1"):
        programs, port = self.programs(), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="warpcore-postgres-"))
        user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(self.folder, "nobody")
        setup = [programs / "initdb", "-D", self.folder, "-U", "warpcore", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run([*setup, "--locale=C"], check=True, capture_output=True, **user)
        (self.folder / "pg_hba.conf").write_text("host all all samenet trust\n")
        self._server, self._databases = f"postgresql://warpcore@{host}:{port}", 0
        super().__init__([programs / "postgres", "-D", self.folder, "-h", host, "-p", port, "-k", ""], **user)

    @staticmethod
    def programs():
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[-1:], shutil.which("initdb")][0]
        return found and Path(found).resolve().parent

    def ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(f"{self._server}/postgres"):
            return True

    def new_database(self, name=None):
        """Return the URL of an empty database."""
        self._databases += 1
        name = name or f"faces{self._databases}"
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)  # unlike a kill, this also ends its backends
        self.process.wait()
        super().__exit__()
        shutil.rmtree(self.folder)


class Nginx(Process):
    """A reverse proxy that serves `upstream` at /faces/, with further directives for that location."""

    def __init__(self, upstream, directives=""):
        self._folder, port = tempfile.TemporaryDirectory(prefix="warpcore-nginx-"), free_port()
        self.url, self._port = f"http://127.0.0.1:{port}", port
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        Path(self._folder.name, "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{port};
                    location /faces/ {{ proxy_pass {upstream}/; {directives} }}
                }}
            }}""")
        super().__init__([self.program(), "-p", self._folder.name, "-c", "nginx.conf", "-e", "stderr"])

    @staticmethod
    def program():
        return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

    def ready(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True

    def __exit__(self, *_):
        super().__exit__()
        self._folder.cleanup()


class Api(Process):
    """`warpcore serve`, with an HTTP client for it."""

    def __init__(self, **settings):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        key = {"authorization": f"Bearer {settings['api_key']}"} if settings.get("api_key") else {}
        self.client = httpx.Client(base_url=self.url, headers=key, timeout=300, trust_env=False)
        super().__init__([*WARPCORE, "serve", "--port", port], env=environment(**settings))

    def metric(self, name):
        """The value of a gauge."""
        return float(re.search(rf"^warpcore_{name} (.*)", self.client.get("/metrics").text, re.M)[1])

    def begin(self, request, sent=None):
        """Send an `httpx.Request`, or the first bytes of its body, and return the open connection."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=60)
        connection.request(
            request.method, request.url.raw_path.decode(), request.read()[:sent], dict(request.headers)
        )
        return connection

    def ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self.client.get("/healthz").is_success


class Worker(Process):
    """`warpcore worker`; ready once all its processes have announced themselves."""

    def __init__(self, redis_url, concurrency=1, prefix=(), program=WARPCORE, **settings):
        self._client, self._concurrency = redis.Redis.from_url(redis_url), concurrency
        command = [*prefix, *program, "worker", "--concurrency", concurrency]
        super().__init__(command, env=environment(redis_url=redis_url, **settings))

    def children(self):
        """The ids of the processes that scan shards."""
        announced = [int(name.split(b"/")[1]) for name in self._client.zrange("warpcore:workers", 0, -1)]
        return [child.pid for child in psutil.Process(self.process.pid).children() if child.pid in announced]

    def ready(self):
        return len(self.children()) == self._concurrency


class Rtsp(Process):
    """MediaMTX. Anyone may publish to `address`; `url` has the user and the password that reading needs."""

    MISSING = "needs MediaMTX: `micromamba install -c conda-forge mediamtx`"
    PASSWORD = "s3cret!word"

    def __init__(self):
        self._folder, self._port = tempfile.TemporaryDirectory(prefix="warpcore-rtsp-"), free_port()
        self.address = f"rtsp://127.0.0.1:{self._port}/door"
        self.url = self.address.replace("//", f"//viewer:{self.PASSWORD}@")
        (settings := Path(self._folder.name, "mediamtx.yml")).write_text(f"""
            rtspAddress: 127.0.0.1:{self._port}
            rtspTransports: [tcp]
            rtmp: no
            hls: no
            webrtc: no
            srt: no
            authInternalUsers:
            - {{user: any, permissions: [{{action: publish}}]}}
            - {{user: viewer, pass: "{self.PASSWORD}", permissions: [{{action: read}}]}}
            paths:
              door:""")
        super().__init__(["mediamtx", settings], cwd=self._folder.name)

    def ready(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True

    def __exit__(self, *_):
        super().__exit__()
        self._folder.cleanup()
