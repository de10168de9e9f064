import os

import numpy as np
import pytest

import warpcore
from tests import clips
from tests.photos import portrait

_H264 = "-r 25 -fps_mode cfr -c:v libx264 -preset ultrafast -bf 2 -g 10"
_INTERLACED = "-vf fps=50,tinterlace=interleave_top -flags +ildct+ilme"


@pytest.fixture(scope="session")
def clean_clip(orl, tmp_path_factory):
    """Ada, Bob and Cy, for two seconds each."""
    frames = [pixels for person in clips.MEMBERS.values() for pixels in clips.standing(orl[person, 1], 2)]
    return clips.write(tmp_path_factory.mktemp("clips") / "clean.mp4", frames)


def _saved(name, options):
    return lambda clean, folder: clips.convert(clean, folder / name, options)


def _joined(suffix, options, later=""):
    def make(clean, folder):
        first = clips.convert(clean, folder / f"1{suffix}", f"-t 3 {options}")
        second = clips.convert(clean, folder / f"2{suffix}", f"-ss 3 {options} {later}")
        (path := folder / f"joined{suffix}").write_bytes(first.read_bytes() + second.read_bytes())
        return path

    return make


def _damaged(name, options):
    """Noise takes the place of a thirtieth of the file, in Bob's time."""

    def make(clean, folder):
        data = bytearray((path := clips.convert(clean, folder / name, options)).read_bytes())
        start, length = int(len(data) * 0.46), len(data) // 30
        data[start : start + length] = np.random.default_rng(0).bytes(length)
        path.write_bytes(data)
        return path

    return make


def _sideways(clean, folder):
    turned = clips.convert(clean, folder / "turned.mp4", f"-vf transpose=clock {_H264}")
    return clips.convert(turned, folder / "phone.mov", "-c copy -metadata:s:v rotate=90")


def _renamed(clean, folder):
    (path := folder / os.fsdecode(b"caf\xe9: 100%d.mp4")).write_bytes(clean.read_bytes())
    return path


_ODD = {
    "interlaced H.264": _saved("a.mts", f"{_INTERLACED} {_H264}"),
    "interlaced MPEG-2": _saved("a.mpg", f"{_INTERLACED} -c:v mpeg2video -q:v 3 -bf 2"),
    "DV": _saved("a.dv", "-vf scale=720:576,setdar=4/3,fps=25,setfield=bff"),
    "bare H.264": _saved("a.h264", _H264),
    "bare MPEG-2": _saved("a.m2v", "-r 25 -q:v 3 -bf 2"),
    "B-frames in AVI": _saved("a.avi", _H264),
    "ten bits": _saved("a.mkv", f"{_H264} -pix_fmt yuv420p10le"),
    "wide pixels": _saved("a.mp4", f"-vf scale=240:360,setsar=2 {_H264}"),
    "tall pixels": _saved("a.ts", f"-vf scale=480:180,setsar=1/2 {_H264}"),
    "held sideways": _sideways,
    "joined clips": _joined(".mts", _H264),
    "joined hours apart": _joined(".ts", _H264, "-output_ts_offset 7200"),
    "joined in two sizes": _joined(".ts", _H264, "-s 640x480 -mpegts_start_pid 300"),
    "damaged MP4": _damaged("a.mp4", _H264),
    "damaged TS": _damaged("a.ts", _H264),
    "damaged Matroska": _damaged("a.mkv", _H264),
    "a Latin-1 name": _renamed,
}


@pytest.fixture(scope="session", params=_ODD)
def odd_clip(request, clean_clip, tmp_path_factory):
    """The clean clip as cameras, disks and users leave it, and whether part of it is lost."""
    return _ODD[request.param](clean_clip, tmp_path_factory.mktemp("odd")), "damaged" in request.param


@pytest.fixture
def staff(orl, models_dir, monkeypatch):
    """Ada, Bob and Cy."""
    monkeypatch.setenv("WARPCORE_MODEL_DIR", str(models_dir))
    gallery = warpcore.Gallery.open("staff")
    for name, person in clips.MEMBERS.items():
        gallery.enroll(portrait(orl[person, 0]), name)
    return gallery
