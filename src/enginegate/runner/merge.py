"""Two recorded runs as one, so that the first can be the baseline of the second."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from enginegate.checks import Check, all_checks
from enginegate.checks.jobs import jobs
from enginegate.config.selection import accept_everywhere
from enginegate.model.cases import Json
from enginegate.model.cell import Engine
from enginegate.model.policy import Scope, matches
from enginegate.model.records import Batch
from enginegate.runner.writer import Writer
from enginegate.store.run import RECORD, Item, Run
from enginegate.util.errors import UsageError

S = TypeVar("S", bound=Scope)


def _subject(run: Run) -> Engine:
    """The engine that a run was about: its only one, or its one candidate."""
    engines = [e for e in run.plan.engines if e.label != run.plan.baseline] or [*run.plan.engines]
    if len(engines) > 1:
        raise UsageError(
            f"{run.folder}: holds several engines. Record one with `enginegate check`."
        )
    return engines[0]


def _items_of(run: Run, engine: Engine) -> list[Item]:
    own = {each.label for each in run.plan.deployments() if each.engine.label == engine.label}
    return [item for item in run.header.items if item.deployment in own]


def _relabelled(scopes: Sequence[S], old: str, new: str) -> tuple[S, ...]:
    """Keep each scope that names an engine in force, after that engine has got a new label."""
    return tuple(
        scope.model_copy(update={"engines": (*scope.engines, new)})
        if matches(old, scope.engines) and not matches(new, scope.engines)
        else scope
        for scope in scopes
    )


def merge(
    baseline: Run,
    candidate: Run,
    out: Path | None,
    *,
    baseline_label: str | None = None,
    margin: float | None = None,
    accept: Sequence[str] = (),
) -> Run:
    if out and out.resolve() in (baseline.folder.resolve(), candidate.folder.resolve()):
        raise UsageError(
            f"{out}: is one of the two runs, and would be replaced. Use another --out."
        )
    runs = (baseline, candidate)
    named = (engine for engine in baseline.plan.engines if engine.label == baseline_label)
    originals = [next(named, None) or _subject(baseline), _subject(candidate)]
    labels = [engine.label for engine in originals]
    if labels[0] == labels[1]:
        labels = [f"{labels[0]}-baseline", f"{labels[1]}-candidate"]
    if len({(d.takes_scripts, d.model.echo) for run in runs for d in run.plan.deployments()}) > 1:
        raise UsageError(
            "These runs cannot be compared: the scripted model, the echo model and a real one "
            "never stand in for each other."
        )
    traffic = candidate.plan.traffic
    if traffic and margin:
        traffic = traffic.model_copy(update={"margin": margin})
    # An imported file holds one suite, and only that is compared.
    sides = zip(runs, originals, strict=True)
    imported = next((run.plan.suites for run, e in sides if e.source.kind == "recording"), None)
    for suite in imported or ():
        if not all(suite in run.plan.suites for run in runs):
            raise UsageError(f"That run has no {suite} results. Record it with --suite {suite}.")
    accepted = candidate.plan.accepted if baseline_label is None else ()
    plan = candidate.plan.model_copy(
        update={
            "traffic": traffic,
            "resume": False,
            "shard": None,
            "fresh": True,
            "suites": imported or candidate.plan.suites,
            "engines": tuple(
                e.model_copy(update={"label": n}) for e, n in zip(originals, labels, strict=True)
            ),
            "baseline": labels[0],
            "snapshots": None,
            "excluded": (),
            "demands": _relabelled(candidate.plan.demands, originals[1].label, labels[1]),
            "accepted": _relabelled(accepted, originals[1].label, labels[1])
            + tuple(map(accept_everywhere, accept)),
            "narrowed": True,
            "inputs": tuple(str(path) for run in runs for path in run.plan.input_paths),
        }
    )
    recorded, edition = {}, min(run.header.edition for run in runs)
    for job in (job for job in jobs(plan) if job.check.edition <= edition):
        side = labels.index(job.cell.engine.label)
        deployment = dataclasses.replace(job.cell.deployment, engine=originals[side])
        name = dataclasses.replace(
            job, cell=dataclasses.replace(job.cell, deployment=deployment)
        ).name
        if item := next((each for each in runs[side].header.items if each.name == name), None):
            recorded[job.name] = job, runs[side], item

    writer = Writer(out, plan, [job for job, *_ in recorded.values()], {})
    # Expect the trials that each side's own run planned, since an older version may have run it.
    items = (
        each.model_copy(update={"trials": recorded[each.name][2].trials}) for each in writer.items
    )
    used = {(labels.index(job.cell.engine.label), item.name) for job, _, item in recorded.values()}
    unmatched = (
        item.name
        for side, run in enumerate(runs)
        for item in _items_of(run, originals[side])
        if (side, item.name) not in used
        and (item.has_rows or not imported)
        and all_checks().get(item.check, Check()).edition <= edition
    )
    writer.revise(edition=edition, items=tuple(items), unmatched=tuple(unmatched))
    engines = {
        label: (run.engine(engine.label), run.engine_damage(engine.label))
        for label, run, engine in zip(labels, runs, originals, strict=True)
    }
    for name, (job, run, item) in recorded.items():
        if item.has_rows:
            writer.copy_rows(run.rows(item.deployment), job.cell.deployment.label)
        batch: Batch = run.batch(item)
        facts, damage = engines[job.cell.engine.label]
        # What was recorded beside a baseline is of that run's baseline, and not of this one's.
        fuzzed = batch.fuzzed and batch.fuzzed.model_copy(update={"compared": False})
        alone: Json = {"baseline_timings": {}, "baseline_observations": (), "fuzzed": fuzzed}
        own = batch.model_copy(update=alone | {"problem": batch.problem or damage})
        if own == batch and not batch.problem:
            packed = (run.folder / RECORD / item.file).read_bytes()
            writer.add_packed(name, packed, Batch(engine=facts).pack())
        else:
            writer.add(name, own.model_copy(update={"engine": facts}))
    writer.close()
    return Run(writer.folder)
