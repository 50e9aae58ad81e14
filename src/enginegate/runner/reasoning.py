"""Turning a real model's reasoning off, for requests that ask what its grammar does."""

from collections.abc import Callable

from enginegate.checks.builders import SET_UNIT, STEADY, conversation
from enginegate.model.cases import Case, Json
from enginegate.model.reply import Reply

REASONING_OFF: Json = {"chat_template_kwargs": {"thinking": False, "enable_thinking": False}}


def reasons(reply: Reply) -> bool:
    """With no reasoning parser, the only sign may be a reply that never gets to its call."""
    rambles = reply.finish_reason == "length" and not reply.calls
    return bool(reply.reasoning) or "think>" in reply.content or rambles


def fields_that_stop_reasoning(send: Callable[[Case], Reply]) -> Json:
    """Empty, unless the model reasons by default and its server accepts the fields."""
    case = Case(
        id="reasoning",
        stream=False,
        tools=(SET_UNIT,),
        messages=conversation(SET_UNIT.name, "kelvin"),
        request={**STEADY, "tool_choice": "auto"},
    )
    if reasons(send(case)) and send(case.but(request=case.request | REASONING_OFF)).status == 200:
        return REASONING_OFF
    return {}
