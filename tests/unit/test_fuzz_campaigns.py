"""Campaigns against made-up engines, whose faults are known."""

import contextlib
import json
import subprocess
import sys
from random import Random
from types import SimpleNamespace

import pytest
from commands import gate
from enginegate.suites.fuzz import campaign, grouping, recording, rules, symptoms
from enginegate.suites.fuzz.changed_lines import ChangedLines
from enginegate.suites.fuzz.choices import parsed
from enginegate.suites.fuzz.inputs import InputMaker
from enginegate.suites.fuzz.steering import Steering
from invented import HOSTILE, NOTHING, chat_body, record

from enginegate.checks import Context, expectation, ledger
from enginegate.config import direct
from enginegate.config.case_file import read_cases
from enginegate.config.load import load
from enginegate.config.selection import Selection
from enginegate.engines.line_coverage import LineCoverage
from enginegate.judge.verdict import judge
from enginegate.model.cases import Call, Server
from enginegate.model.cell import Cell
from enginegate.model.exchange import Exchange
from enginegate.model.fuzzing import Fuzzing
from enginegate.model.records import Batch, FuzzTotals, Observation, Refusal, Trace
from enginegate.report import files, wording
from enginegate.runner.merge import merge
from enginegate.util.errors import CouldNotRun

ROUNDS = 12
SECOND_CALL = "fuzz.2-calls+call+tool_choice-required.wrong-reply"


@pytest.fixture(autouse=True)
def counted_and_not_timed(monkeypatch, tmp_path):
    """The made-up engines speak only unstreamed chat, and a campaign has a number of rounds."""
    monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(campaign, "ROUND", 32)
    made = InputMaker._made

    def on_plain_chat(self, choose):
        choose._given = {k: v for k, v in choose._given.items() if k not in ("api", "stream")}
        choose._settled = {*choose._settled, "api", "stream"}
        return made(self, choose)

    monkeypatch.setattr(InputMaker, "_made", on_plain_chat)
    monkeypatch.setattr(campaign.Campaign, "has_time", lambda self: self._rounds < ROUNDS)
    monkeypatch.setattr(campaign.Campaign, "_may", lambda self, task: True)


class Engine:
    """Replies as each case expects. `fault(case, calls, earlier)` may return other calls."""

    scripted = True

    def __init__(self, cell, fault=None):
        self.cell, self.fault, self.earlier = cell, fault, []
        self.server = SimpleNamespace(
            restartable=True, command=[], line_coverage=lambda: None, executed=list
        )
        self.server.run_script = lambda script: None
        self.take_counters, self.take_log = dict, str

    def restart(self):
        self.earlier = []

    def observe(self, trials):
        return list(map(self.send, trials))

    def send(self, case):
        expect, refusals = case.expect, [Refusal(want=0, said="", refused="x")]
        calls = list(expect.calls or ())
        changed = self.fault(case, calls, self.earlier) if self.fault else None
        self.earlier.append(case)
        if isinstance(changed, Exchange):
            return Observation(case=case, exchange=changed)
        said = expect.content or "", calls if changed is None else changed, expect.finish_reason
        body = json.loads(chat_body(False, *said))
        body["choices"][0]["message"]["reasoning"] = expect.reasoning
        body["choices"] *= case.request.get("n") or 1
        trace = Trace(said="x", refusals=refusals * bool(expect.refused))
        exchange = Exchange(status=200, body=json.dumps(body))
        return Observation(case=case, exchange=exchange, trace=trace)


def plan_of(*engines, **chosen):
    plan = (
        direct.diff(*engines, NOTHING, NOTHING, NOTHING)
        if len(engines) > 1
        else direct.check(*engines, NOTHING)
    )
    plan = direct.with_model(plan, ["hermes"], {"reasoning": False})
    plan = plan.model_copy(update={"fuzzing": Fuzzing(seed=1, minutes=100)})
    return Selection(suites=["fuzz"], fresh=True, **chosen).apply(plan)


