"""A script that shows a fault with the engine's own parser or grammar, and none of our code.

A script is kept only if running it gives what the server gave.
"""

import contextlib
import json
import pprint
import re
from collections.abc import Callable, Iterator
from typing import Any

import jinja2

from enginegate import adapters, formats
from enginegate.model.apis import chat
from enginegate.model.cell import Cell
from enginegate.model.records import Observation, Reproduction, Trace
from enginegate.model.reply import Reply, ToolCall
from enginegate.util.files import bundled

from . import rules
from .inputs import FuzzAbout
from .symptoms import WRONG_REPLY

CONSTRUCTORS = {"structural_tag": "from_structural_tag", "json": "from_json_schema"}
OF_GRAMMARS = {"valid-refused", "invalid-admitted"}


def reproduction(
    observation: Observation, cell: Cell, run: Callable[[str], str | None]
) -> Reproduction | None:
    shows, trace = set(FuzzAbout.of(observation.case.about).shows or ()), observation.trace
    if trace and shows & OF_GRAMMARS:
        scripts, agrees = _of_the_grammar(observation, trace, cell), _same_mask
    elif trace and WRONG_REPLY in shows:
        scripts, agrees = _of_the_parsers(observation, trace, cell), _same_reply
    else:
        return None
    for script in scripts:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            last_line = (run(script) or "").strip().rpartition("\n")[2]
            if agrees(json.loads(last_line), observation):
                return Reproduction(script=script, output=last_line)
    return None


def _same_mask(output: Any, observation: Observation) -> bool:
    return output["accepted"] is (observation.refusal is None)


def _same_reply(output: Any, observation: Observation) -> bool:
    own = Reply(
        content=output["content"] or "",
        reasoning=output["reasoning"] or "",
        calls=[ToolCall("", *each) for each in output["calls"]],
        finish_reason=observation.reply.finish_reason,
    )
    return rules.parts(own) == rules.parts(observation.reply)


def _script(name: str, switches: dict[str, Any], **values: Any) -> str:
    """Each of `values` is written as a Python literal, so no text becomes code."""
    template = (bundled("fixtures") / "standalone" / f"{name}.jinja").read_text(encoding="utf-8")
    written = {
        k: pprint.pformat(v, width=88, compact=True, sort_dicts=False) for k, v in values.items()
    }
    return f"{jinja2.Template(template, trim_blocks=True).render(switches | written)}\n"


def _of_the_grammar(observation: Observation, trace: Trace, cell: Cell) -> Iterator[str]:
    case, constraint = observation.case, trace.constraint
    if constructor := CONSTRUCTORS.get(trace.constraint_kind or ""):
        want = case.wants[0].model_copy(update={"reasoning": None})
        choice, format = case.request.get("tool_choice"), formats.of(cell.model)
        ways = adapters.of(cell.engine).spellings(format, want, choice)
        spellings = list(
            dict.fromkeys(t for way in ways for t in ("".join(way), "".join(way).strip()))
        )
        constraint = json.loads(constraint) if isinstance(constraint, str) else constraint
        yield _script(
            "grammar", {"constructor": constructor}, constraint=constraint, spellings=spellings
        )


def _of_the_parsers(observation: Observation, trace: Trace, cell: Cell) -> Iterator[str]:
    case, adapter, format = observation.case, adapters.of(cell.engine), formats.of(cell.model)
    if trace.said is None or cell.model.parser_plugin:
        return
    request = chat.request(case, 0) | {"model": "any", "stream": bool(case.stream)}
    del request["max_tokens"]
    thinks, model = adapter.thinks(cell), adapters.translated(cell).model
    markers = list(dict.fromkeys([*format.markers, *format.special]))
    longest_first = "|".join(map(re.escape, sorted(markers, key=len, reverse=True)))
    # Where a fault needs a certain split, one of these sizes usually has it.
    for size in dict.fromkeys([case.token_bytes or 3, 1, 8, 1000]) if case.stream else [10**6]:
        pieces = re.findall(
            f"{longest_first}|(?:(?!{longest_first}).){{1,{size}}}", trace.said, re.S
        )
        yield _script(
            adapter.project.package,
            {"stream": case.stream, "thinks": thinks},
            request=request,
            deltas=pieces,
            markers=markers,
            parser=adapter.launch.parser_of(model),
            reasoning_parser=adapter.launch.reasoning_parser_of(model) if thinks else None,
            template_kwargs=format.thinking_switch(on=thinks),
        )
