"""The statements in which a candidate's source differs from the baseline's."""

import ast
import contextlib
import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from enginegate.inside.line_counters import is_counted

Function = ast.FunctionDef | ast.AsyncFunctionDef
MOST_WORDS = 60
LONGEST_WORD = 24


@dataclass
class ChangedLines:
    statements: dict[str, dict[int, range]] = field(default_factory=dict)
    """By file: the first line of each changed statement, and all of its own lines."""
    literals: set[str] = field(default_factory=set)

    @property
    def words(self) -> list[str]:
        """Strings and numbers to try in inputs. Those of a large change would only be noise."""
        return sorted(self.literals) if len(self.literals) <= MOST_WORDS else []


def _functions(source: str) -> Iterator[tuple[str, Function, list[str]]]:
    def below(node: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
        for each in ast.iter_child_nodes(node):
            if isinstance(each, Function):
                yield prefix + each.name, each
            elif not isinstance(each, ast.expr):
                yield from below(
                    each, f"{each.name}." if isinstance(each, ast.ClassDef) else prefix
                )

    lines = [line.strip() for line in source.split("\n")]
    with contextlib.suppress(SyntaxError):  # written for a newer Python than ours
        for name, node in below(ast.parse(source), ""):
            yield name, node, lines[node.lineno - 1 : node.end_lineno]


def _own_lines(node: ast.stmt) -> range:
    """Of a compound statement, only the lines before its body."""
    body = getattr(node, "body", None) or [case.pattern for case in getattr(node, "cases", ())]
    end = max(body[0].lineno - 1, node.lineno) if body else node.end_lineno or node.lineno
    return range(node.lineno, end + 1)


def compare(before: Mapping[str, str], after: Mapping[str, str]) -> ChangedLines:
    """Compare function by function, so that code that has only moved does not count."""
    old = {
        (file, name): lines
        for file, source in before.items()
        if source != after.get(file)
        for name, _, lines in _functions(source)
    }
    moved, found = {_bare(name): lines for (_, name), lines in old.items()}, ChangedLines()
    for file, source in after.items():
        for name, node, lines in _functions(source) if source != before.get(file) else ():
            earlier = old.get((file, name)) or moved.get(_bare(name), [])
            if earlier != lines:
                _add(found, file, node, {node.lineno + n for n in _changed_indexes(earlier, lines)})
    return found


def _bare(name: str) -> str:
    """What moves to a module of its own often loses its leading underscore."""
    return re.sub(r"\b_(?!_)", "", name)


def _changed_indexes(earlier: list[str], lines: list[str]) -> Iterator[int]:
    """Where code was only deleted, the lines around it stand for the change."""
    code = [n for n, line in enumerate(lines) if line and not line.startswith("#")]
    old = [line for line in earlier if line and not line.startswith("#")]
    matcher = difflib.SequenceMatcher(None, old, [lines[n] for n in code], autojunk=False)
    for how, _, _, start, end in matcher.get_opcodes():
        if how != "equal":
            yield from code[start:end] or code[max(start - 1, 0) : end + 1]


def _add(found: ChangedLines, file: str, function: Function, changed: set[int]) -> None:
    for node in (each for top in filter(is_counted, function.body) for each in ast.walk(top)):
        if isinstance(node, ast.stmt) and is_counted(node):
            if changed.intersection(own := _own_lines(node)):
                found.statements.setdefault(file, {})[node.lineno] = own
        elif isinstance(node, ast.Constant) and node.lineno in changed:
            is_word = type(node.value) in (str, int) and node.value not in (0, 1)
            if is_word and 0 < len(word := str(node.value)) <= LONGEST_WORD and _can_be_said(word):
                found.literals.add(word)


def _can_be_said(word: str) -> bool:
    return bool(word.strip(" ")) and not re.search("[\0\ud800-\udfff]", word)
