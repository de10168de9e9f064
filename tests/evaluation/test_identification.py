import json

import cv2
import numpy as np
import pytest

from warpcore import load_face, warp
from warpcore.detection.detect import Detector
from warpcore.errors import InputError
from warpcore.evaluation.samples import Sample, load, occlude

PIE_CAMERAS = 2, 5, 7, 9, 11, 14, 22, 25, 27, 29, 31, 34, 37


def errors_by(result, axis):
    return {group: rate["value"] for group, rate in result["groups"][axis].items()}


@pytest.mark.parametrize("references", [1, 2])
def test_pruned_ranks_equal_exhaustive_ones(evaluate, people, save, orl, references):
    images = orl[:11, :3].copy()
    images[5, 2] = orl[0, 4]  # filed under the wrong person
    save("s6/10.png", images[5, 2])
    faces = [[load_face(image, detect=False) for image in person] for person in images]
    ranks = []
    for person, own in enumerate(faces):
        for probe in own[references:]:
            covered = occlude(probe, "eyes")
            best = [
                min(warp(covered, face, grid=16).energy for face in other[:references]) for other in faces
            ]
            ranks.append(sum(energy <= best[person] for energy in best))
    result = evaluate(
        "identify", people, "--no-detect", "--occlude", "eyes", "--references", references, "--ranks", 4
    )
    assert max(ranks) > 1
    assert [rate["value"] for rate in result["cmc"]] == [np.mean(np.array(ranks) <= k) for k in (1, 2, 3, 4)]
    assert len(result["errors"]) == sum(rank > 1 for rank in ranks)


def test_people_and_photos_are_taken_in_numeric_order(evaluate, people, save, orl):
    for name in ("s2/10.png", "s3/2.png", "s10/2.png"):
        save(name, orl[0, 0])
    result = evaluate("identify", people, "--no-detect", "--people", "1-3", "--probes", 1)
    assert (result["identities"], result["error"]["count"]) == (3, 3)
    assert result["errors"] == [str(people / "s3/2.png")]


def test_a_tie_is_an_error(evaluate, tmp_path, save, orl):
    for name in ("a/1.png", "a/2.png", "b/1.png"):
        save(name, orl[0, 0])
    assert evaluate("identify", tmp_path / "set", "--no-detect")["error"]["value"] == 1


@pytest.mark.parametrize("algorithm", ["rigid", "cascade"])
def test_a_probe_or_reference_without_a_face_is_an_error(evaluate, tmp_path, save, orl, algorithm):
    for person, photo in np.ndindex(3, 2):
        image = np.pad(orl[person, 0], 40, "edge")
        save(f"{person}/{photo}.png", image * 0 if person == photo else image)
    result = evaluate("identify", tmp_path / "set", "--algorithm", algorithm)
    assert result["errors"] == [str(tmp_path / "set" / name) for name in ("0/1.png", "1/1.png")]
    assert (result["without_face"], result["identities"]) == (1, 2)


def test_the_most_central_face_is_taken_not_the_largest(tmp_path, save, orl):
    photo = np.full((240, 520), 60, np.uint8)
    photo[64:176, 214:306], photo[8:232, 10:194] = orl[0, 0], cv2.resize(orl[1, 0], None, fx=2, fy=2)
    face = load(Sample(save("two.png", photo), "a"), Detector.open(tmp_path))
    assert face.box.centre == pytest.approx((260, 120), abs=20)


@pytest.mark.parametrize(("kind", "share"), [("eyes", 0.32), ("mouth", 0.38), ("block", 0.25), ("none", 0)])
def test_an_occlusion_covers_its_share_and_is_repeatable(orl, kind, share):
    face = load_face(np.dstack([orl[0, 0]] * 3), detect=False)
    assert (occlude(face, kind).pixels != face.pixels).mean() == pytest.approx(share, abs=0.02)
    np.testing.assert_array_equal(occlude(face, kind).pixels, occlude(face, kind).pixels)


@pytest.mark.parametrize(
    ("protocol", "probes", "spoiled", "condition"),
    [
        ("ar-occlusions", 4, 24, "scarf, session 2"),
        ("ar-expressions", 6, 4, "scream, session 1"),
        ("ar-thesis", 7, 18, "left light, session 2"),
    ],
)
def test_ar_face_splits_by_image_number(evaluate, tmp_path, save, orl, protocol, probes, spoiled, condition):
    for number in range(1, 27):
        save(f"dbf1/m-001-{number}.bmp", orl[int(number == spoiled), 0])
        save(f"dbf2/W-001-{number:02}.bmp", orl[1, 0])
        save(f"dbf3/F-02-{number:02}.bmp", orl[3, 0])
    save("dbf1/m-002-1.bmp", orl[2, 0])  # came to one sitting only
    result = evaluate(protocol, tmp_path / "set", "--no-detect")
    assert (result["identities"], result["error"]["count"]) == (3, 3 * probes)
    assert {name: value for name, value in errors_by(result, "condition").items() if value} == {
        condition: pytest.approx(1 / 3)
    }


