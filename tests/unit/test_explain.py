import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented import check_plan

from enginegate.config import direct, scaffold
from enginegate.engines import recipe
from enginegate.explain import bisect, bug_report, settings
from enginegate.explain.reproducer import unexplained
from enginegate.model.cases import Server
from enginegate.model.cell import Cell
from enginegate.model.records import EngineFacts
from enginegate.parsing.document import Document
from enginegate.report import defaults
from enginegate.util.errors import UsageError


@given(
    st.integers(2, 40).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, n - 1))),
    st.sets(st.integers(1, 38)),
)
def test_bisection_brackets_the_first_bad_as_closely_as_can_be(size_and_first, broken):
    (count, first), asked = size_and_first, []

    def is_bad(position):
        asked.append(position)
        return None if position in broken else position >= first

    good, bad = bisect.narrow(count, is_bad)
    assert good < first <= bad
    assert set(range(good + 1, bad)) <= broken
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= (count - 2).bit_length()


def flag(default, choices=(), help="", switch=False):
    return {
        "default": default,
        "choices": list(choices),
        "help": help,
        "switch": switch,
        "negation": switch,
    }


BEFORE = {
    "flags": {"--old": flag(1), "--fast": flag(False, switch=True)},
    "variables": {"VLLM_X": 1},
}
AFTER = {
    "flags": {
        "--fast": flag(True, switch=True),
        "--zeta": flag("a", "abc", help="How strictly tool calls are held."),
    },
    "variables": {"VLLM_X": 2},
    "tool_parsers": ["new"],
}


def test_changed_defaults_put_what_the_user_depends_on_first():
    assert list(map(str, defaults.differences(BEFORE, AFTER, used=["--old"]))) == [
        "flag --old is gone, and you use it",
        "flag --fast defaulted to False, and now to True",
        "variable VLLM_X defaulted to 1, and now to 2",
        "flag --zeta is new (default a)",
        "tool parser new is new",
    ]


def test_the_settings_to_try_come_from_the_engines_with_related_ones_first():
    facts = [
        EngineFacts(capabilities=o, versions={"xgrammar": v})
        for o, v in ((BEFORE, "1"), (AFTER, "2"))
    ]
    assert list(map(str, settings.candidates(*facts, check_plan().engines[0]))) == [
        *("--zeta b", "--zeta c", "xgrammar==1", "strict: true on each tool"),
        *("--no-fast", "VLLM_X=1"),
    ]


def test_unlikely_settings_are_ruled_out_together_with_one_value_of_each_at_a_time():
    more = {"--size": flag("s", "sml"), "--log-level": flag("info", ["info", "debug"])}
    after = AFTER | {"flags": AFTER["flags"] | more}
    facts = [EngineFacts(capabilities=each) for each in (BEFORE, after)]
    steps = settings.in_steps(settings.candidates(*facts, check_plan().engines[0]))
    assert [str(settings.together(step)) for step in steps] == [
        *("--zeta b", "--zeta c", "strict: true on each tool"),
        *("--size m --no-fast", "--size l", "VLLM_X=1"),
    ]


def test_a_cases_own_overrides_do_not_undo_a_remedy():
    flag = "--override-generation-config"
    plan = direct.check("0.31.0", direct.Settings(args=[flag, '{"top_k": 0, "min_p": 0}']))
    args = recipe.recipe(Cell(plan.deployments()[0], Server(args=[flag, '{"min_p": 1}']))).args
    assert (args.count(flag), args[-1]) == (1, '{"top_k": 0, "min_p": 1}')


def test_a_fence_outlasts_what_it_holds():
    assert bug_report.fenced("a\n````\n# b").splitlines()[0] == "`````"


FLAGS = "--tool-call-parser qwen3_xml -tp 8 --reasoning-parser qwen3 --api-key s3cret"
COMPOSE = f"""
services:
  cache: {{image: redis}}
  llm:
    image: vllm/vllm-openai:v0.30.0
    command: org/model {FLAGS}
    environment: [VLLM_X=1, HF_TOKEN=s3cret]
"""
KUBERNETES = f"""
kind: Service
---
kind: Deployment
spec: {{template: {{spec: {{containers: [{{
  image: "vllm/vllm-openai:v0.30.0",
  command: [/bin/sh, -c], args: ["vllm serve org/model {FLAGS}"],
  env: [{{name: VLLM_X, value: "1"}}, {{name: HF_TOKEN, valueFrom: {{}}}}]}}]}}}}}}
"""
SCRIPT = f"#!/bin/sh\nexport VLLM_X=1\nvllm serve org/model \\\n  {FLAGS} > log\n"


@pytest.mark.parametrize("text", [COMPOSE, KUBERNETES, SCRIPT, None])
def test_init_writes_the_matrix_of_a_deployment(tmp_path, write, text):
    source = str(write("deploy", text)) if text else f"VLLM_X=1 vllm serve org/model {FLAGS}"
    engine = None if text in (COMPOSE, KUBERNETES) else "0.30.0"
    said = " ".join(scaffold.write(tmp_path, source, engine))
    matrix = Document.read(tmp_path / "matrix.yaml").data
    assert matrix["engines"] == [{"source": "0.30.0", "label": "current"}, "latest"]
    assert matrix["models"] == [
        {
            "format": "qwen3_xml",
            "reasoning": True,
            "args": "--reasoning-parser qwen3",
            "env": {"VLLM_X": "1"},
        }
    ]
    assert "cannot exercise them: -tp --api-key" in said
    assert "s3cret" not in said + (tmp_path / "matrix.yaml").read_text()


def test_init_asks_for_the_release_that_a_line_does_not_name(tmp_path):
    with pytest.raises(UsageError, match="Add --engine"):
        list(scaffold.write(tmp_path, f"vllm serve m {FLAGS}"))


@pytest.mark.parametrize(
    ("left", "remains"),
    [
        ("contract.sampling.top_p", True),
        ("contract.sampling.min_p", True),
        ("contract.reply.usage", True),
        ("contract.sampling.top_k", False),
        ("contract.prompt.late-system", False),
        ("contract.prompt.bare", False),
    ],
)
def test_a_remedy_may_leave_only_the_faults_of_other_findings(left, remains):
    others = {"contract.sampling.top_k", "contract.prompt.late-system"}
    assert bool(unexplained({left}, "contract.sampling.top_p", others)) == remains
