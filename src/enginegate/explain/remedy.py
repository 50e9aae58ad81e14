"""Search for a setting that restores the baseline's behaviour, and prove it by running."""

import contextlib
import dataclasses
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from enginegate import adapters
from enginegate.checks import all_checks
from enginegate.checks.jobs import selected_jobs
from enginegate.explain import advising, settings, trying
from enginegate.explain.reproducer import Reproducer, can_be_reproduced
from enginegate.explain.settings import Setting
from enginegate.explain.trying import CureSearch
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement, judge
from enginegate.model import flags
from enginegate.model.cases import Server
from enginegate.model.cell import Cell, Engine
from enginegate.model.plan import Plan, Selected
from enginegate.model.records import Remedy, Search
from enginegate.model.results import Feature
from enginegate.plugin import session
from enginegate.runner import in_process
from enginegate.runner.merge import merge
from enginegate.runner.recorder import Recorder
from enginegate.store.run import Run
from enginegate.util import progress, secrets

MOST_FORMATS_RERUN = 2

Rerun = Callable[[Plan, Path], Run]


def search(
    judgement: Judgement, plan: Plan, seconds: float, workers: int | None
) -> dict[str, Search]:
    """Search for a remedy for each failing regression of a scripted engine, by finding id."""
    findings = [each for each in judgement.findings if each.fails and can_be_reproduced(each)]
    findings = [each for each in findings if each.example.baseline]
    findings.sort(key=lambda each: (each.spares_traffic, each.severity))
    if not findings:
        return {}
    with contextlib.closing(Recorder()) as recorder:
        with progress.step("searching for remedies"):
            reproducers = [Reproducer(plan, finding, recorder) for finding in findings]
            searches = trying.try_settings(reproducers, judgement, seconds)
        recorder.forget_server()
        remedies = _proven(
            searches, judgement, plan, partial(_rerun, warm=recorder, workers=workers)
        )
    return {
        finding.id: Search(
            remedy=remedies.get(finding.id) or _dropped_feature(finding, judgement),
            tried=tuple(each.tried),
            untried=each.untried,
        )
        for finding, each in zip(findings, searches, strict=True)
    }


def _rerun(plan: Plan, out: Path, *, warm: Recorder, workers: int | None) -> Run:
    listed = selected_jobs(plan)
    if not in_process.can_run_in_threads(listed):
        return session.record(plan, out, workers)
    threads = workers or session.default_workers()
    return in_process.from_the_cache(plan, listed, out) or in_process.in_threads(
        plan, listed, out, warm, threads
    )


def _proven(
    searches: Sequence[CureSearch], judgement: Judgement, plan: Plan, record: Rerun
) -> dict[str, Remedy]:
    """Return each cure as a remedy with its side effects, by finding id."""
    by_cure: dict[tuple[Setting, str], list[Reproducer]] = defaultdict(list)
    for search in searches:
        if search.cure:
            engine = search.reproducer.engine
            others = (e.cure for e in searches if e.cure and e.reproducer.engine == engine)
            by_cure[settings.combined(search.cure, others), engine.label].append(search.reproducer)
    remedies: dict[str, Remedy] = {}
    advised: dict[str, list[Remedy]] = defaultdict(list)
    for (setting, label), cured in by_cure.items():
        found = _with_side_effects(setting, cured, judgement, plan, record)
        found = {id: advising.beside(each, advised[label]) for id, each in found.items()}
        advised[label] += (each for each in found.values() if each.advised)
        remedies |= found
    return remedies


def _dropped_feature(finding: Finding, judgement: Judgement) -> Remedy | None:
    """Suggest turning a feature off, if the same cases ran without it and did not regress."""
    example = finding.example
    before = example.baseline.results if example.baseline else {}
    adapter = adapters.of(example.graded.deployment.engine)
    droppable: dict[str, str] = {
        Feature.REASONING: f"leave out {adapter.launch.reasoning_flag}",
        Feature.DRAFTS: f"leave out {adapter.command_line.speculation}",
        Feature.STREAMING: "do not stream",
    }
    for feature in filter(droppable.__contains__, finding.conditions):
        without = [
            (before.get(key), result)
            for key, result in example.graded.results.items()
            if result.case in finding.cases and feature not in result.features
        ]
        differences = example.graded.check.differences
        found = (each for old, new in without if old for each in differences(old, new))
        judged = without and all(old and new.status != "unjudged" for old, new in without)
        if judged and not any(each.change == "regressed" for each in found):
            checked_on = (example.graded.deployment.model.format,)
            remedy = Remedy(text=droppable[feature], drop=feature, checked_on=checked_on)
            return advising.advise(remedy, [finding], judgement)
    return None


