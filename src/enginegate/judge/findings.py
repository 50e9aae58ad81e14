"""Differences grouped by cause."""

import dataclasses
import functools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enginegate.checks import all_checks, suites
from enginegate.judge.comparison import Occurrence
from enginegate.judge.hooks import JudgesItself
from enginegate.model.cell import UNKNOWN_FORMAT
from enginegate.model.plan import Plan
from enginegate.model.policy import Acceptance
from enginegate.model.records import Observation, Search
from enginegate.model.results import Change, Feature
from enginegate.util.text import listed

CHANGES: tuple[Change, ...] = ("regressed", "still-failing", "changed", "fixed")
GENERAL = (Feature.DRAFTS, Feature.STREAMING, Feature.REASONING)


class Impact(NamedTuple):
    """How much of the user's traffic a finding affects."""

    affects: bool
    requests: int = 0
    tools: int = 0
    seen: bool = False
    """It was seen with the `tool_choice` and `strict` that they send, and not only inferred."""
    occurrences: tuple[Occurrence, ...] = ()
    """Those that the traffic can meet, each with a trial that shows it."""
    seen_only_with: str = ""
    """What our requests or servers had, and theirs seem to lack."""


@dataclass
class Finding:
    id: str
    change: Change
    title: str
    occurrences: Sequence[Occurrence]
    """Where the finding occurs. Reports show the first occurrence."""
    conditions: Sequence[str] = ()
    accepted: Sequence[Acceptance] = ()
    reproduce: str = ""
    search: Search | None = None
    """The search for a remedy, if one was run."""
    withheld: bool = False
    """Whether requests and replies are left out when the finding is reported."""
    impact: Impact | None = None
    """None if the user gave no traffic."""
    ungated: bool = False
    """The gate is on the user's traffic alone, and this does not affect it."""

    @property
    def spares_traffic(self) -> bool:
        return self.impact is not None and not self.impact.affects

    @property
    def title_for_traffic(self) -> str:
        """The title of the part that the user's traffic can meet."""
        if not (self.impact and self.impact.occurrences):
            return self.title
        met, condition = self.impact.occurrences, self.impact.seen_only_with
        title = _title(met, self.conditions) if len(met) < len(self.occurrences) else self.title
        return title if condition in title else f"{title} (seen only with {condition})"

    def narrowed_to(self, occurrence: Occurrence) -> "Finding":
        title = occurrence.difference.listed or _title([occurrence])
        return dataclasses.replace(self, title=title, occurrences=[occurrence])

    @property
    def let_through(self) -> bool:
        """A regression that fails nothing, since the gate is on the user's traffic."""
        return self.ungated and self.change == "regressed"

    @property
    def severity(self) -> tuple[bool, int, int, int, str]:
        """A key that sorts the worst finding first."""
        shown = self.example.difference
        return not self.fails, CHANGES.index(self.change), shown.rank, shown.fault.harm, self.id

    @property
    def fails(self) -> bool:
        return not (self.accepted or self.ungated) and any(
            occurrence.fails for occurrence in self.occurrences
        )

    @property
    def undecided(self) -> str | None:
        """Why it is unknown whether this is a regression, if that is so."""
        reasons = (each.undecided for each in self.occurrences if each.undecided)
        return None if self.accepted or self.ungated or self.fails else next(reasons, None)

    @property
    def example(self) -> Occurrence:
        return self.occurrences[0]

    @property
    def suite(self) -> str:
        return self.example.graded.check.suite

    @property
    def formats(self) -> list[str]:
        return _distinct(each.graded.deployment.model.format for each in self.occurrences)

    @property
    def engines(self) -> list[str]:
        return _distinct(each.graded.deployment.engine.label for each in self.occurrences)

    @property
    def places(self) -> list[str]:
        return _distinct(each.graded.deployment.label for each in self.occurrences)

    @property
    def detail(self) -> str:
        lines = _distinct(each.difference.listed for each in self.occurrences)
        return "" if self.withheld else "\n".join(lines) or self.example.difference.after.detail

    @property
    def cases(self) -> list[str]:
        return _distinct(each.difference.after.case for each in self.occurrences)

    @property
    def items(self) -> list[str]:
        """The names of the test items that recorded this finding."""
        return _distinct(
            each.graded.items[trial].name
            for each in self.occurrences
            for trial in each.difference.after.trials[:1]
        )

    @functools.cached_property
    def observations(self) -> tuple[Observation | None, Observation | None]:
        """The baseline's and the candidate's observations of the example trial."""
        if self.withheld:
            return None, None
        example = self.example
        trial = example.difference.trial or next(iter(example.difference.after.trials), "")
        before = example.baseline.observation(trial) if example.baseline else None
        return before, example.graded.observation(trial)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def group(occurrences: Iterable[Occurrence], plan: Plan) -> tuple[list[Finding], list[Acceptance]]:
    """Group occurrences into findings, worst first. Also return the acceptances that matched."""
    by_cause: dict[tuple[str, Change], list[Occurrence]] = defaultdict(list)
    for occurrence in _with_root_causes(list(occurrences)):
        by_cause[occurrence.difference.fault.id, occurrence.difference.change].append(occurrence)

    findings, used = [], []
    for (cause, change), found in by_cause.items():
        covering = [_acceptance(each, plan) for each in found]
        accepted = [each for each in plan.accepted if each in covering]
        used += accepted
        unaccepted = [each for each, by in zip(found, covering, strict=True) if by is None]
        if any(each.fails or each.undecided for each in unaccepted) or not accepted:
            found, accepted = unaccepted, []
        findings.append(_finding(cause, change, found, accepted, plan))
    findings.sort(key=lambda each: each.severity)
    _tell_apart(findings)
    return findings, used


