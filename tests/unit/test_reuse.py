"""When a recorded batch is used again."""

import dataclasses
from types import SimpleNamespace

import pytest
from invented import NOTHING

from enginegate import formats
from enginegate.checks.jobs import jobs
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.engines import builds
from enginegate.engines.model_folder import own_model
from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch, EngineFacts, Observation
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
    alone = plan.model_copy(update={"baseline": plan.engines[0].label})
    other = checking().engines[0].model_copy(update={"label": "other"})
    compared = alone.model_copy(update={"engines": (*plan.engines, other)})
    kept = [bool(reuse.of_job(jobs(plan)[0], each)) for each in (plan, alone, compared)]
    assert kept == [False, False, True]


@pytest.mark.parametrize("during_the_job", [False, True])
def test_what_a_server_did_is_not_kept_for_a_file_that_was_edited_since(
    write, monkeypatch, during_the_job
):
    template = write("template.jinja", "one")
    plan = checking(direct.Settings(args=["--chat-template", str(template)]), suites=["formats"])
    first, second = [job for job in jobs(plan) if job.cell == jobs(plan)[0].cell][:2]
    own = recorder.Recorder()
    own.record(first, plan)
    if during_the_job:
        monkeypatch.setattr(own, "_run", lambda *_: template.write_text("two") and Batch())
    else:
        template.write_text("two")
    own.record(second, plan)
    for text in ("two", "one"):
        template.write_text(text)
        assert reuse.read(reuse.of_job(second, plan)) is None
    assert reuse.read(reuse.of_job(first, plan))


def test_nor_is_it_kept_once_the_edit_is_undone(write):
    template = write("template.jinja", "one")
    plan = checking(direct.Settings(args=["--chat-template", str(template)]), suites=["formats"])
    first, second, third = [job for job in jobs(plan) if job.cell == jobs(plan)[0].cell][:3]
    own = recorder.Recorder()
    for job, text in ((first, "one"), (second, "two"), (third, "one")):
        template.write_text(text)
        own.record(job, plan)
    assert reuse.read(reuse.of_job(first, plan))
    assert reuse.read(reuse.of_job(third, plan)) is None


def test_nor_is_it_kept_if_a_job_that_is_never_cached_started_the_server(write):
    template = write("template.jinja", "one")
    plan = checking(direct.Settings(args=["--chat-template", str(template)]))
    job, own = jobs(plan)[0], recorder.Recorder()
    uncached = dataclasses.replace(job, trials=())
    assert reuse.of_job(uncached, plan) is None
    own.record(uncached, plan)
    template.write_text("two")
    own.record(job, plan)
    assert reuse.read(reuse.of_job(job, plan)) is None


@pytest.mark.parametrize("edited", [False, True])
def test_the_same_holds_for_a_single_reply_that_is_cached(write, monkeypatch, edited):
    template = write("template.jinja", "one")
    plan = checking(direct.Settings(args=["--chat-template", str(template)]), suites=["contract"])
    job = next(job for job in jobs(plan) if any(each.about.unchanging for each in job.trials))
    trial = next(each for each in job.trials if each.about.unchanging)

    def run(own, *_):
        template.write_text("two" if edited else "one")
        recording = recorder.Recording(job, plan, own)
        recording.batch = Batch
        recording.session = SimpleNamespace(
            observe=lambda sent: [Observation(case=e, exchange=Exchange(status=200)) for e in sent]
        )
        return recorder._send_trials(recording)

    monkeypatch.setattr(recorder.Recorder, "_run", run)
    recorder.Recorder().record(job, plan)
    assert bool(reuse.read(reuse.of_trials(job, [trial]))) is not edited


@pytest.mark.parametrize(
    ("failed", "hang_up_after", "kept"),
    [
        ({"died": "killed"}, None, False),
        ({"exchange": Exchange(broken="reset")}, None, False),
        ({"exchange": Exchange(broken="no reply", timed_out=True)}, 5, False),
        ({"exchange": Exchange(status=200, broken="the client hung up")}, 5, True),
        ({"exchange": Exchange(status=500)}, None, True),
    ],
)
def test_what_a_busy_machine_can_cause_is_tried_again(monkeypatch, failed, hang_up_after, kept):
    def run(self, job, *_):
        trial = job.trials[0]
        about = trial.about.model_copy(update={"hang_up_after": hang_up_after})
        return Batch(
            observations=[Observation(case=trial.model_copy(update={"about": about}), **failed)]
        )

    monkeypatch.setattr(recorder.Recorder, "_run", run)
    reused(checking())
    assert set(reused(checking())) == {kept}


def test_it_is_keyed_on_the_format_even_with_a_users_tokenizer(monkeypatch):
    format = formats.get("hermes")
    plan = direct.with_model(checking(), ["hermes"], {"tokenizer": str(own_model(format))})
    job = jobs(plan)[0]
    before = reuse.of_job(job, plan)
    markup = dataclasses.replace(format.markup, call=format.markup.call.replace("\n", ""))
    monkeypatch.setattr(formats, "of", lambda _: dataclasses.replace(format, markup=markup))
    assert before
    assert reuse.of_job(job, plan) not in (before, None)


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
