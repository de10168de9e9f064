"""The default recogniser beside OpenCV's own pipeline on the same two networks."""

import contextlib
import functools
import http.client
import itertools
import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import psutil

import warpcore
from benchmarks.measuring import data, fill, opencv_pipeline, photos, side_by_side, table
from tests import servers
from warpcore.settings import usable_cores

BULK = 500  # photos


def frame(five):
    """A 1920x1080 JPEG that shows five photos, with faces of about 150 px, on a blur of the first."""
    pixels = [cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR) for photo in five]
    scene = cv2.resize(cv2.resize(pixels[0][:60], (24, 6)), (1920, 1080), interpolation=cv2.INTER_CUBIC)
    for n, photo in enumerate(pixels):
        top, left = 150 + 380 * (n % 2), 20 + 380 * n
        scene[top : top + 360, left : left + 360] = cv2.resize(photo, (360, 360))
    return cv2.imencode(".jpg", scene)[1].tobytes()


def embed_five(file):
    """What `Pipeline` does for one face, for the five largest."""
    detector, network = opencv_pipeline()._detector, opencv_pipeline()._network
    photo = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
    detector.setInputSize(photo.shape[1::-1])
    faces = sorted(detector.detect(photo)[1], key=lambda face: -face[2])[:5]
    return [network.feature(network.alignCrop(photo, face)) for face in faces]


def identify(connection, faces, file):
    """The standard library's client adds least to the time of the one core."""
    head = b'--cut\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n'
    headers = {"content-type": "multipart/form-data; boundary=cut"}
    connection.request("POST", "/v1/galleries/people/identify", head + file + b"\r\n--cut--\r\n", headers)
    assert len(json.load(connection.getresponse())["results"]) >= faces


@contextlib.contextmanager
def one_core():
    """Confine this process, and those that it starts, to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        for thread in psutil.Process().threads():
            os.sched_setaffinity(thread.id, cores)


def requests():
    fill(warpcore.Gallery.open("people"), 1000)
    small = [photo for _, photo in photos()[100:]]
    frames = [frame(small[at : at + 5]) for at in range(0, 150, 5)]
    with one_core(), servers.Api() as api:
        connection = http.client.HTTPConnection(api.client.base_url.host, api.client.base_url.port)
        for name, theirs, faces, files in (
            ("250x250", opencv_pipeline(), 1, small),
            ("1920x1080, five faces", embed_five, 5, frames),
        ):
            times = side_by_side([functools.partial(identify, connection, faces), theirs], files)
            yield name, *times, times[0] / times[1]


def embed_file(path):
    return len(opencv_pipeline()(path.read_bytes()))


def enrollment(folder):
    (source := Path(folder, "photos")).mkdir()
    for copy, (identity, photo) in itertools.islice(itertools.product("ab", photos()), BULK):
        (source / f"{identity} {copy}.jpg").write_bytes(photo)
    paths, galleries = sorted(source.iterdir()), (f"bulk{n}" for n in itertools.count())

    def ours(_):
        (gallery := warpcore.Gallery.open(next(galleries))).enroll_from(source)
        assert len(gallery) == len(paths)

    with multiprocessing.get_context("spawn").Pool(usable_cores()) as pool:
        times = side_by_side([ours, lambda _: pool.map(embed_file, paths, 4)], range(3))
    yield *(len(paths) * 1000 / taken for taken in times), times[1] / times[0]


def main():
    parts = sys.argv[1:] or ["identify", "enroll"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        if "identify" in parts:
            headers = ("Photo", "warpcore over REST", "OpenCV: detect and embed", "Share")
            table("One identify among 1,000 people on one core, ms", headers, requests())
        if "enroll" in parts:
            headers = ("warpcore", "OpenCV: detect and embed", "Times as many")
            table("Bulk enrollment on all cores, photos a second", headers, enrollment(folder))


if __name__ == "__main__":
    main()
