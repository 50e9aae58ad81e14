import itertools
import json

import jsonschema
import pytest
from enginegate.suites.interactions.covering_array import covering_array
from hypothesis import given
from hypothesis import strategies as st
from invented import observe

from enginegate import formats
from enginegate.checks import conformance, fixture
from enginegate.checks.builders import SET_UNIT, closed_object
from enginegate.config.tool_file import read_tools
from enginegate.schemas.instances import Deriver, Instance
from enginegate.schemas.oracle import Oracle, Undecidable
from enginegate.util.errors import UsageError

ENTRIES = {name: e for entries in fixture("keywords.yaml").values() for name, e in entries.items()}
LEAVES = st.sampled_from(
    [e["value"] for name, e in ENTRIES.items() if "value" in e and name != "not"]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(lambda items: {"type": "array", "items": items}, inner)
        | st.builds(lambda a, b: closed_object(a=a, b=b), inner, inner)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("name", ENTRIES)
def test_the_bundled_labels_are_the_oracles(name):
    entry = ENTRIES[name]
    oracle = Oracle(entry.get("value") or entry["parameters"] or {})
    assert all(map(oracle.valid, entry["valid"]))
    assert not any(map(oracle.valid, entry.get("invalid", ())))


@given(SCHEMAS)
def test_derived_instances_are_on_the_side_that_they_claim(value):
    schema = closed_object(value=value)
    instances = Deriver(schema).instances()
    assert {each.breaks is None for each in instances} == {True, False}
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    assert all(validator.is_valid(each.arguments) == (not each.breaks) for each in instances)


def test_each_constraint_gets_an_instance_that_breaks_it():
    schema = closed_object(
        n={"type": "integer", "minimum": 1, "maximum": 9},
        s={"type": "string", "pattern": "^[a-f]+$", "maxLength": 5},
        tags={"type": "array", "items": {"enum": ["a"]}, "maxItems": 2},
    )
    assert {each.name for each in Deriver(schema).instances()} >= {
        *("minimum n", "maximum n", "type n", "required n", "pattern s", "maxLength s"),
        *("enum tags[]", "maxItems tags", "additionalProperties"),
    }


def test_the_oracle_fetches_nothing_and_cannot_hang():
    with pytest.raises(Undecidable, match="leads outside"):
        Oracle({"$ref": "http://127.0.0.1:9/schema.json"}).valid(1)
    with pytest.raises(Undecidable, match="too long"):
        Oracle({"pattern": "^(a|aa)+$"}).valid("a" * 80 + "b")


@pytest.mark.parametrize("others", ["additionalProperties", "unevaluatedProperties"])
def test_patterns_on_keys_are_applied_and_cannot_hang(others):
    patterns = {"^(a|aa)+$": {"type": "integer"}, "^a": {"minimum": 1}}
    oracle = Oracle({others: False, "patternProperties": patterns})
    verdicts = [oracle.valid(each) for each in ({"a": 1}, {"a": "x"}, {"a": 0}, {"b": 1})]
    assert verdicts == [True, False, False, False]
    with pytest.raises(Undecidable):
        oracle.valid({"a" * 80 + "b": 1})


def test_markup_is_not_blamed_for_a_number_that_it_spells_like_a_string():
    tool = SET_UNIT.model_copy(update={"parameters": closed_object(unit={"type": "string"})})
    instances = [Instance("ok", {"unit": "c"}), Instance("number", {"unit": 7}, "type")]
    for name, swept in (("hermes", 1), ("qwen3_coder", 0)):
        (case,) = conformance.cases("x", [tool], instances, formats.get(name))
        assert len(case.sweep) == swept


@pytest.mark.parametrize(
    ("sweep", "refused_over_http", "confirmations", "kind"),
    [
        ((False, False), None, 0, "enforced"),
        ((True, True), False, 1, "invalid-admitted"),
        ((True, True), True, 1, "unjudged"),
        (None, True, 2, "enforced"),
    ],
)
def test_a_sweep_finds_nothing_that_http_does_not(sweep, refused_over_http, confirmations, kind):
    instances = [Instance(u, {"unit": u}, "enum" if u != "c" else None) for u in "cxy"]
    (case,) = conformance.cases("x", [SET_UNIT], instances, formats.get("hermes"), stream=False)
    base = observe(case, sweep=sweep)
    more = [observe(each, refused_over_http) for each in conformance.confirmations([base])]
    kinds = [outcome.kind for outcome in conformance.outcomes([base, *more])["x"]]
    assert (len(more), kinds) == (confirmations, ["intact", kind, kind])


SCHEMA = SET_UNIT.parameters
OPENAI = {"type": "function", "function": {"name": "f", "parameters": SCHEMA}}
MCP = {"name": "f", "inputSchema": SCHEMA}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([OPENAI, {"type": "web_search"}], indent=1),
        json.dumps({"tools": [{"type": "function", "name": "f", "parameters": SCHEMA}]}),
        json.dumps([{"name": "f", "input_schema": SCHEMA}]),
        json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}}),
        "\ufeff# log\r\n\r\n"
        + 2 * (json.dumps({"body": {"messages": [], "tools": [OPENAI]}}) + "\r\n"),
        f"- name: f\n  parameters: {json.dumps(SCHEMA)}",
    ],
)
def test_tools_are_read_in_each_layout(write, text):
    (used,) = read_tools(write("tools.json", text))
    assert (used.label, used.tool.parameters, used.tool_choice) == ("f", SCHEMA, None)


def test_logged_requests_give_each_way_in_which_a_tool_is_sent(write):
    strict = {"name": "g", "input_schema": SCHEMA, "strict": True}
    requests = [
        {"tools": [OPENAI], "tool_choice": "required"},
        {"tools": [OPENAI, strict], "tool_choice": {"type": "tool", "name": "f"}},
    ]
    used = read_tools(write("log.jsonl", "\n".join(map(json.dumps, requests))))
    assert [(u.label, u.tool_choice, u.beside_strict) for u in used] == [
        ("f", "required", False),
        ("f~2", "named", True),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops}", r":2:2: not valid JSON"),
        ('{"name": "g", "parameters": {"type": "dict"}}', r":2: the parameters of 'g' are not"),
        ('{"parameters": {}}', r":2: a tool needs a `name`"),
    ],
)
def test_a_bad_tool_is_named_with_its_line(write, line, message):
    with pytest.raises(UsageError, match=rf"tools\.jsonl{message}"):
        read_tools(write("tools.jsonl", f"{json.dumps(OPENAI)}\n{line}\n"))


def test_every_real_mcp_tool_gets_valid_and_invalid_instances(shared):
    tools = read_tools(shared / "data/github-mcp-server")
    derived = [Deriver(used.tool.parameters).instances() for used in tools]
    assert (len(tools), sum(map(bool, derived))) == (117, 117)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=6), st.integers(2, 3))
def test_a_covering_array_covers(sizes, strength):
    factors = {f"f{n}": range(size) for n, size in enumerate(sizes)}
    rows = list(covering_array(factors, strength))
    for names in itertools.combinations(factors, min(strength, len(sizes))):
        wanted = set(itertools.product(*(factors[name] for name in names)))
        assert {tuple(row[name] for name in names) for row in rows} == wanted
