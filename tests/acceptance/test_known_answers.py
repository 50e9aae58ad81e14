"""Faults whose releases are known, from the case file and from the built-in suites alone."""

import pytest
from commands import gate

from enginegate.config.case_file import read_cases

pytestmark = pytest.mark.acceptance
RELEASES = ["0.24.0", "0.25.0", "0.28.0", "0.30.0", "0.31.0", "0.35.0"]
# For each known answer: a release that has the fault, and how the suites find it there.
BUILT_IN = {
    "0.24.0": {
        "qwen3_coder": [
            "formats.values.whitespace.value-altered",
            "formats.definition-used-twice.valid-refused",
            "formats.key-order.valid-refused",
            "formats.object-behind-a-reference.value-altered",
        ],
        "hermes": [
            "formats.shapes.cut-short.finish-reason",
            "formats.escape-in-bounded-string.valid-refused",
            "formats.any-of-beside-properties.invalid-admitted",
            "interactions.response-format-beside-a-strict-tool.invalid-admitted",
        ],
        "deepseek_v4": ["formats.shapes.without-wrapper.call-lost"],
    }
}
CASES = (
    "whitespace definition-used-twice key-order object-behind-a-reference cut-short "
    "without-wrapper "
    "escape-in-bounded-string any-of-beside-properties response-format-beside-a-strict-tool"
)


@pytest.mark.parametrize("release", RELEASES)
def test_each_case_fails_on_exactly_its_releases(tmp_path, shared, release):
    path = shared / "cases/known-answers.yaml"
    outcome = gate(tmp_path, "check", release, "--cases", path).expect(1)
    failed = {case for finding in outcome.summary["findings"] for case in finding["cases"]}
    assert failed == {case.id for case in read_cases(path) if release in case.fails_on}
    assert (outcome.summary["errors"], outcome.summary["not_judged"]) == ([], [])


def test_the_built_in_suites_find_those_faults_without_the_file(tmp_path):
    ((release, expected),) = BUILT_IN.items()
    only = [word for case in CASES.split() for word in ("--case", case)]
    found = gate(tmp_path, "check", release, "--format", ",".join(expected), *only).findings()
    for format, ids in expected.items():
        assert [id for id in ids if format not in found.get(id, {}).get("formats", ())] == []


def test_0_35_constrains_glm_and_fixes_two_faults_of_the_other_apis(tmp_path):
    only = ("--case", "api-*", "--case", "auto-strict-unset", "--no-reasoning", "--no-remedy")
    outcome = gate(tmp_path, "diff", "0.31.0", "0.35.0", "--format", "hermes,glm47", *only)
    assert outcome.expect(0).findings("changed")["enforcement.stronger:changed"]["formats"] == [
        "glm47"
    ]
    fixed = outcome.findings("fixed")
    assert fixed["formats.messages.finish-reason:fixed"]["cases"] == ["api-named"]
    assert fixed["formats.responses.call-id-changed:fixed"]["conditions"][0] == "streaming"
