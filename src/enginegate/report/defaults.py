"""How two engines differ in their flags, variables, request fields and parsers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from enginegate.model import flags
from enginegate.model.cases import Json
from enginegate.model.records import EngineFacts
from enginegate.store.run import Run

KINDS = {
    "flags": "flag",
    "variables": "variable",
    "request_fields": "request field",
    "tool_parsers": "tool parser",
    "reasoning_parsers": "reasoning parser",
    "draft_methods": "speculative method",
    "packages": "package",
}
UNKNOWN = "..."
"""Stands for a default that is an object, a path or random."""
_NO_VALUE = re.compile(r"==SUPPRESS==|\w+_(?=.*[A-Z].*[A-Z])(?=.*[a-z])[\w-]{22}")
# Used only to order what is shown and tried. A remedy is always confirmed by running it.
TOPICAL = re.compile(
    r"tool|strict|grammar|structur|reasoning|think|chat.template|parser|schema", re.I
)


@dataclass(frozen=True)
class ChangedDefault:
    kind: str
    name: str
    change: Literal["added", "removed", "default"]
    before: Any = None
    after: Any = None
    used: bool = False
    """The user's own command line names it."""

    def __str__(self) -> str:
        what = {
            "added": "is new"
            + (f" (default {self.after})" if self.after not in (None, UNKNOWN) else ""),
            "removed": "is gone",
            "default": f"defaulted to {self.before}, and now to {self.after}",
        }
        if self.kind == KINDS["packages"]:
            what |= {"added": "is new", "default": f"was {self.before}, and is now {self.after}"}
        return f"{self.kind} {self.name} {what[self.change]}" + (", and you use it" * self.used)


def _value_or_unknown(default: Any) -> Any:
    """Replace the random or suppressed defaults that older runs recorded with `UNKNOWN`."""
    return UNKNOWN if isinstance(default, str) and _NO_VALUE.fullmatch(default) else default


def _defaults(capabilities: Json, key: str) -> dict[str, Any]:
    offered = capabilities.get(key, {})
    if key == "flags":
        return {name: _value_or_unknown(flag["default"]) for name, flag in offered.items()}
    return offered if isinstance(offered, dict) else dict.fromkeys(offered)


def differences(before: Json, after: Json, used: Sequence[str] = ()) -> list[ChangedDefault]:
    def each() -> Iterator[ChangedDefault]:
        for key, kind in KINDS.items():
            old, new = _defaults(before, key), _defaults(after, key)
            for name in sorted(old.keys() | new.keys()):
                if name not in old or name not in new:
                    yield ChangedDefault(
                        kind,
                        name,
                        "added" if name in new else "removed",
                        old.get(name),
                        new.get(name),
                        name in used,
                    )
                elif old[name] != new[name] and UNKNOWN not in (old[name], new[name]):
                    yield ChangedDefault(kind, name, "default", old[name], new[name], name in used)

    return sorted(
        each(), key=lambda c: (not c.used, not TOPICAL.search(c.name), c.change != "default")
    )


def changed_defaults(run: Run) -> dict[str, list[ChangedDefault]]:
    """Return how each engine's flags and defaults differ from the baseline's, by label."""
    plan = run.plan
    axes = (*plan.engines, *plan.models, *plan.flag_sets)
    used = [
        *(flags.name(group) for axis in axes for group in flags.grouped(axis.args)),
        *(word for axis in axes for word in (*axis.args, *axis.env)),
        *(model.parser or model.format for model in plan.models if plan.narrowed or plan.snapshots),
    ]
    before = _offered(run.engine(plan.baseline)) if plan.baseline else {}
    found = {}
    recipes = {each.label: each.recipe for each in plan.engines}
    # Two engines have next to nothing in common here.
    alike = (label for label in recipes if recipes[label] == recipes.get(plan.baseline or ""))
    for label in (each for each in alike if each != plan.baseline):
        after = _offered(run.engine(label))
        if shared := before.keys() & after.keys():
            old, new = ({key: side[key] for key in shared} for side in (before, after))
            found[label] = differences(old, new, used)
    return found


def _offered(facts: EngineFacts) -> Json:
    """An image's packages are its own, and not what a fresh install would resolve."""
    packages = {name: each for name, each in facts.versions.items() if name != "server"}
    return facts.capabilities | ({"packages": packages} if facts.image and packages else {})