def fuzzed(folder, *faults, only=lambda job: True, **chosen):
    """Fuzz one server of engines with these faults. The baseline's comes first."""
    plan = plan_of(*["0.30.0", "0.31.0"][-len(faults) :], **chosen)

    def behave(job):
        @contextlib.contextmanager
        def fresh_sessions(cell, beside):
            yield [Engine(*each) for each in zip((cell, beside), faults[::-1], strict=False)]

        recorder = SimpleNamespace(fresh_sessions=fresh_sessions)
        return recording.record(SimpleNamespace(job=job, plan=plan, recorder=recorder))

    engines = dict.fromkeys(("0.30.0", "0.31.0"), behave)
    chosen = record(folder, plan, engines, lambda job: only(job) and not job.cell.server.drafts)
    return judge(chosen)


def ids(judgement):
    return [each.id for each in judgement.findings]


def loses_a_second_required_call(case, calls, earlier):
    return calls[:1] if case.tool_choice == "required" else None


def loses_a_described_tools_calls(case, calls, earlier):
    return [] if any(tool.description for tool in case.tools) else None


def has_both_faults(*seen):
    first = loses_a_described_tools_calls(*seen)
    return loses_a_second_required_call(*seen) if first is None else first


def test_engines_that_are_right_pass(tmp_path):
    judgement = fuzzed(tmp_path, None, None)
    assert (judgement.verdict, ids(judgement)) == ("pass", [])
    assert judgement.figures["fuzz"][0].inputs > 300


def test_a_fault_behind_two_conditions_is_one_finding_that_names_them(tmp_path):
    judgement = fuzzed(tmp_path, None, loses_a_second_required_call)
    (finding,) = judgement.findings
    assert (judgement.verdict, finding.id) == ("regressed", SECOND_CALL)
    assert finding.title == "A call is lost (with call, 2-calls, tool_choice=required)"
    files.write(judgement, tmp_path)
    (case,) = read_cases(tmp_path / "fuzz" / SECOND_CALL.removeprefix("fuzz.") / "case.yaml")
    assert (len(case.expect.calls), case.tool_choice, len(case.messages)) == (2, "required", 1)
    assert not case.server.env


def test_a_fault_of_both_engines_passes_and_buries_no_new_one(tmp_path):
    old = loses_a_described_tools_calls
    assert fuzzed(tmp_path / "a", old, old).verdict == "pass"
    assert ids(fuzzed(tmp_path / "b", old, has_both_faults)) == [
        SECOND_CALL,
        "fuzz.described.wrong-reply:still-failing",
    ]


def test_one_engine_fails_on_its_own_faults_and_a_repair_is_fixed(tmp_path):
    alone = fuzzed(tmp_path / "a", has_both_faults)
    assert (alone.exit_status, len(alone.findings)) == (1, 2)
    repaired = fuzzed(tmp_path / "b", loses_a_described_tools_calls, None)
    assert (repaired.verdict, ids(repaired)) == ("pass", ["fuzz.described.wrong-reply:fixed"])


def test_a_difference_counts_where_no_reply_is_the_right_one(tmp_path):
    def invents(case, calls, earlier):
        return [Call(name="a")] if "slip=" in case.id else None

    judgement = fuzzed(tmp_path, None, invents)
    assert judgement.verdict == "regressed"
    assert {each.title.partition(" (")[0] for each in judgement.findings} == {
        "The reply differs in its calls"
    }


def test_a_fault_that_does_not_show_on_a_fresh_server_is_no_finding(tmp_path):
    seen = []

    def once(case, calls, earlier):
        seen.extend([case] * bool(calls))
        return [] if len(seen) == 40 else None

    judgement = fuzzed(tmp_path, None, once)
    assert (judgement.verdict, ids(judgement)) == ("pass", [])
    assert any("did not show on a fresh server" in gap.reason for gap in judgement.gaps)


def test_a_fault_that_needs_an_earlier_request_is_found_with_it(tmp_path):
    def stale(case, calls, earlier):
        return [] if any("field0=seed" in each.id for each in earlier) else None

    judgement = fuzzed(tmp_path, None, stale)
    assert [id.rpartition("-")[0][:25] for id in ids(judgement)] == ["fuzz.among-other-requests"]
    files.write(judgement, tmp_path)
    (path,) = tmp_path.glob("fuzz/*/case.yaml")
    *others, own = read_cases(path)
    assert own.expect.calls
    assert len(others) < 8
    assert any("seed" in each.request for each in others)


