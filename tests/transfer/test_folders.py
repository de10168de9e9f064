"""Where paths leave open whom a folder holds, the faces tell."""

import io
from pathlib import PurePosixPath

import pytest

from tests.photos import zipped
from warpcore.errors import InputError
from warpcore.transfer.folders import settle
from warpcore_client.sources.entries import zip_entries

UNCLEAR = "?"
ALIKE, DOUBTFUL, UNLIKE = 0.75, 0.49, 0.3
OTHERS = {f"{name}/{n}.jpg": name for name in ("Di", "Ed") for n in (1, 2)}


def settled(files, layout=None):
    """Each path comes with whom it shows: nobody if that is empty, and Ada poorly if it is `Ada?`."""
    shown = {path: person.encode() for path, person in files.items()}

    def score(first, second):
        a, b = shown[first.file], shown[second.file]
        return (
            None
            if not (a and b)
            else ALIKE
            if a == b
            else DOUBTFUL
            if a.strip(b"?") == b.strip(b"?")
            else UNLIKE
        )

    return settle(zip_entries(io.BytesIO(zipped(files))), score, "sface", layout)


def names(entries):
    def name(entry):
        try:
            entry.read()
        except InputError as error:
            assert (error.code, "layout" in error.message) == ("unclear_layout", True)
            return UNCLEAR
        return entry.identity

    return [name(entry) for entry in entries]


def numbered(folder, *people):
    return {f"{folder}/{n}.jpg": person for n, person in enumerate(people)}


@pytest.mark.parametrize(
    "files",
    [
        {"Team/Ann.jpg": "Ann", "Team/Bob.jpg": "Bob", "Team/Cy.jpg": "Cy"},
        {f"Team/{name}_{n}.jpg": name for name in ("Ann", "Bob") for n in (1, 2, 3)},
        {f"Team/Don ({n}).jpg": "Don" for n in range(500)} | {"Team/Winona.jpg": "Winona"},
        {"all/Team/emp_01.jpg": "emp_01", "all/Team/emp_02.jpg": "emp_02"},
        {"Staff/Ann/1.jpg": "Ann", "Staff/Ann/2.jpg": "Ann", "Staff/Bob/1.jpg": "Bob", "Staff/Cy.jpg": "Cy"},
        {"Staff/Ann/1.jpg": "Ann", "Staff/Bob/1.jpg": "Bob", "Cy.jpg": "Cy"},
        {"Staff/2024/Ann.jpg": "Ann", "Staff/2024/Bob.jpg": "Bob", "Cy.jpg": "Cy"},
        {"Firm/Team/Ann.jpg": "Ann", "Firm/Team/Bob.jpg": "Bob", "Firm/Cy.jpg": "Cy"},
        {"Sales/Ann.jpg": "Ann", "Sales/Bob.jpg": "Bob", "Di/front.jpg": "Di", "Di/side.jpg": "Di"},
        {"Sales/1001.jpg": "1001", "Sales/1002.jpg": "1002"} | OTHERS,
        {"Smith/Jo Smith.jpg": "Jo Smith", "Smith/Al Smith.jpg": "Al Smith"} | OTHERS,
        {"A/Jo.jpg": "A/Jo", "A/Al.jpg": "Al", "B/Jo.jpg": "B/Jo", "B/Ed.jpg": "Ed"},
        {"Ada/1.jpg": "Ada", "Ada/2.jpg": "Ada"},
        {"Ada/1.jpg": "Ada", "Ada/2.jpg": "Ada", "Ada/Bob.jpg": "Bob"},
        {"Ada/passport.jpg": "Ada", "Ada/beach.jpg": "Ada", "Ada/2020/1.jpg": "Ada"},
        {f"p{n}/{name}.jpg": f"p{n}" for n in range(100, 130) for name in ("a", f"b{n}")}
        | {"z/Ann.jpg": "Ann", "z/Bob.jpg": "Bob"},
    ],
)
def test_each_file_is_named_after_the_person_it_shows(files):
    assert names(entries := settled(files)) == list(files.values())
    assert all(e.notice for e in entries if e.identity not in PurePosixPath(e.file).parts[0] and e.below)


@pytest.mark.parametrize("layout", [None, "folders"])
def test_a_logo_beside_peoples_folders_does_not_make_them_one(layout):
    files = {
        "Staff/logo.png": "",
        "Staff/Ann/1.jpg": "Ann",
        "Staff/Ann/2.jpg": "Ann",
        "Staff/Bob/1.jpg": "Bob",
    }
    assert names(settled(files, layout)) == ["logo", "Ann", "Ann", "Bob"]
    assert set(names(settled({path: person and "Ann" for path, person in files.items()}, layout))) == {
        "Staff"
    }


@pytest.mark.parametrize(
    "files",
    [
        numbered("Team", *["Don"] * 5, "Winona"),
        numbered("Team", *["Don"] * 150, "Winona"),
        numbered("Team", *["Ann", "Bob"] * 3),
        numbered("Ada", "Ada", "Ada?"),
        {"Team/Ann.jpg": "Ann", "Team/Bob.jpg": "", "Team/Cy.jpg": ""},  # as with bystanders
    ],
)
def test_nothing_is_enrolled_from_a_doubtful_folder_until_the_layout_is_given(files):
    assert set(names(settled(files))) == {UNCLEAR}
    paths = [PurePosixPath(path) for path in files]
    assert names(settled(files, "folders")) == [path.parent.name for path in paths]
    assert names(settled(files, "files")) == [path.stem for path in paths]


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        (["Ada", "Ada", "Ada?", "Bob"], ["Ada", "Ada", "Ada", UNCLEAR]),
        (["Ada", "Ada", "Bob", "Bob"], [UNCLEAR] * 4),
        (["Ada", "", ""], ["Ada"] * 3),
    ],
)
def test_among_peoples_folders_only_clear_strangers_are_refused(people, expected):
    assert names(settled(numbered("Ada", *people) | OTHERS)) == [*expected, *OTHERS.values()]


def test_look_alikes_are_not_merged_where_other_folders_hold_several_people():
    assert set(names(settled(numbered("Sales", "Ada", "Ada?") | numbered("Dev", "Bob", "Cy")))) == {UNCLEAR}


def test_a_majority_is_not_kept_where_the_names_in_a_folder_go_with_different_faces():
    files = {f"Team/Don_{n}.jpg": "Don" for n in range(5)} | {"Team/Dan.jpg": "Don?"}
    assert names(settled(files | OTHERS)) == [UNCLEAR] * 6 + list(OTHERS.values())


def test_files_of_one_name_in_two_folders_stay_two_people():
    files = {"A/Jo.jpg": "A/Jo", "B/x/Jo.jpg": "B/x/Jo", "B/Al.jpg": "Al", "Ed.jpg": "Ed"}
    assert names(settled(files, "files")) == list(files.values())


def test_a_large_collection_of_plain_folders_is_only_sampled():
    files, seen = {f"p{n}/IMG_{n}{k}.jpg": "" for n in range(100) for k in range(20)}, set()
    settle(zip_entries(io.BytesIO(zipped(files))), lambda *pair: seen.update(pair) or ALIKE, "sface")
    assert len(seen) == 12 * 8


def test_an_unknown_layout_is_refused():
    with pytest.raises(InputError, match="folders"):
        settled(OTHERS, "people")
