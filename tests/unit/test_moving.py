"""SGLang as an engine, and moves between it and vLLM, with no engine running."""

import json
import shlex

import pytest
from enginegate.suites.contract import changes
from invented import LAX, NOTHING, STRICT, record

from enginegate import adapters, formats
from enginegate.adapters import launch_recipes, translation
from enginegate.checks.builders import kelvin_then_c
from enginegate.cli import judging
from enginegate.client import script
from enginegate.config import deployed, direct, load
from enginegate.config.deployment import read_serving
from enginegate.config.from_serving import engine_of, matrix_text
from enginegate.config.pin import pinned_engine
from enginegate.config.selection import Selection
from enginegate.engines import forks, recipe
from enginegate.explain import advising, settings
from enginegate.explain.remedy import _serve_line
from enginegate.judge import coverage
from enginegate.judge.verdict import judge
from enginegate.model import flags
from enginegate.model.cases import Server, named
from enginegate.model.cell import Cell
from enginegate.model.records import Batch, EngineFacts, ParsedLine, Remedy, Search
from enginegate.report import screen
from enginegate.runner import line_check
from enginegate.util import secrets
from enginegate.util.errors import UsageError

SGLANG = adapters.ADAPTERS["sglang"]
VLLM_LINE = (
    "VLLM_ENFORCE_STRICT_TOOL_CALLING=0 vllm serve m --enable-auto-tool-choice --max-num-seqs 8 "
    "--tool-call-parser deepseek_v31 --reasoning-parser deepseek_v3 -tp 2 --only-in-vllm"
)
SGLANG_LINE = "--tool-call-parser qwen --max-running-requests 8 --tp 2"


def planned(baseline, candidate, line, **described):
    plan = direct.diff(baseline, candidate, NOTHING, NOTHING, NOTHING)
    return deployed.plan_with(plan, [read_serving(line)] * 2, (), described)[0]


def started_with(deployment, **server):
    return shlex.join(recipe.recipe(Cell(deployment, Server(**server))).args)


@pytest.mark.parametrize(
    ("written", "kind", "label"),
    [
        ("sglang:1.0.1", "release", "sglang-1.0.1"),
        ("SGLang==0.5.20", "release", "sglang-0.5.20"),
        ("docker:lmsysorg/sglang:v1.0.1", "docker", "sglang-v1.0.1"),
        ("git+https://example.org/me/sglang.git@main", "git", "sglang.git-main"),
    ],
)
def test_an_engine_is_known_by_how_it_is_written(written, kind, label):
    engine = direct.engine(written, NOTHING)
    assert (engine.recipe, engine.source.kind, engine.label) == ("sglang", kind, label)
    assert direct.engine(engine.source.location, NOTHING) == engine


def test_an_engine_is_known_by_its_files(tmp_path, write):
    write("fork/python/sglang/__init__.py", "")
    write("env/pyvenv.cfg", "")
    write("env/lib/python3.11/site-packages/sglang/__init__.py", "")
    write("sglang-1.0.1-py3-none-any.whl", "")
    for name in ("fork", "env", "sglang-1.0.1-py3-none-any.whl"):
        assert direct.engine(str(tmp_path / name), NOTHING).recipe == "sglang"
    assert direct.engine("0.31.0", NOTHING).recipe == "vllm"
    with pytest.raises(UsageError, match=r"SGLang 0\.4\.0 is older than 0\.5\.20"):
        direct.engine("sglang:0.4", NOTHING)


