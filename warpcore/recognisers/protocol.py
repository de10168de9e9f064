"""What a recogniser has to offer."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warpcore.errors import InputError
from warpcore.imaging.face import Face
from warpcore.kernels.floats import Floats

Signatures: TypeAlias = NDArray[np.int8]
"""[face, byte], or [byte] for one face."""

Sketches: TypeAlias = NDArray[np.int16]
"""[face, word]: what `sketch.sketches` keeps of some signatures."""


class Recogniser(Protocol):
    """Describes faces, and says how alike two descriptions are. It may be used from any thread."""

    name: str

    @property
    def digest(self) -> str:
        """A hash in hex. It changes whenever the signatures would."""

    @property
    def signature_size(self) -> int:
        """In bytes."""

    def signatures(self, faces: Sequence[Face]) -> Signatures:
        """Describe some faces. No signature depends on the other faces."""

    def similarities(self, probe: Signatures, references: Signatures) -> Floats:
        """Return how alike one signature is to each of many, calibrated.

        Between strangers a similarity exceeds any level about as rarely as a standard normal variable
        does, or more rarely. That gives a score the same false-match rate under every recogniser.
        """

    def closeness(self, probe: Signatures, references: Signatures) -> Floats:
        """Return what references are ranked by, on the scale of `similarities` but without their caution."""
        return self.similarities(probe, references)

    def shortlist(
        self, probe: Signatures, references: Signatures, sketches: Sketches, least: float
    ) -> NDArray[np.intp]:
        """Return the places of all references whose closeness reaches `least`. The fewer others, the better.

        The sketches mean something only for signatures that `signature.pack` made.
        """
        return np.arange(len(references))

    def combined(self, views: Signatures) -> Signatures:
        """Return one signature for several views of one face, of which the best comes first."""
        return np.asarray(views[0], np.int8)

    def refusal(self, face: Face) -> InputError | None:
        """Return why the calibration cannot be trusted for a face, if so."""
        return None
