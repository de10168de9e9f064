"""WARPCORE_PROVIDERS. OpenVINO's provider runs on the processor, so it stands in for an accelerator."""

import json
import logging
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpcore
from tests import rest, servers
from tests.networks import tiny_network
from tests.photos import encode, group, portrait
from warpcore import inference
from warpcore.inference import providers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("CUDAExecutionProvider, cpu", {"cuda": {}, "cpu": {}}),
        ('{"OpenVINO": {"device_type": "AUTO:GPU,CPU"}}', {"openvino": {"device_type": "AUTO:GPU,CPU"}}),
    ],
)
def test_providers_are_named_in_short_or_in_full(monkeypatch, text, expected):
    monkeypatch.setenv("WARPCORE_PROVIDERS", text)
    assert providers.chosen() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("cuda", "no provider cuda, only .*cpu"), ("azure", "no provider"), ("{cuda", "JSON")],
)
def test_a_provider_that_cannot_be_had_is_refused_and_not_passed_over(monkeypatch, text, message):
    monkeypatch.setenv("WARPCORE_PROVIDERS", text)
    with pytest.raises(warpcore.WarpcoreError, match=f"WARPCORE_PROVIDERS: .*{message}"):
        inference.load_network(tiny_network())


def test_the_log_says_what_runs_a_network(monkeypatch, caplog):
    monkeypatch.setenv("WARPCORE_PROVIDERS", "cpu")
    with caplog.at_level(logging.INFO, "warpcore"):
        inference.load_network(tiny_network(), "tiny")
    assert re.fullmatch(r"tiny runs on CPUExecutionProvider \((\d+) of \1 operations\)\.", caplog.messages[0])


@pytest.mark.slow
def test_a_worker_says_at_start_what_runs_its_networks(redis_server, models_dir):
    with servers.Worker(redis_server.url, providers="cpu", model_dir=models_dir) as worker:
        servers.until(lambda: "YuNet runs on CPUExecutionProvider (" in worker.log, 300)
        servers.until(lambda: "SFace runs on CPUExecutionProvider (" in worker.log)


@pytest.mark.slow
def test_a_service_on_openvino_says_so_and_gives_the_same_scores(models_dir, orl, tmp_path, monkeypatch):
    gallery = warpcore.Gallery.open("people", settings=warpcore.Settings(model_dir=models_dir))
    for person in range(20, 24):
        gallery.enroll(portrait(orl[person, 0]), f"p{person}")
    photos = [encode(portrait(orl[person, 1])) for person in range(20, 26)] + [encode(group(orl[20:24, 2]))]
    expected = [result for photo in photos for result in gallery.identify(photo).results]

    # Its wheel has the same package as onnxruntime's, so it goes into a folder that comes first on the path.
    install = ["pip", "install", "-q", "--no-deps", "--no-compile", "--target", tmp_path / "openvino"]
    subprocess.run([sys.executable, "-m", *install, "onnxruntime-openvino==1.24.1"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "openvino"), prepend=os.pathsep)
    with servers.Api(providers="openvino", model_dir=models_dir) as api, ThreadPoolExecutor(4) as pool:
        said = [json.loads(line)["message"] for line in api.log.splitlines()]
        replies = list(
            pool.map(lambda photo: rest.identify(api.client, "people", photo, detect=True), photos)
        )
    for name in ("YuNet", "SFace"):
        assert any(line.startswith(f"{name} runs on OpenVINOExecutionProvider") for line in said), said
    found = [result for reply in replies for result in reply.json()["results"]]
    assert [result["match"] for result in found] == [result.match for result in expected]
    assert [result["match"] for result in found[:4]] == ["p20", "p21", "p22", "p23"]
    scores = [result["candidates"][0]["score"] for result in found]
    np.testing.assert_allclose(scores, [result.candidates[0].score for result in expected], atol=0.005)
