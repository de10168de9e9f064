"""Making templates."""

from warpcore.cascade.blas import single_threaded
from warpcore.cascade.embedding import Embedding
from warpcore.cascade.evidence import Template
from warpcore.cascade.model import Model
from warpcore.cascade.observation import Observation, observe
from warpcore.cascade.signature import signature
from warpcore.imaging.face import Face


@single_threaded()
def template(model: Model, face: Face) -> Template:
    """Return the template of a probe or a reference."""
    return pack(model.embedding, observe(model.observer, face))


def pack(embedding: Embedding, observation: Observation) -> Template:
    """Return the template of a face that was already observed."""
    return Template(signature(embedding, observation), observation.detail)
