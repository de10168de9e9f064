import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.photos import encode, portrait
from tests.variety import saved_forms
from warpcore import limits
from warpcore.errors import InputError, TooLargeError
from warpcore.imaging.decode import decode, encode_png
from warpcore.imaging.geometry import grey


def test_every_saved_form_gives_the_upright_pixels(orl):
    pixels = portrait(orl[0, 0])
    for name, data in saved_forms(pixels).items():
        decoded = grey(decode(data).pixels)
        assert decoded.shape == pixels.shape[:2], name
        assert np.abs(decoded.astype(int) - grey(pixels))[:, 12:].mean() < 3, name


def test_a_truncated_file_is_refused_in_every_format(orl):
    forms = saved_forms(portrait(orl[0, 0]))
    for name in forms.keys() - {"stereo.jpg", "animated.gif"}:  # their first frame ends before the cut
        for share in (0.02, 0.6):
            with pytest.raises(InputError, match="truncated") as refusal:
                decode(forms[name][: int(share * len(forms[name]))])
            assert refusal.value.code == "unreadable_image", name


@pytest.mark.parametrize("data", [b"", b"hello", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_other_files_are_refused(data):
    with pytest.raises(InputError, match=r"is empty|is not a JPEG"):
        decode(data)


def test_transparency_shows_white():
    assert (decode(encode(Image.new("RGBA", (4, 4), (9, 9, 9, 0)))).pixels == 255).all()


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_pixel_bomb_is_refused_from_its_header(side):
    small = encode(np.zeros((1, 1), np.uint8))
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(TooLargeError, match="120 megapixels"):
        decode(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


def test_an_oversized_or_missing_file_is_refused(tmp_path):
    with (tmp_path / "big.jpg").open("wb") as file:
        file.truncate(limits.IMAGE_BYTES + 1)
    with pytest.raises(TooLargeError, match="30 MB"):
        decode(tmp_path / "big.jpg")
    with pytest.raises(InputError, match="No such file"):
        decode(tmp_path / "missing.jpg")


def test_arrays_of_any_depth_give_the_same_pixels(orl):
    face = orl[0, 0]
    for array in (
        face,
        face / 255,
        face.astype(float),
        face.astype(np.int64),
        face * np.uint16(257),
        face[..., None],
    ):
        assert np.array_equal(decode(array).pixels, face)
    for bad in (face[0], np.zeros((4, 4, 2)), np.full((4, 4), np.nan), np.zeros((0, 4))):
        with pytest.raises(InputError):
            decode(bad)


def test_stored_pixels_are_lossless(orl):
    for pixels in (orl[0, 0], portrait(orl[0, 0])):
        assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)
