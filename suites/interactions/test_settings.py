"""Other request fields must not weaken the enforcement of a call, or make it get lost."""

from collections.abc import Iterator
from typing import Any

from enginegate.checks import Context, fixture
from enginegate.checks.builders import SET_UNIT, unit
from enginegate.checks.enforced import EnforcedCheck, enforced_case
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect
from enginegate.model.request_shape import RequestShape, fields_of
from enginegate.model.results import Difference

FIELDS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "sampling": {"temperature": 1.3, "top_p": 0.9, "top_k": 20, "min_p": 0.05},
    "a-seed": {"seed": 0},
    "penalties": {"presence_penalty": 1, "frequency_penalty": 0.5, "repetition_penalty": 1.1},
    "a-bias": {"logit_bias": {"200": -5}},
    "no-limit": {"max_tokens": None},
    "a-completion-limit": {"max_tokens": None, "max_completion_tokens": 9000},
    "a-least-length": {"min_tokens": 2},
    "a-user": {"user": "u1", "metadata": {"a": "b"}, "cache_salt": "c2FsdA"},
    "a-text-format": {"response_format": {"type": "text"}},
    "null-fields": dict.fromkeys(("response_format", "stop", "seed", "parallel_tool_calls")),
    "an-effort": {"reasoning_effort": "low"},
    "hidden-reasoning": {"include_reasoning": False},
    "a-template-option": {"chat_template_kwargs": {"house_style": 1}},
    "token-ids": {"return_token_ids": True},
    "special-tokens-skipped": {"skip_special_tokens": True},
}
# No default of a server has the effect of these.
ONLY_IF_SENT = ("a-seed", "a-bias", "a-least-length", "a-user", "null-fields", "token-ids")
CONVERSATIONS = ("parallel-calls", "words-after-a-result", "messages-in-parts")


class RequestFields(EnforcedCheck):
    """A call is enforced with each request field, and each kind of history, taken alone."""

    suite = "interactions"
    name = "settings"
    first_format_only = True

    def conditions(self, context: Context) -> Iterator[Case]:
        known = fixture("conversations.yaml")["conversations"]
        changes = {f"with-{name}": (request, None) for name, request in FIELDS.items()}
        changes |= {f"after-{name}": ({}, known[name]) for name in CONVERSATIONS}
        for name, (request, history) in changes.items():
            for choice in ("auto", "required"):
                yield enforced_case(
                    f"{name}/{choice}",
                    [SET_UNIT],
                    [unit("kelvin")],
                    [unit("c")],
                    request=request | {"tool_choice": choice},
                    expect=Expect(calls=(unit("c"),), content="", finish_reason="tool_calls"),
                    stream=None if context.full else choice == "auto",
                    about=About(optional=True),
                    **history or {},
                )

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        name = case.id.partition("/")[0].removeprefix("with-")
        if name in ONLY_IF_SENT and not sent.may_send(*fields_of(FIELDS[name])):
            return False
        return super().concerns(difference, case, sent)


test_settings = RequestFields()
