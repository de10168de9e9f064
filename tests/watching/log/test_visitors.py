import numpy as np
import pytest

from warpcore.errors import ConflictError, NotFoundError
from warpcore.imaging.decode import decode

KEEP = {"unknown_visitor_days": 7}


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_no_picture_is_kept_unless_the_operator_asks_nor_ever_one_of_a_member_or_a_copy(door):
    door.record("Dee")
    copy = [e._replace(visit=e.visit.model_copy(update={"decision": "not_live"})) for e in door.events("Eve")]
    door.record("Ada", copy, **KEEP)
    assert (door.names(), door.gallery.unknown_visitors().total) == ([None, None, "Ada"], 0)


def test_those_who_return_are_grouped_under_their_best_picture(any_door):
    door, gallery = any_door, any_door.gallery
    best = door.events("Dee", photo=2, quality=0.95, camera="yard")
    door.record("Dee", "Eve", best, door.events("Dee", photo=3), "Flo", **KEEP)
    page = gallery.unknown_visitors(limit=2)
    (dee,) = gallery.unknown_visitors(after=page.next).visitors
    assert (page.total, [visitor.visits for visitor in page.visitors]) == (3, [1, 1])
    assert (dee.visits, dee.cameras, dee.first_seen) == (3, ["door", "yard"], best[0].visit.start)
    np.testing.assert_array_equal(decode(gallery.visitor_image(dee.id)).pixels, best[0].face.pixels)


def test_a_visitor_is_still_recognised_after_a_rebuild(door):
    door.record("Dee", **KEEP)
    door.gallery.rebuild(recogniser="codebook")
    assert door.gallery.unknown_visitors().total == 1
    door.record("Dee", **KEEP)
    assert [visitor.visits for visitor in door.gallery.unknown_visitors().visitors] == [2]


def test_enrolling_a_visitor_names_their_visits(any_door):
    door, gallery = any_door, any_door.gallery
    door.record("Dee", "Eve", door.events("Dee", photo=2), **KEEP)
    eve, dee = gallery.unknown_visitors().visitors
    assert gallery.enroll_visitor(dee.id, "Dee", confirm=True).created
    assert (door.names(), door.events("Dee", photo=3)[0].visit.identity) == (["Dee", "Dee", None], "Dee")
    assert [visitor.id for visitor in gallery.unknown_visitors().visitors] == [eve.id]
    with pytest.raises(NotFoundError, match="no such visitor"):
        gallery.enroll_visitor(dee.id, "Dee")


def test_a_members_missed_view_does_not_become_a_new_person_unnoticed(door):
    door.record(
        door.events("Ada", threshold=1, false_match_rate=None), door.events("Eve", quality=0.1), **KEEP
    )
    poor, missed = door.gallery.unknown_visitors().visitors
    assert (missed.resembles[0].identity, len(poor.resembles)) == ("Ada", 3)
    for visitor in (missed, poor):
        with pytest.raises(ConflictError, match=r"poor view of .*Ada"):
            door.gallery.enroll_visitor(visitor.id, "Newcomer")
    door.gallery.enroll_visitor(missed.id, "Ada")
    assert (door.names(), door.gallery.identity_info("Ada").faces) == (["Ada", None], 2)


@pytest.mark.parametrize("way", ["dismissal", "expiry", "member", "visits", "gallery"])
def test_a_picture_leaves_no_bytes_behind(door, data_dir, later, way):
    gallery, before = door.gallery, contents(data_dir)
    door.record(door.events("Ada", threshold=1, false_match_rate=None), **KEEP)
    (visitor,) = gallery.unknown_visitors().visitors
    picture, stored = gallery.visitor_image(visitor.id), contents(data_dir)
    pieces = [picture[at : at + 32] for at in range(0, len(picture), 1000)]  # SQLite cuts it into pages
    pieces = [piece for piece in pieces if piece in stored and piece not in before]
    assert len(pieces) > 10
    {
        "dismissal": lambda: gallery.dismiss_visitor(visitor.id),
        "expiry": lambda: (later(7 * 86_400 + 1), gallery.visits()),
        "member": lambda: gallery.delete(identity="Ada"),
        "visits": lambda: gallery.delete_visits(until="2999-01-01"),
        "gallery": gallery.drop,
    }[way]()
    left = contents(data_dir)
    assert not any(piece in left for piece in pieces)