@pytest.mark.parametrize("prefix", ["python/", ""])
def test_a_patch_may_come_from_a_checkout_or_an_installed_package(tmp_path, write, prefix):
    write("tree/sglang/a.py", "old\n")
    name = f"{prefix}sglang/a.py"
    patch = write("p.patch", f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n")
    tree = forks.patched(forks.Tree(tmp_path / "tree", "1.0.1"), [patch], SGLANG.project)
    assert (tree.folder / "sglang/a.py").read_text() == "new\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", f"sglang serve org/m {SGLANG_LINE}"),
        ("a.sh", f"exec python3 -m sglang.launch_server --model-path org/m \\\n  {SGLANG_LINE}"),
        ("a.sh", f"docker run --gpus all lmsysorg/sglang:v1.0.1 sglang serve m {SGLANG_LINE}"),
        ("a.yaml", f"services: {{s: {{image: x, command: 'sglang serve m {SGLANG_LINE}'}}}}"),
        ("a.yaml", "model-path: m\ntool-call-parser: qwen\nmax-running-requests: 8\ntp: 2"),
    ],
)
def test_sglang_deployments_are_read(write, name, text):
    plan = planned("sglang:0.5.20", "sglang:1.0.1", str(write(name, text)))
    assert (plan.models[0].format, plan.models[0].parser) == ("hermes", None)
    for deployment in plan.deployments():
        assert deployment.engine.args == ("--max-running-requests", "8")
        assert flags.value(deployment.users_args, "--tp") == "2"
        assert "--tool-call-parser qwen " in started_with(deployment)


def test_a_file_with_both_engines_gives_vllm_unless_the_other_is_named(write):
    services = {
        "a": {"image": "x", "command": "vllm serve m --tool-call-parser hermes"},
        "b": {"image": "x", "command": f"sglang serve m {SGLANG_LINE}"},
    }
    path = write("compose.yaml", json.dumps({"services": services}))
    assert read_serving(str(path)).recipe == "vllm"
    assert "one of: a, b" in read_serving(str(path)).notes[0]
    assert read_serving(f"{path}#b").recipe == "sglang"


def test_pins_and_a_new_matrix_name_sglang(write):
    serving = read_serving(f"docker run lmsysorg/sglang:v0.5.20-cu129 sglang serve m {SGLANG_LINE}")
    assert engine_of(serving) == "sglang:0.5.20"
    text = matrix_text(serving, None)[0]
    assert "- sglang:latest" in text
    plan = load.load(write("m.yaml", text.replace("sglang:latest", "sglang:1.0.1")))
    assert [engine.recipe for engine in plan.engines] == ["sglang"] * 2
    for pin in ("sglang[all]==0.5.20", "FROM lmsysorg/sglang:v0.5.20", "baseline: sglang:0.5.20"):
        assert pinned_engine(pin, "f") == "sglang:0.5.20"
    assert pinned_engine("vllm==0.31.0\nsglang==0.5.20", "f") == "0.31.0"


def test_a_move_translates_the_format_and_the_flags():
    old, new = planned("0.31.0", "sglang:1.0.1", VLLM_LINE).deployments()
    assert "--max-num-seqs 8" in started_with(old, reasoning=True)
    line = started_with(new, reasoning=True)
    for words in ("-running-requests 8", "-call-parser deepseekv31", "-parser deepseek-v3"):
        assert line.count(words) == 1
    asked = line_check.question(Cell(new, Server()))["flags"]
    assert (asked["-tp"], asked["--enable-auto-tool-choice"]) == (["--tp-size", "2"], [])
    assert asked["--tool-call-parser"] == ["--tool-call-parser", "deepseekv31"]


def test_a_move_back_translates_them_too():
    line = "sglang serve m --tool-call-parser qwen25 --disable-radix-cache"
    line += " --grammar-backend llguidance"
    old, new = planned("sglang:0.5.20", "0.31.0", line).deployments()
    assert "--tool-call-parser qwen25" in started_with(old)
    for words in ("--tool-call-parser hermes", "--no-enable-prefix", '{"backend": "guidance"}'):
        assert words in started_with(new)


