"""When a recorded batch is used again."""

from types import SimpleNamespace

import pytest
from invented import NOTHING

from enginegate.checks.jobs import jobs
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.engines import builds
from enginegate.model.records import Batch, EngineFacts
from enginegate.runner import in_process, recorder, reuse
from enginegate.util.errors import CouldNotRun

GRID = {"formats": ["hermes"], "suites": ["enforcement"]}


@pytest.fixture(autouse=True)
def build(monkeypatch, tmp_path):
    """All engines are one build, and their batches are empty."""
    monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path / "cache"))
    own = SimpleNamespace(facts=EngineFacts(), changes={})
    monkeypatch.setattr(builds, "prepare", lambda engine: own)
    monkeypatch.setattr(recorder.Recorder, "_run", lambda *_: Batch(log="said"))
    monkeypatch.setattr(recorder.line_check.LineChecker, "check", lambda *_: None)
    return own


def checking(settings=NOTHING, **chosen):
    return Selection(**GRID | chosen).apply(direct.check("0.31.0", settings))


def reused(plan):
    return [recorder.Recorder().record(job, plan).reused for job in jobs(plan)]


def test_a_batch_is_reused_until_fresh_is_given():
    runs = [checking(), checking(), checking(fresh=True)]
    assert [set(reused(plan)) for plan in runs] == [{False}, {True}, {False}]


def test_a_fresh_run_that_fails_leaves_no_older_pass_to_reuse(monkeypatch):
    def dying(*_):
        raise CouldNotRun("The engine died.")

    reused(checking())
    monkeypatch.setattr(recorder.Recorder, "_run", dying)
    reused(checking(fresh=True))
    assert set(reused(checking())) == {False}


def test_a_batch_for_which_flags_could_be_dropped_is_not_one_for_which_they_could_not():
    alone = checking(direct.Settings(args=["--new"]))
    as_candidate = alone.model_copy(update={"baseline": "0.30.0"})
    assert len({reuse.of_job(jobs(alone)[0], each) for each in (alone, as_candidate)}) == 2


def test_it_is_keyed_on_the_files_that_a_config_names(write):
    template = write("template.jinja", "one")
    config = write("serve.yaml", f"chat-template: {template}\n")
    plan, found = checking(direct.Settings(args=["--config", str(config)])), []
    for text in ("one", "one", "two"):
        template.write_text(text)
        found.append(set(reused(plan)))
    assert found == [{False}, {True}, {False}]


def test_a_release_that_is_compared_with_itself_runs_twice():
    plan = Selection(**GRID).apply(direct.diff("0.31.0", "0.31.0", NOTHING, NOTHING, NOTHING))
    assert [set(reused(plan)) for _ in range(2)] == [{False}, {True}]


def test_a_users_environment_is_reused_only_as_a_baseline():
    plan = checking()
    source = plan.engines[0].source.model_copy(update={"kind": "venv"})
    plan = plan.model_copy(
        update={"engines": (plan.engines[0].model_copy(update={"source": source}),)}
    )
    as_baseline = plan.model_copy(update={"baseline": plan.engines[0].label})
    assert [reuse.of_job(jobs(plan)[0], each) is None for each in (plan, as_baseline)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("changes", "found"), [({}, True), ({"a.py": [1]}, False)])
def test_a_narrower_run_of_a_fork_is_not_credited_with_what_a_wider_one_reached(
    build, changes, found
):
    build.changes = changes
    wide = checking(suites=["enforcement", "formats"])
    job = next(each for each in jobs(wide) if each.check.suite == "enforcement")
    recorder.Recorder().record(job, wide)
    assert recorder.Recorder().record(job, checking()).reused == found


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-30], lambda b: b[:50] + b"?" + b[51:], lambda b: b""]
)
def test_a_damaged_batch_is_recorded_again(tmp_path, damage):
    plan = checking()
    reused(plan)
    path = reuse.of_job(jobs(plan)[0], plan)
    assert reuse.read(path).log == "said"
    path.write_bytes(damage(path.read_bytes()))
    assert in_process.from_the_cache(plan, jobs(plan), tmp_path / "run") is None
    assert reused(plan) == [False, True]
    assert in_process.from_the_cache(plan, jobs(plan), tmp_path / "run")