def test_a_fault_that_only_a_long_history_brings_is_no_pass(tmp_path):
    def worn_out(case, calls, earlier):
        return [] if len(earlier) > 250 else None

    judgement = fuzzed(tmp_path, None, worn_out)
    assert (judgement.verdict, ids(judgement)) == ("inconclusive", [])


def test_a_fault_that_strikes_at_random_is_no_pass(tmp_path):
    chance = Random(1)

    def now_and_then(case, calls, earlier):
        return Exchange(status=500, body="") if chance.random() < 0.05 else None

    assert fuzzed(tmp_path, None, now_and_then).verdict != "pass"


def test_an_acceptance_covers_its_conditions_and_no_wider_fault(tmp_path):
    def loses_every_second_call(case, calls, earlier):
        return calls[:1]

    accept = [SECOND_CALL]
    assert (
        fuzzed(tmp_path / "a", None, loses_a_second_required_call, accept=accept).verdict == "pass"
    )
    assert (
        fuzzed(tmp_path / "b", None, loses_every_second_call, accept=accept).verdict == "regressed"
    )


def test_a_fault_for_which_there_was_no_time_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(campaign.Campaign, "has_time", lambda self: False)
    first = fuzzed(tmp_path / "a", None, has_both_faults)
    assert (
        fuzzed(tmp_path / "b", None, has_both_faults, accept=ids(first)).verdict == "inconclusive"
    )


def test_a_run_without_the_baselines_tests_is_no_pass(tmp_path):
    def is_the_candidates(job):
        return job.cell.engine.label == "0.31.0"

    assert fuzzed(tmp_path, None, has_both_faults, only=is_the_candidates).verdict == "inconclusive"


def test_a_baseline_that_gives_no_answers_excuses_nothing(tmp_path):
    def broken(case, calls, earlier):
        return Exchange(status=500, body="")

    assert fuzzed(tmp_path, broken, has_both_faults).verdict == "inconclusive"


OK = {"api": "chat", "status": "200", "grammar": "admitted", "first want": "valid", "prompt": "a"}
LOST = {"fault": "call-lost", "detail": "", "error": ""}


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (
            OK | {"rule usage": ""},
            OK | {"rule numbering": ""},
            ["regressed numbering", "fixed usage"],
        ),
        (OK | {"rule usage": "", "reply a": "1"}, OK, ["fixed usage", "regressed reply-a"]),
        (OK, OK | LOST | {"prompt": "b"}, ["regressed call-lost", "regressed prompt-altered"]),
        (OK | {"thinking": "on"}, OK | {"thinking": "off"}, ["regressed thinking"]),
        (OK | {"parsed calls": "[3]"}, OK | {"parsed calls": "[3.0]"}, ["regressed other-calls"]),
        (
            LOST | {"fault": "server-error"},
            {"api": "chat", "status": "400"},
            ["fixed server-error"],
        ),
        (OK | LOST, {"api": "chat", "status": "400"}, ["regressed request-rejected"]),
        (
            OK | {"grammar": "refused"},
            {"api": "chat", "status": "400"},
            ["regressed request-rejected"],
        ),
        ({"api": "chat", "status": "400"}, OK, ["changed newly-accepted"]),
        (OK, OK | {"grammar": "refused"}, ["regressed valid-refused"]),
        (OK | {"grammar": "refused"}, OK, ["changed better-masks"]),
    ],
)
def test_how_two_engines_differ(before, after, found):
    assert [f"{each.change} {each.kind}" for each in symptoms.of_facts(before, after)] == found


def test_a_fault_of_both_engines_does_not_explain_one_that_may_be_new():
    (known,) = symptoms.of_facts(OK | LOST, OK | LOST)
    (undecided,) = symptoms.of_facts(LOST | {"fault": "server-error"}, OK | LOST)
    assert (undecided.undecided, known.is_like(undecided)) == (True, False)


