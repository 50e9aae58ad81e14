"""The fuzzer on a real release, with a fault planted in its parser."""

import json
import os
import signal
import subprocess

import forking
import pytest
from commands import ENGINEGATE, Outcome, gate, run

from enginegate.config import direct
from enginegate.engines import builds

pytestmark = pytest.mark.engine
PARSER = "vllm/tool_parsers/hermes_tool_parser.py"
LOSES_TEXT_BEFORE_TWO_CALLS = (
    PARSER,
    "content=content if content else None",
    "content=content if content and len(tool_calls) < 2 else None",
)


def test_a_fault_behind_three_conditions_is_found_and_ctrl_c_keeps_it(tmp_path):
    patch = forking.patch(tmp_path / "fault.patch", "0.31.0", LOSES_TEXT_BEFORE_TWO_CALLS)
    options = ["--format", "hermes", "--no-reasoning", "--minutes", "20", "--seed", "1", "--fresh"]
    command = [*ENGINEGATE, "fuzz", "0.31.0", "0.31.0", "--candidate-patch", patch, *options]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    text = ""
    with subprocess.Popen(
        [*command, "--out", "out"], cwd=tmp_path, start_new_session=True, **piped
    ) as fuzzer:
        for line in fuzzer.stdout:
            if "fuzzing found" in line and "fuzzing found" not in text:
                os.killpg(fuzzer.pid, signal.SIGINT)  # as a terminal does
            text += line
    outcome = Outcome(fuzzer.returncode, text, tmp_path / "out").expect(1)
    found = outcome.findings("regressed")["fuzz.2-calls+call+text-before.wrong-reply"]
    (figures,) = outcome.summary["fuzz"].values()
    assert figures["reached"] == figures["changed_lines"] == 1
    assert figures["parts"] == {"parsers": {"reached": 1, "changed_lines": 1}}
    assert "Fuzzing was interrupted." in [each["reason"] for each in outcome.summary["not_judged"]]
    assert " --case server=fuzz," in found["reproduce"]

    folder = outcome.out / "fuzz/2-calls+call+text-before.wrong-reply"
    cases = ("--cases", folder / "case.yaml", "--no-remedy", "-n", "1")
    gate(tmp_path, "diff", "0.31.0", "0.31.0", "--candidate-patch", patch, *cases, out="b").expect(
        1
    )

    build = builds.prepare(direct.engine("0.31.0", direct.Settings(patch=[str(patch)])))
    alone = run([build.python, "-P", folder / "reproduce.py"], tmp_path, env=os.environ | build.env)
    printed = json.loads(alone.expect(0).text.splitlines()[-1])
    assert (printed["content"], len(printed["calls"])) == (None, 2)
