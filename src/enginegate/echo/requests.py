"""Putting a script into a request of any API, after the last text that the client wrote."""

import json
from typing import Any

from enginegate.model.cases import Json

CONVERSATIONS = ("messages", "input", "prompt")
# These can change what a chat template writes after the last text.
TEMPLATE_FIELDS = (
    *("model", "chat_template_kwargs", "add_generation_prompt", "continue_final_message"),
    *("reasoning_effort", "reasoning", "add_special_tokens"),
)
ROLES = ("user", "tool")


def _append(holder: Any, key: Any, text: str, *, replace: bool) -> bool:
    """Append to a content's last string. A content is a string, or parts with content."""
    content = holder[key]
    if isinstance(content, str):
        holder[key] = text if replace else content + text
        return True
    last = content[-1] if isinstance(content, list) and content else None
    inner = (name for name in ("text", "content") if isinstance(last, dict) and name in last)
    return any(_append(last, name, text, replace=replace) for name in inner)


def _last_of_the_client(turns: list[Any]) -> tuple[int, str] | None:
    for at, turn in reversed(list(enumerate(turns))):
        if isinstance(turn, dict) and turn.get("type") == "function_call_output":
            return at, "output"
        if isinstance(turn, dict) and turn.get("role") in ROLES:
            return at, "content"
    return None


def with_script(body: Json, script: str, *, alone: bool = False) -> Json | None:
    """Return the request with the script in it, or None if it has no text to which to add one.

    With `alone`, the text that would stand before the script is left out.
    """
    field = next((name for name in CONVERSATIONS if name in body), None)
    if field is None:
        return None
    # Unlike deepcopy, this keeps apart two turns that are one object.
    body = body | {field: (turns := json.loads(json.dumps(body[field])))}
    if isinstance(turns, str):
        return body if _append(body, field, script, replace=alone) else None
    if not (isinstance(turns, list) and turns):
        return None
    if field == "prompt":
        added = [_append(turns, at, script, replace=alone) for at in range(len(turns))]
        return body | {field: turns[: 1 if alone else None]} if all(added) else None
    place = _last_of_the_client(turns)
    if not place or place[1] not in turns[place[0]]:
        return None
    if (
        alone
        and turns[place[0]].get("role") == "user"
        and "tool_result" not in str(turns[place[0]])
    ):
        body[field] = turns[place[0] :]
    return body if _append(turns[place[0]], place[1], script, replace=alone) else None


def measuring(body: Json, ruler: str, limit: Json) -> Json | None:
    """Build a plain request whose prompt has the same tail as `body`'s."""
    kept = {name: body[name] for name in (*CONVERSATIONS, *TEMPLATE_FIELDS) if name in body}
    # On Messages these two decide whether the model thinks.
    if isinstance(thinking := body.get("thinking"), dict) and thinking.get("type") != "enabled":
        kept["thinking"] = thinking
    if isinstance(config := body.get("output_config"), dict) and "effort" in config:
        kept["output_config"] = {"effort": config["effort"]}
    return with_script(kept | limit | {"temperature": 0}, ruler, alone=True)