def test_a_matrix_that_asks_for_fuzzing_and_has_only_real_models_says_so(tmp_path, write):
    matrix = "engines: [0.31.0]\nmodels: [{format: hermes, weights: a/b}]\nfuzz: {minutes: 1}\n"
    run = record(tmp_path / "out", load(write("m.yaml", matrix)), {"0.31.0": lambda job: None})
    assert any(gap.blocking and "fuzz suite needs" in gap.reason for gap in judge(run).gaps)


def test_a_long_number_is_not_taken_for_a_random_id(tmp_path):
    plan = plan_of("0.30.0", "0.31.0")
    context = Context(plan, plan.deployments()[0])
    maker = InputMaker(context, Server())
    chosen = parsed("call0,call0.arg0,call0.arg0.type=integer,call0.arg0.integer=large")
    (case,) = maker.of(chosen | {"call0.arg0.integer.which": "2"}).trials
    rounded = [Call(name="get_weather", arguments={"city": 9007199254740992})]
    before, after = (Engine(None, fault).send(case) for fault in (None, lambda *_: rounded))
    (found,) = symptoms.of_observations([after], context, ([before], context))
    assert (found.change, found.kind) == ("regressed", "value-altered")


@pytest.mark.parametrize(("sent", "found"), [("", []), ("a" * 16, ["prompt-altered"])])
def test_an_id_that_the_engine_made_up_for_the_prompt_is_no_difference(sent, found):
    plan = plan_of("0.30.0", "0.31.0")
    context = Context(plan, plan.deployments()[0])
    (case,) = InputMaker(context, Server()).of({}).trials
    answer = Engine(None).send(case.but(messages=({"role": "user", "content": sent},)))
    before, after = (
        answer.model_copy(update={"trace": Trace(said="x", prompt=f"id: tsc_{letter * 16}")})
        for letter in "ab"
    )
    assert [
        e.kind for e in symptoms.of_observations([after], context, ([before], context))
    ] == found


def test_a_cause_with_more_conditions_is_listed_under_the_simpler_one(tmp_path):
    keys = "call0,call0.arg0,call0.arg0.key-name"
    chosen = [f"{keys}=dashed", f"{keys}=spaced,call0.described"]
    cases = [f"server=fuzz,{each}" for each in chosen]

    def behave(job):
        engine = Engine(job.cell, lambda *_: [])
        return Batch(observations=tuple(engine.observe(job.trials)))

    def found(folder, cases, **more):
        plan = plan_of("0.31.0", only_cases=cases, **more)
        return judge(record(tmp_path / folder, plan, {"0.31.0": behave}))

    dashed, spaced = (
        "fuzz.key-name-dashed.wrong-reply",
        "fuzz.described+key-name-spaced.wrong-reply",
    )
    (both,) = found("a", cases[:2]).findings
    assert [line.partition(":")[0] for line in both.detail.split("\n")] == [dashed, spaced]
    assert len(found("b", [f"{cases[0]},call0.strict=true", cases[1]]).findings) == 2
    left = found("c", cases[:2], accept=[both.id]).findings
    assert [each.id for each in left if each.fails] == [spaced]
    options = wording.acceptance_of_all(found("d", cases[:2])).split()
    assert options == ["--accept", dashed, "--accept", spaced]
    assert not any(each.fails for each in found("e", cases[:2], accept=options[1::2]).findings)


def test_a_mask_that_changes_where_no_want_is_known_to_be_right_is_a_regression():
    plan = plan_of("0.30.0", "0.31.0")
    context = Context(plan, plan.deployments()[0])
    (case,) = InputMaker(context, Server()).of(parsed("call0,rare-field0=choice")).trials
    after = Engine(None).send(case)
    refusals = [Refusal(want=0, said="", refused="x")]
    before = after.model_copy(update={"trace": Trace(said="x", refusals=refusals)})
    (found,) = symptoms.of_observations([after], context, ([before], context))
    assert (found.change, found.kind) == ("regressed", "invalid-admitted")


