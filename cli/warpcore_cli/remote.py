"""The `Backend` on a server."""

import collections
import contextlib
import json
import math
import tempfile
import time
import urllib.request
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, Literal

import httpx

from warpcore import limits
from warpcore.errors import InputError, UnavailableError, WarpcoreError
from warpcore.results import (
    AddedIdentity,
    Detections,
    FacePage,
    Failure,
    FileReport,
    GalleryInfo,
    Grouping,
    Identification,
    IdentityInfo,
    IdentityPage,
    ImportReport,
    Job,
    Layout,
    Review,
    SearchedFile,
    SearchReport,
    StoredFace,
    Verdict,
    printable,
)
from warpcore.settings import Settings
from warpcore.store import names
from warpcore.transfer import folders
from warpcore.transfer.sources import SIDECAR, Entry
from warpcore_cli.backend import PAGE, Request, without_none

_UPLOAD_BYTES, _UPLOAD_FILES = 64 * limits.MB, 500


class Remote:
    """A client of the REST service."""

    def __init__(self, url: str) -> None:
        key = Settings().api_key
        headers = {b"authorization": f"Bearer {key.get_secret_value()}".encode()} if key else {}
        self._url = url if "://" in url else f"http://{url}"
        with self._reaching():
            self._client = httpx.Client(
                base_url=self._url,
                headers=headers,
                timeout=httpx.Timeout(None, connect=10),
                transport=_transport(httpx.URL(self._url)),
            )

    def create(self, gallery: str, recogniser: str | None) -> bool:
        return self.send("PUT", _path(gallery), json={"recogniser": recogniser}).status_code == 201

    def galleries(self) -> list[GalleryInfo]:
        return [GalleryInfo(**gallery) for gallery in self._json("GET", "/v1/galleries")["galleries"]]

    def info(self, gallery: str) -> GalleryInfo:
        return GalleryInfo(**self._json("GET", _path(gallery)))

    def identities(self, gallery: str, **query: Any) -> IdentityPage:
        return IdentityPage(**self._json("GET", f"{_path(gallery)}/identities", params=without_none(query)))

    def faces(self, gallery: str, identity: str, after: str | None) -> FacePage:
        query = without_none({"identity": identity, "after": after, "limit": PAGE})
        return FacePage(**self._json("GET", f"{_path(gallery)}/faces", params=query))

    def add_identity(self, gallery: str, identity: str, metadata: dict[str, Any] | None) -> AddedIdentity:
        fields = _checked_fields({"identity": identity, "metadata": metadata})
        return AddedIdentity(**self._json("POST", f"{_path(gallery)}/identities", json=fields))

    def edit_identity(self, gallery: str, identity: str, changes: dict[str, Any]) -> IdentityInfo:
        fields = _checked_fields(changes | {"identity": identity})
        return IdentityInfo(**self._json("PATCH", f"{_path(gallery)}/identities", json=fields))

    def edit_face(self, gallery: str, face_id: str, changes: dict[str, Any]) -> StoredFace:
        return StoredFace(**self._json("PATCH", _face_path(gallery, face_id), json=_checked_fields(changes)))

    def detect(self, image: bytes, options: dict[str, Any]) -> Detections:
        return Detections(
            **self._json("POST", "/v1/detect", files={"image": image}, data=without_none(options))
        )

    def enroll(
        self,
        gallery: str,
        entries: Sequence[Entry],
        detect: bool,
        pick: Literal["largest"] | None,
        layout: Layout | None,
    ) -> Iterator[FileReport]:
        """Send the files as a series of imports, each numbered and with a sidecar for its identity."""
        entries = self._settled(gallery, entries, detect, layout)
        for archive, unreadable in _archives(entries, _UPLOAD_BYTES, _UPLOAD_FILES, sidecars=True):
            for number, failure in unreadable.items():
                yield FileReport.refusal(entries[number].file, entries[number].identity, failure)
            reported, fields = set[str](), {"detect": detect, "pick": pick}
            for job in self._upload(f"{_path(gallery)}/imports", archive, fields):
                assert isinstance(job.result, ImportReport)
                for report in (report for report in job.result.files if report.file not in reported):
                    reported.add(report.file)
                    entry = entries[int(report.file)]
                    yield report.model_copy(update={"file": printable(entry.file), "notice": entry.notice})

    def search(
        self, gallery: str, entries: Sequence[Entry], detect: bool, options: dict[str, Any]
    ) -> Iterator[SearchedFile]:
        """Send the files as a series of batch searches."""
        for archive, unreadable in _archives(entries, _UPLOAD_BYTES, _UPLOAD_FILES):
            found = {n: SearchedFile(file="", results=[], error=error) for n, error in unreadable.items()}
            for job in self._upload(f"{_path(gallery)}/searches", archive, options | {"detect": detect}):
                assert isinstance(job.result, SearchReport)
                found |= {int(searched.file): searched for searched in job.result.files}
            for number in sorted(found):
                yield found[number].model_copy(update={"file": printable(entries[number].file)})

    def identify(
        self, gallery: str, request: Request, progress: Callable[[int, int], object]
    ) -> Identification:
        form = _form(request._replace(options={"wait": 1} | request.options), ["image"] * len(request.images))
        reply = self._json("POST", f"{_path(gallery)}/identify", **form)
        if "results" in reply:
            return Identification(**reply)
        for job in self._follow(Job(**reply)):
            progress(job.progress.done, job.progress.total)
        assert isinstance(job.result, Identification)
        return job.result

    def group(
        self,
        entries: Sequence[Entry],
        detect: bool,
        recogniser: str | None,
        progress: Callable[[int], object],
    ) -> Grouping:
        """Send all the files as one job, since any two may show the same person."""
        found: dict[str, Any] = {"faces": 0, "total": 0, "groups": [], "skipped": []}
        for archive, unreadable in _archives(entries, math.inf, len(entries)):
            for job in self._upload("/v1/groups", archive, {"detect": detect, "recogniser": recogniser}):
                progress(job.progress.done)
                found = self._whole_result(job) if job.state == "done" else found
            found["skipped"] += [{"file": number, **dict(failure)} for number, failure in unreadable.items()]
        for item in (*found["skipped"], *(face for group in found["groups"] for face in group["faces"])):
            item["file"] = printable(entries[int(item["file"])].file)
        return Grouping(**found)

    def review(self, gallery: str) -> Review:
        *_, job = self._follow(Job(**self._json("POST", f"{_path(gallery)}/review")))
        return Review(**self._whole_result(job))

    def verify(self, request: Request) -> Verdict:
        return Verdict(**self._json("POST", "/v1/verify", **_form(request, ["image_a", "image_b"])))

    def explain(self, request: Request) -> bytes:
        return self.send("POST", "/v1/explain", **_form(request, ["image_a", "image_b"])).content

    def delete(self, gallery: str, face_id: str | None, identity: str | None) -> int:
        if identity is not None:
            return int(
                self._json("DELETE", f"{_path(gallery)}/faces", params={"identity": identity})["deleted"]
            )
        if face_id is not None:
            self.send("DELETE", _face_path(gallery, face_id))
            return 1
        faces = self.info(gallery).faces
        self.send("DELETE", _path(gallery))
        return faces

    def export(self, gallery: str) -> Iterator[Iterable[bytes]]:
        url: str | None = f"{_path(gallery)}/export"
        while url:
            with self._reaching(), self._client.stream("GET", url) as reply:
                yield self._body(_checked(reply))
                url = str(reply.url.join(reply.links["next"]["url"])) if "next" in reply.links else None

    def rebuild(self, gallery: str, models: dict[str, Any], progress: Callable[[int], object]) -> GalleryInfo:
        return GalleryInfo(**self._json("POST", f"{_path(gallery)}/rebuild", json=models))

    def _settled(
        self, gallery: str, entries: Sequence[Entry], detect: bool, layout: Layout | None
    ) -> list[Entry]:
        """Have the server compare faces where the paths leave open whom a folder holds."""
        recogniser = self.info(gallery).recogniser

        def score(first: Entry, second: Entry) -> float | None:
            try:
                return self.verify(
                    Request([first.read(), second.read()], detect, {"recogniser": recogniser})
                ).score
            except UnavailableError:
                raise
            except WarpcoreError:
                return None

        return folders.settle(entries, score, recogniser, layout)

    def _body(self, reply: httpx.Response) -> Iterator[bytes]:
        with self._reaching():
            yield from reply.iter_bytes()

    def _upload(self, path: str, archive: IO[bytes] | None, fields: dict[str, Any]) -> Iterator[Job]:
        """Start a job on an archive, if there is one, and follow it."""
        if archive:
            started = self._json(
                "POST", path, files={"archive": ("photos.zip", archive)}, data=without_none(fields)
            )
            yield from self._follow(Job(**started))

    def _whole_result(self, job: Job) -> dict[str, Any]:
        """Join the pages of a finished job's lists."""
        assert job.result
        whole = job.result.model_dump()
        longest = max(job.progress.total, whole.get("total", 0))
        for offset in range(limits.JOB_PAGE, longest, limits.JOB_PAGE):
            page = self._json("GET", f"/v1/jobs/{job.id}", params={"offset": offset})["result"]
            whole |= {name: whole[name] + more for name, more in page.items() if isinstance(more, list)}
        return whole

    def _follow(self, job: Job) -> Iterator[Job]:
        """Yield a job's states until it is done; cancel it if the user gives up."""
        started = time.monotonic()
        try:
            while job.state in ("queued", "running"):
                yield job
                # Each reply has the whole report so far, so a long job is asked less often.
                time.sleep(min(0.1 + (time.monotonic() - started) / 20, 1))
                job = Job(**self._json("GET", f"/v1/jobs/{job.id}"))
        except KeyboardInterrupt:
            self.send("DELETE", f"/v1/jobs/{job.id}")
            raise
        if job.state != "done":
            failure = job.error or Failure(code="cancelled", detail="The job was cancelled.")
            raise UnavailableError(failure.code, failure.detail)
        yield job

    def _json(self, method: str, path: str, **request: Any) -> Any:
        with self._reaching():
            return self.send(method, path, **request).json()

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Make a request, and raise the server's refusal as our own error."""
        with self._reaching():
            return _checked(self._client.request(method, path, **request))

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL, json.JSONDecodeError) as error:
            reason = str(error).partition("\n")[0]
            raise UnavailableError(
                "unreachable", f"No warpcore server answers at {self._url}: {reason}"
            ) from None