def test_flags_are_translated_only_in_a_move(write):
    both = direct.Settings(args=["--max-num-seqs", "8"])
    plan = direct.diff("sglang:0.5.20", "sglang:1.0.1", both, NOTHING, NOTHING)
    assert "--max-num-seqs 8" in started_with(plan.deployments()[-1])
    matrix = (
        "engines: [sglang:1.0.1, 0.31.0]\nbaseline: 0.31.0\nflags: {f: {args: --max-num-seqs 8}}"
    )
    moved = load.load(write("m.yaml", matrix)).deployments()[0]
    assert "--max-running-requests 8" in started_with(moved)


@pytest.mark.parametrize(
    ("vllm", "sglang"),
    [
        ("--max-model-len 99", "--context-length 99"),
        ("--generation-config vllm", "--sampling-defaults openai"),
        ("--scheduling-policy priority", "--enable-priority-scheduling"),
        ("--kv-cache-dtype fp8", "--kv-cache-dtype fp8_e4m3"),
        ("--kv-cache-dtype fp8_e5m2", "--kv-cache-dtype fp8_e5m2"),
        ("--stream-interval 7", "--stream-interval 7"),
        ("--reasoning-parser qwen3", "--reasoning-parser qwen3"),
        (
            "--structured-outputs-config "
            """'{"backend": "guidance", "disable_any_whitespace": true}'""",
            "--grammar-backend llguidance --constrained-json-disable-any-whitespace",
        ),
    ],
)
def test_flags_translate_in_both_directions(vllm, sglang):
    vllm, sglang = shlex.split(vllm), shlex.split(sglang)
    assert translation.from_default(vllm, SGLANG.counterparts) == sglang
    assert translation.to_default(sglang, SGLANG.counterparts) == vllm


@pytest.mark.parametrize(
    "flag",
    [
        """--structured-outputs-config '{"backend": "xgrammar", "enable_in_reasoning": true}'""",
        "--structured-outputs-config.backend=lm-format-enforcer",
        "--generation-config /my/folder",
    ],
)
def test_a_flag_is_never_translated_in_part(flag):
    assert translation.from_default(shlex.split(flag), SGLANG.counterparts) == shlex.split(flag)


def judged_move(tmp_path, plan, candidate):
    plan = Selection(formats=[plan.models[0].format], suites=["enforcement"]).apply(plan)

    def baseline(job):
        return STRICT(job).model_copy(update={"parsed_line": ParsedLine()})

    return judge(record(tmp_path / "run", plan, {"0.31.0": baseline, "sglang-1.0.1": candidate}))


def refusing(*names):
    line = ParsedLine(refused={name: f"unrecognized arguments: {name}" for name in names})
    return lambda job: STRICT(job).model_copy(update={"parsed_line": line})


def test_flags_with_no_counterpart_are_named_and_a_misspelt_one_fails(tmp_path):
    typo = direct.Settings(args=["--tpyo"])
    plan = direct.diff("0.31.0", "sglang:1.0.1", NOTHING, NOTHING, typo)
    plan = deployed.plan_with(plan, [read_serving(VLLM_LINE)] * 2, (), {})[0]
    judgement = judged_move(tmp_path, plan, refusing("--only-in-vllm", "--tpyo"))

    assert [finding.id for finding in judgement.findings if finding.fails] == ["startup.tpyo"]
    renamed, lost = judgement.notices
    assert renamed == (
        "sglang-1.0.1 spells some of your flags as --tool-call-parser deepseekv31 --tp-size 2 "
        "--max-running-requests 8 --reasoning-parser deepseek-v3, "
        "and needs no flag for --enable-auto-tool-choice."
    )
    assert lost.endswith("SGLang of --only-in-vllm, VLLM_ENFORCE_STRICT_TOOL_CALLING.")


@pytest.mark.parametrize(("ours", "verdict"), [(True, "inconclusive"), (False, "regressed")])
def test_a_limit_of_ours_is_no_finding_and_no_pass(tmp_path, ours, verdict):
    plan = direct.with_model(direct.diff("0.31.0", "sglang:1.0.1", *[NOTHING] * 3), ["hermes"], {})
    judgement = judged_move(tmp_path, plan, lambda job: Batch(absent="a thing", our_limit=ours))
    assert judgement.verdict == verdict


