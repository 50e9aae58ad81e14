"""What the contract suite finds between real releases, with no help."""

import pytest
from commands import gate

from enginegate.config.case_file import read_cases

pytestmark = pytest.mark.acceptance
CONTRACT = ("--suite", "contract", "--no-remedy")
QWEN = ("--format", "qwen3_coder")
RUST = "VLLM_USE_RUST_FRONTEND=1"
# For each reported fault: a release and format that have it, and how the suites find it there.
REPORTED = [
    ("0.25.0", "qwen3_coder", "limits", "contract.http-5xx.max_tokens"),
    (
        "0.35.0",
        "qwen3_coder",
        "markup-under-*",
        "formats.loose-replies.markup-under-tool-choice-none",
    ),
    (
        "0.35.0",
        "gemma4",
        "text-before-reasoning",
        "contract.text-before-reasoning.invalid-admitted",
    ),
    ("0.35.0", "glm45", "one-call", "formats.shapes.one-call.valid-refused"),
    ("0.35.0", "gemma4", "untyped-values", "formats.loose-replies.untyped-values.value-altered"),
    (
        "0.35.0",
        "gemma4",
        "text-after-a-call",
        "formats.loose-replies.text-after-a-call.content-altered",
    ),
]


def test_deepseek_v4_starts_to_think_and_input_tokens_change_their_meaning(tmp_path):
    outcome = gate(tmp_path, "diff", "0.25.0", "0.30.0", "--format", "deepseek_v4", *CONTRACT)
    found = outcome.expect(1).findings()
    assert "was off, and is now on" in found["contract.thinking"]["title"]
    tokens = found["contract.reply.usage.input_tokens"]["title"]
    assert "(the whole prompt)" in tokens
    assert tokens.endswith("(messages)")


def test_the_thinking_default_has_a_remedy_and_a_first_bad_release(tmp_path):
    only = ("--format", "deepseek_v4", "--suite", "contract", "--case", "defaults")
    found = gate(tmp_path, "diff", "0.25.0", "0.30.0", *only).expect(1).findings()
    assert found["contract.thinking"]["remedy"]["args"][0] == "--default-chat-template-kwargs"
    outcome = gate(tmp_path, "bisect", "0.25.0", "0.28.0", *only, "--finding", "contract.thinking")
    assert outcome.expect(1).summary["first_bad"] in (
        "0.25.1",
        "0.26.0",
        "0.27.0",
        "0.27.1",
        "0.28.0",
    )


def test_0_35_moves_a_late_system_message_applies_a_penalty_and_drops_a_usage_field(tmp_path):
    found = gate(tmp_path, "diff", "0.30.0", "0.35.0", *QWEN, *CONTRACT).expect(1).findings()
    assert "(messages)" in found["contract.prompt.late-system"]["title"]
    assert "was 0, and is now 1.5" in found["contract.sampling.presence_penalty"]["title"]
    assert "is gone" in found["contract.reply.usage.prompt_tokens_details"]["title"]


@pytest.mark.parametrize("options", [(), ("--env", RUST)], ids=["python", "rust"])
def test_0_35_equals_itself_five_times(tmp_path, options):
    for _ in range(5):
        outcome = gate(tmp_path, "diff", "0.35.0", "0.35.0", *QWEN, *CONTRACT, "--fresh", *options)
        summary = outcome.expect(0).summary
        assert [
            each["id"] for each in summary["findings"] if each["change"] != "still-failing"
        ] == []
        assert list(summary["changed_defaults"].values()) == [[]]


def test_the_rust_front_end_is_a_side_of_a_diff(tmp_path):
    outcome = gate(tmp_path, "diff", "0.35.0", "0.35.0", *QWEN, *CONTRACT, "--candidate-env", RUST)
    assert "contract.route.v1.messages" in outcome.expect(1).findings()
    assert outcome.summary["errors"] == []


@pytest.mark.parametrize(("release", "format", "case", "id"), REPORTED)
def test_the_suites_find_each_reported_fault(tmp_path, release, format, case, id):
    outcome = gate(tmp_path, "check", release, "--format", format, "--case", case).expect(1)
    assert [each["id"] for each in outcome.summary["findings"] if each["id"].startswith(id)]


@pytest.mark.parametrize("release", ["0.25.0", "0.30.0", "0.35.0"])
def test_each_reported_case_fails_on_exactly_its_releases(tmp_path, shared, release):
    path = shared / "cases/reported.yaml"
    outcome = gate(tmp_path, "check", release, "--cases", path).expect(1)
    failed = {case for finding in outcome.summary["findings"] for case in finding["cases"]}
    assert failed == {case.id for case in read_cases(path) if release in case.fails_on}
