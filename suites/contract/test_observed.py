"""The comparison of all that can be observed. It has no expectations, but for "no 5xx"."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from enginegate import adapters
from enginegate.checks import FIRST_ONLY, Context, expectation
from enginegate.judge.comparison import Gaps
from enginegate.judge.completeness import accepted_trials
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import NotesGaps
from enginegate.model.cases import Case
from enginegate.model.cell import Deployment
from enginegate.model.records import Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Fault, Result
from enginegate.store.run import Run
from enginegate.util.text import one_line

from . import changes, facts, openapi, probes, relevance, replies, table
from .pairs import Changed, TrialPair, token_counts
from .probes import BARE, ProbeAbout, ProbeName

NO_ANSWER = "The server does not answer a bare chat request, so there is little to compare."
NO_SCRIPT = "The script did not reach the model, so what the model received is unknown."
DROPPED = "The server, or a proxy before it, closed the connection on some invalid requests."
NO_EFFECT = "These request fields are accepted, and change nothing that the model or client sees."
NO_VALUE = "These request fields were not sent: no value could be made up from their type."
# Other groups and suites send these.
NOT_SET = (
    *("model", "messages", "prompt", "input", "stream", "stream_options"),
    *("tools", "tool_choice", "parallel_tool_calls"),
    *(each.script_field for each in adapters.ADAPTERS.values()),
)
WITH_FLAGS = f"with {relevance.OVERRIDE_FLAGS}"
LONGEST_IN_TITLE = 60
LONGEST_EXCERPT = 36


class Observed(NotesGaps):
    """Prompts, sampling parameters, raw replies, statuses, metrics and settings, compared."""

    suite = "contract"
    name = "observed"
    scripted = None
    edition = probes.EDITION
    optional_flags = sees_the_cache = True
    batch_trials = 2000  # each batch starts a fresh server

    def left_out(self, context: Context) -> str | None:
        thinks = context.format.thinking if context.deployment.takes_scripts else True
        return None if context.thorough or thinks else FIRST_ONLY

    def cases(self, context: Context) -> Iterator[Case]:
        return probes.cases(context)

    def follow_up(self, observations: Sequence[Observation]) -> Iterator[Case]:
        for each in observations:
            if each.case.id == "generation-config/tokenize/tokenize":
                yield from probes.detokenizing(each)
        yield from self._unlisted_fields(observations)

    def _unlisted_fields(self, observations: Sequence[Observation]) -> Iterator[Case]:
        """Send each field of the engine's OpenAPI document that no listed request has."""
        own = [each for each in observations if each.case.group == "fields"]
        pages = (each.exchange.body for each in own if each.case.path == probes.OPENAPI)
        document = openapi.read(next(pages, ""))
        named = [(ProbeName.of(each.case.key), each.case) for each in own]
        bare = {name.target: case for name, case in named if name.entry == BARE}
        sent = set(probes.listed_fields())
        for api, field, schema in openapi.request_fields(document):
            if (api, field) not in sent and field not in NOT_SET and re.fullmatch(r"\w+", field):
                for value in openapi.samples(document, schema):
                    if value != schema.get("default"):
                        yield probes.with_field(bare[api], field, value)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        # A finding's first trial is its example, and our own flags must not undo its remedy.
        ordered = sorted(observations, key=lambda e: (len(e.case.server.args), e.case.group))
        for group, own in itertools.groupby(ordered, lambda each: each.case.group):
            yield from _grade_group(group, list(own), context)

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        fields = next((each.value for each in results if each.key == "fields"), "")
        found = _untried_fields(table.decode(fields)) if fields else ()
        # The echo model does not show what the worker receives, so an effect may go unseen.
        return {f: why for f, why in found if why != NO_EFFECT or not context.deployment.model.echo}

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        """A group with no facts blocks a pass, even if it has none on the baseline either."""
        accepted = accepted_trials(findings)
        for graded in (each for each in every if each.check.name == self.name):
            if not run.plan.is_baseline_of_others(graded.deployment.engine.label):
                for mode in _mostly_failing(graded, accepted):
                    reason = f"Most valid {mode} get a server error. Fix or accept that."
                    gaps.add(reason, graded.deployment.label, blocking=True)
            for reason in {NO_ANSWER, NO_SCRIPT} & {r.detail for r in graded.results.values()}:
                gaps.add(reason, graded.deployment.label, blocking=True)
            tables = (table.decode(each.value) for each in graded.results.values() if each.value)
            for key in (key for own in tables for key in own if "page" in own[key]):
                reason = f"{ProbeName.of(key).path} could not be read, so it was not compared."
                # A gateway may answer any route with a page of its own.
                ours = graded.deployment.configurable
                gaps.add(reason, graded.deployment.label, blocking=ours)

    def compare(self, before: Result, after: Result) -> Difference | None:
        found = self.differences(before, after)
        return min(found, key=lambda each: each.change != "regressed", default=None)

    def differences(self, before: Result, after: Result) -> Sequence[Difference]:
        if not (before.value and after.value):
            found = super().compare(before, after)
            return [found] if found else []
        if before.value == after.value:
            return []
        shown_by = defaultdict(list)
        for trial, change in changes.between(table.decode(before.value), table.decode(after.value)):
            titles = _title(change), _title(change.original or change)
            same = change.cause, change.regressed, titles, ProbeName.of(trial).target
            shown_by[same].append((trial, change))
        return [
            dataclasses.replace(
                _difference(change, trial, before, after), other_trials=tuple(t for t, _ in others)
            )
            for (trial, change), *others in shown_by.values()
        ]

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        return relevance.can_meet(difference.fault.id.removeprefix("contract."), case, sent)

    def seen_only_with(
        self, difference: Difference, case: Case, sent: RequestShape, deployment: Deployment
    ) -> str:
        return relevance.seen_only_with(
            difference.fault.id.removeprefix("contract."), case, sent, deployment
        )

    def validate_value(self, value: str) -> None:
        for key, found in table.decode(value).items() if value else ():
            ProbeName.of(key)
            changes.is_server_error(found["status"])
            token_counts(found)

    def headline(self, differences: Sequence[Difference]) -> str:
        first = differences[0].fault
        if heading := changes.LISTS.get(first.id.removeprefix("contract.")):
            return (
                f"{heading}: {', '.join(dict.fromkeys(each.fault.title for each in differences))}"
            )
        if first.id.startswith(("contract.config", "contract.metric", "contract.field")):
            return first.title
        # One setting can change in different ways, and the title describes only the first.
        values = differences[0].values
        alike = [e for e in differences if e.fault.title == first.title or e.values == values]
        places = ", ".join(own := _places(alike))
        if set(own) == set(probes.API_NAMES):
            places = "all APIs"
        notes = [places] * (places not in first.title.split())
        notes += _elsewhere(differences, own)
        if _need_flags(differences):
            notes.append(f"seen {WITH_FLAGS}")
        return f"{first.title} ({'; '.join(notes)})" if notes else first.title


