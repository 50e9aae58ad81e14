"""`junit.xml`: a test for each finding, and one for each check that found nothing to fail."""

from xml.etree import ElementTree

from enginegate.judge.verdict import Judgement
from enginegate.report import terminal, wording
from enginegate.util.text import one_line


def render(judgement: Judgement) -> str:
    suite = ElementTree.Element("testsuite", name=one_line(wording.subject(judgement)))

    def add(group: str, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=one_line(name))
        if outcome:
            ElementTree.SubElement(case, outcome, message=one_line(message)).text = text

    troubled = set()
    for finding in judgement.findings:
        lines = "\n".join(map(one_line, terminal.finding_lines(finding)))
        known = "skipped" if finding.change in ("regressed", "still-failing") else ""
        message = f"{wording.change_word(finding)}: {finding.title}"
        add(finding.suite, finding.id, "failure" if finding.fails else known, message, lines)
        troubled |= {id(each.graded) for each in finding.occurrences if finding.fails}
    for error in judgement.errors:
        lines = "\n".join(map(one_line, terminal.error_lines(error)))
        add("error", f"{error.engine}: {error.cause}", "error", error.cause, lines)
    for gap in (gap for gap in judgement.gaps if gap.blocking):
        add("inconclusive", gap.reason, "error", wording.some(gap.places))
    for graded in judgement.graded:
        if id(graded) not in troubled and not graded.problems:
            judged = any(result.status != "unjudged" for result in graded.results.values())
            name = f"{graded.check.name}[{graded.deployment.label}]"
            add(graded.check.suite, name, "" if judged else "skipped", "Nothing could be judged.")

    counted = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    root = ElementTree.Element("testsuites", suite.attrib | {"name": "enginegate"})
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
