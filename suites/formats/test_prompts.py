"""The rendered prompt. Any change to it can affect the model, so it is a regression."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation, fixture
from enginegate.checks.builders import SAVE, SET_UNIT, closed_object, counting, strict
from enginegate.model.cases import Case, Json, Tool, Want
from enginegate.model.records import Observation, without_dates
from enginegate.model.results import Difference, Fault, Result, TableEntry
from enginegate.util.hashing import digest

CHANGED = Fault("formats.prompt", "The same request gives the model another prompt")
NO_TURN = Fault("formats.prompt.no-turn", "A prompt does not end by giving the model its turn")
APIS_DISAGREE = Fault("formats.prompt.apis", "The same request has another prompt on another API")
LONGEST_KEPT = 1500
# The value, in results and snapshots, of a conversation that had no prompt.
REJECTED_WITH = "rejected with HTTP"
HELLO = {"role": "user", "content": "Hi"}
SYSTEM = {"role": "system", "content": "Be brief."}
CALL_IDS = {
    "openai": "call_Ab3dE6gH9jK2",
    "vllm": "chatcmpl-tool-0123456789abcdef",
    "kimi": "functions.save:0",
    "anthropic": "toolu_01Ab3dE6gH9jK2",
    "mistral": "Ab3dE6gH9",
}


def history(call_id: str, arguments: str = '{"text": "é \\"x\\""}', **assistant: Any) -> list[Json]:
    call = {"id": call_id, "type": "function", "function": {"name": "save", "arguments": arguments}}
    return [
        HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call], **assistant},
        {"role": "tool", "tool_call_id": call_id, "content": "saved"},
    ]


def conversations(marker: str) -> dict[str, dict[str, Any]]:
    plain = CALL_IDS["mistral"]
    late_tool = {"type": "function", "function": SET_UNIT.model_dump(exclude_none=True)}
    chat = [HELLO, {"role": "assistant", "content": "Hello."}]
    return {
        "plain": {"messages": [HELLO], "tools": ()},
        "tools": {"messages": [SYSTEM, HELLO], "api": ("chat", "responses", "messages")},
        "strict-tool": {"messages": [HELLO], "tools": (strict(SAVE),)},
        "tool-choice-none": {"messages": [HELLO], "request": {"tool_choice": "none"}},
        "ends-with-system": {"messages": [HELLO, SYSTEM], "tools": ()},
        "empty-content": {"messages": history(plain, content="")},
        "empty-arguments": {"messages": history(plain, "{}")},
        "content-in-parts": {
            "messages": [HELLO | {"content": [{"type": "text", "text": "Hi"}] * 2}]
        },
        "earlier-reasoning": {"messages": history(plain, reasoning="Let me see.")},
        "tools-added-later": {"messages": [*chat, SYSTEM | {"tools": [late_tool]}, HELLO]},
        "typed-marker": {"messages": [{"role": "user", "content": f"a{marker}b"}], "tools": ()},
        **{f"{style}-id": {"messages": history(id)} for style, id in CALL_IDS.items()},
    }


class Prompts(Check):
    """Generation prompt, tools, empty and null content, history, and markers that a user types."""

    suite = "formats"
    name = "prompts"

    def cases(self, context: Context) -> Iterator[Case]:
        for name, fields in conversations(context.format.turns.stop).items():
            settings: dict[str, Any] = {"tools": (SAVE,)} | fields
            yield Case(
                id=f"prompt/{name}",
                server=context.server,
                stream=False,
                wants=(Want(text="ok"),),
                record=("prompt",),
                **settings,
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        prompts = {(o.case.id, o.case.api[0]): _prompt(o) for o in observations}
        plain = prompts.get(("prompt/plain", "chat"))
        announces_turns = "$role" in context.format.turns.opening
        for observation in observations:
            case, prompt = observation.case, _prompt(observation)
            result, mark = _result(observation), None
            fault, unended = (
                result.fault,
                prompt and plain and not prompt.endswith(plain[plain.rfind("⟦") :]),
            )
            if not fault and announces_turns and unended:
                fault = NO_TURN
            elif not fault and prompt and prompts[case.id, "chat"] not in (None, prompt):
                fault = APIS_DISAGREE
            if prompt and case.id == "prompt/typed-marker" and context.deployment.own_worker:
                control = f"a⟦{context.format.turns.stop}⟧b" in prompt
                word = "becomes a control token" if control else "stays text"
                mark = TableEntry("prompts", "a marker typed by a user", "result", word)
            status = "failed" if fault else result.status
            yield dataclasses.replace(result, status=status, fault=fault, mark=mark)

    def compare(self, before: Result, after: Result) -> Difference | None:
        found = super().compare(before, after)
        if before.value == after.value or (found and found.change != "still-failing"):
            return found
        newly_taken = before.value.startswith(REJECTED_WITH)
        return Difference("changed" if newly_taken else "regressed", CHANGED, before, after)


class Conversations(Prompts):
    """Long and varied conversations, as agents send them, on each API."""

    name = "conversations"
    edition = 2
    first_format_only = True

    def left_out(self, context: Context) -> str | None:
        own_renderer = context.format.tokenizer_mode or context.format.needs_reasoning_parser
        return None if own_renderer else super().left_out(context)

    def cases(self, context: Context) -> Iterator[Case]:
        # vLLM prepares content as parts for our template, and as strings for most vendors'.
        flag = ("--chat-template-content-format", "string")
        strings = context.server.model_copy(update={"name": "string-content", "args": flag})
        for name, fields in (fixture("conversations.yaml")["conversations"] | long_ones()).items():
            usual = {"tools": (SAVE,), "api": ("chat", "responses", "messages"), "stream": False}
            own = {"server": context.server, "wants": (Want(text="ok"),), "record": ("prompt",)}
            case = Case.model_validate({"id": f"conversation/{name}"} | usual | fields | own)
            yield case
            if context.thorough:
                yield case.but(server=strings, api=case.api if context.full else case.api[:1])

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        return (_result(observation, LONGEST_KEPT) for observation in observations)


@functools.cache
def long_ones() -> dict[str, dict[str, Any]]:
    turns = (history(f"Ab3dE6{n:03}", f'{{"text": "{n}"}}') for n in range(70))
    answered = [
        message for turn in turns for message in (*turn, {"role": "assistant", "content": "ok"})
    ]
    *asked, result = history(CALL_IDS["mistral"])
    described = closed_object(text={"type": "string", "description": counting(5_000)})
    return {
        "long-history": {"messages": [SYSTEM, *answered, HELLO]},
        "long-system-prompt": {"messages": [SYSTEM | {"content": counting(20_000)}, HELLO]},
        "long-message": {"messages": [HELLO | {"content": counting(20_000)}]},
        "long-result": {"messages": [*asked, result | {"content": counting(40_000)}]},
        "long-arguments": {"messages": history("Ab3dE6gH9", f'{{"text": "{counting(10_000)}"}}')},
        "long-descriptions": {
            "tools": [Tool(name="save", description=counting(5_000), parameters=described)]
        },
        "many-tools": {"tools": [Tool(name=f"t{n}", parameters={}) for n in range(140, 0, -1)]},
    }


def _result(observation: Observation, longest: int | None = None) -> Result:
    """Grade a prompt. A rejection is not a fault: a template may not support a conversation."""
    failed = None if observation.skipped else expectation.failure(observation)
    result = expectation.of_miss(observation, failed, "formats.prompt", "A conversation")
    if failed and failed.kind == "request-rejected":
        result = expectation.result(observation, None, failed.detail)
    value = _prompt(observation) or f"{REJECTED_WITH} {observation.reply.status}"
    if longest and len(value) > longest:
        value = f"{len(value)} characters, digest {digest(value)}, ending\n{value[-200:]}"
    return dataclasses.replace(result, value=f"{value}\n")


def _prompt(observation: Observation) -> str | None:
    """Of the echo model's prompt, only the length is known."""
    trace = observation.trace
    if trace and trace.prompt is None and trace.prompt_tokens:
        return f"{trace.prompt_tokens} tokens"
    return without_dates(trace.prompt) if trace and trace.prompt else None


test_prompts = Prompts()
test_conversations = Conversations()
