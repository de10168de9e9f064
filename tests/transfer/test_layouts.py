"""Random collections of real faces, each laid out in another way."""

import contextlib
import io

import pytest

import warpcore
from tests.photos import encode, portrait, zipped
from tests.transfer.layouts import faults, random_layout
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore.recognisers import scores, table
from warpcore.transfer.folders import settle
from warpcore_client.sources.entries import zip_entries

PEOPLE, PHOTOS, LAYOUTS = range(20, 40), 5, 200  # the bars were not chosen on these people


def outcome(enroll):
    """Count the layouts that merge two people, that split one, and that are refused in part."""
    merged = split = unclear = 0
    for seed in range(LAYOUTS):
        files = random_layout(seed, PEOPLE, PHOTOS)
        identities = enroll(seed, files)
        sharing, divided = faults(files, identities)
        merged, split = merged + bool(sharing), split + bool(divided)
        unclear += len(identities) < sum(map(bool, files.values()))
    print(f"Of {LAYOUTS} layouts, {merged} merge people, {split} split one, and {unclear} need `layout`.")
    return merged, split + unclear


def test_no_layout_merges_two_people_and_few_need_help(orl, models_dir):
    recogniser, detector = table.current(models_dir), Detector.open(models_dir)
    shots = [(person, photo) for person in PEOPLE for photo in range(PHOTOS)]
    signatures = recogniser.signatures(
        [warpcore.load_face(portrait(orl[s]), detector=detector) for s in shots]
    )
    alike = [recogniser.similarities(signature, signatures) for signature in signatures]

    def enroll(_, files):
        def score(first, second):
            a, b = files[first.file], files[second.file]
            return a and b and scores.score(float(alike[shots.index(a)][shots.index(b)]))

        identities = {}
        for entry in settle(zip_entries(io.BytesIO(zipped(dict.fromkeys(files, b"")))), score, "sface"):
            with contextlib.suppress(InputError):
                entry.read()
                identities |= {entry.file: entry.identity} if files[entry.file] else {}
        return identities

    merged, troubled = outcome(enroll)
    assert (merged, troubled <= 0.05 * LAYOUTS) == (0, True)


@pytest.mark.slow
def test_the_same_holds_for_zips_that_are_really_enrolled(orl, models_dir, tmp_path):
    settings, logo = warpcore.Settings(model_dir=models_dir), encode(orl[0, 0] // 255)

    def enroll(seed, files):
        photos = {path: encode(portrait(orl[shown])) if shown else logo for path, shown in files.items()}
        (tmp_path / "photos.zip").write_bytes(zipped(photos))
        reports = warpcore.Gallery.open(f"g{seed}", settings=settings).enroll_from(tmp_path / "photos.zip")
        return {report.file: report.identity for report in reports if report.status == "enrolled"}

    merged, troubled = outcome(enroll)
    assert (merged, troubled <= 0.05 * LAYOUTS) == (0, True)