def _with_side_effects(
    setting: Setting,
    cured: Sequence[Reproducer],
    judgement: Judgement,
    plan: Plan,
    record: Rerun,
) -> dict[str, Remedy]:
    """Run the suites again under a remedy: does it hold in other formats, and what does it harm?"""
    engine = setting.on_engine(cured[0].engine)
    shown_in = [reproducer.finding.example.graded.deployment.model.format for reproducer in cured]
    names = list(
        dict.fromkeys([*shown_in, *(name for each in cured for name in each.finding.formats)])
    )
    names = names if plan.depth == "full" else names[:MOST_FORMATS_RERUN]
    remedy = Remedy(
        text=str(setting),
        args=setting.args,
        env=dict(setting.env),
        pins=(str(setting),) if setting.xgrammar else (),
        request={"strict": True} if setting.strict else {},
    )
    findings = [reproducer.finding for reproducer in cured]
    if setting.strict:
        remedy = advising.advise(remedy, findings, judgement)
        return {each.id: remedy for each in findings}

    if all(each.check.open_ended for each in judgement.graded):
        remedy = advising.advise(remedy, findings, judgement)
        lines = {each.id: _serve_line(engine, each, cured[0].refused) for each in findings}
        return {id: remedy.model_copy(update={"command": line}) for id, line in lines.items()}

    left_out = {check.suite for check in all_checks().values() if check.open_ended}
    narrow = {
        "models": tuple(model for model in plan.models if model.format in names),
        "suites": tuple(suite for suite in plan.suites if suite not in left_out),
    }
    again = plan.model_copy(
        update={
            **narrow,
            "engines": (engine,),
            "baseline": None,
            "snapshots": None,
            "resume": False,
            "selected": Selected(),
            "gate_on": "all",
            "left_off": cured[0].refused,
        }
    )
    with tempfile.TemporaryDirectory(prefix="enginegate-") as scratch:
        with progress.step(f"running the suites again with {setting}"):
            rerun = record(again, Path(scratch, "rerun"))
        run, label = judgement.run, engine.label
        against_baseline = judge(
            merge(run, rerun, Path(scratch, "a"), baseline_label=run.plan.baseline)
        )
        against_candidate = judge(merge(run, rerun, Path(scratch, "b"), baseline_label=label))
    theirs = advising.damages_of_theirs(against_candidate, against_baseline)
    remaining = {f.id: f.formats for f in against_baseline.findings if f.change == "regressed"}
    restored = {each.id for each in findings} - remaining.keys()
    effects = {
        change: tuple(
            f"{f.title} [{', '.join(f.formats)}]"
            for f in against_candidate.findings
            if f.change == change and f.id not in restored
        )
        for change in ("regressed", "changed")
    }
    measured = {
        "checked_on": () if against_candidate.errors else tuple(names),
        "damages": effects["regressed"],
        "also_changes": effects["changed"],
    }
    remedy = advising.advise(remedy.model_copy(update=measured), findings, judgement, theirs)
    return {
        reproducer.finding.id: remedy.model_copy(
            update={
                "not_cured_in": tuple(remaining.get(reproducer.finding.id, ())),
                "command": _serve_line(engine, reproducer.finding, reproducer.refused),
            }
        )
        for reproducer in cured
    }


def _serve_line(engine: Engine, finding: Finding, refused: Sequence[str] = ()) -> str:
    deployment = finding.example.graded.deployment
    deployment = dataclasses.replace(deployment, engine=engine)
    given = adapters.own_flags(engine, flags.without(deployment.users_args, refused))
    model, launch = (
        adapters.translated(Cell(deployment, Server())).model,
        adapters.of(engine).launch,
    )
    ours = {launch.parser_flag: launch.parser_of(model)}
    if model.reasoning or Feature.REASONING in finding.conditions:
        ours[launch.reasoning_flag] = launch.reasoning_parser_of(model) or ""
    words = [flag for flag in launch.always if flag not in given]
    for flag, value in ours.items():
        words += [flag, value] if flag and value and flags.value(given, flag) is None else []
    env = secrets.hide_in_env(model.env | deployment.flags.env | engine.env)
    if engine.flags_from:  # the other engine's variables do nothing here
        theirs = adapters.ADAPTERS[engine.flags_from].command_line.variable_prefix
        env = {name: value for name, value in env.items() if not name.startswith(theirs)}
    variables = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
    named = flags.value(given, launch.model_flag or "--model") is not None
    start = launch.program if named else launch.start("MODEL")
    return " ".join([*variables, shlex.join([*start, *words, *secrets.hide_in_args(given)])])
