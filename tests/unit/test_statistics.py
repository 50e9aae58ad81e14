import math
import random
from collections import Counter
from fractions import Fraction

import pytest
import simulation
from enginegate.suites.accuracy import paired, statistics
from enginegate.suites.accuracy.scoring import Mark
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats import contingency_tables, multitest, proportion

counts = st.integers(0, 300)
totals = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@given(counts, counts.filter(bool))
def test_mcnemar_agrees_with_scipy_and_statsmodels(lost, gained):
    ours = statistics.mcnemar(lost, gained)
    assert ours == pytest.approx(stats.binomtest(lost, lost + gained, alternative="greater").pvalue)
    two_sided = contingency_tables.mcnemar([[5, lost], [gained, 5]], exact=True).pvalue
    assert min(1, 2 * min(ours, statistics.mcnemar(gained, lost))) == pytest.approx(two_sided)


@given(totals)
def test_wilson_agrees_with_statsmodels(total):
    theirs = proportion.proportion_confint(*total, method="wilson")
    assert statistics.wilson(total[0] / total[1], total[1]) == pytest.approx(theirs, abs=1e-9)


@given(totals, totals)
def test_unpaired_counts_agree_with_scipy_and_statsmodels(before, after):
    table = [[hits, count - hits] for hits, count in (before, after)]
    exact = stats.fisher_exact(table, alternative="greater").pvalue
    assert statistics.fisher(before, after) == pytest.approx(exact)
    theirs = proportion.confint_proportions_2indep(*before, *after, method="newcomb")
    assert statistics.newcombe(before, after) == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize("chances", [[0.04], [0.03, 0.01, 0.01], [0.9, 0.002, 0.04, 0.6, 0.03]])
def test_holm_agrees_with_statsmodels(chances):
    theirs = multitest.multipletests(chances, method="holm")[1]
    assert statistics.holm(chances) == pytest.approx(theirs)


@pytest.mark.parametrize("thirds", [[3, 1, -1, 2, 2, 0, 1], [-3, -2, 1], [1, 1, 1, 2]])
def test_repeats_change_sides_as_whole_requests(thirds):
    exact = stats.permutation_test(
        (thirds,), sum, permutation_type="samples", alternative="greater", vectorized=False
    )
    drops = Counter(Fraction(each, 3) for each in thirds)
    assert statistics.sign_flip(drops) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize(("lost", "gained", "count"), [(12, 3, 100), (5, 9, 40), (30, 20, 2000)])
def test_tangos_interval_ends_where_the_score_test_begins_to_reject(lost, gained, count):
    for drop in statistics.tango(lost, gained, count):

        def unlikelihood(gain, drop=drop):
            cells = [gain + drop, gain, 1 - 2 * gain - drop]
            return -stats.multinomial.logpmf([lost, gained, count - lost - gained], count, cells)

        bounds = (max(0, -drop) + 1e-9, (1 - drop) / 2 - 1e-9)
        gain = optimize.minimize_scalar(unlikelihood, bounds=bounds, options={"xatol": 1e-10}).x
        score = (lost - gained - count * drop) / math.sqrt(count * (2 * gain + drop * (1 - drop)))
        assert abs(score) == pytest.approx(1.96, abs=1e-3)


@pytest.mark.parametrize("name", simulation.UNCHANGED)
def test_false_alarms_stay_under_5_percent(name):
    draw, requests, options = simulation.UNCHANGED[name]
    assert simulation.shares(150, draw, requests, **options)["regressed"] <= 0.05


def test_100_to_91_is_caught_within_150_requests():
    assert simulation.shares(300, simulation.flipping(0.09, 0), 150)["regressed"] >= 0.95


def test_92_to_91_on_200_requests_is_inconclusive():
    assert simulation.shares(200, simulation.SLIGHT, 200).most_common(1)[0][0] == "inconclusive"


def test_92_to_91_is_caught_as_often_as_predicted():
    needed = simulation.predicted(0.025, 0.015, 0.5)
    caught = simulation.shares(100, simulation.SLIGHT, needed, margin=0.5)["regressed"]
    assert caught == pytest.approx(statistics.POWER, abs=0.1)


def test_a_drop_as_large_as_the_margin_seldom_passes():
    assert simulation.shares(200, simulation.flipping(0.05, 0.02), 400)["pass"] <= 0.05


def test_a_proven_drop_regresses_however_small_and_a_pass_states_its_bound():
    (small,) = simulation.one_run(random.Random(1), simulation.flipping(0.02, 0), 4000, margin=1)
    assert (small.verdict, small.stopped_early) == ("regressed", True)
    (same,) = simulation.one_run(random.Random(1), simulation.flipping(0, 0), 4000)
    assert (same.verdict, same.stopped_early) == ("pass", True)
    assert 0 < same.largest_drop <= 0.03


def test_summaries_without_rows_are_compared_unpaired():
    def verdict(before, after):
        return paired.decide_unpaired(paired.Totals(*before), paired.Totals(*after), 0.03).verdict

    assert verdict((4000, 1274, 4000), (3682, 1325, 4000)) == "regressed"
    assert verdict((4000, 1274, 4000), (4000, 0, 4000)) == "regressed"
    assert verdict((4000, 1274, 4000), (4000, 1269, 4000)) == "pass"
    assert verdict((92, 50, 100), (91, 50, 100)) == "inconclusive"


def test_stopping_early_does_not_hide_a_drop_in_calls():
    def shy(chance):
        return [simulation.GOOD], [int(Mark.USABLE) if chance.random() < 0.05 else simulation.GOOD]

    assert simulation.shares(100, shy, 1000)["regressed"] >= 0.97
