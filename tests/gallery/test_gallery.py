import random
import stat
import unicodedata

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import warpcore
from tests.photos import encode, group, portrait
from tests.variety import NAMES, saved_forms
from warpcore.errors import InputError, NotFoundError, UnavailableError
from warpcore.store import derived, schema
from warpcore.transfer import archive


@pytest.fixture
def gallery():
    return warpcore.Gallery.open("people")


def best(gallery, image, **options):
    return gallery.identify(image, **options).results[0].candidates[0].identity


def test_the_migrations_build_the_schema(gallery):
    with gallery.catalog.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_an_empty_gallery_matches_nobody(orl, gallery):
    result = gallery.identify(orl[0, 0], detect=False).results[0]
    assert (result.decision, result.match, result.candidates) == ("no_match", None, [])


def test_the_same_image_and_identity_is_stored_once(orl, gallery):
    first = gallery.enroll(orl[0, 0], "Zoë B", detect=False, metadata={"desk": 4})
    again = gallery.enroll(encode(orl[0, 0]), unicodedata.normalize("NFD", " Zoë\u00a0B "), detect=False)
    assert (first.created, again.created, again.face_id, again.metadata) == (
        True,
        False,
        first.face_id,
        {"desk": 4},
    )
    assert gallery.enroll(orl[0, 0], "Other", detect=False).created
    assert (gallery.info().faces, gallery.info().identities) == (2, 2)


@pytest.mark.parametrize(
    "bad",
    [
        {"identity": " "},
        {"identity": "a\0b"},
        {"identity": "x" * 201},
        {"metadata": {"a": float("nan")}},
        {"metadata": {"a": "x" * 17_000}},
        {"image": b"junk"},
    ],
)
def test_bad_input_stores_nothing(orl, gallery, bad):
    with pytest.raises(InputError):
        gallery.enroll(**{"image": orl[0, 0], "identity": "Ada", "detect": False} | bad)
    assert (gallery.info().faces, gallery.info().identities) == (0, 0)


def test_every_saved_form_gives_the_same_identity_and_box(orl, gallery):
    for person in (0, 4, 12, 20):
        box = gallery.enroll(portrait(orl[person, 0]), f"person {person}").box
    for name, data in saved_forms(portrait(orl[20, 0])).items():
        (result,) = gallery.identify(data).results
        assert result.match == "person 20", name
        assert np.allclose([v for _, v in result.box], [v for _, v in box], atol=16), name


def test_every_face_of_a_group_is_identified(orl, gallery):
    for person in (0, 4, 12, 20):
        gallery.enroll(portrait(orl[person, 0]), f"person {person}")
    results = gallery.identify(portrait(orl[4, 0]), group(orl[[0, 4, 12, 20], 0])).results
    seen = [(r.image, r.candidates[0].identity) for r in sorted(results, key=lambda r: (r.image, r.box.x))]
    assert seen == [(0, "person 4"), (1, "person 0"), (1, "person 4"), (1, "person 12"), (1, "person 20")]


def test_pages_cover_everything_once(orl, gallery):
    ids = [gallery.enroll(orl[n % 3, n], f"p{n % 3}", detect=False).face_id for n in range(7)]
    first = gallery.faces(limit=4)
    second = gallery.faces(after=first.next, limit=4)
    assert ([f.face_id for f in first.faces + second.faces], second.next, second.total) == (ids, None, 7)
    assert [f.face_id for f in gallery.faces(identity="p1").faces] == ids[1::3]
    page = gallery.identities(after=gallery.identities(limit=1).next)
    assert [(i.identity, i.faces, i.face_id) for i in page.identities] == [
        ("p1", 2, ids[1]),
        ("p2", 2, ids[2]),
    ]


def test_changes_show_in_the_next_search(orl, gallery):
    kept = gallery.enroll(orl[1, 0], "kept", detect=False)
    assert best(gallery, orl[0, 0], detect=False) == "kept"
    face = gallery.enroll(orl[0, 0], "gone", detect=False)
    assert best(gallery, orl[0, 0], detect=False) == "gone"
    assert gallery.delete(face.face_id) == 1
    assert (best(gallery, orl[0, 0], detect=False), gallery.info().identities) == ("kept", 1)
    with pytest.raises(NotFoundError):
        warpcore.Gallery.open("other").delete(kept.face_id)


