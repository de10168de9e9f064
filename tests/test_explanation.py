import dataclasses
import io

import numpy as np
import pytest
from PIL import Image

import warpcore
from warpcore.explanation import draw
from warpcore.explanation.picture import caption, match_panels, panels


@pytest.fixture(scope="module")
def faces(orl):
    """A face, and the same face moved sideways."""
    return [warpcore.load_face(orl[0, 0, 25:105, left : left + 80], detect=False) for left in (2, 10)]


def descriptors(rows, columns):
    return np.random.default_rng(0).random((rows, columns, 4))


def difference(first, second):
    return np.abs(first.pixels.astype(int) - second.pixels).mean()


def white(panel):
    return (panel.pixels == 255).all(axis=2)


def test_a_notebook_shows_the_five_panels_in_order(faces):
    alignment = warpcore.warp(*faces)
    assert alignment._repr_png_() == draw(alignment)
    page, start = np.asarray(Image.open(io.BytesIO(draw(alignment)), formats=["PNG"])).tobytes(), 0
    for panel in panels(alignment):
        middle = np.asarray(Image.fromarray(panel.pixels).convert("RGB"))[len(panel.pixels) // 2].tobytes()
        assert page.find(middle, start) > start, panel.title
        start = page.find(middle, start)


@pytest.mark.parametrize("options", [{}, {"reverse": True}, {"grid": 32}])
def test_the_warped_face_resembles_the_first_panel(faces, options):
    fixed, warped, _, _, moving = panels(warpcore.warp(*faces, **options))
    assert difference(warped, fixed) < difference(moving, fixed) / 2


def test_reverse_swaps_the_faces_and_their_titles(faces):
    forward, reverse = (panels(warpcore.warp(*faces, reverse=flag)) for flag in (False, True))
    assert [reverse[n].title for n in (0, 1, 4)] == [
        "Second photo",
        "First photo, bent to fit",
        "First photo",
    ]
    assert difference(reverse[0], forward[4]) == difference(reverse[4], forward[0]) == 0


def test_a_coarse_grid_keeps_the_face_sharp(faces):
    probe, warped, *_ = panels(warpcore.warp(faces[0], faces[0], grid=4))
    assert difference(warped, probe) == 0


def test_only_capped_pixels_are_hatched():
    reference = descriptors(8, 16)
    probe = reference.copy()
    probe[:, 8:, 1:] += 3
    assert not white(panels(warpcore.warp(probe, reference, context=1))[3]).any()
    alignment = warpcore.warp(probe, reference, context=1, tau=0.5)
    left, right = np.hsplit(white(panels(alignment)[3]), 2)
    assert right.any()
    assert not left.any()
    assert "50% capped" in caption(alignment)


@pytest.mark.parametrize("part", ["left", "right"])
@pytest.mark.parametrize("width", [15, 16])
def test_reverse_shows_the_half_that_won(part, width):
    reference = descriptors(8, width)
    probe = reference[:, :8] if part == "left" else reference[:, -8:]
    alignment = warpcore.warp(probe, reference, context=1, halves=True, reverse=True)
    half, warped, _, _, shown_probe = panels(alignment)
    assert difference(half, shown_probe) == difference(warped, shown_probe) == 0
    assert f"{part} half" in caption(alignment)


def test_displacement_is_measured_within_the_half_that_won(orl):
    reference = warpcore.load_face(orl[0, 0], detect=False)
    probe = warpcore.load_face(orl[0, 0, :, 46:], detect=False)
    alignment = warpcore.warp(probe, reference, halves=True)
    assert alignment.part == "right"
    # Measured within the whole reference, the first column would have moved by 32 pixels or more.
    assert int(panels(alignment)[2].legend.high.removesuffix(" pixels")) < 24


@pytest.mark.parametrize("shape", [(1, 1), (1, 12), (12, 1), (6, 12)])
def test_arrays_keep_their_proportions(shape):
    reference = descriptors(shape[0] + 2, shape[1] + 4)
    probe, warped, deformation, similarity, shown = panels(
        warpcore.warp(reference[2:, 4:], reference, context=1)
    )
    assert difference(warped, probe) == 0
    assert np.divide(*probe.pixels.shape) == pytest.approx(np.divide(*shape), rel=0.02)
    assert similarity.pixels.shape[:2] == probe.pixels.shape
    assert deformation.pixels.shape[:2] == shown.pixels.shape


@pytest.mark.filterwarnings("error")
def test_constant_arrays_are_drawn_evenly():
    probe, _, _, similarity, _ = panels(warpcore.warp(np.ones((4, 4, 2)), np.ones((4, 4, 2))))
    assert np.ptp(probe.pixels) == np.ptp(similarity.pixels, axis=(0, 1)).max() == 0


@pytest.mark.parametrize("recogniser", ["codebook", "sface"])
def test_covering_the_strongest_regions_costs_more_than_covering_the_weakest(
    orl, recogniser, request, tmp_path
):
    folder = request.getfixturevalue("models_dir") if recogniser == "sface" else tmp_path
    options = {"detect": False, "recogniser": recogniser, "settings": warpcore.Settings(model_dir=folder)}
    for person in (21, 24, 27):
        why = warpcore.explain(orl[person, 1], orl[person, 0], **options)
        assert why.verdict == warpcore.verify(orl[person, 1], orl[person, 0], **options)

        def score(regions, why=why, person=person):
            """Paint the picture that the explanation shows, in another way than it does itself."""
            image = why.probe.copy()
            for (x, y, width, height), _ in regions:
                image[y : y + height, x : x + width] = image[y : y + height, x : x + width].mean()
            return warpcore.verify(image, orl[person, 0], **options).score

        assert score(why.regions[:5]) < score(why.regions[-5:])


def test_the_picture_of_a_match_leads_with_what_counts_and_warps_the_reference_closer(orl):
    why = warpcore.explain(orl[4, 1], orl[4, 4], detect=False)
    images = why.highlighted, why.probe, why.reference
    first, probe, _, warped, _ = match_panels(*images, why.mapping)
    assert first.title == "What the score rests on"
    assert why._repr_png_() == draw(why)
    shown = probe._replace(pixels=probe.pixels[..., 0])
    unmoved = match_panels(*images, np.indices((64, 64))[::-1].transpose(1, 2, 0))[3]
    assert difference(warped, shown) < difference(unmoved, shown)


def test_the_summary_names_the_parts_that_are_highlighted(orl):
    why = warpcore.explain(orl[4, 1], orl[4, 4], detect=False)

    def resting_on(*points):
        def weight(box):
            return 0.1 * any(0 <= x - box.x < box.width and 0 <= y - box.y < box.height for x, y in points)

        regions = [region._replace(weight=weight(region.box)) for region in why.regions]
        return dataclasses.replace(why, regions=sorted(regions, key=lambda region: -region.weight))

    eye, other_eye, nose, mouth = (38, 50), (74, 50), (56, 70), (56, 95)
    assert resting_on(nose).summary == "The score rests most on the nose."
    assert resting_on(eye, other_eye).summary == "The score rests most on the eyes."
    assert resting_on(eye, nose, mouth).summary.count(" the ") == 3
    assert resting_on().summary == "No part of the face raises the score."
    red, _, blue = np.moveaxis(resting_on(mouth).highlighted.astype(int), 2, 0)
    assert (red - blue)[99, 56] > 100
    assert not (red - blue)[:70].any()
