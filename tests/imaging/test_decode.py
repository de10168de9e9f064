import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.photos import encode, portrait
from tests.variety import saved_forms
from warpcore import limits
from warpcore.errors import InputError, TooLargeError
from warpcore.imaging import headers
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


def png_claiming(width, height):
    small = encode(np.zeros((1, 1), np.uint8))
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def jpeg_claiming(width, height, mode="RGB", **options):
    data = bytearray(encode(Image.new(mode, (16, 16)), "JPEG", **options))
    frame = data.index(b"\xff\xc2" if options.get("progressive") else b"\xff\xc0")
    data[frame + 5 : frame + 9] = struct.pack(">HH", height, width)
    return bytes(data)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_pixel_bomb_is_refused_from_its_header(side):
    with pytest.raises(TooLargeError, match="120 megapixels"):
        decode(png_claiming(side, side))


def test_a_thread_of_pixels_is_refused_from_its_header():
    for source in (png_claiming(1, 119_000_000), png_claiming(70_000, 1), np.zeros((70_000, 1), np.uint8)):
        with pytest.raises(TooLargeError, match="65,535 pixels a side"):
            decode(source)


def test_a_file_that_needs_too_much_memory_is_refused_from_its_header():
    webp = bytearray(encode(Image.new("RGB", (1, 1)), "WEBP", lossless=True))
    webp[21:25] = struct.pack("<I", 11_999 | 9_999 << 14)
    for data in (bytes(webp), jpeg_claiming(12_000, 10_000, "CMYK", progressive=True)):
        with pytest.raises(TooLargeError, match="MB of memory"):
            decode(data)


def test_a_tiff_is_judged_by_its_tiles_which_may_be_larger_than_the_image():
    tags = {256: 16, 257: 16, 258: 8, 259: 8, 262: 1, 322: 32_768, 323: 32_768, 324: 8, 325: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    with pytest.raises(TooLargeError, match="MB of memory"):
        decode(b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_phones_jpeg_of_108_megapixels_fits_the_budget(progressive):
    data = jpeg_claiming(12_000, 9_000, progressive=progressive)
    needed = headers.decoding_bytes(Image.open(io.BytesIO(data)), data, 2)
    assert needed == 108 * limits.MB + progressive * 324 * limits.MB


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_photo_is_upright_both_reduced_and_in_detail(orientation):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (301, 4003), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(image, exif=exif, compress_level=0)
    upright, photo = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), decode(data)
    assert np.array_equal(photo.pixels, upright.reduce(2))
    assert np.array_equal(photo.in_detail().pixels, upright)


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


@pytest.mark.parametrize("tags", [{50706: b"\1\4\0\0"}, {254: 1, 330: 8}], ids=["DNG", "NEF or ARW"])
def test_camera_raw_is_refused_by_name_and_not_read_as_its_preview(orl, tags):
    canon = b"II*\0\x10\0\0\0CR\2\0" + bytes(100)
    for data in (encode(portrait(orl[0, 0]), "TIFF", tiffinfo=tags), canon, b"FUJIFILMCCD-RAW 0201"):
        with pytest.raises(InputError, match="camera RAW"):
            decode(data)
