"""Accuracy in the reports."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from enginegate.judge.verdict import Judgement
from enginegate.model.cases import Json
from enginegate.model.traffic import Arm
from enginegate.report.sections import HtmlPart, Point, Section
from enginegate.report.wording import some
from enginegate.store.run import EXPORTS
from enginegate.util.text import one_line

from . import SUITE, k2vv
from . import tally as tallying
from .measured import Measured, tallies_of
from .tally import Tally

MOST_SHOWN = 6
RATES = {"usable": "usable", "schema_accuracy": "schema accuracy", "values": "right values"}
ARMS: dict[Arm, str] = {"on": "true", "off": "false"}


def _rates(tally: Tally) -> dict[str, Any]:
    return {
        name: rate and {"value": rate.value, **dataclasses.asdict(rate)}
        for name, rate in tally.rates.items()
    }


def costs(measured: Measured) -> dict[str, dict[str, Any]]:
    """Return rates and costs for `strict` true and false, with the level that each enforces."""
    found = {}
    for arm, strict in ARMS.items():
        if tally := tallies_of(measured.graded).get(arm):
            levels = {
                level
                for (choice, column), level in measured.levels.items()
                if column == strict and choice in tally.tool_choices
            }
            enforced = "/".join(sorted(levels)) or "unknown"
            found[f"strict {strict}"] = {"enforced": enforced, "rates": _rates(tally), **tally.cost}
    return found


def data(measured: Measured, *, withheld: bool = False) -> dict[str, Any]:
    deployment, tally, decision = measured.graded.deployment, measured.tally, measured.decision
    hits = {name: rate.hits if rate else 0 for name, rate in tally.rates.items()}
    return {
        "engine": deployment.engine.label,
        "deployment": deployment.label,
        "evidence": deployment.evidence,
        "requests": tally.requests,
        "triggered": hits["trigger"],
        "schema_valid": hits["schema_accuracy"],
        "usable": hits["usable"],
        "retries": tally.counts["retries"],
        "rates": _rates(tally),
        "clean_tasks": tally.clean_tasks,
        "failures": dict(tally.causes.most_common()),
        "failures_by_tool": {} if withheld else tally.by_tool,
        "examples": {
            cause: [
                {"id": row.id, "detail": why.detail, "reply": str(row.reply)} for row, why in rows
            ]
            for cause, rows in tally.examples.items()
            if not withheld
        },
        "comparison": decision and {"against": measured.against, **dataclasses.asdict(decision)},
        "constraint_cost": costs(measured) or None,
    }


def percent(rate: dict[str, Any] | None) -> str:
    return tallying.percent(rate["value"]) if rate else "-"


def comparison(measured: Measured) -> str:
    decision = measured.decision
    if decision is None:
        return ""
    usable = decision.changes["usable"]
    low, high = (0.0 - 100 * each for each in reversed(usable.interval))
    parts = [
        f"{decision.verdict} against {measured.against}: "
        f"usable {0.0 - 100 * usable.drop:+.1f} points ({low:+.1f} to {high:+.1f})"
    ]
    if usable.lost is not None:
        parts.append(f"{usable.lost:g} lost and {usable.gained:g} gained of {usable.requests:,}")
    parts.append("stopped early" if decision.stopped_early else f"p = {usable.p_value:.2g}")
    if decision.verdict == "pass":
        parts.append(f"a drop of up to {100 * decision.largest_drop:.1f} points is not excluded")
    if (f1 := (decision.trigger_similarity or {}).get("f1")) is not None:
        parts.append(f"trigger F1 {f1:.1%}")
    return "; ".join(parts)


def clean_tasks(tally: Tally) -> str:
    chances = ", ".join(f"{n} calls {chance:.1%}" for n, chance in tally.clean_tasks.items())
    return f"a task runs clean, if its calls fail independently: {chances}"


def lines(judgement: Judgement) -> Iterator[str]:
    for measured in judgement.figures[SUITE][:MOST_SHOWN]:
        tally, rates = measured.tally, measured.tally.rates
        retried = f", {count:,} retries" if (count := tally.counts["retries"]) else ""
        label = measured.graded.deployment.label
        yield one_line(f"Accuracy of {label} on {tally.requests:,} requests{retried}")
        for name, words in RATES.items():
            if rate := rates[name]:
                yield f"  {words:<16} {rate}, {rate.hits:,} of {rate.among:,}"
        if tally.causes:
            causes = [f"{cause} {count:,}" for cause, count in tally.causes.most_common()]
            yield f"  {'failures':<16} {some(causes)}"
        yield f"  {clean_tasks(tally)}"
        for name, cost in costs(measured).items():
            shown, retrying = cost["rates"], cost["tokens_with_retries"]
            yield (
                f"  {name} ({cost['enforced']}): usable {percent(shown['usable'])}, right values "
                f"{percent(shown['values'])}, triggered {percent(shown['trigger'])}, "
                f"{cost['completion_tokens']:.0f} tokens a reply"
            )
            yield (
                f"    {cost['loops']} loops, {cost['whitespace_runs']} runs of whitespace, "
                f"{cost['hit_the_limit']} hit the limit"
            ) + (
                f"; with retries, {retrying:,.0f} tokens in all for a usable reply"
                if retrying
                else ""
            )
        if said := comparison(measured):
            yield one_line(f"  {said}")
    if len(judgement.figures[SUITE]) > MOST_SHOWN:
        yield f"... and {len(judgement.figures[SUITE]) - MOST_SHOWN} more, in the report"


class AccuracySection(Section):
    position = 40

    def brief(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return self.terminal(judgement)

    def terminal(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return [lines(judgement)] if judgement.figures[SUITE] else []

    markdown = terminal

    def html(self, judgement: Judgement) -> HtmlPart | None:
        if not (every := judgement.figures[SUITE]):
            return None
        helpers = {each.__name__: each for each in (comparison, clean_tasks, costs, percent)}
        return self.render(
            SUITE, "Accuracy", judgement=judgement, every=every, names=RATES, **helpers
        )

    def summary(self, judgement: Judgement) -> Json:
        rates = [data(each, withheld=judgement.withheld) for each in judgement.figures[SUITE]]
        return {SUITE: rates} if judgement.run.plan.traffic else {}

    def trends(self, judgement: Judgement) -> dict[str, dict[str, Point]]:
        usable = {
            each.graded.deployment.label: (rate.value, *rate.interval)
            for each in judgement.figures[SUITE]
            if (rate := each.tally.rates["usable"]) and not each.graded.problems
        }
        return {SUITE: usable}

    def export(self, judgement: Judgement, folder: Path) -> None:
        traffic = judgement.run.plan.traffic
        for label in (each.graded.deployment.label for each in judgement.figures[SUITE]):
            if traffic and (rows := judgement.run.rows(label)).exists():
                own = folder / EXPORTS / label
                k2vv.write(rows, own / "results.jsonl", own / "summary.json", traffic.extra_body)


SECTION = AccuracySection()
