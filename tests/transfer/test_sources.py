import io
import zipfile

import pytest

from tests.photos import zipped
from warpcore.errors import InputError, TooLargeError
from warpcore.transfer.archive import read_sidecar
from warpcore_client import limits
from warpcore_client.sources.entries import open_source, zip_entries

CLUTTER = [
    ".DS_Store",
    "Ada/Thumbs.db",
    "Ada/._1.jpg",
    "__MACOSX/Ada/1.jpg",
    "Ada/@eaDir/1.jpg/t.jpg",
    "desktop.ini",
    *(
        "#recycle/Ada/1.jpg",
        "#snapshot/GMT+01-2026.01.01/Ada/1.jpg",
        "@Recycle/Ada/1.jpg",
        "Ada/@__thumb/1.jpg",
    ),
    *("@Recently-Snapshot/x/Ada/1.jpg", "~snapshot/daily/Ada/1.jpg", "@GMT-2026.01.01-00.00.00/Ada/1.jpg"),
    *("RECYCLER/S-1/1.jpg", "lost+found/#12", "Network Trash Folder/1.jpg", "trashbox/Ada/1.jpg"),
    *(
        "Ada/1.xmp",
        "Ada/1.jpg.XMP",
        "Ada/1.jpg.supplemental-metadata.json",
        "metadata.json",
        "Ada/1.AAE",
        "Ada/1.MOV",
    ),
]


def listed(path):
    with open_source(path) as entries:
        return [(entry.identity, entry.read()) for entry in entries]


def in_zip(*names):
    return [entry.identity for entry in zip_entries(io.BytesIO(zipped(dict.fromkeys(names, b"x"))))]


def test_a_folder_names_people_by_top_folder_or_by_file(tmp_path):
    for name in ["J. Smith", "emp_001.JPG", "Ada/1.jpg", "Ada/2020/2.jpg", *CLUTTER]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "Ada/loop").symlink_to(tmp_path)
    expected = [
        ("J. Smith", b"J. Smith"),
        ("emp_001", b"emp_001.JPG"),
        ("Ada", b"Ada/1.jpg"),
        ("Ada", b"Ada/2020/2.jpg"),
    ]
    assert listed(tmp_path) == expected


def test_a_zip_may_wrap_the_people_in_folders():
    assert in_zip("Ada/1.jpg", "李/1.jpg", *CLUTTER) == ["Ada", "李"]
    assert in_zip("all/staff/Ada/1.jpg", "all/staff/Bob/2020/1.jpg") == ["Ada", "Bob"]
    assert in_zip("staff/Ada/1.jpg", "staff/Bob/1", "staff/notes.txt") == ["Ada", "Bob", "notes.txt"]
    assert in_zip("staff/Ada/1", "staff/Bob/1") == ["Ada", "Bob"]
    assert in_zip("Ada/1.jpg", "Ada/2.jpg") == ["Ada", "Ada"]
    assert in_zip("Ada\\1.jpg", "Bob.png") == ["Ada", "Bob"]


@pytest.mark.parametrize(
    "name", ["../x/1.jpg", "a/../../1.jpg", "/etc/1.jpg", "..\\x\\1.jpg", "C:\\x\\1.jpg"]
)
def test_a_path_that_escapes_refuses_the_archive(name):
    with pytest.raises(InputError, match="outside"):
        in_zip("Ada/1.jpg", name)


def test_bombs_are_refused_before_unpacking(monkeypatch):
    with pytest.raises(TooLargeError, match="compression"):
        zip_entries(io.BytesIO(zipped({f"a/{n}.bmp": bytes(20 * limits.MB) for n in range(2)})))
    with pytest.raises(InputError, match="deflate"):
        zip_entries(io.BytesIO(zipped({"a/1.bmp": bytes(1000)}, zipfile.ZIP_BZIP2)))[0].read()
    monkeypatch.setattr(limits, "ARCHIVE_FILES", 2)
    with pytest.raises(TooLargeError, match="files"):
        in_zip("a", "b", "c")


