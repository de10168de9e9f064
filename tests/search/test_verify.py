import pytest

import warpcore


@pytest.mark.parametrize("algorithm", ["cascade", "ctsdp"])
def test_one_person_matches_and_two_people_do_not(orl, algorithm):
    same = warpcore.verify(orl[4, 0], orl[4, 1], detect=False, algorithm=algorithm)
    different = warpcore.verify(orl[4, 0], orl[13, 0], detect=False, algorithm=algorithm)
    assert (same.same, same.decision, different.same, different.decision) == (
        True,
        "match",
        False,
        "no_match",
    )
    assert 1 >= same.score >= same.threshold
    assert 0 <= different.score < different.threshold


def test_options_without_a_calibration_need_a_threshold(orl):
    pair, options = (
        (orl[4, 0], orl[4, 1]),
        {"detect": False, "algorithm": "ctsdp", "penalty": 0.37, "grid": 16},
    )
    unsure = warpcore.verify(*pair, **options)
    assert (unsure.same, unsure.decision, unsure.threshold) == (None, "uncalibrated", None)
    assert warpcore.verify(*pair, **options, threshold=unsure.score).same
    assert not warpcore.verify(*pair, **options, threshold=unsure.score + 1e-6).same


def test_a_lower_false_match_rate_raises_the_threshold(orl):
    loose, strict = (
        warpcore.verify(orl[0, 0], orl[1, 0], detect=False, false_match_rate=r) for r in (0.1, 1e-5)
    )
    assert loose.threshold < strict.threshold


@pytest.mark.parametrize("algorithm", ["cascade", "ctsdp"])
def test_an_enrolled_identity_is_judged_by_its_best_face(orl, algorithm):
    gallery, options = warpcore.Gallery.open("people"), {"detect": False, "algorithm": algorithm}
    for photo in (2, 1):
        gallery.enroll(orl[4, photo], "Ada", detect=False)
    alone = [warpcore.verify(orl[4, 0], orl[4, photo], **options) for photo in (1, 2)]
    verdict = gallery.verify(orl[4, 0], "Ada", **options)
    assert verdict.score == pytest.approx(max(v.score for v in alone))
    assert verdict.threshold > alone[0].threshold
    with pytest.raises(warpcore.WarpcoreError, match="no such identity"):
        gallery.verify(orl[4, 0], "Bob", **options)


def test_an_error_says_which_image(orl):
    with pytest.raises(warpcore.WarpcoreError, match="Second image"):
        warpcore.verify(orl[0, 0], b"junk", detect=False)