def test_a_gallery_made_again_under_the_same_id_starts_empty(orl, gallery):
    gallery.enroll(orl[0, 0], "old", detect=False)
    gallery.identify(orl[0, 0], detect=False)
    gallery.drop()
    again = warpcore.Gallery.open("people")
    again.enroll(orl[1, 0], "new", detect=False)
    assert [c.identity for c in again.identify(orl[0, 0], detect=False).results[0].candidates] == ["new"]
    with pytest.raises(NotFoundError):
        gallery.info()


def test_an_export_imports_again_unchanged(orl, gallery, tmp_path, monkeypatch):
    for number, name in enumerate(NAMES):
        gallery.enroll(orl[number, 0], name, detect=False, metadata={"n": number, name: None})
    gallery.enroll(portrait(orl[20, 0]), "detected")
    monkeypatch.setattr(archive, "PART_FACES", 6)
    copy = warpcore.Gallery.open("copy")
    for number, part in enumerate(gallery.export()):
        (path := tmp_path / f"{number}.zip").write_bytes(b"".join(part))
        assert {report.status for report in copy.enroll_from(path)} == {"enrolled"}
        assert {report.status for report in gallery.enroll_from(path)} == {"duplicate"}

    def contents(g):
        found = g.identify(portrait(orl[20, 1])).results[0].candidates
        faces = [(f.identity, f.box, f.metadata, g.image(f.face_id)) for f in g.faces().faces]
        return faces, [(c.identity, c.score) for c in found]

    assert number == 2
    assert contents(copy) == contents(gallery)


def test_an_upgrade_rebuilds_from_the_stored_pixels(orl, gallery, monkeypatch):
    for person in range(3):
        gallery.enroll(orl[person, 0], f"p{person}", detect=False)
    before, old = gallery.identify(orl[1, 1], detect=False).results, gallery.newest()
    monkeypatch.setattr(derived, "FORMAT", derived.FORMAT + 1)
    with pytest.raises(UnavailableError, match="another version"):
        gallery.catalog.matching_recipe(old)
    assert gallery.identify(orl[1, 1], detect=False).results == before
    with gallery.catalog.database.read() as connection:
        assert (
            set(connection.scalars(sa.select(schema.derived.c.recipe)))
            == {gallery.newest().recipe}
            != {old.recipe}
        )


def test_an_older_version_leaves_a_newer_gallery_alone(orl, gallery, monkeypatch):
    gallery.enroll(orl[0, 0], "Ada", detect=False)
    before = gallery.newest()
    monkeypatch.setattr(derived, "FORMAT", derived.FORMAT - 1)
    with pytest.raises(UnavailableError, match="another version"):
        gallery.identify(orl[0, 1], detect=False)
    assert gallery.catalog.find(gallery.id) == before


def test_a_gallery_keeps_its_detector_until_it_is_rebuilt(orl, gallery, yunet_dir):
    face = gallery.enroll(portrait(orl[4, 0]), "Ada")
    equipped = warpcore.Gallery.open("people", settings=warpcore.Settings(model_dir=yunet_dir))
    assert equipped.info().detector == "viola-jones"
    assert equipped.rebuild().detector == "yunet"
    assert len(equipped.face(face.face_id).place.landmarks) == 5
    assert equipped.identify(portrait(orl[4, 0])).results[0].match == "Ada"
    with pytest.raises(UnavailableError, match="models fetch"):
        gallery.identify(portrait(orl[4, 0]))


def test_data_files_are_private(orl, gallery, data_dir):
    gallery.enroll(orl[0, 0], "Ada", detect=False)
    gallery.identify(orl[0, 0], detect=False, algorithm="rigid")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (data_dir, *data_dir.rglob("*"))} == {0}


def test_no_name_survives_in_pages_that_sqlite_rebalanced(gallery, data_dir):
    chance = random.Random(1)
    names = [f"name {chance.getrandbits(64):020}" + "x" * chance.randrange(170) for _ in range(6000)]
    rows = [{"gallery": gallery.serial, "name_hash": str(n), "name": name} for n, name in enumerate(names)]
    gone = chance.sample(range(6000), 4200)
    with gallery.catalog.database.write() as connection:
        connection.execute(sa.insert(schema.identities), rows)
        erase = sa.delete(schema.identities).where(schema.identities.c.serial == sa.bindparam("n"))
        connection.execute(erase, [{"n": n + 1} for n in gone])
    gallery.catalog.database.wipe()
    stored = b"".join(path.read_bytes() for path in data_dir.glob("warpcore.db*"))
    left = {piece[:20].decode("latin-1") for piece in stored.split(b"name ")[1:]}
    assert left & {name[5:25] for name in names} == {names[n][5:25] for n in set(range(6000)) - set(gone)}
