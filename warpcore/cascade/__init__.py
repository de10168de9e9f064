"""The default recogniser: scan signatures, warp the shortlist pairwise, and fuse the evidence.

docs/model-card.md describes the steps. Learning a model is in `warpcore.cascade.training`.
"""

from warpcore.cascade.decision import CROWD_SAMPLE, SHORTLIST, Crowd, Match, compare, threshold
from warpcore.cascade.evidence import Template
from warpcore.cascade.model import SHIPPED_MODEL, Model
from warpcore.cascade.signature import SIGNATURE_SIZE, similarities
from warpcore.cascade.templates import template

__all__ = [
    "CROWD_SAMPLE",
    "SHIPPED_MODEL",
    "SHORTLIST",
    "SIGNATURE_SIZE",
    "Crowd",
    "Match",
    "Model",
    "Template",
    "compare",
    "similarities",
    "template",
    "threshold",
]
