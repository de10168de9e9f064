"""Compiling every kernel into the disk's cache, in a process of its own.

Numba compiles under one lock and mostly holds the GIL, so a thread would slow every request.
"""

import contextlib
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

from filelock import FileLock

from warpcore.gallery.warm import warm_everything
from warpcore.kernels.jit import completion_mark
from warpcore.settings import Settings
from warpcore_worker.logs import configure_logging

_log = logging.getLogger("warpcore.precompile")
_LOWEST_PRIORITY = 19


def start(settings: Settings) -> None:
    """Start the process, unless it has nothing to do or nowhere to write. It ends when this one does."""
    if not settings.precompile or not (mark := completion_mark()) or mark.exists():
        return
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, settings.model_dir],
        stdin=subprocess.PIPE,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        process_group=0,  # out of the reach of Ctrl-C
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
    )
    with contextlib.suppress(AttributeError, OSError):  # Windows has neither, and macOS only the first
        os.setpriority(os.PRIO_PROCESS, helper.pid, _LOWEST_PRIORITY)
        os.sched_setscheduler(helper.pid, os.SCHED_IDLE, os.sched_param(0))
    threading.Thread(target=helper.wait, daemon=True).start()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever sent; the pipe closes however the parent ends
    os._exit(0)


def _main(model_dir: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    configure_logging()
    if mark := completion_mark():
        with FileLock(mark.with_suffix(".lock"), poll_interval=1):  # a host's API and workers take turns
            if not mark.exists():
                _log.info("compiling the other kernels in the background")
                warm_everything(model_dir)
                mark.touch()
                _log.info("all kernels are compiled")


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