def test_a_member_that_lies_about_its_size_is_damaged():
    data = zipped({"a/1.bmp": bytes(10**6)}).replace(
        (10**6).to_bytes(4, "little"), (10).to_bytes(4, "little")
    )
    with pytest.raises(InputError, match="damaged"):
        zip_entries(io.BytesIO(data))[0].read()


@pytest.mark.parametrize(
    "text",
    [
        'path,identity\nin/1.jpg,"Zoë, Dr"\n',
        'in/1.jpg,"Zoë, Dr"',
        "\ufeffName;Desk;File name\r\nZoë, Dr;4;in\\1.jpg\r\n;;\r\n",
        "sep=;\nStaff photos\n\n path \t identity \t\nin/1.jpg\t Zoë, Dr\t\n",
    ],
)
def test_a_csv_reads_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.jpg").write_bytes(b"photo")
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert listed(tmp_path / "list.csv") == [("Zoë, Dr", b"photo")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("path,identity\n1.jpg,Zoë".encode("cp1252"), "UTF-8"),
        ("path,identity\n1.jpg,Zoë".encode("utf-16"), "UTF-8"),
        (b"path,identity\n1.jpg,Doe, Jo", "line 2"),
        (b'path,identity\n1.jpg,"Jo\n2.jpg,Al', "not valid CSV"),
        (b"a,b,c\n1.jpg,Jo,4", "needs a header"),
    ],
)
def test_an_ambiguous_csv_is_refused_with_the_cause(tmp_path, data, cause):
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        listed(tmp_path / "list.csv")


@pytest.mark.parametrize("placeholder", ["Zo??", "Zoë"], ids=["without the UTF-8 flag", "with it"])
def test_a_name_that_is_not_utf8_fails_only_its_file(placeholder):
    data = zipped({"李/1.jpg": b"good", f"{placeholder}/1.jpg": b"bad", "Ren##/1.jpg": b"good"})
    data = data.replace(placeholder.encode(), b"Zo\xeb\xff").replace(b"Ren##", "René".encode())
    first, bad, last = zip_entries(io.BytesIO(data))
    assert [(entry.identity, entry.read()) for entry in (first, last)] == [("李", b"good"), ("René", b"good")]
    with pytest.raises(InputError, match="not UTF-8"):
        bad.read()


def test_a_csv_keeps_every_further_column_as_text(tmp_path):
    (tmp_path / "list.csv").write_text(
        "Badge;path;;identity;Box;Badge;部署\n007;1.jpg;x;Jo;1, 2, 30.5, 40;8;\n"
    )
    with open_source(tmp_path / "list.csv") as (entry,):
        saved = read_sidecar(entry.sidecar())
    assert saved.metadata == {"Badge": "007", "(column 3)": "x", "Badge (column 6)": "8"}
    assert saved.face_at == (1, 2, 30.5, 40)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("folder", ["", "Ada/"])
def test_files_with_one_path_are_all_kept_each_with_its_own_sidecar(folder):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for data in (b"1", b"2"):
            archive.writestr(f"{folder}Ada.jpg", data)
            archive.writestr(f"{folder}Ada.jpg.warpcore.json", b"about " + data)
    assert [(e.file, e.identity, e.read(), e.sidecar()) for e in zip_entries(buffer)] == [
        (f"{folder}Ada.jpg", "Ada", b"1", b"about 1"),
        (f"{folder}(copy 2) Ada.jpg", "Ada", b"2", b"about 2"),
    ]


@pytest.mark.parametrize("heading", ["face_group", "Face Group", "FACE-GROUP "])
def test_a_group_shares_its_one_name_and_the_other_blank_rows_are_counted(tmp_path, heading):
    rows = ["1,Ada,a", "1,,b", "2,,c", "2,,d", "3,Bob,e", "3,Cy,f", "3,,g"]
    (tmp_path / "groups.csv").write_text("\n".join([f"{heading},Identity,Path", *rows]))
    with open_source(tmp_path / "groups.csv") as entries:
        named = [(entry.file, entry.identity, entry.sidecar) for entry in entries]
    assert named == [("a", "Ada", None), ("b", "Ada", None), ("e", "Bob", None), ("f", "Cy", None)]
    assert entries.unnamed == 3
