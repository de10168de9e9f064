import cv2
import numpy as np
import pytest

from warpcore.imaging.geometry import quickly_reduced, reduced


@pytest.mark.parametrize("shape", [(1080, 1920, 3), (333, 1001), (2250, 641, 3), (4, 5000), (250, 250, 3)])
@pytest.mark.parametrize("side", [160, 320, 1120])
def test_the_quick_reduction_keeps_the_picture_in_place_and_averages_as_much_noise(shape, side):
    random = np.random.default_rng(0)
    scene = cv2.resize(random.uniform(60, 200, (2, 12, *shape[2:])), shape[1::-1])
    smooth, noise = scene.astype(np.uint8), random.normal(128, 30, shape).astype(np.uint8)
    assert quickly_reduced(smooth, side).shape == reduced(smooth, side).shape
    assert quickly_reduced(noise, side).std() < 1.35 * reduced(noise, side).std()
    assert cv2.absdiff(quickly_reduced(smooth, side), reduced(smooth, side)).mean() < 0.8
