"""Making templates, and the scan over a gallery's signatures."""

import numpy as np
from numpy.typing import NDArray

from warpcore.cascade.blas import single_threaded
from warpcore.cascade.embedding import Embedding
from warpcore.cascade.evidence import Template
from warpcore.cascade.model import Model
from warpcore.cascade.observation import Observation, observe
from warpcore.cascade.signature import signature, similarities
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats


@single_threaded()
def template(model: Model, face: Face) -> Template:
    """Return the template of a probe or a reference."""
    return pack(model.embedding, observe(model.observer, face))


def pack(embedding: Embedding, observation: Observation) -> Template:
    """Return the template of a face that was already observed."""
    return Template(signature(embedding, observation), observation.detail)


def scan(model: Model, probe_signature: NDArray[np.int8], signatures: NDArray[np.int8]) -> Floats:
    """Return each signature's similarity to the probe's. Higher is more alike."""
    return similarities(probe_signature, signatures)
