import cv2
import numpy as np
import pytest
import scipy.fft

from warpcore.features import pca
from warpcore.features.pooling import pool
from warpcore.features.quantise import SCALE, quantise
from warpcore.features.sift import dense_sift, reduced_sift
from warpcore.features.table import FEATURES, describe
from warpcore.kernels.distances import MAX_DISTANCE


@pytest.fixture
def crop(orl):
    return cv2.resize(orl[0, 0], (64, 64), interpolation=cv2.INTER_AREA)


def naive_sift(image, row, column, cell):
    smooth = cv2.GaussianBlur(image.astype(float), (3, 3), 0.5, borderType=cv2.BORDER_REPLICATE)
    dy, dx = (gradient[1:-1, 1:-1] for gradient in np.gradient(np.pad(smooth, 1, "edge")))
    angle, (y, x) = np.arctan2(dy, dx) * 4 / np.pi, np.indices(image.shape)
    values = []
    for a, b, orientation in np.ndindex(4, 4, 8):
        a, b = a - 1.5, b - 1.5
        offsets = (y - row) / cell - a, (x - column) / cell - b, (angle - orientation + 4) % 8 - 4
        share = np.prod([np.maximum(0, 1 - abs(offset)) for offset in offsets], 0)
        values.append((np.hypot(dx, dy) * share).sum() * np.exp(-(a * a + b * b) / 8))
    clipped = np.minimum(values / np.linalg.norm(values), 0.2)
    return clipped / np.linalg.norm(clipped)


@pytest.mark.parametrize("cell", [2, 3, 4])
def test_sift_equals_its_naive_twin(crop, cell):
    image = crop[10:40, 5:48]
    for row, column in [(0, 0), (14, 20), (29, 42), (3, 41)]:
        np.testing.assert_allclose(
            dense_sift(image, cell)[row, column], naive_sift(image, row, column, cell), atol=1e-4
        )


def test_reduced_sift_is_the_projection_at_unit_l1_length(crop):
    projected = (dense_sift(crop) - pca.shipped().mean) @ pca.shipped().components.T
    expected = projected / abs(projected).sum(2, keepdims=True)
    np.testing.assert_allclose(reduced_sift(crop, pca.shipped()), expected, atol=1e-5)


def test_sift_ignores_brightness_and_contrast(crop):
    np.testing.assert_allclose(dense_sift(crop * 0.5 + 40), dense_sift(crop), atol=1e-4)


def test_the_pca_whitens_the_strongest_directions(orl):
    projection = pca.fit(orl[:4, 0])
    sample = np.concatenate([dense_sift(image)[::3, ::3].reshape(-1, 128) for image in orl[:4, 0]])
    np.testing.assert_allclose(
        np.cov(projection.components @ (sample - projection.mean).T), np.eye(30), atol=0.01
    )
    strongest = np.linalg.eigvalsh(np.cov(sample.T))[::-1][:30]
    np.testing.assert_allclose(1 / (projection.components**2).sum(1), strongest, rtol=0.01)


@pytest.mark.parametrize(("name", "skipped"), [("dct-all", 0), ("dct-0", 1), ("dct-3", 3)])
def test_dct_features_are_zigzag_coefficients_of_the_surrounding_block(crop, name, skipped):
    block = scipy.fft.dctn(crop[26:34, 16:24].astype(float), norm="ortho")
    zigzag = sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
    expected = np.array([block[at] for at in zigzag[skipped : skipped + 5]])
    np.testing.assert_allclose(
        FEATURES[name].extract(crop)[30, 20], expected / abs(expected).sum(), atol=1e-4
    )


def test_sobel_features_are_the_two_slopes():
    y, x = np.indices((8, 8), np.uint8)
    np.testing.assert_allclose(
        FEATURES["sobel"].extract(3 * x + 5 * y)[4, 4], np.array([3, 5]) * 4 / 255, rtol=1e-6
    )


@pytest.mark.parametrize("name", FEATURES)
def test_bytes_keep_the_distances_between_descriptors(crop, name):
    floats, grid = FEATURES[name].extract(crop), describe(crop, name).astype(int)
    assert floats.shape == (64, 64, FEATURES[name].depth)
    exact, rounded = abs(floats - floats[::-1]).sum(2), abs(grid - grid[::-1]).sum(2) / SCALE
    assert rounded.mean() == pytest.approx(exact.mean(), rel=0.005)


@pytest.mark.parametrize("name", FEATURES)
def test_extreme_images_stay_within_the_greatest_distance(name):
    image = np.random.default_rng(0).integers(2, size=(24, 24), dtype=np.uint8) * 255
    image[:12, :12] = 0
    assert np.isfinite(FEATURES[name].extract(image)).all()
    grid = describe(image, name).reshape(-1, 32).astype(int)
    assert abs(grid[:, None] - grid).sum(2).max() <= MAX_DISTANCE


def test_values_out_of_range_saturate():
    assert quantise(np.array([[[-9.0, 0, 9] * 10]]))[0, 0, :3].tolist() == [0, 128, 255]


def test_a_descriptor_is_padded_to_a_length_that_vectors_can_have():
    lengths = [quantise(np.zeros((1, 1, depth))).shape[2] for depth in (1, 32, 33, 65, 128, 129, 512)]
    assert lengths == [32, 32, 64, 128, 128, 256, 512]


@pytest.mark.parametrize("side", [4, 7, 16, 25, 32, 63])
def test_pooling_averages_over_areas(crop, side):
    grid = describe(crop)
    down = grid.repeat(side, axis=0).reshape(side, 64, 64, 32).mean(1)
    expected = down.repeat(side, axis=1).reshape(side, side, 64, 32).mean(2)
    np.testing.assert_allclose(pool(grid, side), expected, atol=0.5)
