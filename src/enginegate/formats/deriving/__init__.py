"""Deriving a format from a model's chat template, or from examples of its replies."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from enginegate.formats import data
from enginegate.formats.base import Format, Gap, Markup
from enginegate.formats.deriving import calls, conversations
from enginegate.formats.deriving.calls import ExampleReply
from enginegate.formats.deriving.conversations import CALLS, FIRST, SECOND, TEXT
from enginegate.formats.deriving.turns import Frame
from enginegate.formats.notation import JSON, types_in
from enginegate.model.cases import Call
from enginegate.util.errors import UsageError
from enginegate.util.text import one_line

__all__ = ["ExampleReply", "NoCallsShown", "Template", "derive", "spell_alike", "untested"]

GIVE_AN_EXAMPLE = "Give a reply of the model's own with --example-reply FILE."
HOW_TO_WRITE_ONE = (
    "The first call needs two string arguments, and no name, key or value should be a word of "
    "the markup. Or write a format file: `enginegate format hermes` prints one."
)

_PROSE = re.compile(r"\w,? \w|\w[.!?](\s|$)")
_THOUGHT = re.compile(r"</[^<>]*think[^<>]*>", re.IGNORECASE)


class NoCallsShown(UsageError):
    """There is no chat template, or it leaves tool calls out."""


class Template(NamedTuple):
    text: str
    where: str
    tokens: Mapping[str, str] = {}
    """The tokenizer's `bos_token` and `eos_token`."""


def derive(
    name: str, template: Template, examples: Sequence[ExampleReply] = (), of: str = ""
) -> Format:
    """`examples`, from the file `of`, take the place of the calls that the template renders."""
    tokens = {"bos_token": "<s>", "eos_token": "</s>"} | dict(template.tokens)
    rendered = conversations.render(template.text, template.where, tokens)
    for each in (rendered["prompt"], rendered["text"]):
        if each.text is None:
            raise UsageError(
                f"{template.where}: cannot render a conversation: {one_line(each.error)}. "
                "Give the model's Jinja chat template."
            )
    frame = Frame(rendered, tokens["eos_token"])
    if examples:
        fields = _of_examples([_calls_only(each, frame, of) for each in examples], of)
    elif FIRST.name not in (rendered["one"].text or ""):
        why = f" ({one_line(rendered['one'].error)})" * bool(rendered["one"].error)
        raise NoCallsShown(f"{template.where}: renders no tool calls{why}. {GIVE_AN_EXAMPLE}")
    else:
        fields = _of_history(frame, template.where)
    answer = (frame.reply("text") or ("", True))[0]
    bos = (tokens["bos_token"],) * ("bos_token" in template.text and bool(tokens["bos_token"]))
    format = Format(
        name=name,
        turns=frame.turns,
        thinking=frame.thinking,
        answer=_around_text(answer) if TEXT in answer else "$text",
        markers=(),
        special=(*bos, *frame.tokens),
        tokenizer_config={"bos_token": bos[0]} if bos else {},
        **fields,
    )
    return data.completed(format)


def untested(format: Format) -> list[str]:
    """Return the kinds of reply that a derived format cannot write."""
    lacking = {
        "two calls in a reply": format.one_call,
        "text before a call": not format.text_beside_calls,
        "text after a call": not format.text_after_calls,
        "reasoning": format.thinking is None,
    }
    return [what for what in lacking if lacking[what]]


def _around_text(text: str) -> str:
    marked = text.replace("$", "$$").replace(TEXT, "${text}")
    return "$text" if marked.strip() == "${text}" else re.sub(r"\$\{text\}(?!\w)", "$text", marked)


def _with_gaps(markup: Markup, text: str) -> Markup:
    before, after = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    return dataclasses.replace(markup, before=Gap(before), after=Gap(after))


def _calls_only(example: ExampleReply, frame: Frame, where: str) -> ExampleReply:
    """Take off the reasoning and the stop token. Other text would be mistaken for markup."""
    text = example.text.strip().removesuffix(frame.turns.stop)
    text = (text.rpartition(frame.thinking.closing)[2] if frame.thinking else text).strip()
    first, thought = text.partition(example.calls[0].name)[0], _THOUGHT.search(text)
    outside = re.split(r"[<\[{`]", first)[0], re.split(r"[>\]})`]", text)[-1]
    if prose := thought[0] if thought else next(filter(_PROSE.search, outside), None):
        raise UsageError(
            f"{where}: the reply has text beside its calls: {one_line(prose, 60)!r}. Keep only the "
            "calls. If that is markup, write a format file: `enginegate format hermes` prints one."
        )
    return ExampleReply(text, example.calls)


