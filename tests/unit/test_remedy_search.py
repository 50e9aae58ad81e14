"""Which settings the search for a remedy tries, and the command line that it ends with."""

import dataclasses
from types import SimpleNamespace

import pytest
from invented import LAX, NOTHING, STRICT, check_plan, judged

from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.explain import remedy, settings, trying
from enginegate.explain.reproducer import Attempt, Reproducer
from enginegate.explain.settings import Setting
from enginegate.judge.findings import Impact
from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch, Observation, Trace

CACHING = "--enable-prefix-caching"


def caching(on):
    """An engine that has a prompt cached if it has had that prompt before."""

    def behave(job):
        seen, observations = [], []
        for trial in job.trials:
            keys = ("messages", "prompt", "input", "cache_salt")
            prompt = repr([trial.path, *map(trial.request.get, keys)])
            cached = 64 * (on and prompt in seen)
            trace = Trace(prompt=prompt, prompt_tokens=80, cached_tokens=cached)
            exchange = Exchange(status=200, body="{}")
            observations.append(
                Observation(case=trial, request=trial.request, exchange=exchange, trace=trace)
            )
            seen.append(prompt)
        return Batch(observations=observations)

    return behave


def diff(both=NOTHING, **chosen):
    plan = direct.diff("0.30.0", "0.31.0", both, NOTHING, NOTHING)
    return Selection(formats=["hermes"], **chosen).apply(plan)


def test_a_setting_is_not_ruled_out_for_lack_of_the_request_that_fills_the_cache(tmp_path):
    plan = diff(suites=["contract"]).model_copy(update={"only_cases": ("cache",)})
    findings = judged(tmp_path / "run", plan, caching(True), caching(False)).findings
    finding = next(each for each in findings if each.id == "contract.prefix-cache")
    recorder = SimpleNamespace(
        forget_server=lambda: None, record=lambda job, _: caching(CACHING in job.cell.args)(job)
    )
    reproducer = Reproducer(plan, finding, recorder)
    assert reproducer.is_large
    useless, cure = Setting(args=("--other",)), Setting(args=(CACHING,))
    search = trying.CureSearch(reproducer, [(useless,), (cure,)], urgent=False)
    while search.steps:
        search.take_step()
    assert search.cure == cure


def test_a_cure_is_tried_next_on_the_other_findings_even_if_it_seemed_unlikely(monkeypatch):
    listed = [Setting(args=(f"--flag-{n}",), unlikely=n > 3) for n in range(12)]
    runs = []

    def reproducer(cell):
        def fails(engine, _):
            runs.append((cell, engine.args))
            return "--flag-10" not in engine.args

        return SimpleNamespace(
            cell=cell,
            engine=check_plan().engines[0],
            is_large=False,
            shows_the_same=fails,
            attempt=lambda *given: Attempt(fails(*given)),
        )

    def begin(reproducer, _):
        return trying.CureSearch(reproducer, settings.in_steps(listed), urgent=False)

    monkeypatch.setattr(trying, "_begin", begin)
    searches = trying.try_settings([reproducer(cell) for cell in "ABCDEF"], None, 60)
    assert {each.cure for each in searches} == {listed[10]}
    assert sorted(runs[-6:]) == [(cell, ("--flag-10",)) for cell in "ABCDEF"]


@pytest.mark.parametrize(
    ("args", "start"), [([], "vllm serve MODEL --"), (["--model", "mine"], "vllm serve --")]
)
def test_a_remedys_command_names_the_model_once(tmp_path, args, start):
    plan = diff(direct.Settings(args=args), suites=["enforcement"])
    finding = judged(tmp_path / "run", plan, STRICT, LAX).findings[0]
    line = remedy._serve_line(plan.engines[1], finding)
    assert line.startswith(start)
    assert line.count("--model mine") == bool(args)


def test_the_search_begins_with_what_affects_the_traffic(tmp_path, monkeypatch):
    plan = diff(suites=["enforcement"])
    judgement = judged(tmp_path, plan, STRICT, LAX)
    worst = judgement.findings[0]
    worst.impact = Impact(affects=False)
    judgement.findings.append(dataclasses.replace(worst, id="milder", impact=Impact(affects=True)))
    order = []

    def try_settings(reproducers, *_):
        order.extend(each.finding.id for each in reproducers)
        return [trying.CureSearch(each, [], urgent=False) for each in reproducers]

    monkeypatch.setattr(trying, "try_settings", try_settings)
    remedy.search(judgement, plan, 60, 1)
    assert order.index("milder") < order.index(worst.id)
