"""Can the official `openai` and `anthropic` clients read a recorded reply? No request is sent."""

import functools
import warnings
from typing import Any

from enginegate.model.records import Observation

NOWHERE = "http://127.0.0.1"


class _Replay:
    """SDK clients that replay a recorded body. The SDKs are slow to import, so load lazily."""

    def __init__(self) -> None:
        import anthropic
        import httpx2
        import openai

        def answer(request: httpx2.Request) -> httpx2.Response:
            kind = "text/event-stream" if self.stream else "application/json"
            return httpx2.Response(200, headers={"content-type": kind}, text=self.body)

        self.body, self.stream = "", False
        http = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
        settings: dict[str, Any] = {"api_key": "unused", "base_url": NOWHERE, "http_client": http}
        self.openai: Any = openai.OpenAI(max_retries=0, **settings)
        self.anthropic: Any = anthropic.Anthropic(max_retries=0, **settings)


@functools.cache
def _replay() -> _Replay:
    return _Replay()


def call_names(observation: Observation) -> list[str]:
    """The tools called, as the official client sees them. Raises whatever that client raises."""
    replay, api = _replay(), observation.case.api[0]
    replay.body, replay.stream = observation.exchange.body, bool(observation.case.stream)
    ways: dict[str, tuple[Any, dict[str, Any], str]] = {
        "chat": (replay.openai.chat.completions, {"messages": []}, "get_final_completion"),
        "responses": (replay.openai.responses, {"input": ""}, "get_final_response"),
        "messages": (
            replay.anthropic.messages,
            {"messages": [], "max_tokens": 1},
            "get_final_message",
        ),
    }
    resource, asked, finish = ways[api]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if replay.stream:
            with resource.stream(model="scripted", **asked) as stream:
                final = getattr(stream, finish)()
        else:
            final = resource.create(model="scripted", **asked)
    if api == "chat":
        return [call.function.name for call in final.choices[0].message.tool_calls or ()]
    items = final.output if api == "responses" else final.content
    return [item.name for item in items if item.type in ("function_call", "tool_use")]