def _of_examples(examples: Sequence[ExampleReply], where: str) -> dict[str, Any]:
    bare = sorted(examples, key=lambda each: len(each.calls) == 1)
    if not (markup := calls.infer(bare)):
        raise UsageError(f"{where}: no markup spells these calls so. {HOW_TO_WRITE_ONE}")
    one_call = len(bare[0].calls) == 1
    if markup.argument or markup.notation != JSON:
        shown = {kind for each in bare for call in each.calls for kind in types_in(call.arguments)}
        unknown = tuple(t for t in ("boolean", "null", "array", "object") if t not in shown)
        markup = dataclasses.replace(markup, unknown_types=unknown)
    return {
        "markup": markup,
        "one_call": one_call,
        "text_beside_calls": False,
        "text_after_calls": False,
    }


def _of_history(frame: Frame, where: str) -> dict[str, Any]:
    if not (one := frame.reply("one")):
        raise UsageError(
            f"{where}: its history and its prompt start a reply differently. {GIVE_AN_EXAMPLE}"
        )
    one_call = SECOND.name not in (frame.reply("two") or ("",))[0]
    shown = {
        name: ExampleReply(reply[0].strip(), own)
        for name, own in CALLS.items()
        if (reply := frame.reply(name)) and not (one_call and len(own) > 1)
    }
    learnt = [shown[name] for name in ("two", "one", "types", "empty") if name in shown]
    if not (markup := calls.infer(learnt)):
        raise UsageError(
            f"{where}: its history writes calls in a way that cannot be read back. For example: "
            f"{one_line(shown.get('types', learnt[0]).text, 200)} {GIVE_AN_EXAMPLE}"
        )
    for example in (shown[name] for name in ("other", "others") if name in shown):
        if not calls.spells(markup, example):
            ours = "".join(markup.spell_calls(example.calls))
            raise UsageError(
                f"{where}: the derived format fails its check. The template writes "
                f"{example.text!r}, and the format {ours!r}. {GIVE_AN_EXAMPLE}"
            )
    if not {"types", "other"} <= shown.keys():
        raise UsageError(f"{where}: cannot render values of every type. {GIVE_AN_EXAMPLE}")
    markup = _with_gaps(markup, one[0])
    last = markup.call if one_call else markup.closing * (not markup.opening)
    endings = tuple(m for m in data.markers_in(last) if last.endswith(m) and not one[1])
    return {"markup": markup, "one_call": one_call, "endings": endings} | _beside_text(
        frame, markup
    )


def _beside_text(frame: Frame, markup: Markup) -> dict[str, Any]:
    reply = (frame.reply("text-call") or ("",))[0]
    before, found, after = reply.partition("".join(markup.spell_calls([FIRST])))
    as_reasoning = frame.thinking and frame.thinking.opening + TEXT in before
    fields: dict[str, Any] = {
        "text_beside_calls": bool(found) and TEXT in before and not as_reasoning
    }
    fields["text_after_calls"] = TEXT in after
    if fields["text_beside_calls"]:
        before = before.removesuffix(markup.before)
        fields["preamble"] = _around_text(before)
        if fields["preamble"] == "$text":
            fields["markup"] = dataclasses.replace(
                markup, after_text=Gap(before.partition(TEXT)[2])
            )
    return fields


def spell_alike(one: Format, other: Format) -> bool:
    """Whether two formats write the same calls, as far as both can write them."""
    unknown = {*one.markup.unknown_types, *other.markup.unknown_types}

    def spelled(format: Format, own: Sequence[Call]) -> str:
        text = "".join(format.spell_calls(own)).strip()
        return functools.reduce(str.removesuffix, (*one.endings, *other.endings), text)

    listed = (
        own for own in CALLS.values() if len(own) == 1 or not (one.one_call or other.one_call)
    )
    known = (own for own in listed if not any(types_in(c.arguments) & unknown for c in own))
    return all(spelled(one, own) == spelled(other, own) for own in known)
