"""Flags that an engine refuses or deprecates, and variables that it ignores."""

from collections.abc import Iterator, Sequence

from enginegate import adapters
from enginegate.checks import Check
from enginegate.judge import moving
from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.model import flags
from enginegate.model.cell import Deployment
from enginegate.model.records import ParsedLine
from enginegate.model.results import Change, Difference, Fault, Result
from enginegate.util.errors import suggest


class StartupCheck(Check):
    """It has no cases. Every batch records what the argument parser said."""

    suite = name = "startup"


CHECK = StartupCheck()


def _lines(every: Sequence[Graded]) -> dict[str, tuple[Graded, ParsedLine]]:
    return {each.deployment.label: (each, each.parsed_line) for each in every if each.parsed_line}


def _is_new(flag: str, baseline: Graded, lines: dict[str, tuple[Graded, ParsedLine]]) -> bool:
    """Whether a flag of the deployment's file is one that every candidate takes."""
    own, plan = baseline.deployment, baseline.run.plan
    others = [
        (each.deployment, line)
        for each, line in lines.values()
        if each.deployment != own and plan.counterpart(each.deployment) == own
    ]
    return bool(own.origins and others) and all(
        flags.value(other.users_args, flag) == flags.value(own.users_args, flag) is not None
        and flag not in line.refused
        for other, line in others
    )


def refusals(every: Sequence[Graded], gaps: Gaps) -> Iterator[Occurrence]:
    lines = _lines(every)
    for graded, line in lines.values():
        plan, deployment = graded.run.plan, graded.deployment
        label, other = deployment.engine.label, plan.counterpart(deployment)
        compared = other is not None and label != plan.baseline
        before = (
            lines[other.label][1] if other and compared and other.label in lines else ParsedLine()
        )
        optional = {flag for origin in deployment.origins for flag in origin.optional_flags}
        for flag, reason in line.unchecked.items():
            only_here = compared and deployment.own_worker and flag not in before.unchecked
            reason = f"{label} could not parse this flag on this machine: {reason}"
            gaps.add(reason, flag, blocking=only_here)
        optional.update(moving.without_counterpart(graded, every))
        for flag in (each for each in line.refused if each not in optional):
            message, given = line.refused[flag], flags.value(deployment.users_args, flag)
            same = other and flags.value(other.users_args, flag) == given
            if plan.is_baseline_of_others(label) and _is_new(flag, graded, lines):
                continue
            if plan.is_baseline_of_others(label) or (same and flag in before.refused):
                # The baseline runs today, so this may be a plugin's flag, or a wrong baseline.
                reason = f"The baseline refuses {flag or 'the flags together'}: {message}."
                cure = "If only the candidate has it, give it with --candidate-args."
                gaps.add(f"{reason} {cure}", deployment.label, blocking=True)
            elif compared or not graded.problems:  # or else its failure to start is the error
                yield _refusal(graded, flag, message, before, compared=compared)


def note_dropped_flags(every: Sequence[Graded], gaps: Gaps) -> None:
    """We always turn tool calls on, so no run shows a change that turns them off."""
    for graded in every:
        own, other = graded.deployment, graded.run.plan.counterpart(graded.deployment)
        launch = adapters.of(own.engine).launch
        for flag in (*launch.always, str(launch.parser_flag)) if own.origins and other else ():
            before, now = (flags.value(each.users_args, flag) for each in (other or own, own))
            # Another engine may serve tool calls with no such flag.
            moved = other and _written_for(other) != _written_for(own) and flag in launch.always
            if (before is not None or moved) and now is None:
                reason = (
                    f"The change {'lacks' if moved else 'removes'} {flag}, which tool calls need."
                )
                reason += " That is not tested."
                gaps.add(reason, own.label, blocking=True)


def _written_for(deployment: Deployment) -> str:
    return deployment.engine.flags_from or deployment.engine.recipe


def _refusal(
    graded: Graded, flag: str, message: str, before: ParsedLine, *, compared: bool
) -> Occurrence:
    label = graded.deployment.engine.label
    title = f"{label} does not start with {flag or 'your flags together'}: {message}"
    if flag in before.deprecated:
        title += f". The baseline says of it: {before.deprecated[flag]}"
    elif _is_unknown(message) and not compared:
        near = suggest(flag, graded.run.engine(label).capabilities.get("flags", ()))
        title += f". {near}" * near.startswith("Did")
    fault = Fault(_fault_id(flag), title)
    result = Result(fault.id, "failed", fault=fault)
    change: Change = "regressed" if compared else "still-failing"
    difference = Difference(change, fault, None, result, rank=-1)
    own = Graded(graded.run, CHECK, graded.deployment, parsed_line=graded.parsed_line)
    return Occurrence(difference, own, None, fails=True)


def _fault_id(flag: str) -> str:
    return f"{CHECK.suite}.{flag.lstrip('-') or 'flags'}"


def _is_unknown(message: str) -> bool:
    return message.startswith("unrecognized")


def lost_flag(finding: Finding) -> str | None:
    """Return the flag of a finding, if the engine has no flag of that name."""
    example = finding.example
    refused = example.graded.parsed_line.refused if example.graded.parsed_line else {}
    lost = {_fault_id(flag): flag for flag, message in refused.items() if _is_unknown(message)}
    return lost.get(example.difference.fault.id)


def notices(every: Sequence[Graded]) -> list[str]:
    lines = _lines(every)
    found: list[str] = []
    for graded, line in lines.values():
        plan, label = graded.run.plan, graded.deployment.engine.label
        if plan.is_baseline_of_others(label):
            moved = moving.without_counterpart(graded, every)
            new = (f for f in line.refused if f not in moved and _is_new(f, graded, lines))
            found += (f"{label} refuses {flag}, and ran without it." for flag in new)
            continue
        other = plan.counterpart(graded.deployment)
        before = lines[other.label][1] if other and other.label in lines else line
        for name in line.unknown_variables:
            known = name not in before.unknown_variables
            found.append(
                f"{label} ignores {name}" + (f", which {plan.baseline} reads." if known else ".")
            )
        found += (f"{label} could not check {flag} on this machine." for flag in line.unchecked)
        found += (f"{label} deprecates {flag}: {why}" for flag, why in line.deprecated.items())
    origins = (origin for each in every for origin in each.deployment.origins)
    found += (f"{origin.where}: {note}" for origin in origins for note in origin.notes)
    return list(dict.fromkeys(found))
