"""The commands that a shell script would run, found without running anything.

A condition is followed where the script itself decides it. Otherwise every branch is read, and
what a branch assigns is unknown.
"""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from enginegate.parsing.shell_conditions import Status, decide, opposite
from enginegate.parsing.shell_words import ShellScope, source
from enginegate.util.errors import UsageError

DEEPEST = 8
MOST_STATEMENTS = 50_000
_ASSIGN_INPUT = ("read", "mapfile", "readarray", "getopts")


class Command(NamedTuple):
    words: list[str]
    env: dict[str, str]
    where: str
    folder: str
    """Where `cd` has led."""
    written: frozenset[str]
    """The files that the script has written."""


class Script:
    def __init__(
        self, scope: ShellScope, env: Mapping[str, str], read: Callable[[str], str | None]
    ) -> None:
        """`read` returns the text of a file that the script sources, if that can be had."""
        self.commands: list[Command] = []
        self._scope, self._read = scope, read
        scope.variables |= {name: [value] for name, value in env.items()}
        self._exported, self._export_all = set(env), False
        self._functions: dict[str, Node] = {}
        self._doubts = self._depth = self._statements = 0
        self._ended = False
        """An `exec` has ended the script, or a `return` the function."""
        self._locals: list[dict[str, list[str] | None]] = []
        """For each running function, the outer values of its local variables."""
        self._folder = ""
        self._written: set[str] = set()

    def run(self, text: str) -> "Script":
        # The parser takes a comment in backticks to run to the end of its line.
        text = re.sub(r"`#[^`\n]*`", "", text)
        root = Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node
        if wrong := _first_error(root):
            raise UsageError(
                f"{self._scope.where(wrong)}: cannot be read as a shell script. "
                "Check the quotes and brackets here."
            )
        self._each(root.named_children)
        return self

    def _each(self, nodes: Iterable[Node], taken: Status = True) -> Status:
        status: Status = True
        self._doubts += taken is None
        for node in nodes if taken is not False else ():
            if not self._ended and node.type != "comment":
                status = self._statement(node)
        self._doubts -= taken is None
        return status

    def _statement(self, node: Node) -> Status:
        self._statements += 1
        if self._statements > MOST_STATEMENTS:
            raise UsageError(f"{self._scope.where(node)}: the script is too long. Give a part.")
        children = node.named_children
        if node.type == "redirected_statement":
            self._note_written(children[1:])
        match node.type:
            case "command":
                return self._command(node, [])
            case "redirected_statement" if children[0].type == "command":
                # The parser takes the words after `> log` for more files.
                files = (each.children_by_field_name("destination")[1:] for each in children[1:])
                return self._command(children[0], [word for each in files for word in each])
            case "variable_assignment":
                self._assign(node)
            case "declaration_command":
                if self._locals and re.match(r"(local|declare|typeset)\b(?! +-\w*g)", source(node)):
                    for name in (source(each).partition("=")[0] for each in children):
                        self._locals[-1].setdefault(name, self._scope.variables.get(name))
                self._each(each for each in children if each.type == "variable_assignment")
                if re.match(r"export|\w+ +-\w*x", source(node)):
                    self._exported |= {source(each).partition("=")[0] for each in children}
            case "unset_command":
                for name in map(source, children):
                    self._scope.variables.pop(name, None)
            case "function_definition":
                self._functions[source(children[0])] = children[1]
            case "list":
                return self._list(node)
            case "test_command":
                return None if source(node).startswith("((") else decide(node, self._scope)
            case "compound_statement" if source(node).startswith("(("):
                return None
            case "subshell":
                outside = dict(self._scope.variables), set(self._exported), self._folder
                status = self._each(children)
                self._scope.variables, self._exported, self._folder = outside
                self._ended = False
                return status
            case "negated_command":
                return opposite(self._each(children))
            case "if_statement":
                self._if(node.children)
            case "case_statement":
                self._case(children[0], [each for each in children if each.type == "case_item"])
            case "while_statement" | "for_statement" | "c_style_for_statement":
                self._loop(node)
            case _:
                return self._each(children)
        return True

    def _note_written(self, redirects: Iterable[Node]) -> None:
        for each in redirects:
            self._note_written(e for e in each.named_children if e.type == "file_redirect")
            if ">" in source(each) and (file := each.child_by_field_name("destination")):
                self._written.add(self._path(self._scope.value(file)))

    def _path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self._folder, name))

    def _assign(self, node: Node) -> None:
        scope, value = self._scope, node.child_by_field_name("value")
        name, element, _ = source(node.children[0]).partition("[")
        old, appends = scope.variables.get(name, []), node.children[1].type == "+="
        if value and value.type == "array":
            new = old * appends + scope.fields(value.named_children)
        else:
            new = ["".join(old[:1] * appends) + (scope.value(value) if value else "")]
        if element or (self._doubts and new != old):
            new = [scope.at_run_time(node, f"${name}")]
        scope.variables[name] = new
        if self._export_all:
            self._exported.add(name)

    def _command(self, node: Node, more: Sequence[Node]) -> Status:
        scope, parts = self._scope, node.named_children
        named = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        name, *rest = words = scope.fields([*named, *more]) or [""]
        if name == "set":
            self._export_all = "-a" in rest or "allexport" in rest or self._export_all
            scope.arguments = rest[rest.index("--") + 1 :] if "--" in rest else scope.arguments
        elif name == "shift":
            scope.arguments = scope.arguments[int(rest[0]) if "".join(rest).isdecimal() else 1 :]
        elif name in ("false", "true") or (name == "getopts" and not scope.arguments):
            return name == "true"
        elif name in _ASSIGN_INPUT or (name == "printf" and rest[:1] == ["-v"]):
            for variable in filter(str.isidentifier, rest):
                scope.variables[variable] = [scope.at_run_time(node, f"${variable}")]
        elif name == "cd" and rest:
            # An unknown start is nearly always the script's own folder.
            known = rest[-1].partition("/")[2] if scope.unknowns.within(rest[-1]) else rest[-1]
            self._folder = self._path(known)
        elif name == "return":
            self._ended = not self._doubts
            self._doubts += bool(self._doubts and self._locals)  # until the function ends
        elif name in (*self._functions, "eval", "source", ".") and self._depth < DEEPEST:
            self._call(name, rest)
        else:
            env = {n: " ".join(v) for n, v in scope.variables.items() if n in self._exported}
            for each in (each for each in parts if each.type == "variable_assignment"):
                value = each.child_by_field_name("value")
                env[source(each.children[0])] = scope.value(value) if value else ""
            written = frozenset(self._written)
            self.commands.append(Command(words, env, scope.where(node), self._folder, written))
            self._ended = name == "exec" and bool(rest) and not self._doubts
        return None

    def _call(self, name: str, arguments: list[str]) -> None:
        scope = self._scope
        before = scope.arguments, scope.file, scope.first_line
        self._depth += 1
        if name in self._functions:
            scope.arguments = arguments
            doubts = self._doubts
            self._locals.append({})
            self._statement(self._functions[name])
            for variable, outer in self._locals.pop().items():
                scope.variables.pop(variable, None)
                scope.variables |= {} if outer is None else {variable: outer}
            self._doubts = doubts
        elif name == "eval":
            self.run(" ".join(arguments))
        elif arguments and (text := self._read(arguments[0])) is not None:
            scope.file, scope.first_line = arguments[0], 1
            self.run(text)
        self._ended &= bool(self.commands) and self.commands[-1].words[0] == "exec"
        self._depth -= 1
        scope.arguments, scope.file, scope.first_line = before

    def _list(self, node: Node) -> Status:
        left, joint, right = (each for each in node.children if each.type != "comment")
        status = self._statement(left)
        if joint.type == "||":
            then = self._each([right], opposite(status))
            return then if status is False else status or then or None
        # In `a && b && server`, the server starts only if the rest has succeeded.
        inner = node.parent is not None and node.parent.type == "list"
        certain = inner and left.type != "test_command"
        then = self._each([right], True if status is None and certain else status)
        return then if status else False if False in (status, then) else None

    def _if(self, parts: Sequence[Node]) -> None:
        then = next(number for number, each in enumerate(parts) if each.type == "then")
        status = self._each(each for each in parts[:then] if each.is_named)
        rest = [each for each in parts[then:] if each.is_named]
        others = [each for each in rest if each.type in ("elif_clause", "else_clause")]
        self._each((each for each in rest if each not in others), status)
        if others and status is not True:
            self._doubts += status is None
            if others[0].type == "elif_clause":
                self._if([*others[0].children, *others[1:]])
            else:
                self._each(others[0].named_children)
            self._doubts -= status is None

    def _case(self, subject: Node, items: Sequence[Node]) -> None:
        value = self._known(subject)
        for item in items:
            patterns = item.children_by_field_name("value")
            body = [each for each in item.named_children if each not in patterns]
            if value is None:
                self._each(body, None)
            elif any(fnmatch.fnmatchcase(value, self._scope.value(each)) for each in patterns):
                self._each(body)
                return

    def _loop(self, node: Node) -> None:
        if variable := node.child_by_field_name("variable"):
            name = source(variable)
            self._scope.variables[name] = [self._scope.at_run_time(node, f"${name}")]
        status = self._each(e for e in node.children_by_field_name("condition") if e.is_named)
        never = status is False and node.children[0].type == "while"
        self._each(node.children_by_field_name("body"), False if never else None)

    def _known(self, node: Node) -> str | None:
        return self._scope.unknowns.if_known(self._scope.value(node))


def _first_error(node: Node) -> Node | None:
    """The parser also stumbles on a brace in a variable's default, which is read all the same."""
    if node.is_error or node.is_missing:
        return node
    inner = (each for each in node.children if each.has_error and each.type != "expansion")
    return next(filter(None, map(_first_error, inner)), None)
