"""Will it start? The user's whole command line is put to the engine's own argument parser."""

import dataclasses
from collections import defaultdict

from enginegate import adapters
from enginegate.engines.pool import Pool
from enginegate.model import flags
from enginegate.model.cases import Json
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import ParsedLine
from enginegate.util import secrets
from enginegate.util.errors import CouldNotRun
from enginegate.util.hashing import digest


def question(cell: Cell) -> Json | None:
    """Return what to ask the engine, or None if the user gave it no settings."""
    deployment, prefix = cell.deployment, adapters.of(cell.engine).command_line.variable_prefix
    by_flag: dict[str, list[str]] = defaultdict(list)
    for group in flags.grouped(secrets.hide_in_args(deployment.users_args)):
        if group[0].startswith("-"):
            by_flag[flags.name(group)] += adapters.own_flags(cell.engine, group)
    variables = [name for name in deployment.users_variables if name.startswith(prefix)]
    guessed = [name for origin in deployment.origins for name in origin.unknown_values]
    guessed += [name for name, words in by_flag.items() if secrets.HIDDEN in " ".join(words)]
    asked = {"flags": by_flag, "guessed": guessed, "variables": variables}
    return asked if by_flag or variables else None


class LineChecker:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._answers: dict[str, ParsedLine] = {}

    def check(self, cell: Cell) -> ParsedLine | None:
        """A server with real weights on a GPU gets the whole line, and so needs no such check."""
        asked, deployment = question(cell), cell.deployment
        if not (asked and (deployment.own_worker or deployment.configurable)):
            return None
        if (key := digest(cell.engine, cell.env, asked)) not in self._answers:
            try:
                answer = self._pool.launcher(cell).ask(parse=asked)
                if answer is None:
                    raise CouldNotRun("The check of your flags crashed inside the engine.")
            except CouldNotRun as failure:
                if deployment.own_worker:
                    raise
                answer = {"unchecked": dict.fromkeys(asked["flags"], failure.cause)}
            self._answers[key] = ParsedLine.model_validate(answer)
        return self._answers[key]


def droppable(cell: Cell, plan: Plan) -> tuple[str, ...] | None:
    """Return the flags that are left off if the engine refuses them. None stands for all.

    A baseline or a lone engine keeps flags that were typed in, and fails to start. A deployment's
    file may already have a flag for the candidate.
    """
    is_candidate = plan.baseline and not plan.is_baseline_of_others(cell.engine.label)
    return None if is_candidate or cell.deployment.origins else plan.left_off


def startable(cell: Cell, line: ParsedLine | None, plan: Plan) -> Cell:
    """Leave off the flags that an engine refuses, which the judge reports."""
    refused = set(line.refused if line else ())
    if (only := droppable(cell, plan)) is not None:
        refused &= set(only)
    return (
        dataclasses.replace(cell, deployment=cell.deployment.without(refused)) if refused else cell
    )
