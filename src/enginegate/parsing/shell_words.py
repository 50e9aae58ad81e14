"""Expanding the words of a shell script as bash does. Nothing is executed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from enginegate.parsing.unknown import Unknowns

# While a word is expanded, these mark where it splits, and that a field stays even if it is empty.
_SPLIT, _KEEP = "\0", "\1"
_DEFAULTS = (":-", "-", ":=", "=", ":+", "+", ":?", "?")


def source(node: Node) -> str:
    return (node.text or b"").decode()


def _literal(text: str, *, quoted: bool, split: bool) -> str:
    if split and not quoted:
        text = re.sub(r"(?<!\\)\s", _SPLIT, text)
    return re.sub(r'\\\n|\\([$`"\\])' if quoted else r"\\\n|\\(.)", r"\1", text)


@dataclass
class ShellScope:
    """A shell's variables. Each is a list, since any may be an array."""

    unknowns: Unknowns
    file: str
    first_line: int = 1
    variables: dict[str, list[str]] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)

    def where(self, node: Node) -> str:
        return f"{self.file}:{self.first_line + node.start_point.row}"

    def at_run_time(self, node: Node, written: str | None = None) -> str:
        return self.unknowns.word(written or source(node), self.where(node), at_run_time=True)

    def fields(self, nodes: Sequence[Node]) -> list[str]:
        """Expand a command's words. An unquoted variable splits at whitespace."""
        texts = (self._expand(node, quoted=False) for node in nodes if node.type != "comment")
        return [each.replace(_KEEP, "") for text in texts for each in text.split(_SPLIT) if each]

    def value(self, node: Node) -> str:
        """Expand a word that is not split, such as the value of an assignment."""
        text = self._expand(node, quoted=False, split=False)
        return text.replace(_SPLIT, " ").replace(_KEEP, "")

    def _expand(self, node: Node, *, quoted: bool, split: bool = True) -> str:
        text = source(node)
        match node.type:
            case "raw_string":
                return text if quoted else text[1:-1] + _KEEP
            case "string":
                inner = self._between(node, node.children[0], node.children[-1], quoted=True)
                return inner + _KEEP * (not re.fullmatch(r'"\$(@|\{@\}|\{\w+\[@\]\})"', text))
            case "concatenation" | "command_name":
                return self._between(node, None, None, quoted=quoted, split=split)
            case "simple_expansion" | "expansion":
                return self._variable(node, quoted=quoted, split=split and not quoted)
            case "command_substitution" | "arithmetic_expansion" | "ansi_c_string":
                return self.at_run_time(node)
        return _literal(text, quoted=quoted, split=split)

    def _between(
        self, node: Node, first: Node | None, last: Node | None, *, quoted: bool, split: bool = True
    ) -> str:
        """Expand what lies between two children. The parser leaves whitespace out of its nodes."""
        start = first.end_byte if first else node.start_byte
        end = last.start_byte if last else node.end_byte
        raw, pieces = node.text or b"", []

        def gap(upto: int) -> str:
            text = raw[start - node.start_byte : upto - node.start_byte].decode()
            return _literal(text, quoted=quoted, split=split)

        for child in node.children:
            if start <= child.start_byte < end:
                pieces += [gap(child.start_byte), self._expand(child, quoted=quoted, split=split)]
                start = child.end_byte
        return "".join([*pieces, gap(end)])

    def _lookup(self, name: str) -> list[str] | None:
        if name in ("@", "*"):
            return self.arguments
        if name == "#":
            return [str(len(self.arguments))]
        if name.isdecimal():
            return self.arguments[int(name) - 1 : int(name)] or None
        return self.variables.get(name)

    def _variable(self, node: Node, *, quoted: bool, split: bool) -> str:
        # The parser may count the whitespace before a variable as part of it.
        text = source(node)
        blank, text = text[: len(text) - len(text.lstrip())], text.lstrip()
        found = re.fullmatch(r"\$\{?(\w+|[@*#])(\[[@*]\])?(\}?|:?[-=+?].*)", text, re.DOTALL)
        if not found:
            return blank + self.at_run_time(node)
        name, values = found[1], self._lookup(found[1])
        whole = bool(found[2]) or name in ("@", "*")
        if operator := next((each for each in node.children if each.type in _DEFAULTS), None):
            known = self.unknowns.if_known("".join(values or ()))
            is_set = known is None or (bool(known) if ":" in operator.type else values is not None)
            if operator.type[-1] == "+" and not is_set:
                return blank
            if operator.type[-1] == "+" or (not is_set and operator.type[-1] != "?"):
                other = self._between(node, operator, node.children[-1], quoted=quoted, split=split)
                if operator.type[-1] == "=":
                    self.variables[name] = [other.replace(_SPLIT, " ").replace(_KEEP, "")]
                return blank + other
        if values is None:
            return blank + self.unknowns.word(text, self.where(node))
        values = values if whole else values[:1]
        if split:
            return _SPLIT.join(re.sub(r"\s+", _SPLIT, each) for each in values)
        joint = " " if "*" in (name, *(found[2] or "")) else _SPLIT
        return blank + joint.join(each + _KEEP for each in values)