def _tell_apart(findings: list[Finding]) -> None:
    """Make titles unique: the first finding keeps its title, and the others get a qualifier."""
    first: dict[str, Finding] = {}
    for finding in findings:
        other = first.setdefault(finding.title, finding)
        if other is not finding:
            change, cases = (
                finding.change.replace("-", " "),
                listed(finding.cases[:3] or [finding.id]),
            )
            qualifiers = [change] if finding.change != other.change else []
            qualifiers += [cases] if finding.cases != other.cases else []
            titles = (f"{finding.title} ({each})" for each in (*qualifiers, finding.id))
            fallback = f"{finding.title} ({finding.id}, {change})"
            finding.title = next((title for title in titles if title not in first), fallback)
            first[finding.title] = finding


def _with_root_causes(occurrences: list[Occurrence]) -> Iterator[Occurrence]:
    """Give a root-cause fault to each occurrence with the same error on the same deployment."""

    def symptom(each: Occurrence) -> tuple[str, Change, str]:
        return each.graded.deployment.label, each.difference.change, each.difference.after.detail

    causes = {id for check in all_checks().values() for id in check.root_causes}
    controls = {
        symptom(o): o.difference.fault for o in occurrences if o.difference.fault.id in causes
    }
    for each in occurrences:
        fault = None if each.graded.check.written_by_user else controls.get(symptom(each))
        difference = dataclasses.replace(each.difference, fault=fault) if fault else None
        yield dataclasses.replace(each, difference=difference) if difference else each


def _acceptance(occurrence: Occurrence, plan: Plan) -> Acceptance | None:
    difference = occurrence.difference
    if difference.change in ("fixed", "changed"):
        return None
    regressed = difference.change == "regressed"
    place = difference.fault.id, occurrence.graded.deployment, difference.after.case
    return next((each for each in plan.accepted if each.covers(*place, regressed=regressed)), None)


def _finding(
    cause: str, change: Change, found: list[Occurrence], accepted: list[Acceptance], plan: Plan
) -> Finding:
    found = sorted(found, key=_example_order)
    first = found[0]
    conditions = _conditions(found)
    title = _title(found, conditions)
    # One cause can regress in one format and be fixed in another, so the ids of findings that
    # neither regressed nor fail get a suffix.
    bare = change == "regressed" or any(each.fails for each in found)
    finding = Finding(
        cause if bare else f"{cause}:{change}", change, title, found, conditions, accepted
    )
    return dataclasses.replace(finding, reproduce=_command(first, plan))


def _title(found: Sequence[Occurrence], conditions: Sequence[str] = ()) -> str:
    first = found[0]
    same_check = [each.difference for each in found if each.graded.check is first.graded.check]
    title = first.graded.check.headline(same_check)
    if first.difference.fault.kind == "server-error":
        title += f" ({_how_it_failed(found)})"
    return f"{title} (only with {listed(conditions)})" if conditions else title


def _how_it_failed(found: Sequence[Occurrence]) -> str:
    trials = ((each.graded, trial) for each in found for trial in each.difference.after.trials[:1])
    statuses = sorted({graded.statuses.get(trial, 0) for graded, trial in trials} - {0})
    return f"HTTP {listed(map(str, statuses))}" if statuses else "no whole reply"


def _example_order(occurrence: Occurrence) -> tuple[bool, bool, bool, int, bool, bool, int]:
    after = occurrence.difference.after
    return (
        not occurrence.fails,
        not occurrence.undecided,
        occurrence.graded.check.suite != occurrence.difference.fault.id.partition(".")[0],
        len(after.features),
        Feature.STREAMING in after.features,
        "mixed" in after.case,
        after.key.count("+"),
    )


def _conditions(found: Sequence[Occurrence]) -> list[str]:
    """Return the fewest shared features that distinguish the occurrences from other trials."""
    shared = frozenset.intersection(*(each.difference.after.features for each in found))
    cases = {each.difference.after.case for each in found}
    tried = [
        result.features
        for graded in {id(each.graded): each.graded for each in found}.values()
        for result in graded.results.values()
        if result.status != "unjudged"
        and result.comparable_features
        and (result.case in cases or graded.check.factorial)
    ]
    contrasts = {features for features in tried if not shared <= features}
    needed = set(shared)
    # Drop the rarest first, so that "speculative decoding" is kept over "a window of 3".
    for name in sorted(
        shared, key=lambda name: (sum(name in each for each in tried), name in GENERAL, name)
    ):
        if not any(needed - {name} <= features for features in contrasts):
            needed.remove(name)
    return sorted(needed)


def _command(occurrence: Occurrence, plan: Plan) -> str:
    graded, case = occurrence.graded, occurrence.difference.after.case
    words = list(plan.command)
    if not words:
        return ""
    model = graded.deployment.model
    if model.format_file or not (model.format == UNKNOWN_FORMAT or model.format_data):
        words += ["--format", model.format_file or model.format]
    is_suite = graded.check.suite in suites()
    if is_suite and (len(plan.suites) > 1 or not graded.check.written_by_user):
        words += ["--suite", graded.check.suite]
    if case and (not isinstance(graded.check, JudgesItself) or graded.check.takes_cases):
        words += ["--case", case]
    return shlex.join(words)
