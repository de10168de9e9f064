"""The network's kernels, against plain convolutions in floats and against the inference libraries."""

import itertools

import cv2
import numpy as np
import pytest

from warpcore import downloads, inference
from warpcore.recognisers.network.mobilenet import Block, Dense, Layer, MobileNet, pack
from warpcore.recognisers.network.model import SFACE_CHANGES
from warpcore.recognisers.network.sface import Weights, load_sface


def naive(image, blocks, dense):
    def finished(values, layer):
        values = values + layer.bias[:, None, None]
        return np.where(values < 0, values * layer.slopes[:, None, None], values)

    maps = image[np.arange(len(blocks[0].filters.bias)) % 3].astype(float)
    for filters, stride, mixer in blocks:
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(maps, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2)
        )
        maps = np.einsum("cyxab,cab->cyx", windows[:, ::stride, ::stride], filters.weights.reshape(-1, 3, 3))
        maps = finished(np.einsum("oc,cyx->oyx", mixer.weights, finished(maps, filters)), mixer)
    values = (maps * dense.before[0][:, None, None] + dense.before[1][:, None, None]).ravel()
    weights = (dense.values - dense.zeros.astype(float).repeat(64, 1)) * dense.scales.repeat(64, 1)
    return weights @ values * dense.after[0] + dense.after[1]


def generated(random, side, draw):
    def floats(*shape):
        return draw(size=shape).astype(np.float32)

    def layer(outputs, inputs):
        return Layer(floats(outputs, inputs) / np.float32(inputs**0.5), floats(outputs), floats(outputs))

    depths, blocks = [*(16 * random.integers(1, 9, 3)), 64], []
    for inputs, outputs in itertools.pairwise(depths):
        blocks.append(Block(layer(inputs, 9), stride := int(random.integers(1, 3)), layer(outputs, inputs)))
        side = (side - 1) // stride + 1
    values, zeros = (random.integers(-128, 128, (5, n * side * side), np.int8) for n in (64, 1))
    return blocks, Dense(floats(2, 64), values, zeros, floats(5, side * side), floats(2, 5))


@pytest.mark.parametrize("seed", range(12))
def test_any_network_gives_what_plain_convolutions_give(seed):
    random = np.random.default_rng(seed)
    side = int(random.integers(1, 24))
    blocks, dense = generated(random, side, random.normal)
    batch = (random.normal(size=(3, 3, side, side)) * np.array([1, 1e4, 0])[:, None, None, None]).astype("f")
    for image, embedding in zip(batch, MobileNet(**pack(side, blocks, dense))(batch)[0], strict=True):
        expected = naive(image, blocks, dense)
        assert np.linalg.norm(embedding - expected) < 0.005 * np.linalg.norm(expected)


def test_no_sum_overflows_when_every_value_reaches_its_bound():
    blocks, dense = generated(np.random.default_rng(0), 12, lambda size: np.ones(size))
    image = np.ones((3, 12, 12), np.float32)
    embedding = MobileNet(**pack(12, blocks, dense))(image[None])[0][0]
    np.testing.assert_allclose(embedding, naive(image, blocks, dense), rtol=0.005)


def test_an_embedding_does_not_depend_on_what_the_thread_ran_before():
    random = np.random.default_rng(0)
    small, large = (MobileNet(**pack(side, *generated(random, side, random.normal))) for side in (7, 20))
    image = random.normal(size=(1, 3, 7, 7)).astype(np.float32)
    first = small(image)[0]
    large(np.full((1, 3, 20, 20), 1e6, np.float32))
    np.testing.assert_array_equal(small(image)[0], first)


def test_the_kernels_and_both_libraries_agree_on_sface(models_dir, monkeypatch, orl):
    weights = Weights(content := (models_dir / downloads.SFACE.name).read_bytes(), SFACE_CHANGES)
    batch = np.array([[cv2.resize(face, (112, 112))] * 3 for face in orl[:4, 0]], np.float32)
    batch *= np.array([1, 0.8, 0.7], np.float32)[:, None, None]
    (expected,) = inference.load_network(weights.as_onnx())(batch)
    errors = np.linalg.norm(load_sface(content, SFACE_CHANGES)(batch)[0] - expected, axis=1)
    assert (errors < 0.005 * np.linalg.norm(expected, axis=1)).all()
    monkeypatch.setattr(inference, "HAS_ONNX_RUNTIME", False)
    np.testing.assert_allclose(inference.load_network(weights.as_onnx())(batch)[0], expected, atol=1e-3)
