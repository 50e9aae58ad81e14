import fnmatch
import json

import planted
import pytest
from commands import ROOT
from enginegate.suites.contract.probes import ProbeName
from invented import check_plan

from enginegate import formats
from enginegate.checks import fixture
from enginegate.checks.jobs import jobs
from enginegate.parsing.document import Document
from enginegate.util.files import bundled

SUITES = ["contract,enforcement,formats,interactions"]


@pytest.mark.parametrize("chosen", ["hermes", "qwen3_coder", "kimi_k2", "llama3_json,openai"])
def test_full_holds_every_trial_of_quick(chosen):
    def trials(depth):
        listed = jobs(check_plan(formats=[chosen], suites=SUITES, depth=depth))
        return {(job.check.name, job.cell.label, t.key) for job in listed for t in job.trials}

    assert trials("quick") - trials("full") == set()


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "glm45"])
def test_the_benchmarks_short_run_is_part_of_a_run_of_all_formats(name):
    def trials(**chosen):
        return {job.name: job.trials for job in jobs(check_plan(suites=SUITES, **chosen))}

    part, whole = trials(formats=planted.part_of_all_formats(name)), trials(formats=[])
    assert part == {job: whole[job] for job in part} != {}


@pytest.mark.parametrize("path", sorted(bundled("fixtures").glob("*.yaml")), ids=lambda p: p.name)
def test_a_fixture_means_the_same_in_both_versions_of_yaml(path):
    assert json.dumps(fixture(path.name)) == json.dumps(Document.read(path).data)


def test_each_name_of_the_quick_contract_is_a_request():
    plan = check_plan(suites=["contract"], formats=["hermes"])
    sent = {
        ProbeName.of(t.key)
        for job in jobs(plan)
        if job.check.name == "observed"
        for t in job.trials
    }
    for group, listed in fixture("contract-quick.yaml").items():
        entries = [name.entry for name in sent if name.group == group]
        for pattern in (each for each, targets in listed.items() if targets != "none"):
            assert fnmatch.filter(entries, pattern), (group, pattern)


@pytest.mark.parametrize("choice", ["auto", "required", "named"])
def test_each_format_is_asked_for_one_call_only_with_each_tool_choice(choice):
    planned = jobs(check_plan(suites=SUITES, formats=[]))
    asked = {
        job.cell.model.format
        for job in planned
        for trial in job.trials
        if trial.request.get("parallel_tool_calls") is False
        and trial.tool_choice == choice
        and trial.wants
        and len(trial.wants[0].calls) > 1
    }
    assert asked == {j.cell.model.format for j in planned if not formats.of(j.cell.model).one_call}
    assert len(asked) > 1


def test_the_benchmark_names_no_format_for_a_run_of_all_formats(monkeypatch, tmp_path):
    batch = planted.Batch.read(ROOT / "benchmarks/faults/contract-first.yaml")
    commands = []
    monkeypatch.setattr(planted.Change, "patch", lambda self, engine: "")
    monkeypatch.setattr(planted, "_run", lambda command: commands.append(command) or (2, ""))
    planted.try_change(batch.harmless[0], planted.ALL_FORMATS, tmp_path, batch)
    (command,) = commands
    assert "--format" not in command
