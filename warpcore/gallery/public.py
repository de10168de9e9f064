"""The names from below the facade that routes and commands may use. None needs the database."""

from warpcore.detection.detect import DetectorName
from warpcore.detection.load import load_pair
from warpcore.detection.subject import Pick
from warpcore.imaging.decode import encode_png
from warpcore.imaging.preview import preview
from warpcore.recognisers.table import weakness
from warpcore.search.query import (
    CASCADE,
    CASCADE_SUMMARY,
    CompareFields,
    IdentifyFields,
    VerifyFields,
    parse_query,
)
from warpcore.store.names import GALLERY_ID, unknown_face
from warpcore.warping.descriptors import imported
from warpcore.warping.options import Options
from warpcore.warping.table import ALGORITHMS
