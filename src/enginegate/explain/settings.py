"""The settings that might cure a regression, taken from the two engines, likeliest first."""

import dataclasses
import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from enginegate import adapters
from enginegate.adapters import translation
from enginegate.config.engines import LOCAL
from enginegate.explain.reproducer import with_xgrammar
from enginegate.model import flags
from enginegate.model.cases import Case
from enginegate.model.cell import Engine
from enginegate.model.records import EngineFacts
from enginegate.report import defaults

MOST_CHOICES = 6
LAST_LIKELY_RANK = 2
ABOUT_LOGGING = re.compile(r"-log(-|$)")


@dataclasses.dataclass(frozen=True)
class Setting:
    args: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    xgrammar: str | None = None
    strict: bool = False
    unlikely: bool = dataclasses.field(default=False, compare=False)
    """Nothing points to it as the cure, so it is first tried together with others."""

    def __str__(self) -> str:
        if self.strict:
            return "strict: true on each tool"
        if self.xgrammar:
            return f"xgrammar=={self.xgrammar}"
        return shlex.join([*(f"{name}={value}" for name, value in self.env), *self.args])

    def on_engine(self, engine: Engine) -> Engine:
        engine = with_xgrammar(engine, self.xgrammar) if self.xgrammar else engine
        changes = {"args": (*engine.args, *self.args), "env": engine.env | dict(self.env)}
        return engine.model_copy(update=changes)

    def on_case(self, case: Case) -> Case:
        strict = tuple(tool.model_copy(update={"strict": True}) for tool in case.tools)
        return case.but(tools=strict) if self.strict else case


def merged(setting: tuple[str, ...], given: Sequence[str]) -> tuple[str, ...]:
    """A flag's second JSON object would replace the user's first, so it takes in their keys."""
    try:
        flag, value = setting
        keys = {**json.loads(flags.value(given, flag) or ""), **json.loads(value)}
        return flag, json.dumps(keys, sort_keys=True)
    except (ValueError, TypeError):
        return setting


def combined(setting: Setting, others: Iterable[Setting]) -> Setting:
    """Join the settings that give JSON keys to the same flag, since only its last value counts."""
    args = setting.args
    for other in others:
        args = merged(args, other.args)
    return dataclasses.replace(setting, args=args)


def candidates(
    before: EngineFacts,
    after: EngineFacts,
    engine: Engine,
    suggested: Sequence[tuple[str, ...]] = (),
) -> list[Setting]:
    known = after.capabilities.get("flags", {})
    adapter, line = adapters.of(engine), adapters.of(engine).command_line
    own = (tuple(translation.from_default(each, adapter.counterparts)) for each in suggested)
    first = [Setting(args=a) for a in own if a and a[0].replace("--no-", "--", 1) in known]
    differing = defaults.differences(before.capabilities, after.capabilities)
    # Between two engines nearly every flag differs, so that is no hint.
    engines = {each.project.package for each in adapters.ADAPTERS.values()} & before.versions.keys()
    moved = engines and adapter.project.package not in engines
    changed = {} if moved else {each.name: each for each in differing}
    ranked: list[tuple[int, Setting]] = []
    for name, flag in known.items():
        topical = len(defaults.TOPICAL.findall(name)) + bool(defaults.TOPICAL.search(flag["help"]))
        if (
            name in line.select_format
            or ABOUT_LOGGING.search(name)
            or line.not_exercised([name])
            or not (name in changed or topical)
        ):
            continue
        rank = 4
        if name in changed:
            rank = -topical if topical else 3 if flag["choices"] else 5
        old = changed[name].before if name in changed else None
        ranked += [(rank, Setting(args=args)) for args in _flag_values(name, flag, old)]
    for name, default in after.capabilities.get("variables", {}).items():
        topical = len(defaults.TOPICAL.findall(name))
        old = changed[name].before if name in changed else None
        value = (
            old if old not in (None, "...") else not default if isinstance(default, bool) else None
        )
        # Variables rank low: each needs a new import of the engine, and a flag only a fork.
        if value is not None and (topical or name in changed):
            text = str(int(value) if isinstance(value, bool) else value)
            rank = 4 if topical and name in changed else 6 if topical else 7
            ranked.append((rank, Setting(env=((name, text),))))
    for name, choices in after.capabilities.get("variable_choices", {}).items():
        others = (each for each in choices if each != after.capabilities["variables"][name])
        if defaults.TOPICAL.search(name):
            ranked += [(0, Setting(env=((name, str(each)),))) for each in others]
    xgrammar = before.versions.get("xgrammar")
    if xgrammar != after.versions.get("xgrammar") and engine.source.kind in LOCAL:
        ranked.append((1, Setting(xgrammar=xgrammar)))
    ranked.append((2, Setting(strict=True)))
    ranked.sort(key=lambda pair: pair[0])
    rest = (dataclasses.replace(each, unlikely=rank > LAST_LIKELY_RANK) for rank, each in ranked)
    return list(dict.fromkeys([*first, *rest]))


def in_steps(listed: Sequence[Setting]) -> list[tuple[Setting, ...]]:
    """Likely settings are tried alone. The others go together, with one value of each at a time.

    Variables are kept apart from flags, since they need a new import of the engine.
    """
    groups: dict[tuple[bool, int], list[Setting]] = defaultdict(list)
    values: Counter[str] = Counter()
    for each in (each for each in listed if each.unlikely):
        name = each.env[0][0] if each.env else each.args[0].replace("--no-", "--", 1)
        groups[bool(each.env), values[name]].append(each)
        values[name] += 1
    alone = ((each,) for each in listed if not each.unlikely)
    return [*alone, *(tuple(groups[key]) for key in sorted(groups))]


def together(step: Sequence[Setting]) -> Setting:
    args = tuple(word for each in step for word in each.args)
    return dataclasses.replace(step[0], args=args, env=tuple(v for e in step for v in e.env))


def _flag_values(name: str, flag: dict[str, object], old: object) -> Iterator[tuple[str, ...]]:
    choices = flag["choices"]
    assert isinstance(choices, list)
    if flag["switch"]:
        if flag["default"] is not True:
            yield (name,)
        if flag["negation"] and flag["default"] is not False:
            yield (f"--no-{name[2:]}",)
        return
    values = [str(old)] * (old not in (None, "...")) + (
        choices if len(choices) <= MOST_CHOICES else []
    )
    yield from ((name, value) for value in dict.fromkeys(values) if value != str(flag["default"]))
