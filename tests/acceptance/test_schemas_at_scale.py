"""Public schemas and real tools, and a model's real tokenizer and template."""

import json
import shutil

import pytest
from commands import gate

from enginegate import formats
from enginegate.engines import weights

pytestmark = pytest.mark.acceptance
FIVE = formats.defaults()[:5]
TEMPLATES = {"kimi_k2": "Kimi-K2-Thinking", "qwen3_coder": "Qwen3.5-4B", "glm47": "GLM-4.7-Flash"}
PLUGIN = """
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.hermes_tool_parser import Hermes2ProToolParser


class Untagged(Hermes2ProToolParser):
    structural_tag_model = None


ToolParserManager.register_module(name="untagged", module=Untagged)
"""


@pytest.mark.parametrize(
    ("data", "least"), [("github-mcp-server", 117), ("json-schema-test-suite", 280)]
)
def test_a_body_of_schemas_runs_through_five_formats(tmp_path, shared, data, least):
    options = ("--suite", "tools", "--tools", shared / "data" / data, "--format", ",".join(FIVE))
    summary = gate(tmp_path, "check", "0.35.0", *options).summary
    assert summary["errors"] == []
    assert all(len(summary["tables"][f"0.35.0-{name}"]["tools"]) >= least for name in FIVE)


@pytest.mark.parametrize(
    ("engine", "name"), [*(("0.35.0", name) for name in TEMPLATES), ("sglang:1.0.1", "qwen3_coder")]
)
def test_controls_pass_with_a_real_tokenizer_and_the_vendors_template(
    tmp_path, shared, small_model, engine, name
):
    folder, format = tmp_path / "my model", formats.get(name)
    shutil.copytree(
        weights.fetch(small_model), folder, ignore=shutil.ignore_patterns("*.safetensors")
    )
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    like, size = tokenizer["added_tokens"][0], len(tokenizer["model"]["vocab"])
    added = {
        size + n: like | {"id": size + n, "content": marker, "special": False}
        for n, marker in enumerate(format.markers)
    }
    tokenizer["added_tokens"] += added.values()
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    for id, token in added.items():
        config["added_tokens_decoder"][id] = {k: v for k, v in token.items() if k != "id"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    template = shared / "data/chat-templates/ik-llama-cpp" / f"{TEMPLATES[name]}.jinja"
    own = ("--format", name, "--tokenizer", folder, "--chat-template", template)
    outcome = gate(tmp_path, "check", engine, "--suite", "enforcement", *own).expect(0)
    assert (outcome.findings(), outcome.summary["not_judged"]) == ({}, [])


def test_a_users_own_parser_is_what_is_judged(tmp_path, write):
    own = (
        "--format",
        "hermes",
        "--parser",
        "untagged",
        "--parser-plugin",
        write("mine.py", PLUGIN),
    )
    square = ("--suite", "enforcement", "--case", "auto-strict-true", "--no-reasoning")
    outcome = gate(tmp_path, "check", "0.35.0", *own, *square).expect(1)
    assert list(outcome.findings()) == ["enforcement.no-grammar"]