def _archives(
    entries: Sequence[Entry], most_bytes: float, most_files: int, *, sidecars: bool = False
) -> Iterator[tuple[IO[bytes] | None, dict[int, Failure]]]:
    """Pack files under their numbers. Yield each zip, None if it is empty, and the files left out of it."""
    waiting = collections.deque(enumerate(entries))
    while waiting:
        with tempfile.TemporaryFile() as file:
            packed, unreadable = 0, dict[int, Failure]()
            with zipfile.ZipFile(file, "w") as archive:
                while waiting and file.tell() < most_bytes and packed < most_files:
                    number, entry = waiting.popleft()
                    try:
                        data = entry.read()
                        sidecar = (
                            entry.sidecar() if entry.sidecar else json.dumps({"identity": entry.identity})
                        )
                    except InputError as error:
                        unreadable[number] = Failure.of(error)
                        continue
                    archive.writestr(str(number), data)
                    if sidecars:
                        archive.writestr(f"{number}{SIDECAR}", sidecar)
                    packed += 1
            yield file if packed else None, unreadable


def _transport(server: httpx.URL) -> httpx.HTTPTransport:
    """Use the environment's proxy for this server alone. httpx would fail on any that it cannot use."""
    proxies = urllib.request.getproxies()
    direct = server.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(
        server.netloc.decode()
    )
    proxy = None if direct else proxies.get(server.scheme) or proxies.get("all")
    try:
        return httpx.HTTPTransport(proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"))
    except (ImportError, ValueError):
        message = (
            "The proxy in the environment cannot be used. For SOCKS 5, run `pip install socksio`; "
            f"or go without it, with NO_PROXY={server.host}."
        )
        raise UnavailableError("unreachable", message) from None


def _checked_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Refuse here what JSON could not carry."""
    checks: dict[str, Callable[[Any], Any]] = {
        "identity": names.clean_identity,
        "name": names.clean_identity,
        "metadata": names.clean_metadata,
    }
    return {
        name: checks[name](value) if name in checks else value for name, value in without_none(fields).items()
    }


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.headers.get("content-type") == "application/problem+json":
        problem = json.loads(reply.read())
        raise (UnavailableError if reply.is_server_error else WarpcoreError)(
            problem["code"], problem["detail"]
        )
    return reply.raise_for_status()


def _path(gallery: str) -> str:
    names.check_gallery_id(gallery)
    return f"/v1/galleries/{gallery}"


def _face_path(gallery: str, face_id: str) -> str:
    return f"{_path(gallery)}/faces/{names.face_id(names.serial_of(face_id))}"


def _form(request: Request, fields: list[str]) -> dict[str, Any]:
    return {
        "files": list(zip(fields, request.images, strict=True)),
        "data": request.options | {"detect": request.detect},
    }
