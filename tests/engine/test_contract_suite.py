"""The contract suite, and the expectations of case files that rest on the same facts."""

import forking
import pytest
from commands import gate

pytestmark = pytest.mark.engine
CASES = """\
cases:
  - id: holds
    server: &server {generation_config: {temperature: 0.25}}
    path: /v1/completions
    request: {prompt: Count., top_k: 7}
    wants: [{raw: Six.}]
    expect:
      prompt: {equals: Count.}
      sampling: {temperature: 0.25, top_k: 7}
      raw: {choices.0.finish_reason: stop, no_such_field: $absent}
  - id: other-sampling
    server: *server
    wants: [{text: Six.}]
    expect: {sampling: {temperature: 1}}
  - id: other-prompt
    server: *server
    api: messages
    messages: [{role: user, content: Hi}, {role: system, content: Later.}]
    wants: [{text: Six.}]
    expect: {prompt: {lacks: "Later.<|im_end|>\\n<|im_start|>assistant"}}
"""


def test_a_default_that_starts_to_apply_is_named_and_has_a_remedy(tmp_path):
    only = ("--format", "hermes", "--suite", "contract", "--case", "generation-config")
    found = gate(tmp_path, "diff", "0.30.0", "0.31.0", *only).expect(1).findings("regressed")
    assert list(found) == [
        f"contract.sampling.{each}_penalty" for each in ("frequency", "presence")
    ]
    finding = found["contract.sampling.presence_penalty"]
    assert "was 0, and is now 1.5 (all APIs)" in finding["title"]
    both = '{"frequency_penalty": 0, "presence_penalty": 0}'  # the flag can be given only once
    assert finding["remedy"]["args"] == ["--override-generation-config", both]


def test_a_case_file_can_expect_what_the_model_gets(tmp_path, write):
    cases = ("--format", "hermes", "--cases", write("cases.yaml", CASES))
    outcome = gate(tmp_path, "check", "0.31.0", *cases).expect(1)
    assert set(outcome.findings()) == {
        "cases.other-sampling.sampling-altered",
        "cases.other-prompt.prompt-altered",
    }
    assert outcome.summary["not_judged"] == []


def test_a_patched_build_does_not_get_its_release_s_cached_openapi_document(tmp_path):
    field = "    return_prompt_text: bool | None = Field("
    edit = (
        "vllm/entrypoints/openai/chat_completion/protocol.py",
        field,
        f"    novel: int = 0\n{field}",
    )
    patch = forking.patch(tmp_path / "field.patch", "0.31.0", edit)
    only = ("--format", "hermes", "--suite", "contract", "--case", "fields", "-n", "1")
    outcome = gate(tmp_path, "diff", "0.31.0", "0.31.0", "--candidate-patch", patch, *only)
    (finding,) = outcome.expect(0).summary["findings"]
    assert finding["title"] == "New request fields: novel"
