import psycopg
import pytest

import warpcore


@pytest.fixture(scope="session")
def shared_database(postgres):
    """Emptying one database is much quicker than making and removing many."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def settings(request):
    if url := request.getfixturevalue("shared_database") if request.param == "postgresql" else None:
        with psycopg.connect(url) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return warpcore.Settings(database_url=url)


@pytest.fixture
def gallery(settings):
    gallery = warpcore.Gallery.open("staff", settings=settings)
    yield gallery
    gallery.catalog.database.engine.dispose()


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen just before the next call of a function."""

    def arrange(owner, name, event):
        original = getattr(owner, name)

        def call(*args, **kwargs):
            monkeypatch.setattr(owner, name, original)
            event()
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, call)

    return arrange
