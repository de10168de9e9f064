import numpy as np
import pytest

from warpcore.imaging.decode import Photo
from warpcore.imaging.face import Face
from warpcore.recognisers.codebook.model import shipped
from warpcore.search.by_signature import BySignature


@pytest.fixture(scope="session")
def model():
    return shipped()


@pytest.fixture(scope="session")
def method(model):
    return BySignature(model)


@pytest.fixture(scope="session")
def heads(orl):
    """Ready crops, [person][photo]."""
    return [[Face.ready(Photo(image)) for image in person] for person in orl]


@pytest.fixture(scope="session")
def templates(model, heads):
    """The signatures of twenty people's first four photos, [person, photo, byte]."""
    return np.array([model.signatures(person[:4]) for person in heads[:20]])
