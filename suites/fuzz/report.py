"""The fuzzer's figures in the reports."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from enginegate.judge.verdict import Judgement
from enginegate.model.cases import Json
from enginegate.report.sections import HtmlPart, Section
from enginegate.report.wording import counted, some
from enginegate.store.run import CAUSES

from . import SUITE
from .figures import Fuzzed


def _line(each: Fuzzed) -> str:
    seeds = some(list(map(str, each.seeds)), 3)
    line = f"Fuzzed {each.engine} in {some(each.formats, 3)}: {counted(each.inputs, 'input')}"
    line += f", seed {seeds}"
    if each.changed:
        line += f", {each.reached:,} of {counted(each.changed, 'changed line')} reached"
    if len(each.parts) > 1:
        shares = (f"{part} {own * 100 // every}%" for part, (own, every) in each.parts.items())
        line += f" ({', '.join(shares)})"
    return line + "."


def _lines(judgement: Judgement) -> Iterator[str]:
    yield from map(_line, judgement.figures[SUITE])
    if any(each.suite == SUITE for each in judgement.findings):
        yield f"Each cause has a case file and a bug report in the run's folder `{CAUSES}`."


class FuzzSection(Section):
    def brief(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return [lines] if (lines := list(_lines(judgement))) else []

    terminal = markdown = brief

    def html(self, judgement: Judgement) -> HtmlPart | None:
        every = judgement.figures[SUITE]
        return self.render(SUITE, "Fuzzing", every=every) if every else None

    def summary(self, judgement: Judgement) -> Json:
        figures = {
            each.engine: {
                "formats": each.formats,
                "seeds": each.seeds,
                "inputs": each.inputs,
                "changed_lines": each.changed,
                "reached": each.reached,
                "parts": {
                    part: {"reached": own, "changed_lines": every}
                    for part, (own, every) in each.parts.items()
                },
                "not_reached": each.missed,
                "changed_lines_in_other_files": each.elsewhere,
            }
            for each in judgement.figures[SUITE]
        }
        return {SUITE: figures} if figures else {}

    def export(self, judgement: Judgement, folder: Path) -> None:
        if any(each.check.suite == SUITE for each in judgement.graded):
            from . import case_files

            case_files.write(judgement, folder / CAUSES)


SECTION = FuzzSection()