def test_an_ar_raw_file_is_three_colour_planes(tmp_path):
    (path := tmp_path / "m-001-1.raw").write_bytes(np.repeat(np.uint8([10, 20, 30]), 576 * 768).tobytes())
    face = load(Sample(path, "m-001"), None)
    assert (face.box[2:], face.pixels[5, 5].tolist()) == ((768, 576), [10, 20, 30])
    path.write_bytes(b"short")
    with pytest.raises(InputError, match=r"m-001-1\.raw.*768 x 576"):
        load(Sample(path, "m-001"), None)


def test_pie_crops_from_given_eyes_and_groups_cameras(run, tmp_path, save, orl):
    lines = []
    for person, camera in ((person, camera) for person in range(2) for camera in PIE_CAMERAS):
        name = f"0400{person}/expression/N_{'WG'[person]}_{camera:02}.ppm"
        save(name, np.pad(orl[person ^ (camera == 34), 0], ((20, 20), (3 * camera, 120 - 3 * camera))))
        lines.append(f"{name} {3 * camera + 62} 72 {3 * camera + 28} 72")
    for distraction in (
        "04000/expression/N_G_27.ppm",
        "04000/expression/S_W_05.ppm",
        "04000/illum/27_02.ppm",
    ):
        save(distraction, orl[9, 0])
    (eyes := tmp_path / "eyes.txt").write_text("\n".join(lines))
    command = "evaluate", "pie", tmp_path / "set", "--eyes", eyes, "--algorithm", "rigid"
    assert "near profile" in run(*command, "-o", tmp_path / "out")
    result = json.loads((tmp_path / "out" / "report.json").read_text())["reports"][0]["result"]
    assert errors_by(result, "pose") == {"near frontal": 0, "near profile": 1 / 6}
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "cmc.png",
        "pose.png",
        "report.json",
    ]
    eyes.write_text("\n".join(lines[1:]))
    with pytest.raises(InputError, match=r"no line for .*N_W_02"):
        run(*command)


def test_pointing04_crops_from_its_boxes_and_groups_angles(evaluate, tmp_path, save, orl):
    for person in range(2):
        for k, (tilt, pan) in enumerate([(0, 0), (0, -15), (0, 75), (-60, 15)]):
            image = np.pad(orl[person ^ (pan == 75), 0], ((0, 0), (60 * k, 180 - 60 * k)))
            path = save(f"Person0{person}/person0{person}1{k:02}{tilt:+}{pan:+}.jpg", image)
            path.with_suffix(".txt").write_text(f"{path.name}\n\nFace\n{60 * k + 46}\n56\n92\n112\n")
    result = evaluate("pointing04", tmp_path / "set")
    assert list(errors_by(result, "pan").items()) == [("-15", 0), ("15", 0), ("75", 1)]
    assert errors_by(result, "pose") == {"15-45": 0, "60-90": 0.5}
    assert evaluate("pointing04", tmp_path / "set", "--only", "tilt=-60")["error"]["count"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["feret"], "no protocol 'feret'"),
        (["identify", "--algorithm", "dtw"], "no algorithm 'dtw'"),
        (["identify", "--context", 2], "context: must be odd"),
        (["identify", "--strip-width", 3], "ctsdp takes no option strip_width"),
        (["identify", "--algorithm", "cascade", "--penalty", 1], "cascade takes no option penalty"),
        (["identify", "--pairs", "x"], "identify takes no option pairs"),
        (["identify", "--threshold", 0.5], "identify takes no option threshold"),
        (["identify", "--occlude", "hat"], "occlude"),
        (["identify", "--sweep", "penalty"], "penalty=0.05,0.1"),
        (["identify", "--references", 3], "left to be a probe"),
        (["identify", "--no-detect", "--algorithm", "beam-2dw", "--grid", 64], "too large for beam-2dw"),
        (["lfw-view2", "--algorithm", "cascade", "--occlude", "eyes"], "no option occlude"),
        (["lfw-view2"], "no pairs.txt"),
        (["ar-thesis"], "m-001-1.raw"),
        (["pie"], "N_W_27"),
        (["pointing04"], "person01146"),
    ],
)
def test_a_wrong_choice_or_layout_is_named(run, people, arguments, message):
    with pytest.raises(InputError, match=message):
        run("evaluate", arguments[0], people, *arguments[1:])


def test_an_unreadable_photo_is_named(evaluate, people):
    (people / "s2" / "2.png").write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"s2/2\.png"):
        evaluate("identify", people, "--no-detect")
