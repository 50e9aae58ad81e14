"""Seeded runs of the rule that stops and decides an accuracy comparison.

`python tests/simulation.py` prints the figures of docs/accuracy.md.
"""

import random
from collections import Counter

from enginegate.suites.accuracy import paired
from enginegate.suites.accuracy.scoring import Mark

GOOD, BAD = int(Mark.USABLE | Mark.CALLED), int(Mark.CALLED)


def flipping(lost, gained, failing=0.0):
    """These shares of the requests are lost, are gained, and fail on both sides."""

    def draw(chance):
        roll = chance.random()
        if roll < lost:
            return [GOOD], [BAD]
        if roll < lost + gained:
            return [BAD], [GOOD]
        return ([BAD], [BAD]) if roll < lost + gained + failing else ([GOOD], [GOOD])

    return draw


def repeating(repeats, identical):
    """No change. Requests differ in difficulty, and a side's repeats may all be the same."""

    def draw(chance):
        hardness = chance.choice([0, 0, 0.2, 0.5])

        def side():
            marks = [chance.choice([BAD, 0]) if chance.random() < hardness else GOOD]
            more = (BAD if chance.random() < hardness else GOOD for _ in range(repeats - 1))
            return marks * repeats if identical else [*marks, *more]

        return side(), side()

    return draw


def one_run(chance, draw, requests, margin=3, cells=1):
    every = [paired.Pairs(margin / 100, cells) for _ in range(cells)]
    for pairs in every:
        while pairs.count < requests and not pairs.may_stop:
            pairs.add(*draw(chance))
        pairs.complete = pairs.count == requests
    return paired.decide(every)


def shares(runs, draw, requests, **options):
    """Of the runs, by verdict. One regressed cell makes its run regressed."""
    chance, verdicts = random.Random(1), Counter()
    for _ in range(runs):
        own = {decision.verdict for decision in one_run(chance, draw, requests, **options)}
        verdicts[next(each for each in ("regressed", "inconclusive", "pass") if each in own)] += 1
    return Counter({verdict: count / runs for verdict, count in verdicts.items()})


def predicted(lost, gained, margin):
    """How many requests the tool asks for, after 200 that have exactly these shares."""
    pairs = paired.Pairs(margin / 100, 1)
    losses, gains = round(200 * lost), round(200 * gained)
    for number in range(200):
        gain = losses <= number < losses + gains
        pairs.add([BAD if gain else GOOD], [BAD if number < losses else GOOD])
    pairs.complete = True
    return paired.decide([pairs])[0].requests_needed


SLIGHT = flipping(0.025, 0.015, 0.065)
UNCHANGED = {
    "10% of replies differ": (flipping(0.05, 0.05), 400, {}),
    "half of them differ": (flipping(0.25, 0.25), 400, {}),
    "4 repeats": (repeating(4, identical=False), 150, {}),
    "10 identical repeats": (repeating(10, identical=True), 100, {}),
    "5 cells": (flipping(0.1, 0.1), 100, {"cells": 5}),
}

if __name__ == "__main__":
    for name, (draw, requests, options) in UNCHANGED.items():
        print("no change,", name, requests, dict(shares(2000, draw, requests, **options)))
    print("100% to 91%, 150 requests", dict(shares(2000, flipping(0.09, 0), 150)))
    print("92% to 91%, 200 requests", dict(shares(2000, SLIGHT, 200)))
    needed = predicted(0.025, 0.015, 0.5)
    print(f"92% to 91%, {needed} requests", dict(shares(500, SLIGHT, needed, margin=0.5)))
    print("a drop of just the margin", dict(shares(2000, flipping(0.05, 0.02), 400)))