def _elsewhere(differences: Sequence[Difference], described: list[str]) -> Iterator[str]:
    """Say how the same thing changes on each API that the title's values do not describe."""
    places = defaultdict(list)
    for place in (each for each in _places(differences) if each not in described):
        there = (each for each in differences if _places([each]) == [place])
        shown = min(there, key=lambda each: _need_flags([each]))
        values = shown.values or ("", "")
        short = all(0 < len(each) <= LONGEST_EXCERPT for each in values)
        how = f"{values[0]} is now {values[1]}" if short else "it changes in another way"
        flags = f" {WITH_FLAGS}" * (_need_flags([shown]) and not _need_flags(differences))
        places[how, flags].append(place)
    yield from (f"{how} on {', '.join(own)}{flags}" for (how, flags), own in places.items())


def _need_flags(differences: Sequence[Difference]) -> bool:
    """Whether only the servers with our extra flags show the differences."""
    trials = (trial for each in differences for trial in (each.after.trials[0], *each.other_trials))
    return all(ProbeName.of(trial).group in probes.WITH_OVERRIDES for trial in trials)


def _places(differences: Sequence[Difference]) -> list[str]:
    """Return the APIs that show the differences, or the routes if no API does."""
    names = [ProbeName.of(each.after.trials[0]) for each in differences]
    apis = [each.target for each in names if each.target in probes.API_NAMES]
    return list(dict.fromkeys(apis or (each.path for each in names)))


def _fault(cause: str, title: str) -> Fault:
    return Fault("contract." + re.sub(r"[^\w.-]+", "_", cause), title)


def _replacement(old: str, new: str) -> str:
    was, now = (f'"{one_line(each, LONGEST_EXCERPT)}"' for each in (old, new))
    return f"{was} is now {now}" if old and new else f"{was} is gone" if old else f"{now} is new"


def _title(change: Changed) -> str:
    old, new = change.before, change.after
    if change.cause in changes.LISTS:
        return change.subject
    if change.excerpts:
        return f"In {change.subject}, {_replacement(*change.excerpts)}"
    if "\n" in old + new or "⟦" in old + new:
        return f"{change.subject} is different"
    was, now = (one_line(each, LONGEST_IN_TITLE) for each in (old, new))
    return f"{change.subject} was {was}, and is {'gone' if new == table.ABSENT else 'now ' + now}"