def contract_changes(before, after, entry="fields/chat/x"):
    bare, group = {"status": "200"}, entry.partition("/")[0]
    old = {f"{group}/chat/bare": bare, entry: bare | before}
    new = {f"{group}/chat/bare": bare | {"engine": "sglang"}, entry: bare | after}
    return {(each.cause, each.regressed) for _, each in changes.between(old, new)}


def test_other_names_are_one_line_and_what_clients_see_still_regresses():
    metrics = {f"metric vllm:m{n}": "a gauge" for n in range(9)}, {"metric sglang:m": "a gauge"}
    assert contract_changes(*metrics) == {("move.other-names", False)}
    fields = {"reply a": "1", "reply b": "2", "reply choices[0].message.content": '"x"'}
    found = contract_changes(fields, {"reply choices[0].message.content": '"y"'})
    assert found == {("reply.move", True), ("reply.text", True)}


def test_a_setting_that_changes_replies_is_not_just_another_name():
    assert contract_changes({"config a.seed": "0"}, {"config a.seed": "1"}) == {
        ("config.seed", True)
    }
    assert contract_changes({"config a.size": "0"}, {"config a.size": "1"}) == {
        ("move.other-names", False)
    }


@pytest.mark.parametrize(("key", "found"), [("logprob", set()), ("token", {("reply.move", True)})])
def test_only_the_numbers_of_logprobs_may_differ(key, found):
    fact = f"reply choices[0].logprobs.content[0].{key}"
    assert contract_changes({fact: "1"}, {fact: "2"}) == found


@pytest.mark.parametrize(
    ("entry", "before", "after", "found"),
    [
        ("cache/chat/prefix/again", "0", "3", ("move.cache", False)),
        ("cache/chat/salt/again", "48", "55", ("move.cache", False)),
        ("cache/responses/salt/another", "0", "3", ("move.cache", False)),
        ("cache/chat/salt/another", "0", "3", ("cache_salt", True)),
        ("cache/chat/prefix/again", "48", "0", ("prefix-cache", True)),
    ],
)
def test_cached_tokens_may_round_but_not_cross_a_salt(entry, before, after, found):
    sides = ({"prompt": "p", "tokens cached": count} for count in (before, after))
    assert contract_changes(*sides, entry) == {found}


def test_the_text_of_a_model_that_got_no_script_is_not_compared():
    text = "reply choices[0].message.content"
    unscripted, scripted = {text: '"T"'}, {text: '"6"', "prompt": "p"}
    assert contract_changes(unscripted, scripted) == {("prompt.x", False)}
    assert contract_changes(scripted, unscripted) == {("prompt.move", True)}


def test_two_spellings_of_greedy_are_no_change():
    def sampling(temperature, top_k):
        return {"prompt": "p", "sampling temperature": temperature, "sampling top_k": top_k}

    assert contract_changes(sampling("0", "0"), sampling("1", "1")) == set()
    assert contract_changes(sampling("0", "0"), sampling("1", "0")) == {("sampling.move", True)}


def test_the_model_may_spell_a_call_as_sglang_forces_it():
    case = kelvin_then_c("c", request={"tool_choice": named("set_unit")})
    usual, own = (
        script.script(case, formats.get("hermes"), False, adapter)["wants"][0]
        for adapter in (adapters.DEFAULT, SGLANG)
    )
    assert ["".join(parts) for parts in own[:2]] == ["".join(parts) for parts in usual]
    assert '{"name":"set_unit", "arguments":{' in "".join(own[0][::2])
    assert json.loads("".join(own[2])) == [{"name": "set_unit", "parameters": {"unit": "kelvin"}}]


