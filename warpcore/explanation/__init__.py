"""Why two faces matched: the evidence, and a picture of it."""

from warpcore.explanation.match import MatchExplanation, explain
from warpcore.explanation.picture import draw

__all__ = ["MatchExplanation", "draw", "explain"]