def _difference(change: Changed, trial: str, before: Result, after: Result) -> Difference:
    return Difference(
        "regressed" if change.regressed else "changed",
        _fault(change.cause, _title(change)),
        before,
        dataclasses.replace(after, trials=(trial,)),
        values=(change.before, change.after),
        listed=_title(change.original) if change.original else "",
        remedies=change.remedies,
        rank=changes.rank(change.cause),
    )


def _grade_group(group: str, own: list[Observation], context: Context) -> Iterator[Result]:
    """Yield one result for each trial's status, and one with the facts of them all."""
    for each in own:
        status = _status(each)
        # Gateways answer a malformed request in this way. A comparison still shows it as a change.
        dropped = not (each.exchange.status or each.exchange.timed_out or each.died)
        live = not context.deployment.own_worker
        if dropped and live and ProbeName.of(each.case.key).invalid:
            status = expectation.unjudged(each, DROPPED)
        if not ProbeAbout.of(each.case.about).made_up:
            yield status
        elif status.fault:  # the other engine may not have the field
            yield dataclasses.replace(status, paired=False)
    sent, chat = [each for each in own if not each.skipped], own[0]
    result = Result(group, "ok", group, trials=tuple(each.case.key for each in own))
    if expectation.too_long(chat):
        yield result.masked(expectation.TOO_LONG)
    elif chat.exchange.status != 200:
        yield result.masked(NO_ANSWER)
    elif chat.case.wants and chat.trace is None:
        yield result.masked(NO_SCRIPT)
    else:
        yield dataclasses.replace(result, value=table.encode(facts.of_group(sent, context)))


def _generates(name: ProbeName) -> bool:
    """Whether a trial is a valid request for text, whose own reply is what was recorded."""
    return name.target in probes.API_NAMES and not name.invalid and name.topic != probes.GAUGES


def _mostly_failing(graded: Graded, accepted: set[tuple[int, str]]) -> Iterator[str]:
    """Yield each API, streamed or not, on which most valid requests get a server error."""
    failures = defaultdict(list)
    for key, result in graded.results.items():
        if key in graded.items and _generates(name := ProbeName.of(key)):
            broken = result.fault and result.fault.kind != "request-rejected"
            mode = f"{'streamed ' * name.stream}requests to {name.path}"
            failures[mode].append(bool(broken) and (id(graded), key) not in accepted)
    yield from (mode for mode, failed in failures.items() if 2 * sum(failed) > len(failed))


def _status(observation: Observation) -> Result:
    name, status = ProbeName.of(observation.case.key), replies.status(observation.exchange)
    fault = None
    if changes.is_server_error(status):
        answer = f"HTTP {status}" if status != "0" else "no whole reply"
        fault = _fault(
            changes.server_error_cause(name), f"The answer to {name.request} is {answer}"
        )
    elif (
        (name.target, name.entry) == ("chat", BARE)
        and status != "200"
        and not expectation.too_long(observation)
    ):
        fault = _fault("bare.request-rejected", "A bare chat request is refused")
    elif status == "200" and _generates(name):
        kind = replies.flaw(observation.exchange, name.target, stream=name.stream)
        subject = f"A request to {name.path}"
        fault = expectation.fault(f"contract.{name.target}", subject, kind) if kind else None
    result = expectation.result(observation, fault, str(observation.reply) if fault else "")
    return dataclasses.replace(result, features=frozenset())


def _untried_fields(fields: table.FactTable) -> Iterator[tuple[str, str]]:
    named = {ProbeName.of(key): found for key, found in fields.items()}
    bare = {name.target: found for name, found in named.items() if name.entry == BARE}
    sent = {(name.target, name.topic) for name in named} | set(probes.listed_fields())
    has_effect: dict[str, bool] = defaultdict(bool)
    for name, found in named.items():
        if name.target in bare and name.entry != BARE:
            pair = TrialPair(name, bare[name.target], found)
            has_effect[f"{name.target}.{name.topic}"] |= any(changes.of_trial(pair, pair))
    yield from ((field, NO_EFFECT) for field, effect in has_effect.items() if not effect)
    listed_fields = (fact.split(" ") for found in fields.values() for fact in found)
    for _, api, field in (each for each in listed_fields if each[0] == "field" and len(each) == 3):
        if field not in NOT_SET and (api, field) not in sent:
            yield f"{api}.{field}", NO_VALUE


test_observed = Observed()
