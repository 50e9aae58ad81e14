"""Renders an untrusted chat template, as transformers does. This runs as a process of its own.

Standard input has the template and a list of variables. Standard output gets a result for each.
"""

import datetime
import json
import resource
import sys
from typing import Any, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

MOST_MEMORY = 1 << 30
LONGEST_PROMPT = 200_000


class GenerationTag(Extension):
    """`{% generation %}` marks text for training, and writes nothing itself."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    source, listed = json.load(sys.stdin)
    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, GenerationTag]
    )
    environment.filters |= {"tojson": _tojson, "from_json": json.loads}
    environment.globals["raise_exception"] = _raise
    environment.globals["strftime_now"] = datetime.date(2025, 1, 1).strftime
    try:
        template = environment.from_string(source)
    except TemplateSyntaxError as error:
        json.dump({"line": error.lineno, "error": error.message}, sys.stdout)
        return
    results = []
    for variables in listed:
        try:
            results.append({"text": template.render(**variables)[-LONGEST_PROMPT:]})
        except Exception as error:  # a template may refuse any one conversation
            results.append({"error": f"{type(error).__name__}: {error}"[:300]})
    json.dump({"results": results}, sys.stdout)


if __name__ == "__main__":
    main()
