"""A table of personal data follows erasures and merges once it is registered."""

import sqlalchemy as sa

from warpcore.store import personal, reading


def test_one_registration_is_enough(gallery, monkeypatch, data_dir):
    monkeypatch.setattr(personal, "_REGISTERED", list(personal._REGISTERED))
    badges = sa.Table("badges", sa.MetaData(), sa.Column("holder", sa.Integer), sa.Column("code", sa.Text))
    personal.register(badges.c.holder)

    def serial(name):
        with gallery.catalog.snapshot(gallery.serial) as (connection, row):
            return reading.identity_serial(connection, row, name)

    def held():
        with gallery.catalog.database.read() as connection:
            return {code: holder for holder, code in connection.execute(sa.select(badges))}

    people = {name: serial(gallery.add_identity(name).identity) for name in ("Ada", "Bob", "Cy")}
    with gallery.catalog.database.write() as connection:
        badges.create(connection)
        connection.execute(
            badges.insert(), [{"holder": n, "code": f"{name}'s"} for name, n in people.items()]
        )
    gallery.edit_identity("Ada", name="Eve")
    gallery.edit_identity("Bob", name="Eve", merge=True)
    assert held() == {"Ada's": people["Ada"], "Bob's": people["Ada"], "Cy's": people["Cy"]}
    gallery.delete(identity="Eve")
    assert held() == {"Cy's": people["Cy"]}
    assert not any(b"Ada's" in path.read_bytes() for path in data_dir.glob("warpcore.db*"))
    gallery.drop()
    assert held() == {}
