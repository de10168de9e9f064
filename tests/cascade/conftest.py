import pytest

from warpcore import cascade
from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face


@pytest.fixture(scope="session")
def model():
    return cascade.Model.load(cascade.SHIPPED_MODEL)


@pytest.fixture(scope="session")
def heads(orl):
    """Ready crops, [person][photo]."""
    return [[Face.ready(Photo(image)) for image in person] for person in orl]


@pytest.fixture(scope="session")
def templates(model, heads):
    """Of twenty people's first four photos."""
    return [[cascade.template(model, face) for face in person[:4]] for person in heads[:20]]
