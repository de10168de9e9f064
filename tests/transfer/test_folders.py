"""Where paths leave open whom a folder holds, the faces tell."""

import io
from pathlib import PurePosixPath

import pytest

from tests.photos import zipped
from warpcore.transfer.folders import settle
from warpcore.transfer.sources import zip_entries


def settled(files, *, strangers=0.3):
    """Each file's content is the person whom it shows; an empty one has no face."""
    entries = zip_entries(io.BytesIO(zipped(files)))

    def score(a, b):
        return None if not (a.read() and b.read()) else 0.9 if a.read() == b.read() else strangers

    return settle(entries, score, "sface")


@pytest.mark.parametrize(
    "files",
    [
        {"Team/Ann.jpg": "Ann", "Team/Bob.jpg": "Bob", "Team/Cy.jpg": "Cy"},
        {"all/Team/emp_01.jpg": "emp_01", "all/Team/emp_02.jpg": "emp_02"},
        {"Staff/Ann/1.jpg": "Ann", "Staff/Ann/2.jpg": "Ann", "Staff/Bob/1.jpg": "Bob", "Staff/Cy.jpg": "Cy"},
        {"Staff/Ann/1.jpg": "Ann", "Staff/Bob/1.jpg": "Bob", "Cy.jpg": "Cy"},
        {"Firm/Team/Ann.jpg": "Ann", "Firm/Team/Bob.jpg": "Bob", "Firm/Cy.jpg": "Cy"},
        {"Sales/Ann.jpg": "Ann", "Sales/Bob.jpg": "Bob", "Di/front.jpg": "Di", "Di/side.jpg": "Di"},
        {"A/Jo.jpg": "A/Jo", "A/Al.jpg": "Al", "B/Jo.jpg": "B/Jo", "B/Ed.jpg": "Ed"},
        {"Ada/1.jpg": "Ada", "Ada/2.jpg": "Ada"},
        {"Ada/passport.jpg": "Ada", "Ada/beach.jpg": "Ada", "Ada/2020/1.jpg": "Ada"},
    ],
)
def test_each_file_is_named_after_the_person_it_shows(files):
    entries = settled(files)
    assert {entry.file: entry.identity for entry in entries} == files
    assert not any(entry.notice for entry in entries if PurePosixPath(entry.file).parts[0] == entry.identity)


@pytest.mark.parametrize(
    ("files", "strangers"),
    [
        ({"Ada/1.jpg": "Ada", "Ada/2.jpg": "Ada", "Ada/3.jpg": "Bob"}, 0.3),
        ({"Ada/1.jpg": "Ada", "Ada/2.jpg": "Ada, badly lit"}, 0.41),
        ({"Ada/front.jpg": "Ada", "Ada/side.jpg": ""}, 0.3),
    ],
)
def test_a_doubtful_folder_stays_one_person_but_not_silently(files, strangers):
    entries = settled(files, strangers=strangers)
    assert {(entry.identity, "may not" in entry.notice) for entry in entries} == {("Ada", True)}


def test_clear_paths_cost_no_comparison_and_many_doubtful_ones_few():
    def comparisons(*names):
        files, calls = {f"p{n}/{name}": "" for n in range(100) for name in names}, []
        settle(zip_entries(io.BytesIO(zipped(files))), lambda *pair: calls.append(pair) or 0.9, "sface")
        return len(calls)

    assert (comparisons("IMG_1.jpg", "IMG_2.jpg"), comparisons("front.jpg", "side.jpg")) == (0, 20)
