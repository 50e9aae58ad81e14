"""Line coverage for the fuzzer, in a file that the harness and every server process share.

Each line has `SLOTS` bytes: one for its statement, and the others for the later operands of `and`
and `or`, which show that a part of a condition held.
"""

import ast
import builtins
import importlib.util
import json
import mmap
import re
from pathlib import Path
from typing import Any

COVERAGE_VARIABLE = "ENGINEGATE_COVERAGE"
PATTERN, SOURCES, HITS = "coverage-pattern.txt", "coverage-sources.json", "coverage-hits"
SLOTS = 4
_NAME = "_enginegate_hits"


def is_counted(node: ast.AST) -> bool:
    """Whether a node is a statement, and no docstring."""
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, ast.stmt) and not docstring


def _placed(text: str, beside: ast.AST) -> Any:
    statement = ast.parse(text).body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, beside)
    return statement


class _CounterPlacer(ast.NodeTransformer):
    def __init__(self, offset: int) -> None:
        self.offset, self.depth = offset, 0

    def visit(self, node: ast.AST) -> Any:
        function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        self.depth += function
        self.generic_visit(node)
        self.depth -= function
        if self.depth and isinstance(node, ast.BoolOp):
            node.values[1:] = [self.operand(*each) for each in enumerate(node.values[1:])]
        elif self.depth and isinstance(node, ast.stmt) and is_counted(node):
            return [_placed(f"{_NAME}[{self.offset + SLOTS * node.lineno}] = 1", node), node]
        return node

    def operand(self, number: int, node: ast.expr) -> ast.expr:
        slot = self.offset + SLOTS * node.lineno + 1 + number % (SLOTS - 1)
        hit = _placed(f"{_NAME}.__setitem__({slot}, 1)", node).value
        return ast.copy_location(ast.BoolOp(ast.Or(), [hit, node]), node)


class LineCounters:
    """Counts in the files that match the scratch folder's pattern, if it has one."""

    def __init__(self, scratch: Path, package: str) -> None:
        self.offsets: dict[str, int] = {}
        spec = (scratch / PATTERN).exists() and importlib.util.find_spec(package)
        if not (spec and spec.submodule_search_locations):
            return
        folder, size, sources = Path(spec.submodule_search_locations[0]), SLOTS, {}
        pattern = re.compile((scratch / PATTERN).read_text())
        for path in sorted(folder.rglob("*.py")):
            if pattern.match(name := path.relative_to(folder.parent).as_posix()):
                self.offsets[name], sources[name] = size, path.read_text(errors="replace")
                size += SLOTS * (sources[name].count("\n") + 2)
        (scratch / SOURCES).write_text(json.dumps({"offsets": self.offsets, "sources": sources}))
        with (scratch / HITS).open("w+b") as file:
            file.truncate(size)
            setattr(builtins, _NAME, mmap.mmap(file.fileno(), size))

    def added_to(self, tree: ast.Module, name: str) -> Any:
        return _CounterPlacer(self.offsets[name]).visit(tree) if name in self.offsets else tree
