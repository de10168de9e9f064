import concurrent.futures
import gc
import threading
import weakref

import numpy as np
import pytest

import warpcore
from warpcore.errors import InputError
from warpcore.imaging import decode
from warpcore.imaging.memory import Budget
from warpcore.limits import MB


def test_threads_share_the_budget_and_never_exceed_it():
    budget, pairs, inside, counts = Budget(100 * MB), threading.Barrier(2), [], []

    def work(number):
        with budget.reserve(40 * MB):
            inside.append(number)
            pairs.wait(60)
            counts.append(len(inside))
            inside.remove(number)

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(16)))
    assert max(counts) == 2


def test_inner_and_small_reservations_never_wait():
    budget = Budget(100 * MB)

    def small():
        with budget.reserve(MB):
            return True

    with concurrent.futures.ThreadPoolExecutor(1) as other, budget.reserve(100 * MB), budget.reserve(90 * MB):
        assert other.submit(small).result(60)


def test_a_failure_gives_its_memory_back():
    budget = Budget(100 * MB)
    for _ in range(2):
        with pytest.raises(KeyError), budget.reserve(100 * MB):
            raise KeyError


def test_a_refused_photo_is_freed_without_a_garbage_collection(monkeypatch):
    made, flatten = [], decode.flatten

    def watched(image, factor):
        made.append(weakref.ref(pixels := flatten(image, factor)))
        return pixels

    monkeypatch.setattr(decode, "flatten", watched)
    gc.disable()
    try:
        warpcore.load_face(np.zeros((99, 99), np.uint8), detect=False)
    except InputError:
        pass
    finally:
        freed = made[0]() is None
        gc.enable()
    assert freed
