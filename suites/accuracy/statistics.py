"""Tests and intervals. A `drop` is a request's rate on the baseline less that on the candidate."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from statistics import NormalDist

Interval = tuple[float, float]
Drops = Mapping[Fraction, int]
"""How many requests had each drop. Without repeats it is -1, 0 or 1."""

Z = NormalDist().inv_cdf(0.975)
POWER = 0.8
MOST_EXACT_STEPS = 2_000_000
MOST_REQUESTS = 10**8
# Bet sizes for `evidence`, each with its mixture weight. Large bets detect a large drop early.
BETS = {0.05: 0.1, 0.1: 0.1, 0.25: 0.15, 0.5: 0.2, 0.75: 0.15, 0.98: 0.3}


def _first_true(holds: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def wilson(rate: float, count: float) -> Interval:
    """The 95% interval of a rate."""
    centre = rate + Z**2 / (2 * count)
    spread = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def mcnemar(lost: int, gained: int) -> float:
    """Exact and one-sided: the chance of so many losses if neither side were better."""
    count = lost + gained
    chances = (_log_choose(count, k) - count * math.log(2) for k in range(lost, count + 1))
    return min(1.0, math.fsum(map(math.exp, chances)))


def sign_flip(drops: Drops) -> float:
    """McNemar's test with repeats: whole requests change sides, and never single replies."""
    moved = {drop: count for drop, count in drops.items() if drop and count}
    if len({abs(drop) for drop in moved}) <= 1:
        lost = sum(count for drop, count in moved.items() if drop > 0)
        return mcnemar(lost, sum(moved.values()) - lost)
    unit = math.lcm(*(drop.denominator for drop in moved))
    sizes = [int(abs(drop) * unit) for drop, count in moved.items() for _ in range(count)]
    seen = sum(int(drop * unit) * count for drop, count in moved.items() if drop > 0)
    if len(sizes) * sum(sizes) > MOST_EXACT_STEPS:
        spread = math.sqrt(sum(size**2 for size in sizes)) / 2
        return 1 - NormalDist(sum(sizes) / 2, spread).cdf(seen - 0.5)
    chances = [1.0]
    for size in sizes:
        gap = [0.0] * size
        chances = [(a + b) / 2 for a, b in zip(chances + gap, gap + chances, strict=True)]
    return min(1.0, math.fsum(chances[seen:]))


def lost_and_gained(drops: Drops) -> tuple[float, float]:
    """Sum the requests lost and gained. Repeats give fractions, which widen intervals a bit."""
    lost = sum(drop * count for drop, count in drops.items() if drop > 0)
    gained = sum(-drop * count for drop, count in drops.items() if drop < 0)
    return float(lost), float(gained)


def tango(lost: float, gained: float, count: float) -> Interval:
    """Tango's 95% score interval of the mean drop in paired requests."""

    def score(drop: float) -> float:
        linear = (2 * count - lost + gained) * drop - lost - gained
        root = math.sqrt(max(0.0, linear**2 + 8 * count * gained * drop * (1 - drop)))
        variance = count * ((root - linear) / (2 * count) + drop * (1 - drop))
        return (lost - gained - count * drop) / math.sqrt(max(variance, 1e-300))

    mean = (lost - gained) / count
    return (
        _first_true(lambda drop: score(drop) < Z, -1, mean),
        _first_true(lambda drop: score(drop) < -Z, mean, 1),
    )


def holm(chances: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(chances), 0.0
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        highest = adjusted[index] = max(highest, min(1.0, (len(chances) - rank) * chances[index]))
    return adjusted


def evidence(gains: Mapping[float, int]) -> float:
    """Return a betting e-value: the capital, from 1, after betting on these gains in [-1, 2].

    If their mean is not above zero, it ever reaches 1/alpha with a chance of at most alpha (Ville's
    inequality). So it may be looked at after every request.
    """
    logs = {bet: sum(n * math.log1p(bet * gain) for gain, n in gains.items()) for bet in BETS}
    return sum(share * math.exp(min(logs[bet], 700)) for bet, share in BETS.items())


def evidence_below(drops: Drops, margin: float) -> float:
    return evidence({margin - float(drop): count for drop, count in drops.items()})


def largest_drop_at_any_time(drops: Drops, alpha: float) -> float:
    return _first_true(lambda margin: evidence_below(drops, margin) >= 1 / alpha, 0, 1)


def requests_to_prove(drop: float, discordance: float, alpha: float) -> int:
    """Return the requests needed to prove `drop` with 80% power.

    `discordance` is the mean square of the drops.
    """
    z_alpha, z_power = NormalDist().inv_cdf(1 - alpha), NormalDist().inv_cdf(POWER)
    spread = z_alpha * math.sqrt(discordance) + z_power * math.sqrt(max(0, discordance - drop**2))
    return math.ceil((spread / drop) ** 2 + 1 / drop)  # the last term is for the exact test


def requests_to_pass(lost: float, gained: float, margin: float) -> int:
    """Return the requests needed to pass with 80% power, given the shares lost and gained."""
    spread = NormalDist().inv_cdf(POWER) * math.sqrt(max(0, lost + gained - (lost - gained) ** 2))

    def passes(count: float) -> bool:
        return tango(lost * count, gained * count, count)[1] + spread / math.sqrt(count) < margin

    return math.ceil(_first_true(passes, 1, MOST_REQUESTS))


def fisher(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Return Fisher's exact one-sided p-value for two counts of (successes, requests)."""
    successes = before[0] + after[0]
    whole = _log_choose(before[1] + after[1], successes)
    chances = (
        _log_choose(before[1], k) + _log_choose(after[1], successes - k) - whole
        for k in range(before[0], min(before[1], successes) + 1)
    )
    return min(1.0, math.fsum(map(math.exp, chances)))


def newcombe(before: tuple[int, int], after: tuple[int, int]) -> Interval:
    """The 95% interval of the drop between two unpaired counts."""
    was, now = before[0] / before[1], after[0] / after[1]
    (low_was, high_was), (low_now, high_now) = wilson(was, before[1]), wilson(now, after[1])
    return (
        was - now - math.hypot(was - low_was, high_now - now),
        was - now + math.hypot(high_was - was, now - low_now),
    )
