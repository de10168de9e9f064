import pytest

import warpcore


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def settings(request):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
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
