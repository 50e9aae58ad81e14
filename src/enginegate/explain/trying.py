"""The order in which settings are tried on a run's regressions, within a time limit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from enginegate.explain import settings
from enginegate.explain.reproducer import Reproducer
from enginegate.explain.settings import Setting
from enginegate.judge.verdict import Judgement

# How many more settings are tried on a finding than on the next most severe one.
HEAD_START = 2

Step = tuple[Setting, ...]
"""One setting, or several unlikely ones that a single server can rule out."""


@dataclass
class CureSearch:
    """The search for one finding."""

    reproducer: Reproducer
    steps: list[Step]
    urgent: bool
    """The finding affects the user's traffic, and its check has suggested a setting."""
    tried: list[str] = field(default_factory=list)
    cure: Setting | None = None

    @property
    def untried(self) -> int:
        return sum(map(len, self.steps))

    def try_next(self, setting: Setting) -> None:
        """Move the setting to the front, alone, if it is still to be tried."""
        if any(setting in step for step in self.steps):
            others = (tuple(each for each in step if each != setting) for step in self.steps)
            self.steps = [(setting,), *filter(None, others)]

    def take_step(self) -> None:
        step, reproducer = self.steps.pop(0), self.reproducer
        setting = settings.together(step)
        engine = setting.on_engine(reproducer.engine)
        screen_first = len(step) > 1 or reproducer.is_large
        if screen_first and reproducer.shows_the_same(engine, setting.on_case):
            self.tried += map(str, step)
        elif len(step) > 1:
            self.steps[:0] = [(each,) for each in step]
        else:
            self.tried.append(str(setting))
            if reproducer.attempt(engine, setting.on_case).regressed is False:
                self.cure = setting
                if not setting.strict:  # changing every client is the last resort, so search on
                    self.steps.clear()


def _begin(reproducer: Reproducer, judgement: Judgement) -> CureSearch:
    run, finding = judgement.run, reproducer.finding
    assert run.plan.baseline
    facts = run.engine(run.plan.baseline), run.engine(reproducer.engine.label)
    given = finding.example.graded.deployment.users_args
    suggested = [settings.merged(each, given) for each in finding.example.difference.remedies]
    listed = settings.candidates(*facts, reproducer.engine, suggested)
    shown = [each for each in finding.observations if each]
    if not any(e.case.tools or (e.trace and e.trace.constraint_kind) for e in shown):
        listed = [each for each in listed if not (each.xgrammar or each.strict)]
    urgent = bool(suggested and run.plan.shapes and not finding.spares_traffic)
    return CureSearch(reproducer, settings.in_steps(listed), urgent)


def try_settings(
    reproducers: Sequence[Reproducer], judgement: Judgement, seconds: float
) -> list[CureSearch]:
    """Try settings for this long, worst finding first. A cure is next tried on the others."""
    searches = [_begin(each, judgement) for each in reproducers]
    deadline, running = time.monotonic() + seconds, None

    def priority(search: CureSearch) -> tuple[bool, bool, int]:
        step = search.steps[0]
        needs_a_server = (search.reproducer.cell, step) != running
        if search.urgent and not search.tried:
            return needs_a_server, True, 1  # right after the first setting for the worst finding
        proven = any((each.cure,) == step for each in searches) and not step[0].strict
        return needs_a_server, not proven, len(search.tried) + HEAD_START * searches.index(search)

    while (waiting := [each for each in searches if each.steps]) and time.monotonic() < deadline:
        search, started = min(waiting, key=priority), time.monotonic()
        step = search.steps[0]
        search.take_step()
        if running is None or step[0].xgrammar:
            deadline += time.monotonic() - started  # setup time does not count
        running = search.reproducer.cell, step
        if (search.cure,) == step and not step[0].strict:
            for each in searches:
                each.try_next(step[0])
    return searches