@pytest.mark.parametrize(("refused", "kind"), [((0,), "request-rejected"), ((0, 1), None)])
def test_a_rejection_is_excused_only_if_the_model_improvised(refused, kind):
    plan = plan_of("0.31.0")
    chosen = parsed("response-format=object,response-format.other-reply=prose")
    (case,) = InputMaker(Context(plan, plan.deployments()[0]), Server()).of(chosen).trials
    trace = Trace(said="x", refusals=[Refusal(want=n, said="", refused="x") for n in refused])
    found = rules.fault([Observation(case=case, exchange=Exchange(status=400), trace=trace)])
    assert (found and found.kind) == kind


def test_engines_that_reject_everything_give_no_verdict(tmp_path):
    def rejects(case, calls, earlier):
        return Exchange(status=400, body="no")

    assert fuzzed(tmp_path, rejects, rejects).verdict == "inconclusive"


def test_an_unexplained_death_is_an_error_and_findings_are_kept(tmp_path):
    def dies(case, calls, earlier):
        if len(earlier) > 250:
            raise CouldNotRun("The engine died or hung.")
        return loses_a_second_required_call(case, calls, earlier)

    judgement = fuzzed(tmp_path, None, dies)
    assert ids(judgement) == [SECOND_CALL]
    assert [each.cause for each in judgement.errors] == ["The engine died or hung."]


def test_two_runs_of_one_engine_each_are_no_comparison(tmp_path):
    runs = [fuzzed(tmp_path / name, None).run for name in "ab"]
    assert judge(merge(*runs, tmp_path / "both")).verdict == "inconclusive"
    broken = fuzzed(tmp_path / "c", has_both_faults, has_both_faults).run
    assert judge(merge(runs[0], broken, tmp_path / "other")).verdict == "inconclusive"


def test_causes_beyond_the_limit_share_a_finding_that_still_fails(tmp_path, monkeypatch):
    def many(case, calls, earlier):
        return [] if "string=" in case.id else None

    monkeypatch.setattr(grouping, "MOST_FINDINGS", 100)
    every = ids(fuzzed(tmp_path / "a", None, many))
    monkeypatch.setattr(grouping, "MOST_FINDINGS", 4)
    judgement = fuzzed(tmp_path / "b", None, many)
    *first, rest = judgement.findings
    assert (len(first), rest.fails, len(every) > 6) == (3, True, True)
    assert sorted(
        [*ids(judgement)[:3], *(x.split(":")[0] for x in rest.detail.split("\n"))]
    ) == sorted(every)
    files.write(judgement, tmp_path / "b")
    assert len(list(tmp_path.glob("b/fuzz/*/case.yaml"))) == len(every)
    assert fuzzed(tmp_path / "c", None, many, accept=ids(judgement)[:3]).verdict == "regressed"


def test_a_users_tools_and_an_engines_text_stay_out_of_what_is_published(tmp_path, write):
    schema = {"type": "object", "properties": {"secret_key": {"enum": ["hush"]}}}
    tools = write("tools.json", json.dumps([{"name": "private_tool", "parameters": schema}]))

    def fails_on_it(case, calls, earlier):
        own = any(tool.name == "private_tool" for tool in case.tools)
        return Exchange(status=500, body=f"private_tool {HOSTILE}") if own else None

    plan = plan_of("0.30.0", "0.31.0", tool_files=[tools]).model_copy(update={"suites": ("fuzz",)})

    def behave(job):
        if job.cell.engine.label == plan.baseline:
            return Batch()
        other = Cell(plan.counterpart(job.cell.deployment), job.cell.server)
        sides = recording.Sides([Engine(job.cell, fails_on_it), Engine(other)], plan)
        return recording._campaign(sides, plan, job.cell)

    engines = dict.fromkeys(("0.30.0", "0.31.0"), behave)
    judgement = judge(record(tmp_path, plan, engines, lambda job: not job.cell.server.drafts))
    files.write(judgement, tmp_path)
    assert ids(judgement) == ["fuzz.call+your-tool-0.server-error"]
    assert "private_tool" not in (tmp_path / "summary.md").read_text()
    assert "<script>alert" not in (tmp_path / "report.html").read_text()


