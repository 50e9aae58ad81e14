"""Putting a deployment into the plan of `diff`, `check` or `bump`, or into a matrix's model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from enginegate import adapters, formats
from enginegate.checks import all_checks
from enginegate.config import direct
from enginegate.config.deployment import Serving
from enginegate.config.engines import for_deployment
from enginegate.config.from_serving import Usable, usable
from enginegate.config.models import DERIVED, with_files, with_notes
from enginegate.config.own_format import template_matches_format
from enginegate.config.selection import split_commas
from enginegate.formats.deriving import NoCallsShown
from enginegate.model import flags
from enginegate.model.cell import Engine, Model
from enginegate.model.plan import Plan
from enginegate.util.errors import UsageError

# Each use of these flags adds a value, so an option does not replace the file's.
REPEATABLE = {"--middleware"}
_TEMPLATE_CHANGES = (
    "The chat template changes, and the model is assumed to write calls as before. If the model "
    "changes too, test the new one with `enginegate check --from`."
)


def _usable(serving: Serving, described: Mapping[str, Any]) -> Usable:
    return usable(serving, [key for key, value in described.items() if value])


def _model(own: Usable, format: str) -> dict[str, Any]:
    reasoning = {"reasoning": own.reasoning, "reasoning_parser": own.reasoning_parser(format)}
    return {"parser": own.other_parser(format), "chat_template": own.template_file()} | reasoning


def _format(
    own: Usable, given: str | None, described: Mapping[str, Any], base: Path
) -> tuple[str, tuple[str, ...]]:
    """Return the format and notes on it. The parser names it, unless the template disagrees."""
    if given:
        return given, ()
    template = described.get("chat_template") or own.template_file()
    sources: dict[str, Any] = {"chat_template": template, "tokenizer": described.get("tokenizer")}
    name = own.format(can_derive=any(sources.values()))
    if name == DERIVED or not any(sources.values()):
        return name, ()
    if described.get("example_reply"):
        return DERIVED, ()
    trusted = bool(described.get("trust_remote_code"))
    model = with_files(Model(label="", format=name, trust_remote_code=trusted, **sources), base)
    try:
        return name if template_matches_format(model) else DERIVED, ()
    except NoCallsShown:
        return name, (
            f"No chat template shows the model's calls, so the format {name} is assumed.",
        )
    except UsageError as error:
        raise UsageError(
            f"{own.origin.where}: cannot tell whether its model writes the format {name}. "
            f"{error} If you know that it does, give --format {name}."
        ) from None


def model_entry(serving: Serving, entry: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """Return a matrix's model, in which the entry's own keys take precedence."""
    own = _usable(serving, entry)
    format, notes = _format(own, entry["format"], entry, base)
    given = {key: value for key, value in entry.items() if value is not None}
    both = _overridden(own, entry["args"], entry["env"])
    return _model(own, format) | given | both | {"format": format, "format_notes": notes}


def _overridden(own: Usable, args: Sequence[str], env: Mapping[str, str]) -> dict[str, Any]:
    """Return the deployment's `args`, `env` and `origin`, with the user's own settings on top."""
    # A flag replaces the file's value, which the engine might refuse. `--flag.key` adds to it.
    whole = (each for each in flags.grouped(args) if "." not in each[0].split("=")[0])
    replaced = set(map(flags.name, whole)) - REPEATABLE
    unused = tuple(flags.without(own.origin.unused_args, replaced))
    return {
        "args": (*flags.without(own.args, replaced), *args),
        "env": {**own.env, **env},
        "origin": own.origin.model_copy(update={"unused_args": unused}),
    }


def has_one_format(servings: Sequence[Serving], chosen: Sequence[str]) -> bool:
    if names := split_commas(chosen):
        return len(names) == 1 and names != [formats.ALL]
    sides = [each for each in map(usable, servings) if each.parser]
    return bool(sides) and all(
        each.template or each.launch.format_of(str(each.parser)) in formats.names()
        for each in sides
    )


def _choice_of(flag: str, serving: Serving) -> tuple[str | None, str | None]:
    template = (
        serving.template if flag == adapters.ADAPTERS[serving.recipe].launch.template_flag else None
    )
    return flags.value(serving.args, flag), template


def for_any_format(plan: Plan, servings: Sequence[Serving]) -> Plan:
    """Give each engine its deployment, but for the flags that select a format."""
    sides = [usable(each) for each in servings]
    select_format = adapters.ADAPTERS[servings[0].recipe].command_line.select_format
    for flag in (*select_format, sides[0].launch.template_flag):
        if len({_choice_of(flag, each) for each in servings}) > 1:
            raise UsageError(
                f"{sides[-1].origin.where}: its {flag} changes, which can be tested only on one "
                "format. Give the model's --format."
            )
    engines = []
    for engine, own in zip(plan.engines, sides, strict=True):
        groups = (e for e in flags.grouped(own.args) if flags.name(e) in select_format)
        unused = (*own.origin.unused_args, *(word for group in groups for word in group))
        note = "Its chat template was not used, since that needs one --format."
        notes = (*own.origin.notes, *[note] * bool(own.template))
        rest = replace(
            own,
            args=tuple(flags.without(own.args, select_format)),
            origin=own.origin.model_copy(update={"unused_args": unused, "notes": notes}),
        )
        engines.append(_with_settings(engine, rest, {}))
    return plan.model_copy(update={"engines": tuple(engines)})


def plan_with(
    plan: Plan, servings: Sequence[Serving], chosen: Sequence[str], described: Mapping[str, Any]
) -> tuple[Plan, str]:
    """Give each engine its deployment, below any options. Return the plan and its format."""
    sides = [_usable(each, described) for each in servings]
    if len(names := split_commas(chosen)) > 1 or formats.ALL in names:
        raise UsageError("A deployment has one format. Give at most one --format with it.")
    if not names and not any(each.parser for each in sides):
        names = [direct.WEIGHTS_FORMAT]
        about_tools = {check.suite for check in all_checks().values() if check.needs_tool_parser}
        plan = plan.model_copy(
            update={"suites": tuple(s for s in plan.suites if s not in about_tools)}
        )
    with_parser = [each for each in sides if each.parser] or sides
    found = [_format(each, next(iter(names), None), described, Path()) for each in with_parser]
    # An upgrade does not retrain the model, so it writes as the baseline's template says.
    older, newer, (format, notes) = with_parser[0], with_parser[-1], found[0]
    if older.parser != newer.parser and format != found[-1][0]:
        raise UsageError(
            f"{newer.origin.where}: the tool parser changes from {older.parser} to "
            f"{newer.parser}. If the model stays the same, give its --format. If not, test it "
            "with `enginegate check --from`."
        )
    if older.template != newer.template and DERIVED in (format, found[-1][0]):
        notes = (*notes, _TEMPLATE_CHANGES)
    models = [_model(each, format) for each in sides]
    shared = {key: value for key, value in models[0].items() if value == models[-1][key]}
    given = {key: value for key, value in described.items() if value is not None}
    engines = (
        _with_settings(engine, own, {k: v for k, v in model.items() if k not in shared | given})
        for engine, own, model in zip(plan.engines, sides, models, strict=True)
    )
    plan = plan.model_copy(update={"engines": tuple(engines)})
    command = (*plan.command, *direct.model_options(described))
    settings = {"reasoning": False} | shared | given
    if format == DERIVED:
        settings = {"parser": older.parser, "chat_template": older.template_file()} | settings
    plan = direct.with_model(plan, [format] * bool(format), settings)
    model = with_notes(plan.models[0], notes)
    if "chat_template" not in shared | given:  # each engine has its own, or none
        model = model.model_copy(update={"chat_template": None})
    return plan.model_copy(update={"command": command, "models": (model,)}), model.format


def _with_settings(engine: Engine, own: Usable, of_one_side: Mapping[str, Any]) -> Engine:
    if engine.source.kind == "url":
        return engine
    settings = _overridden(own, engine.args, engine.env)
    for key, flag in (
        ("parser", own.launch.parser_flag),
        ("chat_template", own.launch.template_flag),
    ):
        settings["args"] += (str(flag), of_one_side[key]) if of_one_side.get(key) else ()
    return for_deployment(engine.model_copy(update=settings), own.launch.name)
