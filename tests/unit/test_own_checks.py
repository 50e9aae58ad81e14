"""Checks that users add, and the mistakes that they make in them."""

from importlib.metadata import EntryPoint
from types import SimpleNamespace

import pytest
from commands import ROOT
from invented import STRICT, check_plan, observe, record, with_exchange
from manual import blocks

from enginegate import Check, checks
from enginegate.checks.jobs import jobs
from enginegate.config.selection import default_suites
from enginegate.judge.verdict import judge
from enginegate.model.records import Batch
from enginegate.util import extensions
from enginegate.util.errors import CouldNotRun, UsageError


@pytest.fixture
def install(monkeypatch):
    def install(*added):
        points = [SimpleNamespace(value="theirs:check", load=lambda c=check: c) for check in added]
        of_group = {"enginegate.checks": points}
        monkeypatch.setattr(extensions, "entry_points", lambda group: of_group.get(group, ()))
        checks.all_checks.cache_clear()
        return checks.all_checks()

    yield install
    checks.all_checks.cache_clear()


def made(**attributes):
    return type("Theirs", (Check,), attributes)()


@pytest.mark.parametrize(("tokens", "ids"), [(3, []), (2, ["usage.too-few-tokens"])])
def test_the_documented_check_passes_and_fails(tmp_path, install, tokens, ids):
    exec(blocks(ROOT / "docs/contributing.md", "python")[0], names := {})
    install(names["test_usage"])

    def engine(job):
        (seen,) = map(observe, job.trials)
        body = seen.exchange.body[:-1] + f', "usage": {{"completion_tokens": {tokens}}}}}'
        return Batch(observations=[with_exchange(seen, status=200, body=body)])

    judgement = judge(record(tmp_path, check_plan(suites=["usage"]), {"0.31.0": engine}))
    assert ([each.id for each in judgement.findings], judgement.exit_status) == (ids, len(ids))


def test_a_check_needs_a_name_of_its_own(install):
    with pytest.raises(UsageError, match="Theirs needs a `name`"):
        install(made(suite="x"))
    with pytest.raises(UsageError, match="already has a check named 'a'"):
        install(made(suite="x", name="a"), made(suite="y", name="a"))


def test_a_check_that_joins_a_bundled_suite_takes_its_settings(install):
    found = install(
        made(suite="tools", name="a"), made(suite="formats", name="b", by_default=False)
    )
    assert found["a"].quotes_user
    assert default_suites() == ["contract", "enforcement", "formats", "interactions"]


def test_a_crash_in_grading_is_an_error_that_names_the_check(tmp_path, monkeypatch):
    run = record(tmp_path, check_plan(), {"0.31.0": STRICT})
    monkeypatch.setattr(type(checks.all_checks()["grid"]), "grade", lambda *arguments: 1 / 0)
    judgement = judge(run)
    assert (judgement.verdict, judgement.findings) == ("error", [])
    assert "The check grid crashed while grading: ZeroDivisionError" in judgement.errors[0].cause


@pytest.mark.parametrize(
    ("value", "message"),
    [("enginegate:Chekc", "could not be loaded"), ("enginegate:Check", "an instance of Check")],
)
def test_a_wrong_entry_point_is_named(monkeypatch, value, message):
    monkeypatch.setattr(extensions, "entry_points", lambda group: [EntryPoint("a", value, group)])
    with pytest.raises(UsageError, match=f"{value}.*{message}"):
        list(extensions.load("enginegate.checks", Check))


def test_a_crash_in_making_cases_names_the_check(install):
    install(made(suite="x", name="mine", cases=lambda self, context: 1 / 0))
    with pytest.raises(CouldNotRun, match="The check mine crashed while making its cases"):
        jobs(check_plan(suites=["x"]))