def test_a_server_at_a_url_gets_no_load_unless_that_is_allowed(tmp_path):
    outcome = gate(tmp_path, "fuzz", "http://127.0.0.1:9", "--echo", "--format", "hermes")
    assert "--allow-load" in outcome.expect(2).text


def test_a_run_with_the_echo_model_can_be_judged(tmp_path):
    plan = direct.with_model(direct.check("docker:image", NOTHING), ["hermes"], {"echo": True})
    plan = Selection(suites=["fuzz"]).apply(plan)
    batch = Batch(fuzzed=FuzzTotals(inputs=100, answered=100))
    assert (
        judge(record(tmp_path, plan, {plan.engines[0].label: lambda job: batch})).verdict == "pass"
    )


def test_a_matrix_takes_the_suite_with_its_settings(write):
    plan = load(write("m.yaml", "engines: [0.31.0]\nfuzz: {minutes: 5, seed: 3}\n"))
    assert ("fuzz" in plan.suites, plan.fuzzing) == (True, Fuzzing(minutes=5, seed=3))
    assert "fuzz" not in load(write("n.yaml", "engines: [0.31.0]\n")).suites


COUNTED = '''
def parse(a, b):
    """Text."""
    if a and b:
        return "both"
    return a or "neither"
'''
COUNTING = """
import sys
from pathlib import Path
from enginegate.inside import coverage
coverage.install(Path(), "made_up")
from made_up.parser import parse
print(parse.__doc__, flush=True)
for line in sys.stdin:
    print(parse(*eval(line)), flush=True)
"""


def test_line_counters_change_no_result_and_lead_to_the_input_that_got_further(tmp_path, write):
    write("made_up/__init__.py", "")
    write("made_up/parser.py", COUNTED)
    write("changes.json", "{}")
    write("coverage-pattern.txt", "made_up/parser")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", COUNTING], cwd=tmp_path, **pipes) as engine:

        def send(inputs):
            print(*inputs, sep="\n", file=engine.stdin, flush=True)
            return [engine.stdout.readline().strip() for _ in inputs]

        assert engine.stdout.readline() == "Text.\n"
        changed = ChangedLines({"made_up/parser.py": {4: range(4, 5), 5: range(5, 6)}})
        steering = Steering(LineCoverage(tmp_path), changed)
        assert send([(0, 0)]) == ["neither"]
        steering.keep_finder(steering.news(steering.take())[0], [(0, 0)], send)
        inputs = [(0, 0), (0, 1), (7, 0), (0, 0), (0, 1)]
        assert send(inputs)[2] == "7"
        point, is_changed = steering.news(steering.take())
        steering.keep_finder(point, inputs, send)
        assert (is_changed, steering.near_a_change) == (True, [(0, 0), (7, 0)])
        assert steering.reached() == {"made_up/parser.py": (4,)}
        assert send([(1, 1)]) == ["both"]
        assert steering.reached() == {"made_up/parser.py": (4, 5)}
        engine.stdin.close()


def test_the_case_for_an_invalid_request_passes_once_it_is_rejected(tmp_path, monkeypatch):
    send = Engine.send

    def answering(status, observation):
        exchange = Exchange(status=status, body='{"error": {"message": "no"}}')
        return Observation(case=observation.case, exchange=exchange)

    def crashing(self, case):
        return answering(500, send(self, case)) if "mistake=" in case.id else send(self, case)

    monkeypatch.setattr(Engine, "send", crashing)
    files.write(fuzzed(tmp_path, None), tmp_path)
    paths = list(tmp_path.glob("fuzz/*/case.yaml"))
    assert paths
    for path in paths:
        (case,) = read_cases(path)
        fixed, broken = (answering(status, Observation(case=case)) for status in (400, 500))
        assert (expectation.miss(fixed), ledger.unanswered(fixed)) == (None, False)
        assert expectation.miss(broken).kind == "server-error"
        assert "or an HTTP 4xx" in path.with_name("bug-report.md").read_text()
