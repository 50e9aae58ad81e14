"""Realistic replies that the tool schemas do not describe."""

from collections.abc import Iterator

from enginegate.checks import Check, Context
from enginegate.checks.builders import round_trip, unit
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Json, Tool, Want

OPEN_OBJECT = Tool(
    name="save", parameters={"type": "object", "properties": {"filter": {"type": "object"}}}
)
UNTYPED: Json = {"filter": {"least": 3, "sealed": True, "shelf": "7", "within": [1.5, None]}}


class LooseReplies(Check):
    """Quoted tool markup, text after a call, and untyped values."""

    suite = "formats"
    name = "loose-replies"
    edition = 4

    def cases(self, context: Context) -> Iterator[Case]:
        for case in self._replies(context):
            about = About(topic=case.id, subject=f"A reply ({case.id})")
            yield case.but(server=context.server, about=about)

    def _replies(self, context: Context) -> Iterator[Case]:
        format, call = context.format, unit("c")
        spelled = format.spell(Want(calls=(call,)))
        yield round_trip(
            "untyped-values", Call(name="save", arguments=UNTYPED), tools=(OPEN_OBJECT,)
        )
        if format.text_after_calls:
            yield round_trip(
                "text-after-a-call", call, text="Done.", wants=(context.raw(f"{spelled}Done."),)
            )
        # Special tokens are dropped from any text, so markup that has them cannot be quoted.
        if format.text_beside_calls and not any(token in spelled for token in format.special):
            quoted = f"Write this:\n{spelled}\nThat is all."
            yield round_trip(
                "markup-under-tool-choice-none",
                text=quoted,
                request={"tool_choice": "none"},
                wants=(context.raw(quoted),),
            )


test_loose_replies = LooseReplies()
