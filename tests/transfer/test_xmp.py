"""Face regions in and out, with ExifTool as the other side."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image

import warpcore
from tests.photos import encode, portrait, scene, zipped
from warpcore.transfer.contact_sheet import write_groups
from warpcore.transfer.regions import named_faces
from warpcore_client.sources.entries import open_source

# What a camera stores, given the upright photo.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}
SHAPE, ADA, BOB = (260, 420), (40, 50, 84, 100), (280, 140, 84, 100)
OPEN = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
CLOSE = "</rdf:RDF></x:xmpmeta>"
PREFIXES = (
    'xmlns:m="http://www.metadataworkinggroup.com/schemas/regions/" '
    'xmlns:a="http://ns.adobe.com/xmp/sType/Area#" xmlns:dc="http://purl.org/dc/elements/1.1/"'
)


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs ExifTool: `sudo apt-get install libimage-exiftool-perl`")
    run = subprocess.run(["exiftool", "-q", *map(str, arguments)], capture_output=True, text=True, check=True)
    assert not run.stderr
    return run.stdout


def area(box, orientation):
    """Where a box lies in the stored image: found by turning a mask, not by the product's formulas."""
    mask = np.zeros(SHAPE, bool)
    mask[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = True
    rows, columns = (mask := STORED[orientation](mask)).nonzero()
    (x, w), (y, h) = (
        ((at.min() + at.max() + 1) / 2 / side, (np.ptp(at) + 1) / side)
        for at, side in ((columns, mask.shape[1]), (rows, mask.shape[0]))
    )
    return {"X": x, "Y": y, "W": w, "H": h}


def region_info(people, orientation=1, size=None):
    """ExifTool's argument that writes these regions."""
    width, height = size or STORED[orientation](np.zeros(SHAPE)).shape[::-1]
    areas = {
        name: ",".join(f"{k}={v}" for k, v in area(box, orientation).items()) for name, box in people.items()
    }
    listed = ",".join(f"{{Name={n},Type=Face,Area={{{a},Unit=normalized}}}}" for n, a in areas.items())
    return f"-RegionInfo={{AppliedToDimensions={{W={width},H={height},Unit=pixel}},RegionList=[{listed}]}}"


def tag(*commands):
    """Run several commands in one ExifTool, which is slow to start."""
    exiftool(*(word for command in commands for word in (*command, "-q", "-overwrite_original", "-execute")))


def regions(*sidecars):
    read = json.loads(exiftool("-j", "-struct", "-RegionInfo", *sidecars))
    return [file["RegionInfo"] for file in read]


@pytest.fixture
def photo(orl):
    def save(path, orientation=1, **options):
        pixels, _ = scene(SHAPE, [(orl[20, 1], 1.2, 28, 25), (orl[23, 1], 1.2, 268, 115)])
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(STORED[orientation](pixels)).save(path, exif=exif.tobytes(), quality=95, **options)
        return path

    return save


@pytest.fixture
def gallery(models_dir):
    return warpcore.Gallery.open("people", settings=warpcore.Settings(model_dir=models_dir))


@pytest.fixture
def known(gallery, orl):
    for name, person in (("Ada <&> Ö", 20), ("Bob", 23)):
        gallery.enroll(portrait(orl[person, 0]), name)
    return gallery


def is_at(box, expected):
    return (
        abs(box.x + box.width / 2 - expected[0] - 42) < 20
        and abs(box.y + box.height / 2 - expected[1] - 50) < 20
    )


def test_we_enroll_from_exiftools_regions_in_every_orientation(gallery, photo, tmp_path):
    folder, commands = tmp_path / "library", []
    for n in STORED:
        path = photo(folder / "2019" / f"IMG_{n}.jpg", n)
        target = (path, f"{path}.xmp", path.with_suffix(".xmp"))[n % 3]
        commands.append((region_info({f"Ada {n}": ADA, f"Bob {n}": BOB}, n), target))
    tag(*commands)
    for n in STORED:  # each by itself, as the same pixels under a second name would be no new face
        (own := tmp_path / str(n)).mkdir()
        for file in folder.glob(f"2019/IMG_{n}.*"):
            shutil.copy(file, own)
        reports = gallery.enroll_from(own)
        assert [(r.identity, r.status) for r in reports] == [
            (f"Ada {n}", "enrolled"),
            (f"Bob {n}", "enrolled"),
        ]
        assert all(map(is_at, (gallery.face_info(r.face_id).box for r in reports), (ADA, BOB))), n
        for report in reports:
            gallery.delete(report.face_id)


@pytest.mark.slow
def test_every_format_gives_the_same_boxes(photo, tmp_path):
    cases = [(kind, n) for kind in ("jpg", "png", "webp", "tif", "heic", "avif") for n in (1, 3, 6)]
    paths = [photo(tmp_path / f"{n}.{kind}", n) for kind, n in cases]
    tag(*((region_info({"Ada": ADA}, n), path) for path, (_, n) in zip(paths, cases, strict=True)))
    for path in paths:
        ((name, boxes),) = named_faces(path.read_bytes(), b"")
        assert (name, [box.rounded() for box in boxes]) == ("Ada", [ADA]), path.name


@pytest.mark.slow
def test_a_list_too_long_for_one_jpeg_segment_is_read(photo, tmp_path):
    tag((region_info({f"Person {n}": ADA for n in range(400)}), path := photo(tmp_path / "1.jpg")))
    assert len(named_faces(path.read_bytes(), b"")) == 400


def test_exiftool_reads_our_regions_in_every_orientation_and_no_photo_changes(known, photo, tmp_path):
    paths = [photo(tmp_path / "library" / f"{n}.jpg", n) for n in STORED]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths]
    found = list(known.identify_from(tmp_path / "library"))
    assert {tuple(r.image_size.model_dump().values()) for f in found for r in f.results} == {SHAPE[::-1]}
    assert [len(file.written) for file in warpcore.write_xmp(tmp_path / "library", found)] == [2] * 8
    for n, info in zip(STORED, regions(*(f"{path}.xmp" for path in paths)), strict=True):
        height, width = STORED[n](np.zeros(SHAPE)).shape
        assert info["AppliedToDimensions"] == {"W": width, "H": height, "Unit": "pixel"}
        areas = {region["Name"]: region["Area"] for region in info["RegionList"] if region["Type"] == "Face"}
        for name, box in (("Ada <&> Ö", ADA), ("Bob", BOB)):
            assert areas[name].pop("Unit") == "normalized"
            assert areas[name] == pytest.approx(area(box, n), abs=0.06), n
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths] == before
    assert [file.written for file in warpcore.write_xmp(tmp_path / "library", found)] == [[]] * 8


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "item",  # as Lightroom and as digiKam spell it
    [
        '<rdf:li><rdf:Description {name} m:Type="Face"><m:Area {area}/></rdf:Description></rdf:li>',
        '<rdf:li rdf:parseType="Resource">{child}<m:Type>Face</m:Type><m:Area {area}/></rdf:li>',
    ],
)
def test_a_sidecar_keeps_all_else_and_a_persons_name(known, photo, tmp_path, item, encoding):
    def region(box, name):
        shares = " ".join(f'a:{key.lower()}="{value}"' for key, value in area(box, 1).items())
        return item.format(area=shares, name=f'm:Name="{name}"', child=f"<m:Name>{name}</m:Name>")

    sidecar = photo(tmp_path / "library/1.jpg").with_suffix(".xmp")
    listed = f"<m:RegionList><rdf:Bag>{region(ADA, 'Grandma')}{region(BOB, '')}</rdf:Bag></m:RegionList>"
    sidecar.write_text(
        f'<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>\r\n{OPEN}<!-- kept -->'
        f'<rdf:Description rdf:about="" {PREFIXES} dc:source="two&#xA;lines"><dc:format>é</dc:format>'
        f'<m:Regions rdf:parseType="Resource">{listed}</m:Regions></rdf:Description>{CLOSE}'
        '<?xpacket end="w"?>',
        encoding,
    )
    sidecar.chmod(0o640)
    (report,) = warpcore.write_xmp(sidecar.parent, known.identify_from(sidecar.parent))
    (read,) = json.loads(exiftool("-j", "-struct", sidecar))
    assert (report.written, read["Source"], read["Format"]) == (["Bob"], "two\nlines", "é")
    assert [region["Name"] for region in read["RegionInfo"]["RegionList"]] == ["Grandma", "Bob"]
    assert ("<!-- kept -->" in sidecar.read_text(), sidecar.stat().st_mode & 0o777) == (True, 0o640)
    assert len(list(sidecar.parent.iterdir())) == 2


