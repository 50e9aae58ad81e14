"""Telling from a reply which spelling the model said, since there is no trace from inside.

A parser may drop or repair what was said, so the reply's own count of tokens decides.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from enginegate.echo.spellings import EchoSpelling, Group
from enginegate.model.cases import Json, Want
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation
from enginegate.model.reply import UNREADABLE, Reply, events
from enginegate.parsing.config_model import as_list

LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
TEXT_FIELDS = ("content", "reasoning", "reasoning_content", "thinking", "text", "delta")
CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")


class EchoReply(NamedTuple):
    text: str
    """All the text and reasoning of the reply, as it was sent."""
    generated: int | None
    prompt: int | None


def _bodies(exchange: Exchange) -> list[Any]:
    with contextlib.suppress(ValueError, RecursionError):
        streamed = not exchange.body.lstrip().startswith("{")
        return list(events(exchange.body)) if streamed else [json.loads(exchange.body)]
    return []


def _texts(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key in value.keys() & {*TEXT_FIELDS, "choices", "message", "output"}:
            yield from _texts(value[key], key)
    elif isinstance(value, list):
        # Further choices would be interleaved with the first.
        first = (
            e for e in value if name != "choices" or (isinstance(e, dict) and not e.get("index"))
        )
        yield from (text for each in first for text in _texts(each, name))
    elif isinstance(value, str) and name in TEXT_FIELDS:
        yield value


def read(exchange: Exchange) -> EchoReply:
    bodies = [each for each in _bodies(exchange) if isinstance(each, dict)]
    usage: dict[str, int] = {}
    for body in bodies:
        for holder in (body, body.get("message"), body.get("response")):
            if isinstance(holder, dict) and isinstance(holder.get("usage"), dict):
                usage |= {name: n for name, n in holder["usage"].items() if type(n) is int}
    prompt = usage.get("prompt_tokens", usage.get("input_tokens"))
    whole = (b for b in bodies if not str(b.get("type")).endswith((".done", "arguments.delta")))
    return EchoReply(
        "".join(text for body in whole for text in _texts(body)),
        usage.get("completion_tokens", usage.get("output_tokens")),
        None if prompt is None else prompt + sum(usage.get(name, 0) for name in CACHED),
    )


def text_of_calls(reply: Reply) -> str:
    """Escapes that a parser adds to the arguments are taken out again."""
    return "".join(
        call.name
        + (
            call.arguments
            if call.parsed is UNREADABLE
            else json.dumps(call.parsed, ensure_ascii=False)
        )
        for call in reply.calls
    )


def could_come_from(text: str, spelling: EchoSpelling) -> bool:
    """Whether the reply has no letter too many. Order says nothing: a parser moves text."""
    letters = Counter(re.sub(r"\\.|[^0-9a-z]", "", text.lower()))  # a parser may add escapes
    return letters <= Counter(spelling.text.lower())


def by_its_count(group: Group, reply: EchoReply, body: Json, uncounted: int) -> EchoSpelling | None:
    """`uncounted` is 1 if the engine leaves the stop token out of its count."""
    prompts = body.get("prompt")
    choices = (body.get("n") or 1) * (len(prompts) if isinstance(prompts, list) else 1)
    for spelling in group:
        if reply.generated is None:
            if reply.text.strip() and spelling.text.strip().endswith(reply.text.strip()):
                return spelling
        elif reply.generated == choices * (len(spelling.tokens) - uncounted):
            return spelling
    return None


def that_came_back(seen: Observation, group: Group) -> EchoSpelling | None:
    """Find a spelling that the reply has whole. No mask refused it, whatever the count says."""
    text, calls = read(seen.exchange).text.strip(), seen.reply.calls
    got = json.dumps([(c.name, c.parsed) for c in calls], default=repr, sort_keys=True)
    for spelling in group:
        want = seen.case.wants[spelling.want]
        wanted = json.dumps([(c.name, c.arguments) for c in want.calls], sort_keys=True)
        only_calls = want.calls and want == Want(calls=want.calls, reasoning=want.reasoning)
        if (only_calls and got == wanted) or (text and text == spelling.text.strip()):
            return spelling
    return None


def may_be_cut(group: Group, body: Json) -> bool:
    """Whether the request itself ends the reply before the script does."""
    limit = next((body[name] for name in LIMITS if isinstance(body.get(name), int)), None)
    stops = as_list(body.get("stop") or body.get("stop_sequences") or ())
    ids = as_list(body.get("stop_token_ids") or ())
    return any(
        (limit is not None and limit < len(each.tokens))
        or any(str(stop) in each.text for stop in stops)
        or any(token in each.tokens[:-1] for token in ids)
        for each in group
    )
