"""Making a key or a camera wait after repeated failed challenges, so that nobody can try until lucky."""

import threading
import time
from collections.abc import Callable, Hashable

_FREE = 3  # failures that cost no wait
_FIRST_WAIT, _LONGEST_WAIT = 5, 60  # seconds; each further failure doubles the wait
_MEMORY = 600  # seconds for which a failure counts


class Attempts:
    """The recent attempts that have not passed, by who made them. It may be used from any thread.

    An attempt counts from its start, so it gains nothing to hang up early or to make many at once. A pass
    takes back only its own attempt, since anyone can pass with their own head.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.RLock()
        self._starts: dict[Hashable, list[float]] = {}

    def wait(self, who: Hashable) -> float:
        """Return the seconds until someone's next attempt may start."""
        with self._lock:
            now = self._clock()
            starts = self._recent(who, now)
        if len(starts) <= _FREE:
            return 0
        return max(0, starts[-1] + min(_FIRST_WAIT << (len(starts) - _FREE - 1), _LONGEST_WAIT) - now)

    def start(self, who: Hashable) -> float | None:
        """Count an attempt and return its time, unless it has to wait."""
        with self._lock:
            if self.wait(who):
                return None
            now = self._clock()
            self._starts = {other: kept for other in self._starts if (kept := self._recent(other, now))}
            self._starts.setdefault(who, []).append(now)
            return now

    def passed(self, who: Hashable, start: float) -> None:
        """Stop counting the attempt that began at this time."""
        with self._lock:
            if start in self._starts.get(who, ()):
                self._starts[who].remove(start)

    def _recent(self, who: Hashable, now: float) -> list[float]:
        return [start for start in self._starts.get(who, ()) if now - start < _MEMORY]