def test_our_own_name_follows_a_rename_until_a_person_corrects_it(known, photo, tmp_path):
    def names():
        warpcore.write_xmp(path.parent, known.identify_from(path.parent))
        return [face.identity for face in named_faces(path.read_bytes(), sidecar.read_bytes())]

    path, sidecar = photo(tmp_path / "library/1.jpg"), tmp_path / "library/1.jpg.xmp"
    tag((region_info({"Grandma": ADA}), path))
    assert names() == ["Grandma", "Bob"]
    known.edit_identity("Bob", name="Robert")
    assert names() == ["Grandma", "Robert"]
    sidecar.write_text(sidecar.read_text().replace(">Robert<", ">Bert<"))
    assert names() == ["Grandma", "Bert"]
    assert [region["Name"] for region in regions(sidecar)[0]["RegionList"]] == ["Grandma", "Bert"]


@pytest.mark.parametrize(
    "content", [f"{OPEN}<a {PREFIXES}", f'<!DOCTYPE a [<!ENTITY b "c">]>{OPEN}<a {PREFIXES}/>{CLOSE}']
)
def test_a_damaged_sidecar_is_reported_and_left_as_it_is(known, photo, tmp_path, content):
    (sidecar := photo(tmp_path / "library/1.jpg").with_suffix(".jpg.xmp")).write_text(content)
    (written,) = warpcore.write_xmp(sidecar.parent, known.identify_from(sidecar.parent))
    (enrolled,) = known.enroll_from(sidecar.parent)
    assert (written.error.code, enrolled.error.code, sidecar.read_text()) == ("invalid_sidecar",) * 2 + (
        content,
    )


