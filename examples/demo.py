"""Start the embedded service, enroll real faces, then identify and verify other photos over REST."""

import io
import os
import socket
import subprocess
import sys
import tempfile
import time

import httpx
from PIL import Image

from examples.orl import orl_faces
from warpcore import Settings, downloads
from warpcore.gallery.warm import warm_algorithm
from warpcore.warping.table import ALGORITHMS

PEOPLE, STRANGERS, FACES = range(20), (30, 35), orl_faces()


def photo(person: int, number: int) -> bytes:
    Image.fromarray(FACES[person, number]).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def show(client: httpx.Client) -> None:
    def post(path: str, files: dict[str, bytes], **fields: str) -> dict:
        return client.post(path, files=files, data=fields | {"detect": "false"}).raise_for_status().json()

    gallery = client.put("/v1/galleries/demo").raise_for_status().json()
    print(gallery["notice"] or f"The recogniser is {gallery['recogniser']}.")
    for person in PEOPLE:
        for number in (0, 1):
            post(
                "/v1/galleries/demo/faces", {"image": photo(person, number)}, identity=f"person {person + 1}"
            )
    print(f"Enrolled two photos each of {len(PEOPLE)} people from the ORL Database of Faces.\n")

    print(f"{'Identify a new photo of':<28}{'algorithm':<11}{'decision':<10}{'nearest':<11}{'score':<7}ms")
    for algorithm in ("cascade", "ctsdp"):
        for person in (*PEOPLE[::5], *STRANGERS):
            reply = post("/v1/galleries/demo/identify", {"image": photo(person, 5)}, algorithm=algorithm)
            result, who = reply["results"][0], f"person {person + 1}" if person in PEOPLE else "a stranger"
            best, elapsed = result["candidates"][0], reply["stats"]["elapsed_ms"]
            print(
                f"{who:<28}{algorithm:<11}{result['decision']:<10}{best['identity']:<11}{best['score']:<7.3f}{elapsed:.0f}"
            )

    print(f"\n{'Verify':<28}{'same':<7}{'score':<7}threshold")
    for label, other in (("two photos of one person", 4), ("two different people", 11)):
        verdict = post("/v1/verify", {"image_a": photo(4, 0), "image_b": photo(other, 5)})
        print(f"{label:<28}{verdict['same']!s:<7}{verdict['score']:<7.3f}{verdict['threshold']:.3f}")


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    model_dir = Settings().model_dir  # the user's own, so that the models are fetched once
    downloads.provide(downloads.SFACE, model_dir)
    print("Starting the service. The first start compiles kernels, for up to a minute.", flush=True)
    warm_algorithm(ALGORITHMS["ctsdp"])  # the demo asks for it before a new service has compiled it
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        clean = {name: value for name, value in os.environ.items() if not name.startswith("WARPCORE_")}
        folders = {"WARPCORE_DATA_DIR": folder, "WARPCORE_MODEL_DIR": str(model_dir)}
        command = [sys.executable, "-m", "warpcore_cli", "serve", "--port", str(port)]
        server = subprocess.Popen(command, env=clean | folders, stderr=log)
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)
        try:
            while server.poll() is None:
                try:
                    client.get("/readyz")
                except httpx.TransportError:
                    time.sleep(0.1)
                else:
                    return show(client)
            log.seek(0)
            sys.exit(f"The service did not start:\n{log.read()}")
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
