"""Comparing two images in this process, without the store, which is slow to import."""

from typing import Any

import warpcore
from warpcore.gallery.pairs import Comparer
from warpcore.gallery.public import CASCADE, imported, load_pair, weakness
from warpcore.results import Verdict
from warpcore_cli import output


def verify(a: bytes, b: bytes, /, detect: bool, **options: Any) -> Verdict:
    """Do what `Client.verify` does."""
    comparer = _comparer(options)
    verdict = comparer.verify(load_pair((a, b), detect=detect), (a, b))
    # Say what the missing models cost, unless the user chose to do without them.
    if (
        comparer.recogniser
        and "recogniser" not in options
        and (notice := weakness(comparer.recogniser, "yunet"))
    ):
        output.say(notice, aside=True)
    return verdict


def explain(a: bytes, b: bytes, /, detect: bool, **options: Any) -> bytes:
    """Do what `Client.explain` does."""
    from warpcore.explanation import draw

    if options["algorithm"] == CASCADE:
        return draw(_comparer(options).explain(load_pair((a, b), detect=detect)))
    options = {name: imported(value) if name == "features" else value for name, value in options.items()}
    return draw(warpcore.warp(*load_pair((a, b), detect=detect), **options))


def _comparer(given: dict[str, Any]) -> Comparer:
    options = {name: value for name, value in given.items() if name != "recogniser"}
    return Comparer.of(warpcore.Settings().model_dir, options, given.get("recogniser"))
