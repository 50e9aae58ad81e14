"""In a move to another engine: what became of the user's flags and variables."""

import re
import shlex
from collections.abc import Iterator, Sequence

from enginegate import adapters
from enginegate.judge.grading import Graded
from enginegate.model import flags

# A flag that is known, and whose value is refused, stays a finding.
_UNKNOWN = re.compile("unrecognized arguments|ambiguous option")


def without_counterpart(graded: Graded, every: Sequence[Graded]) -> list[str]:
    """Return the flags that an engine refuses because they are another engine's."""
    own = graded.deployment
    if not (own.engine.flags_from and graded.parsed_line):
        return []
    theirs = [
        each
        for each in every
        if each.deployment.engine.recipe == own.engine.flags_from
        and each.deployment.setting == own.setting
    ]

    def is_theirs(flag: str) -> bool:
        if not theirs:
            return any(flag in origin.flags for origin in own.origins)
        return any(
            flags.value(each.deployment.users_args, flag) == flags.value(own.users_args, flag)
            and each.parsed_line is not None
            and flag not in each.parsed_line.refused
            for each in theirs
        )

    unknown = (flag for flag, why in graded.parsed_line.refused.items() if _UNKNOWN.match(why))
    return [flag for flag in unknown if flag and is_theirs(flag)]


def _same(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether a flag kept its name and value. `--a=b` and `--a b` count as the same."""
    name = flags.name(old)
    return old == new or flags.value(old, name) == flags.value(new, name)


def _ignored_keys(every: Sequence[Graded]) -> Iterator[tuple[str, str]]:
    """Yield each engine that lacks `--api-key`, with the variable that holds the baseline's key."""
    for each in {each.deployment.label: each for each in every}.values():
        own, former = each.deployment, each.run.plan.counterpart(each.deployment)
        if former and former.engine.recipe != own.engine.recipe:
            key = adapters.of(former.engine).startup.api_key_variable
            if key in former.users_variables and flags.value(own.users_args, "--api-key") is None:
                yield own.engine.label, key


def notices(every: Sequence[Graded]) -> Iterator[str]:
    ignored = dict(_ignored_keys(every))
    for label, key in ignored.items():
        yield f"{label} ignores {key}. Give it --api-key, or it will serve anyone."
    moved = [each for each in every if each.deployment.engine.flags_from]
    # One for each deployment, and if possible one that knows which flags were refused.
    moved.sort(key=lambda each: each.parsed_line is not None)
    for graded in {each.deployment.label: each for each in moved}.values():
        own, lost = graded.deployment, without_counterpart(graded, every)
        label, adapter = own.engine.label, adapters.of(own.engine)
        groups = flags.grouped(flags.without(own.users_args, lost))
        pairs = [(old, adapters.own_flags(own.engine, old)) for old in groups]
        renamed = [shlex.join(new) for old, new in pairs if new and not _same(old, new)]
        needless = [flags.name(old) for old, new in pairs if not new]
        said = [f"spells some of your flags as {' '.join(renamed)}"] * bool(renamed)
        said += [f"needs no flag for {', '.join(needless)}"] * bool(needless)
        if said:
            yield f"{label} {', and '.join(said)}."
        prefix = adapters.ADAPTERS[str(own.engine.flags_from)].command_line.variable_prefix
        variables = (name for name in own.users_variables if name != ignored.get(label))
        if lost := lost + [name for name in variables if name.startswith(prefix)]:
            yield f"We know no counterpart in {adapter.project.title} of {', '.join(lost)}."