def test_each_level_of_a_variable_is_tried_as_a_remedy():
    name = "SGLANG_TOOL_STRICT_LEVEL"
    facts = EngineFacts(
        capabilities={"variables": {name: 0}, "variable_choices": {name: [0, 1, 2]}}
    )
    found = settings.candidates(facts, facts, direct.engine("sglang:1.0.1", NOTHING))
    assert list(map(str, found[:2])) == [f"{name}=1", f"{name}=2"]


def test_accepted_drafts_are_worked_out_from_sglangs_counters():
    (deployment, *_) = direct.check("sglang:1.0.1", NOTHING).deployments()
    totals = {"generation_tokens": 20, "num_requests": 2, "spec_verify_calls": 6}
    found = SGLANG.counters(
        {f"sglang:{name}_total": n for name, n in totals.items()},
        Cell(deployment, Server(drafts=3)),
    )
    assert (found[SGLANG.metrics.drafts_proposed], found[SGLANG.metrics.drafts_accepted]) == (
        18,
        12,
    )


def test_an_image_with_weights_gets_translated_flags():
    both = direct.Settings(args=["-tp", "4"])
    plan = direct.diff("docker:a:1", "docker:lmsysorg/sglang:v1.0.1", both, NOTHING, NOTHING)
    cell = Cell(direct.with_model(plan, ["openai"], {"weights": "o/m"}).deployments()[1], Server())
    assert "--tool-call-parser gpt-oss --tp-size 4" in shlex.join(launch_recipes.command(cell))
    assert launch_recipes.gpu_count(cell) == 4


def test_a_named_model_that_we_cannot_run_prevents_a_pass(tmp_path):
    plan = direct.diff("sglang:1.0.1", "0.31.0", *[NOTHING] * 3)
    plan = Selection(formats=["hermes", "openai"], suites=["enforcement"]).apply(plan)

    def sglang(job):
        limited = job.cell.model.format == "openai"
        return Batch(absent="a thing", our_limit=True) if limited else STRICT(job)

    judgement = judge(record(tmp_path / "run", plan, {"sglang-1.0.1": sglang, "0.31.0": STRICT}))
    assert [gap.places for gap in judgement.gaps if gap.blocking] == [["sglang-1.0.1-openai"]]


@pytest.mark.parametrize("named", [["hermes"], []])
def test_a_users_case_that_we_cannot_run_prevents_a_pass(tmp_path, write, named):
    case = "- {id: %s, server: {drafts: %d}, wants: [{text: hi}], expect: {content: hi}}\n"
    cases = write("cases.yaml", "cases:\n" + case % ("plain", 0) + case % ("drafted", 3))
    plan = Selection(formats=named, case_files=[cases]).apply(direct.check("sglang:1.0.1", NOTHING))

    def sglang(job):
        return Batch(absent="drafts", our_limit=True) if job.cell.server.drafts else STRICT(job)

    judgement = judge(record(tmp_path / "run", plan, {"sglang-1.0.1": sglang}))
    assert "Some of your cases were not run: drafts." in [
        gap.reason for gap in judgement.gaps if gap.blocking
    ]


@pytest.mark.parametrize(("only", "blocked"), [(["kimi_k2"], True), (["kimi_k2", "hermes"], False)])
def test_each_users_case_must_run_on_one_of_the_default_formats(tmp_path, write, only, blocked):
    case = {"wants": [{"text": "hi"}], "expect": {"content": "hi"}}
    listed = [case | {"id": "any"}, case | {"id": "some", "format": only}]
    cases = write("cases.yaml", json.dumps({"cases": listed}))
    plan = Selection(case_files=[cases]).apply(direct.check("sglang:1.0.1", NOTHING))

    def sglang(job):
        limited = job.cell.model.format == "kimi_k2"
        return Batch(absent="a thing", our_limit=True) if limited else STRICT(job)

    judgement = judge(record(tmp_path / "run", plan, {"sglang-1.0.1": sglang}))
    assert any(gap.blocking for gap in judgement.gaps) == blocked