def test_a_named_grouping_is_written(gallery, photo, orl, models_dir, tmp_path):
    folder = photo(tmp_path / "library/1.jpg", 6).parent
    (folder / "2.jpg").write_bytes(encode(portrait(orl[20, 2]), "JPEG"))
    groups = warpcore.group(folder, settings=warpcore.Settings(model_dir=models_dir)).groups
    with open_source(folder) as entries:
        write_groups(groups, entries, folder, tmp_path / "groups")
    listed = tmp_path / "groups/groups.csv"
    listed.write_text(listed.read_text("utf-8").replace('1,""', '1,"Ada"', 1), "utf-8")
    assert [file.written for file in warpcore.write_xmp(listed)] == [["Ada"], ["Ada"]]
    reports = gallery.enroll_from(folder)
    assert [(r.identity, r.status) for r in reports] == [("Ada", "enrolled")] * 2
    assert is_at(gallery.face_info(reports[0].face_id).box, ADA)


def test_nobody_is_enrolled_from_a_region_that_does_not_fit_or_under_a_librarys_folder(
    gallery, photo, tmp_path
):
    folder = tmp_path / "library"
    tag(
        (region_info({"Empty": (150, 20, 84, 100), "Unknown": ADA}), photo(folder / "2019/1.jpg")),
        (region_info({"Cropped": ADA}, size=(600, 260)), photo(folder / "2019/2.jpg")),
        (region_info({"Ada": ADA}), photo(folder / "2019/3.jpg", 8)),  # drawn on the upright image
    )
    photo(folder / "2020/4.jpg")
    (archive := tmp_path / "library.zip").write_bytes(
        zipped({str(file.relative_to(tmp_path)): file.read_bytes() for file in sorted(folder.glob("*/*"))})
    )
    reports = gallery.enroll_from(archive)
    assert [r.error and r.error.code for r in reports] == ["no_face", "invalid_box", None, "unnamed_photo"]
    assert [person.identity for person in gallery.identities().identities] == ["Ada"]
    assert is_at(gallery.face_info(reports[2].face_id).box, ADA)
    by_path = gallery.enroll_from(folder, layout="folders", pick="largest")
    assert by_path[3].error is None
