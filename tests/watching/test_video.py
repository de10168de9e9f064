import re

import cv2
import numpy as np
import pytest

from tests import clips
from warpcore.errors import InputError
from warpcore_client.sources import video


def test_an_odd_file_gives_the_clean_one_s_pictures_and_says_what_is_lost(clean_clip, odd_clip, caplog):
    path, is_damaged = odd_clip
    clean = [pixels for _, pixels in video.samples(clean_clip, 1)]
    samples = list(video.samples(path, 0.5))
    for seconds, pixels in samples:
        assert pixels.shape[1] / pixels.shape[0] == pytest.approx(4 / 3, abs=0.01)
        if seconds % 2 > 0.3 and seconds % 2 < 1.7:
            distances = [np.abs(cv2.resize(pixels, clips.SIZE) - other.astype(int)).mean() for other in clean]
            assert np.argmin(distances) // 2 == seconds // 2
            assert min(distances) < 5
    times = [seconds for seconds, _ in samples]
    assert 5.5 <= times[-1] < 6.1
    lost = [float(number) for number in re.findall(r"([\d.]+) s\b", caplog.text)]
    if is_damaged:
        assert 2 <= lost[0] < lost[-1] <= 4.1
    else:
        assert times[:12] == pytest.approx(np.arange(12) / 2, abs=0.11)
        assert not lost


def test_a_file_that_is_cut_short_says_where_it_ends(clean_clip, tmp_path, caplog):
    data = clips.convert(clean_clip, path := tmp_path / "a.mp4", "-c copy -movflags faststart").read_bytes()
    path.write_bytes(data[: len(data) // 2])
    assert 2 < max(seconds for seconds, _ in video.samples(path, 0.2)) < 4
    assert "to 6.0 s" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n", "playlist"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{other}\n#EXT-X-ENDLIST\n", "playlist"),
        ("notes.txt", "Some words.\n" * 500, "as a video"),
        ("empty.mp4", "", "as a video"),
    ],
)
def test_what_is_no_video_is_refused_and_no_other_file_is_read(clean_clip, tmp_path, name, text, cause):
    other = clips.convert(clean_clip, tmp_path / "other.ts", "-c copy")
    (tmp_path / name).write_text(text.format(other=other))
    with pytest.raises(InputError, match=cause):
        list(video.samples(tmp_path / name, 1))
