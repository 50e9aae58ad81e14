"""`enginegate shrink`, on a real release."""

import json

import pytest
from commands import ENGINEGATE, gate, run

from enginegate.config.case_file import read_cases

pytestmark = pytest.mark.engine


def test_a_tool_with_thirty_properties_shrinks_to_the_one_that_matters(tmp_path, write):
    properties = {f"p{n}": {"type": "string", "description": "Filler."} for n in range(30)}
    properties["p17"] |= {"maxLength": 40}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    tools = write("tools.json", json.dumps([{"name": "big", "parameters": schema, "strict": True}]))
    own = (
        "--format",
        "hermes",
        "--suite",
        "tools",
        "--tools",
        tools,
        "--args",
        "--stream-interval 2",
    )
    gate(tmp_path, "check", "0.35.0", *own).expect(1)
    run([*ENGINEGATE, "shrink", "out"], tmp_path).expect(0)
    (case,) = read_cases(tmp_path / "out/shrunk/case.yaml")
    assert case.tools[0].parameters["properties"] == {"p17": {"type": "string", "maxLength": 40}}
    report = (tmp_path / "out/shrunk/bug-report.md").read_text()
    assert ("vllm 0.35.0, xgrammar" in report, "--stream-interval" in report) == (True, False)
    gate(tmp_path, "check", "0.35.0", "--cases", "out/shrunk/case.yaml", out="again").expect(1)
