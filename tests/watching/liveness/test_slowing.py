from warpcore.watching.liveness.slowing import Attempts


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_waits_double_from_the_fourth_failure_up_to_a_minute():
    attempts, waits = Attempts(clock := Clock()), []
    for _ in range(10):
        assert attempts.start("door") is not None
        waits.append(attempts.wait("door"))
        clock.now += waits[-1]
    assert waits == [0, 0, 0, 5, 10, 20, 40, 60, 60, 60]


def test_attempts_at_once_count_before_they_end_and_slow_nobody_else():
    attempts = Attempts(Clock())
    assert [attempts.start("door") is not None for _ in range(6)] == [True] * 4 + [False] * 2
    assert attempts.start("gate") is not None


def test_a_pass_costs_nothing_and_forgives_nothing():
    attempts = Attempts(clock := Clock())
    for clock.now in range(3):
        attempts.start("door")
    for clock.now in range(3, 20):
        attempts.passed("door", attempts.start("door"))
        assert attempts.wait("door") == 0
    attempts.start("door")
    assert attempts.wait("door") == 5


def test_failures_are_forgotten_after_ten_minutes():
    attempts = Attempts(clock := Clock())
    for _ in range(4):
        attempts.start("door")
    clock.now = 600
    attempts.start("gate")
    assert list(attempts._starts) == ["gate"]
