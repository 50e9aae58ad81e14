import random

import pytest
from enginegate.suites.overhead.probes import ROUNDS
from enginegate.suites.overhead.ratios import ratio
from invented import diff_plan, judged

from enginegate.model.records import Batch, Timing

NAME = "first token, 1 tool, cold grammar"


def noisy(chance, seconds):
    return [seconds * chance.choice([1, 1, 1, 4]) * chance.uniform(0.7, 1.4) for _ in range(ROUNDS)]


def test_noise_is_no_slowdown_and_the_interval_covers_the_truth():
    chance = random.Random(1)
    found = [ratio(noisy(chance, 1), noisy(chance, 1)) for _ in range(1000)]
    assert sum(each.low > 1.5 for each in found) <= 2
    assert sum(each.low <= 1 <= each.high for each in found) >= 975
    assert ratio([2] * 5, [1] * 5) is None


@pytest.mark.parametrize(
    ("times", "constrained", "verdict"),
    [(1.2, True, "pass"), (2, True, "regressed"), (2, False, "inconclusive")],
)
def test_only_a_like_for_like_slowdown_past_the_ratio_regresses(
    tmp_path, times, constrained, verdict
):
    batch = Batch(
        timings={NAME: Timing(seconds=[times] * ROUNDS, constrained=True)},
        baseline_timings={NAME: Timing(seconds=[1] * ROUNDS, constrained=constrained)},
    )
    plan = diff_plan(suites=["overhead"])
    assert judged(tmp_path, plan, lambda job: Batch(), lambda job: batch).verdict == verdict