def test_a_value_that_the_counterpart_refuses_is_a_finding(tmp_path):
    line = ParsedLine(refused={"--max-num-seqs": "argument --max-running-requests: invalid value"})
    plan = planned("0.31.0", "sglang:1.0.1", VLLM_LINE)
    found = judged_move(
        tmp_path, plan, lambda j: STRICT(j).model_copy(update={"parsed_line": line})
    )
    assert [each.id for each in found.findings if each.fails] == ["startup.max-num-seqs"]


def test_a_new_file_for_vllm_must_turn_tool_calls_on(tmp_path):
    lines = [f"sglang serve m {SGLANG_LINE}", "vllm serve m --tool-call-parser hermes"]
    plan = direct.diff("sglang:1.0.1", "0.31.0", *[NOTHING] * 3)
    plan = deployed.plan_with(plan, list(map(read_serving, lines)), (), {})[0]
    gaps = judged_move(tmp_path, plan, STRICT).gaps
    assert ["lacks --enable-auto-tool-choice" in g.reason for g in gaps if g.blocking] == [True]


def test_the_file_says_which_engine_an_unknown_image_holds(write):
    line = f"docker run corp/llm:1 sglang serve m {SGLANG_LINE}"
    plan = planned("docker:corp/llm:1", "docker:corp/vllm:2", line)
    assert [(e.recipe, e.flags_from) for e in plan.engines] == [
        ("sglang", None),
        ("vllm", "sglang"),
    ]
    for current in (None, "0.5.20"):
        text = matrix_text(read_serving(line), current)[0].replace("sglang:latest", "sglang:1.0.1")
        assert {engine.recipe for engine in load.load(write("m.yaml", text)).engines} == {"sglang"}
    wrapped = "docker run corp/llm:1 --enable-auto-tool-choice --tool-call-parser hermes --tp 2"
    assert read_serving(wrapped).recipe == "vllm"


@pytest.mark.parametrize("vllm", ["FROM vllm/vllm-openai:latest", "vllm>=0.30"])
def test_sglangs_pin_does_not_stand_in_for_vllms(vllm):
    with pytest.raises(UsageError, match="pins no release of vLLM"):
        pinned_engine(f"{vllm}\nsglang==0.5.20", "f")


def test_a_baselines_label_is_no_release():
    assert pinned_engine("baseline: prod-1.2\nimage: vllm/vllm-openai:v0.30.0", "f") == "0.30.0"


def test_a_dotted_flag_keeps_its_key_and_so_its_secret_is_hidden():
    words = translation.from_default(
        ["--hf-overrides.hf_token", "s3cr3tv4lue"], SGLANG.counterparts
    )
    assert words == ["--json-model-override-args", '{"hf_token": "s3cr3tv4lue"}']
    assert "s3cr3tv4lue" not in " ".join(secrets.hide_in_args(words))


@pytest.mark.parametrize(
    ("in_the_file", "option", "replaced"),
    [
        ("--dtype=old", "--dtype new", True),
        ("--stream-interval 7", "--stream-interval=9", True),
        ("--hf-overrides.a 1", "--hf-overrides.b 2", False),
        ("--middleware a.b", "--middleware c.d", False),
    ],
)
def test_an_option_replaces_the_files_value_for_that_engine(write, in_the_file, option, replaced):
    line = f"vllm serve m --tool-call-parser hermes {in_the_file}"
    matrix = write("m.yaml", f"engines: [0.31.0]\nmodels: [{{from: {line}, args: {option}}}]")
    of_the_matrix = " ".join(load.load(matrix).deployments()[0].users_args)
    assert (in_the_file in of_the_matrix, option in of_the_matrix) == (not replaced, True)

    own = direct.Settings(args=option.split())
    plan = direct.diff("0.30.0", "0.31.0", NOTHING, NOTHING, own)
    serving = read_serving(line)
    old, new = deployed.plan_with(plan, [serving] * 2, (), {})[0].deployments()
    before, after = (" ".join(each.users_args) for each in (old, new))
    assert (in_the_file in before, option in before) == (True, False)
    assert (in_the_file in after, option in after) == (not replaced, True)


