"""The conversations that show how a template spells a reply, and their rendering."""

import functools
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from enginegate.formats.base import call_id
from enginegate.formats.notation import json_type
from enginegate.model.cases import Call, Json
from enginegate.util.errors import UsageError

SECONDS = 10
QUESTION, TEXT, THOUGHT, FOLLOW_UP = "Qxquestion", "Qxtext", "Qxthought", "Qxfollowup"
# Keys are in alphabetical order, since some templates sort them.
FIRST = Call(name="qxfirst", arguments={"qxa": "Qxone", "qxb": "Qxtwo"})
SECOND = Call(name="qxsecond", arguments={"qxc": "Qxthree"})
TYPES = Call(
    name="qxtypes",
    arguments={
        **{"a": 'é "x" <y>\nz', "b": 7, "c": 0.5, "d": True, "e": False, "f": None},
        **{"g": [1, "é", True, None], "h": {"i": "j", "k": [2]}},
    },
)
CALLS = {
    "one": (FIRST,),
    "two": (FIRST, SECOND),
    "types": (TYPES,),
    "empty": (Call(name="qxempty"),),
    # A format is checked on these, and learns nothing from them.
    "other": (
        Call(
            name="plan_trip",
            arguments={
                **{"budget": -12.25, "nights": -3, "note": "it's \\ 日本 & {b}", "paid": False},
                **{"stops": [{"city": "Oslo", "days": [1, 2], "open": False}, [], {}], "to": "7"},
            },
        ),
    ),
    "others": (Call(name="get", arguments={"id": 4}), Call(name="ping"), FIRST),
}
ON = {"thinking": True, "enable_thinking": True}
OFF = dict.fromkeys(ON, False)
# Most templates take arguments as a mapping. Some need JSON text, and some a name in the id.
STYLES = ("mapping", "text", "named-ids")


class Rendering(NamedTuple):
    text: str | None
    """What follows the user's question."""
    error: str = ""


def _tool(call: Call) -> Json:
    assert isinstance(call.arguments, dict)
    properties = {k: {"type": json_type(v), "description": k} for k, v in call.arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": []}
    function = {"name": call.name, "description": "A tool.", "parameters": parameters}
    return {"type": "function", "function": function}


def _reply(style: str, calls: Sequence[Call] = (), text: str = "", thought: str = "") -> Json:
    listed = []
    for number, call in enumerate(calls):
        as_text = json.dumps(call.arguments, ensure_ascii=False)
        function = {"name": call.name, "arguments": as_text if style == "text" else call.arguments}
        id = f"functions.{call.name}:{number}" if style == "named-ids" else call_id(number)
        listed.append({"id": id, "type": "function", "function": function})
    thoughts = dict.fromkeys(
        ("reasoning", "reasoning_content", "thinking") * bool(thought), thought
    )
    return {"role": "assistant", "content": text, **thoughts} | (
        {"tool_calls": listed} if calls else {}
    )


def _conversations(style: str) -> dict[str, Json]:
    def conversation(*later: Json, switch: Json = ON, prompt: bool = False) -> Json:
        messages = [{"role": "user", "content": QUESTION}, *later]
        tools = [_tool(FIRST), _tool(SECOND)]
        return {"messages": messages, "tools": tools, "add_generation_prompt": prompt, **switch}

    answer = _reply(style, text=TEXT)
    return {
        "prompt": conversation(prompt=True),
        "prompt-off": conversation(prompt=True, switch=OFF),
        "text": conversation(answer),
        "next-turn": conversation(answer, {"role": "user", "content": FOLLOW_UP}),
        "thought": conversation(_reply(style, text=TEXT, thought=THOUGHT)),
        "thought-call": conversation(_reply(style, [FIRST], thought=THOUGHT)),
        "text-call": conversation(_reply(style, [FIRST], text=TEXT)),
        **{name: conversation(_reply(style, calls)) for name, calls in CALLS.items()},
    }


@functools.lru_cache(maxsize=4)
def _run(request: str, where: str) -> list[Json]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("rendering.py"))]
    try:
        done = subprocess.run(
            command,
            input=request.encode(),
            capture_output=True,
            timeout=SECONDS,
            check=True,
        )
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
        raise UsageError(
            f"{where}: did not render a short conversation in {SECONDS} s and 1 GiB. "
            "Check it for a loop that never ends."
        ) from None
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise UsageError(f"{where}:{answer['line']}: {answer['error']} Give a Jinja chat template.")
    return list(answer["results"])


def render(template: str, where: str, tokens: Mapping[str, str]) -> dict[str, Rendering]:
    """Render each conversation, in the first style in which the template writes a call."""
    every = {(s, name): own for s in STYLES for name, own in _conversations(s).items()}
    results = _run(json.dumps([template, [own | dict(tokens) for own in every.values()]]), where)
    by_style: dict[str, dict[str, Rendering]] = {style: {} for style in STYLES}
    for (style, name), result in zip(every, results, strict=True):
        _, asked, rest = result.get("text", "").rpartition(QUESTION)
        error = result.get("error", "it does not write the user's message")
        by_style[style][name] = Rendering(rest) if asked else Rendering(None, error)

    def writes_a_call(own: dict[str, Rendering]) -> bool:
        return all(part in (own["one"].text or "") for part in (FIRST.name, "Qxone"))

    return next(filter(writes_a_call, by_style.values()), by_style[STYLES[0]])
