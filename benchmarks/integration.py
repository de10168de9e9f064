"""The light client's command, and searching with an index file.

python -m benchmarks.integration [command] [index] [PHOTOS]
"""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import warpcore
from benchmarks.measuring import data, table
from tests import servers


def timed(function):
    """Return the seconds on the clock, those of processor time with children's, and the result."""

    def used():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    clock, processor = time.perf_counter(), used()
    result = function()
    return time.perf_counter() - clock, used() - processor, result


def compared(name, first, second):
    return (
        name,
        first[0],
        second[0],
        f"{second[0] / first[0]:.1%}",
        first[1],
        second[1],
        f"{second[1] / first[1]:.1%}",
    )


def command(home, *arguments):
    environment = servers.environment(data_dir=home / "data", model_dir=data() / "models")
    run = [*servers.WARPCORE, "identify", "people", *map(str, arguments)]
    return subprocess.run(run, env=environment, capture_output=True, check=True).stdout


def one_photo(home):
    photo = sorted((data() / "lfw_test").glob("*/*_0002.jpg"))[0]
    with servers.Api(data_dir=home / "data", model_dir=data() / "models") as api:
        ways = (lambda: command(home, photo), lambda: command(home, photo, "--server", api.url))
        rounds = [[timed(way) for way in ways] for _ in range(8)][1:]
    local, remote = ([statistics.median(row[way][n] for row in rounds) for n in (0, 1)] for way in (0, 1))
    headers = ("", "Local, s", "--server, s", "Share", "Processor: local, s", "--server, s", "Share")
    table("warpcore identify, one photo", headers, [compared("Median of 7", local, remote)])


def many_photos(home, gallery, count):
    folder, index = home / "photos", home / "index"
    for path in sorted((data() / "lfw_train").glob("*/*.jpg"))[:count]:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path.parent.name)
    time.sleep(2)  # a file that has only just changed is read again
    first, again = (timed(lambda: list(gallery.identify_from(folder, index=index))) for _ in range(2))
    assert first[2] == again[2]
    by_command = timed(lambda: command(home, folder, "--index", index))
    gallery.add_identity("Newcomer")
    changed = timed(lambda: list(gallery.identify_from(folder, index=index)))
    assert first[2] == changed[2]
    rows = {
        "Nothing has changed": again,
        "The same, as a command": by_command,
        "The gallery has changed": changed,
    }
    headers = ("", "First, s", "Again, s", "Share", "Processor: first, s", "Again, s", "Share")
    title = f"Searching {count:,} photos again, with an index of {index.stat().st_size / 1e6:.1f} MB"
    table(title, headers, [compared(name, first, second) for name, second in rows.items()])


def main():
    sections = [word for word in sys.argv[1:] if not word.isdecimal()] or ["command", "index"]
    count = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 5000)
    with tempfile.TemporaryDirectory() as scratch:
        (home := Path(scratch)).joinpath("people").mkdir()
        for path in sorted((data() / "lfw_test").glob("*/*_0001.jpg"))[:200]:
            shutil.copy(path, home / "people" / f"{path.parent.name}.jpg")
        settings = warpcore.Settings(data_dir=home / "data", model_dir=data() / "models")
        gallery = warpcore.Gallery.open("people", settings=settings)
        gallery.enroll_from(home / "people", pick="largest")
        gallery.identify(next((home / "people").iterdir()))
        if "command" in sections:
            one_photo(home)
        if "index" in sections:
            many_photos(home, gallery, count)


if __name__ == "__main__":
    main()