@pytest.mark.parametrize(
    ("theirs", "warned"), [(None, True), ("", True), ("--api-key $UNSET_KEY", False)]
)
def test_a_move_that_would_drop_the_api_key_says_so(tmp_path, theirs, warned):
    old = "VLLM_API_KEY=s3cret-1 vllm serve m --tool-call-parser hermes"
    new = old if theirs is None else f"sglang serve --model-path m {SGLANG_LINE} {theirs}"
    plan = direct.diff("0.31.0", "sglang:1.0.1", NOTHING, NOTHING, NOTHING)
    plan = deployed.plan_with(plan, [read_serving(old), read_serving(new)], (), {})[0]
    said = str(judged_move(tmp_path, plan, refusing()).notices)
    assert ("ignores VLLM_API_KEY. Give it --api-key" in said) == warned
    assert "s3cret" not in said
    assert "no counterpart" not in said


def test_a_flag_that_keeps_its_name_and_value_is_not_called_translated(tmp_path):
    plan = planned("0.31.0", "sglang:1.0.1", "vllm serve m --tool-call-parser=qwen3_coder -tp 2")
    assert judged_move(tmp_path, plan, refusing()).notices[0].endswith(" flags as --tp-size 2.")


def test_a_remedys_command_has_none_of_the_other_engines_variables(tmp_path):
    line = "VLLM_ENFORCE_STRICT_TOOL_CALLING=0 vllm serve m --tool-call-parser hermes"
    plan = planned("0.31.0", "sglang:1.0.1", line)
    finding = judged_move(tmp_path, plan, LAX).findings[0]
    assert plan.engines[1].env
    assert _serve_line(plan.engines[1], finding).startswith("python3 -m sglang")


def test_each_engine_may_have_its_own_file(monkeypatch):
    plans = []
    monkeypatch.setattr(judging, "_record_and_judge", lambda plan, **given: plans.append(plan))
    lines = (
        "vllm serve m --tool-call-parser hermes --max-num-seqs 3",
        f"sglang serve {SGLANG_LINE}",
    )
    files = [word for line in lines for word in ("--from", line)]
    judging.diff.main(["0.31.0", "sglang:1.0.1", *files], standalone_mode=False)
    before, after = plans[0].engines
    assert flags.value(before.args, "--max-num-seqs") == "3"
    assert (flags.value(after.args, "--max-running-requests"), after.flags_from) == ("8", None)
    assert plans[0].command.count("--from") == 2
    with pytest.raises(UsageError, match="once for each engine"):
        judging.check.main(["0.31.0", *files], standalone_mode=False)


def test_a_remedy_for_the_new_engine_is_not_written_into_the_old_ones_file(tmp_path):
    line = "SGLANG_LEVEL=2 vllm serve m --enable-auto-tool-choice --tool-call-parser hermes -tp 2"
    judgement = judged_move(tmp_path, planned("0.31.0", "sglang:1.0.1", line), LAX)
    finding = next(each for each in judgement.findings if each.fails)
    remedy = Remedy(text="SGLANG_LEVEL=2", env={"SGLANG_LEVEL": "2"}, checked_on=("hermes",))
    finding.search = Search(
        remedy=advising.advise(remedy, [finding], judgement), tried=(), untried=0
    )
    shown = screen.render(judgement)
    assert ("--candidate-env SGLANG_LEVEL=2" in shown, "write" in shown) == (True, False)
    assert any("SGLANG_LEVEL is another engine's" in each for each in judgement.notices)
    (only_parsed,) = (gap for gap in judgement.gaps if gap.reason == coverage.ONLY_PARSED)
    assert len(only_parsed.places) == 1
