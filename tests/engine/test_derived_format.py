"""A format derived from a template that no engine knows, on a real release."""

import json

from commands import ENGINEGATE, gate, run
from made_up_model import FAULTY_PLUGIN, PLUGIN, TEMPLATE

CASES = ("--suite", "formats", "--case", "type-*", "--case", "*-call*", "--case", "text-before")


def test_a_plugin_passes_with_no_format_and_fails_with_a_planted_fault(tmp_path, write):
    model = ("--parser", "made_up", "--chat-template", write("t.jinja", TEMPLATE))
    check = ("check", "0.35.0", *model, *CASES, "--parser-plugin")
    gate(tmp_path, *check, write("good.py", PLUGIN)).expect(0)
    found = gate(tmp_path, *check, write("bad.py", FAULTY_PLUGIN), out="bad").expect(1).findings()
    assert list(found) == ["formats.types.negative.value-altered"]
    assert "--format" not in found["formats.types.negative.value-altered"]["reproduce"]


def test_the_printed_format_runs_with_no_template_and_is_stored_in_the_run(tmp_path, write):
    derive = ("format", "--parser", "made_up", "--chat-template", write("t.jinja", TEMPLATE))
    printed = run([*ENGINEGATE, *derive], tmp_path)
    lines = (line for line in printed.expect(0).text.splitlines() if not line.startswith("["))
    file = write("f.yaml", "\n".join(lines))
    plugin = ("--parser-plugin", write("good.py", PLUGIN))
    gate(tmp_path, "check", "0.35.0", "--format", file, *plugin, "--case", "one-call").expect(0)
    file.unlink()
    run([*ENGINEGATE, "report", "out"], tmp_path).expect(0)


def test_the_templates_of_three_generations_of_one_parser_pass(tmp_path, write, shared):
    names = ("Nemo-Instruct", "Small-3.2", "Ministral")
    paths = (next(shared.glob(f"data/chat-templates/*/*{name}*.jinja")) for name in names)
    models = [
        {"label": name, "parser": "mistral", "chat_template": str(path), "reasoning": False}
        for name, path in zip(names, paths, strict=True)
    ]
    write("matrix.yaml", json.dumps({"engines": ["0.35.0"], "models": models}))
    assert gate(tmp_path, "run", "--case", "one-call").expect(0).summary["requests"] == 6


def test_a_parser_that_raises_in_a_stream_does_not_stall_the_engine(tmp_path, write):
    raising = PLUGIN.replace(
        "        before, now =", "        raise ValueError\n        before, now ="
    )
    model = ("--parser", "made_up", "--chat-template", write("t.jinja", TEMPLATE))
    case = {"id": "long", "tools": [{"name": "f"}], "stream": True, "token_bytes": 1}
    cases = [
        case | {"wants": [{"text": "word " * 400}], "expect": {"status": 200}},
        case | {"id": "next", "stream": False, "wants": [{"text": "a" * 2000}]},
    ]
    cases[1]["expect"] = {"content": "a" * 2000}
    own = ("--cases", write("c.yaml", json.dumps({"cases": cases})))
    plugin = ("--parser-plugin", write("raising.py", raising))
    outcome = gate(tmp_path, "check", "0.35.0", *model, *plugin, *own).expect(1)
    assert outcome.summary["errors"] == []
    assert [finding["cases"] for finding in outcome.findings().values()] == [["long"]]
