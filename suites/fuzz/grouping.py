"""Keeping a report short, by listing several causes in one finding.

A listed cause keeps its own id and case file. Accepting a finding never accepts an unseen cause.
"""

import dataclasses
import re
from collections import defaultdict

from enginegate.judge.comparison import Occurrence
from enginegate.judge.findings import CHANGES
from enginegate.model.results import HARM, Fault
from enginegate.util.hashing import digest

from . import SUITE
from .inputs import FuzzAbout

MOST_FINDINGS = 20
MORE = f"{SUITE}.more-"
# One fault meets many of their options, as a grammar that takes only plain keys does.
_ANY_OPTION = re.compile(r"^(key-name|tool-name|schema|mistake|unused-tool|type)=.*")
# Any of these puts a call under a grammar.
_CONSTRAINING = re.compile(r"^(strict=true|strict-neighbour|tool_choice=(required|named))$")


def grouped(found: list[Occurrence]) -> list[Occurrence]:
    accepted, others = (
        [e for e in found if _is_accepted(e)],
        [e for e in found if not _is_accepted(e)],
    )
    return [*_within_the_limit(_under_simpler_causes(others)), *accepted]


def _is_accepted(each: Occurrence) -> bool:
    own = each.difference
    place = own.fault.id, each.graded.deployment, own.after.case
    regressed = own.change == "regressed"
    return any(a.covers(*place, regressed=regressed) for a in each.graded.run.plan.accepted)


def _listed(each: Occurrence, under: Fault, rank: int) -> Occurrence:
    own = each.difference
    line = own.listed or f"{own.fault.id}: {own.fault.title}"
    difference = dataclasses.replace(own, fault=under, listed=line, rank=rank, own_id=_own_id(each))
    return dataclasses.replace(each, difference=difference)


def _own_id(each: Occurrence) -> str:
    return each.difference.own_id or each.difference.fault.id


def _needs(each: Occurrence) -> frozenset[str]:
    """Return the symptom and all that it takes to show it, in general terms."""
    own = each.difference
    seen = each.graded.observation(own.after.trials[0])
    assert seen
    server, about = seen.case.server, FuzzAbout.of(seen.case.about)
    general = (_ANY_OPTION.sub(r"\1", _CONSTRAINING.sub("grammar", e)) for e in about.conditions)
    features = [*["reasoning parser"] * server.reasoning, *["drafts"] * bool(server.drafts)]
    # Nearly every input has the common conditions, so those alone say little.
    alone = [own.fault.id] if about.among_others or not about.topics else []
    symptom = own.fault.id.rpartition(".")[2]
    return frozenset([*general, *features, *alone, symptom, each.graded.deployment.label])


def _under_simpler_causes(found: list[Occurrence]) -> list[Occurrence]:
    """List a fault that is no regression under a like one that needs no more conditions.

    Servers are fuzzed apart, and shrinking may stop short, so one cause comes in several sizes.
    """
    old = [(_needs(each), each) for each in found if each.difference.change == "still-failing"]
    old.sort(key=lambda pair: (len(pair[0]), pair[1].difference.fault.id))
    leaders: dict[str, Occurrence] = {}
    for own, each in old:
        simpler = next(other for less, other in old if less <= own)
        leaders.setdefault(
            each.difference.fault.id, leaders.get(simpler.difference.fault.id, simpler)
        )
    groups: dict[str, list[Occurrence]] = defaultdict(list)
    for _, each in old:
        groups[leaders[each.difference.fault.id].difference.fault.id].append(each)
    kept = [each for each in found if each.difference.change != "still-failing"]
    for id, members in groups.items():
        if any(each.difference.fault.id != id for each in members):
            first = members[0].difference
            members = [_listed(each, first.fault, first.rank) for each in members]
        kept += members
    return kept


def _within_the_limit(found: list[Occurrence]) -> list[Occurrence]:
    """Beyond the worst causes, the rest of each change share one finding."""

    def order(each: Occurrence) -> tuple[int, int, int, str]:
        own = each.difference
        return CHANGES.index(own.change), own.rank, own.fault.id.count("+"), own.fault.id

    found = sorted(found, key=order)
    keys = [(each.difference.change, each.difference.fault.id) for each in found]
    causes = list(dict.fromkeys(keys))
    if len(causes) <= MOST_FINDINGS:
        return found
    rest = causes[MOST_FINDINGS - len({change for change, _ in causes}) :]
    beyond = [each for key, each in zip(keys, found, strict=True) if key in rest]

    def among_the_rest(each: Occurrence) -> Occurrence:
        ids = sorted({_own_id(e) for e in beyond if e.difference.change == each.difference.change})
        # Accepting this id accepts just these causes.
        fault = Fault(MORE + digest(ids)[:6], f"{len(ids)} more causes, each with its case file")
        each = _listed(each, fault, len(HARM) + 1)
        return dataclasses.replace(
            each, difference=dataclasses.replace(each.difference, before=None)
        )

    return [among_the_rest(e) if key in rest else e for key, e in zip(keys, found, strict=True)]
