"""Which of a fork's changed files ran: a file counts once one of its changed statements has."""

import ast
import builtins
import functools
import json
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from .line_counters import LineCounters

CHANGES = "changes.json"
EXECUTED = "executed.txt"
WITNESS = "_enginegate_ran"


class _Instrumenter(ast.NodeTransformer):
    """Puts a call before each changed statement inside a function."""

    def __init__(self, name: str, lines: Sequence[int]) -> None:
        self.call, self.lines, self.depth, self.placed = f"{WITNESS}({name!r})", set(lines), 0, 0

    def visit(self, node: ast.AST) -> Any:
        function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        self.depth += function
        self.generic_visit(node)
        self.depth -= function
        if not (isinstance(node, ast.stmt) and self.depth):
            return node
        own = self.lines.intersection(range(node.lineno, (node.end_lineno or node.lineno) + 1))
        docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        self.lines -= own  # they belong to the innermost statement
        if not own or docstring:
            return node
        self.placed += 1
        return [self.witness(node), node]

    def witness(self, beside: ast.stmt) -> ast.stmt:
        statement = ast.parse(self.call).body[0]
        for part in ast.walk(statement):
            ast.copy_location(part, beside)
        return statement


def install(scratch: Path, package: str) -> None:
    changes: dict[str, list[int]] = json.loads((scratch / CHANGES).read_bytes())
    counters = LineCounters(scratch, package)
    if not (changes or counters.offsets):
        return
    usual = SourceFileLoader.get_code

    @functools.cache
    def ran(name: str) -> None:
        with (scratch / EXECUTED).open("a") as file:
            file.write(name + "\n")

    def get_code(loader: Any, module: str) -> Any:
        stem = module.replace(".", "/")
        name = f"{stem}/__init__.py" if loader.path.endswith("__init__.py") else f"{stem}.py"
        if name not in changes and name not in counters.offsets:
            return usual(loader, module)
        tree = counters.added_to(ast.parse(loader.get_data(loader.path), loader.path), name)
        if name in changes:
            instrumenter = _Instrumenter(name, changes[name])
            tree = instrumenter.visit(tree)
            if not instrumenter.placed:
                ran(name)  # its changes are all outside functions, so importing runs them
        return compile(tree, loader.path, "exec", dont_inherit=True)

    setattr(builtins, WITNESS, ran)
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
