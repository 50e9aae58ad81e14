"""Text from models and users stays text, and users' own text is not published."""

import html.parser
import json
import os
from xml.etree import ElementTree

import pytest
from commands import ENGINEGATE, gate, run
from fake_server import FakeServer, requests_file
from invented import HOSTILE, LAX, STRICT, chat_body, check_plan, diff_plan, judged, saying
from markdown_it import MarkdownIt

from enginegate.model.cases import Call
from enginegate.report import files, markdown, terminal
from enginegate.report.github import actions
from enginegate.report.history import site

CANARY = "canary7731"


def tags(page):
    found, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(tag)
    parser.feed(page)
    return found


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    judgement = judged(folder, check_plan(), None, saying(HOSTILE))
    files.write(judgement, folder)
    site.add([judgement], folder / "site")
    return judgement


def test_in_the_terminal(hostile):
    text = terminal.render(hostile)
    assert "::error::" in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert not any(part in text for part in ("\x1b", "\x00", "##["))


def test_in_html(hostile):
    for path in hostile.run.folder.rglob("*.html"):
        found = tags(path.read_text())
        assert (found.count("script"), "img" in found) == (1, False)
    assert "&lt;script&gt;alert(1)" in (hostile.run.folder / "report.html").read_text()


@pytest.mark.parametrize("name", ["summary.md", "site/issue.md"])
def test_in_markdown(hostile, name):
    text = (hostile.run.folder / name).read_text()
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "&lt;script&gt;alert(1)&lt;/script&gt; ]]&gt; |" in page
    assert not {"script", "img", "a"} & set(tags(page))
    assert "<h3>Where</h3>" in page
    assert "@someone" not in "".join(part.partition("<pre>")[0] for part in page.split("</pre>"))


def test_in_a_markdown_table():
    page = MarkdownIt("commonmark").enable("table").render(markdown.table("ab", [[HOSTILE, "_x_"]]))
    assert tags(page).count("td") == 2
    assert "<td>_x_</td>" in page


def test_in_junit(hostile):
    suite = ElementTree.parse(hostile.run.folder / "junit.xml").find("testsuite")
    assert int(suite.get("failures")) == sum(finding.fails for finding in hostile.findings) > 0
    assert suite.find("*/error").get("message").startswith("<script>alert(1)</script> ]]> |")


def test_in_annotations(hostile):
    lines = "\n".join(actions.annotations(hostile)).splitlines()
    assert len(lines) == len(hostile.errors) + sum(finding.fails for finding in hostile.findings)
    assert all(line.startswith("::error title=") for line in lines)
    assert "%250A::warning::y" in lines[-1]


def test_markdown_stays_within_githubs_limit_and_leaves_no_block_open():
    text = markdown.within_limit(markdown.fenced(["é" * 900] * 5) for _ in range(1000))
    assert len(text.encode()) <= markdown.MOST_BYTES
    assert text.endswith(f"```\n\n{markdown.CUT}\n")


def test_a_workflow_gets_its_summary_annotations_and_verdict(tmp_path):
    judged(tmp_path / "out", diff_plan(), STRICT, LAX)
    paths = {"GITHUB_STEP_SUMMARY": tmp_path / "s.md", "GITHUB_OUTPUT": tmp_path / "o"}
    env = os.environ | paths | {"GITHUB_ACTIONS": "true"}
    text = run([*ENGINEGATE, "report", "out"], tmp_path, env=env).expect(1).text
    assert text.splitlines()[-1].startswith("::error title=enforcement.arguments-unconstrained::")
    assert (tmp_path / "s.md").read_text().startswith("## REGRESSED: 0.30.0 -")
    assert (tmp_path / "o").read_text() == "verdict=regressed\n"


def quoting(folder):
    return {
        str(path.relative_to(folder))
        for path in folder.rglob("*.*")
        if path.is_file() and CANARY.encode() in path.read_bytes()
    }


def test_a_users_own_cases_and_tools_are_published_only_on_request(tmp_path, write):
    schema = {"type": "object", "properties": {CANARY: {"enum": [CANARY]}}, "required": [CANARY]}
    case = {"id": "mine", "messages": [{"role": "user", "content": CANARY}]}
    case |= {"wants": [{"text": CANARY}], "expect": {"content": CANARY}}
    own = {
        "case_files": [write("c.yaml", json.dumps({"cases": [case]}))],
        "tool_files": [write("t.json", json.dumps([{"name": "t", "parameters": schema}]))],
    }
    judged(tmp_path / "out", check_plan(**own), None, saying(f"{CANARY}!"))
    run([*ENGINEGATE, "report", "out"], tmp_path).expect(1)
    run([*ENGINEGATE, "report", "out", "--out", "site"], tmp_path).expect(1)
    assert (tmp_path / "site/issue.md").exists()
    assert quoting(tmp_path / "site") == set()
    assert "report.html" in quoting(tmp_path / "out")
    assert "summary.md" not in quoting(tmp_path / "out")
    run([*ENGINEGATE, "report", "out", "--site", "site", "--with-text"], tmp_path).expect(1)
    assert {"report.html", "issue.md"} <= quoting(tmp_path / "site")


def test_real_traffic_is_not_published(tmp_path):
    path = requests_file(tmp_path / "r.jsonl", 20, user=CANARY)
    path.write_text(
        f'{path.read_text()}{{"messages": [{{"role": "u"}}], "tool_choice": "{CANARY}"}}'
    )
    reply = chat_body(False, calls=[Call(name="set_unit", arguments={"unit": CANARY})])
    with FakeServer(lambda number, body: reply) as server:
        suite = ("--suite", "accuracy", "--requests", path, "--skip-bad-lines")
        suite += ("--extra-body", json.dumps({"prediction": CANARY}))
        gate(tmp_path, "check", server.url, *suite).expect(1)
    run([*ENGINEGATE, "report", "out", "--site", "site"], tmp_path).expect(1)
    assert "report.html" in quoting(tmp_path / "out")
    assert quoting(tmp_path / "site") == set()
    assert "<circle" in (tmp_path / "site/index.html").read_text()
