"""Small inputs are read rightly or refused, and never hang or end in a traceback."""

import json

import jsonschema
import pytest

from enginegate.config.deployment import read_serving
from enginegate.config.from_serving import matrix_text
from enginegate.config.pin import pinned
from enginegate.parsing.document import Document
from enginegate.schemas.instances import Deriver
from enginegate.schemas.oracle import Oracle, Undecidable, schema_fault
from enginegate.util.errors import UsageError

FLAGS = "--tool-call-parser hermes --max-num-seqs 8"
IMAGE = "vllm/vllm-openai:v0.31.0"


def compose(**service):
    return json.dumps({"services": {"v": {"image": IMAGE, **service}}}, indent=1)


@pytest.mark.parametrize(
    "text",
    [
        compose(command=f"--served-model-name team#1 {FLAGS}"),
        compose(entrypoint=["sh", "-c"], command=[f"vllm serve m {FLAGS}; sleep 5"]),
        compose(entrypoint=["bash", "-lc"], command=[f"cd /x && exec vllm serve m {FLAGS} 2>&1"]),
        compose(command=FLAGS.replace("8", "${SEQS:-8}")),
        compose(command=f"sh -c 'vllm serve m {FLAGS[:-1]}$$N'", environment=["N=8"]),
        f"x-b: &b {{image: '{IMAGE}', command: {FLAGS}}}\nservices: {{v: {{<<: *b}}}}\n",
        f"export VLLM_X=1 # it's why\nvllm serve m#1 {FLAGS} > log &\n",
        f"# vllm serve old\nN=8\nvllm serve m \\\r\n {FLAGS[:-1]}$N|tee log\n",
    ],
)
def test_a_deployment_is_read_as_its_own_tool_reads_it(write, text):
    assert read_serving(str(write("deployment", text))).args[-4:] == FLAGS.split()


def test_a_variable_with_no_value_is_named(write):
    path = write("compose.yaml", compose(command=FLAGS.replace("8", "${SEQS}")))
    with pytest.raises(UsageError, match=r"\$\{SEQS\}, which has no value"):
        matrix_text(read_serving(str(path)), None)
    write(".env", "SEQS=4\n")
    assert "--max-num-seqs 4" in matrix_text(read_serving(str(path)), None)[0]


ALIASES = "services: 1\na0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(8)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (compose(command=FLAGS, environment="A=1"), r":6:\d+: environment must be"),
        (compose(command=5), r":5:\d+: command must be"),
        (ALIASES, "Use fewer aliases"),
    ],
)
def test_a_wrong_deployment_is_refused_at_its_line(write, text, message):
    with pytest.raises(UsageError, match=message):
        read_serving(str(write("compose.yaml", text)))


@pytest.mark.parametrize("value", ["!!int abc", "!!float x", "!!bool maybe", "[!!int '']"])
def test_a_value_that_does_not_fit_its_tag_is_refused_at_its_line(write, value):
    with pytest.raises(UsageError, match=r"m\.yaml:2:\d+: not valid YAML"):
        Document.read(write("m.yaml", f"a: 1\nb: {value}\n"))


@pytest.mark.parametrize("tag", [":latest", "", ":nightly", "@sha256:abc"])
def test_a_stale_variable_is_no_pin_beside_a_floating_image(tag):
    with pytest.raises(UsageError, match="Dockerfile:1: pins no release"):
        pinned(f"FROM vllm/vllm-openai{tag}\nENV VLLM_VERSION=0.31.0\n", "Dockerfile")


def having(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


NODE = {"$ref": "#/$defs/node"}
OPERATIONS = [having(left=NODE, right=NODE, op={"const": op}) for op in "+-*/"]
CALCULATOR = having(expr=NODE) | {"$defs": {"node": {"anyOf": [*OPERATIONS, {"type": "number"}]}}}
BRANCH = {"anyOf": [NODE, {"type": "null"}]}
MUTUAL = {
    f"t{n}": {"anyOf": [having(**{k: {"$ref": f"#/$defs/t{(n + 1) % 9}"} for k in "abcdef"}), {}]}
    for n in range(9)
}


@pytest.mark.parametrize(
    "schema",
    [
        CALCULATOR,
        having(root=NODE) | {"$defs": {"node": having(left=BRANCH, right=BRANCH)}},
        having(root={"$ref": "#/$defs/t0"}) | {"$defs": MUTUAL},
        having(**{f"k{n}": {"type": "string"} for n in range(400)}),
        having(a={"type": "number", "maximum": 1.7976931348623157e308, "multipleOf": 0.01}),
    ],
)
def test_a_hard_schema_gives_small_instances(schema):
    full, *others = Deriver(schema).instances()
    jsonschema.validate(full.arguments, schema)
    assert len(json.dumps(full.arguments)) < 10_000
    assert 0 < sum(each.breaks is not None for each in others) <= 200


def test_a_deep_reply_to_a_recursive_schema_is_decided_or_given_up_on():
    def nested(leaf):
        for _ in range(25):
            leaf = {"left": leaf, "right": 1, "op": "/"}
        return {"expr": leaf}

    assert Oracle(CALCULATOR).valid(nested(1))
    with pytest.raises(Undecidable):
        Oracle(CALCULATOR).valid(nested("x"))


@pytest.mark.parametrize("dialect", [5, [], {}])
def test_a_dialect_that_is_no_name_is_a_fault_of_the_schema(dialect):
    assert "$schema" in schema_fault({"$schema": dialect})
