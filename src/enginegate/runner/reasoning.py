"""Turning a real model's reasoning off, for requests that test the grammar."""

from collections.abc import Callable

from enginegate.checks.builders import SET_UNIT, STEADY, conversation
from enginegate.model.cases import Case, Json
from enginegate.model.reply import Reply

REASONING_OFF: Json = {"chat_template_kwargs": {"thinking": False, "enable_thinking": False}}


def reasons(reply: Reply) -> bool:
    """Whether the model reasoned. Without a parser, the only sign may be a call never reached."""
    cut_off_before_call = reply.finish_reason == "length" and not reply.calls
    return bool(reply.reasoning) or "think>" in reply.content or cut_off_before_call


def fields_that_stop_reasoning(send: Callable[[Case], Reply]) -> Json:
    """Return the fields that turn reasoning off, if the model needs and the server takes them."""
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
