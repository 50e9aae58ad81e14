"""The suite's servers, and its requests as cases. `fixtures/contract.yaml` lists the requests."""

import contextlib
import itertools
import json
import re
import string
from collections.abc import Iterable, Iterator
from typing import Any, Final, NamedTuple

from enginegate.checks import Context, fixture
from enginegate.model.about import About
from enginegate.model.apis import APIS
from enginegate.model.cases import VERBATIM, Case, Json, Server, Want
from enginegate.model.policy import matches
from enginegate.model.records import Observation
from enginegate.parsing.config_model import as_list
from enginegate.util.files import bundled
from enginegate.util.hashing import digest

from . import combinations

EDITION = 4
BARE = "bare"
GAUGES = "gauges"
COMBINATION = "combination/"
# Of each API. The first rows of a covering array hold most of its pairs.
QUICK_COMBINATIONS = 5
PATHS = {"completions": "/v1/completions"} | {name: api.PATH for name, api in APIS.items()}
OPENAPI = "/openapi.json"
API_NAMES = ("chat", "completions", "responses", "messages")
ANSWER = "Six crates."
# In other groups the model says a single token, which takes a third less time.
WITH_A_WHOLE_ANSWER = ("replies", "reasoning", "combinations", "metrics")
ONLY_A_BARE_CHAT = ("config", "routes", "scripted-routes", "metrics", "constraints", "backends")
RECORDED: Final = ("headers", "prompt", "constraint", "sampling")
TAG_CHARACTERS = string.digits + string.ascii_uppercase
LIVE_GROUPS = ("live", "invalid", "routes")
RISKY = "invalid-for-the-engine"
"""The group that might crash an engine, and so is not sent to a URL."""
LIVE_TOKENS = 16  # the least that OpenAI's Responses API takes
GENERATION_CONFIG: Json = {
    "temperature": 0.6,
    "top_p": 0.95,
    "top_k": 20,
    "min_p": 0.05,
    "repetition_penalty": 1.05,
    "presence_penalty": 1.5,
    "frequency_penalty": 0.25,
    "max_new_tokens": 700,
    "eos_token_id": [4],
}
OVERRIDDEN = {
    "temperature": 0,
    "top_k": 5,
    "repetition_penalty": 1.1,
    "max_new_tokens": 600,
    "skip_special_tokens": False,
}
OVERRIDES = (
    *("--override-generation-config", json.dumps(OVERRIDDEN)),
    *("--default-chat-template-kwargs", json.dumps({"house_style": 1})),
    *("--max-model-len", "2048"),
    "--enable-force-include-usage",
    "--enable-request-id-headers",
    "--enable-server-load-tracking",
)
WITH_OVERRIDES = ("overrides", "backends")


# The model is slowed to 20 tokens a second, and the client leaves after a few of them.
WHILE_RUNNING = About(together=40, hang_up_after=900, then_get="/metrics")


class ProbeAbout(About):
    made_up: bool = False
    """The field is from the engine's OpenAPI document, and its value is a guess."""
    tag: str = ""
    """The user's text, where each trial has its own."""


class ProbeName(NamedTuple):
    """The parts of a trial's key."""

    group: str
    target: str
    """An API's name, or a route with colons for its slashes."""
    entry: str
    stream: bool

    @classmethod
    def of(cls, key: str) -> "ProbeName":
        id, *variant = key.split(" ")
        group, target, entry = id.split("/", 2)
        return cls(group, target, entry, "stream" in variant)

    @property
    def topic(self) -> str:
        """What entries share if they are to share a finding."""
        topic = self.entry.partition("/")[0]
        return f"invalid-{topic}" if self.group.startswith("invalid") and topic != BARE else topic

    @property
    def invalid(self) -> bool:
        return self.topic.startswith("invalid")

    @property
    def request(self) -> str:
        """The request, as a finding's title names it."""
        if self.entry == BARE:
            return "a bare request"
        return f"the {'invalid ' * self.invalid}request `{self.entry.removeprefix('invalid-')}`"

    @property
    def path(self) -> str:
        return PATHS.get(self.target) or "/" + self.target.replace(":", "/")


def _servers(context: Context) -> dict[str, Server]:
    """Return the server of each group that does not share one with the other suites.

    These are told nothing about thinking, and take their requests one at a time.
    """
    modes, model, format = context.reasoning_modes, context.deployment.model, context.format
    configured = Server(
        name="contract",
        reasoning=modes[-1],
        untouched=True,
        engine_defaults=True,
        adds_bos=True,
        generation_config=GENERATION_CONFIG,
        args=("--enable-prompt-tokens-details",),
    )
    args: tuple[str, ...] = OVERRIDES
    if not (model.chat_template or model.tokenizer or format.tokenizer_mode or modes[0]):
        template = (bundled("fixtures") / "vendor-like-template.jinja").read_text(encoding="utf-8")
        args += ("--chat-template", template)
    changes = {
        "name": "contract-overrides",
        "reasoning": modes[0],
        "args": args,
        "aliases": ("alias",),
    }
    overridden = configured.model_copy(update=changes)
    return {
        **dict.fromkeys(
            ("defaults", "cache", "generation-config", "metrics", "config"), configured
        ),
        **dict.fromkeys(WITH_OVERRIDES, overridden),
    }


def cases(context: Context) -> Iterator[Case]:
    if not context.deployment.takes_scripts:
        for group in LIVE_GROUPS:
            yield from _of_group(context, context.server, group, _groups()[group].items())
        return
    servers, with_reasoning = _servers(context), Server(reasoning=True)
    for group, entries in _groups().items():
        if group == RISKY and context.deployment.engine.source.kind == "url":
            continue
        if group == "defaults" or (context.thorough and group not in ("live", "reasoning")):
            built = combinations.BUILT[group]() if group in combinations.BUILT else ()
            server = servers.get(group, context.server)
            yield from _of_group(context, server, group, [*entries.items(), *built])
    if not context.thorough:
        return
    most = None if context.full else QUICK_COMBINATIONS
    rows = {
        (COMBINATION + name, api): fields
        for api in API_NAMES
        for strength in ((2, 3) if context.full else (2,))
        for name, fields in combinations.of_features(api, strength)[:most]
    }
    plain = [(name, {api: own}) for (name, api), own in rows.items() if "$reasoning" not in own]
    yield from _of_group(context, context.server, "combinations", plain)
    if True in context.reasoning_modes:
        others = [(name, {api: own}) for (name, api), own in rows.items() if "$reasoning" in own]
        listed = _groups()["reasoning"].items()
        yield from _of_group(context, with_reasoning, "reasoning", [*listed, *others])


def _of_group(
    context: Context, server: Server, group: str, entries: Iterable[tuple[str, dict[str, Json]]]
) -> Iterator[Case]:
    targets = "chat" if group in ONLY_A_BARE_CHAT else "all"
    bare: dict[str, Json] = {targets: {}}
    whole = context.full or not context.deployment.takes_scripts
    for entry, by_target in [(BARE, bare), *entries]:
        for names, fields in by_target.items():
            stream = fields.get("$stream", False)
            modes = (False, True) if stream == "both" else (stream,)
            for target, streamed in itertools.product(_targets(names), modes):
                if whole or entry == BARE or _is_quick(group, entry, target, streamed):
                    own = fields | {"$stream": streamed}
                    yield _case(context, server, f"{group}/{{}}/{entry}", target, own)


def _is_quick(group: str, entry: str, target: str, streamed: bool) -> bool:
    if entry.startswith(COMBINATION):
        return True
    listed = fixture("contract-quick.yaml")[group].items()
    words = next((str(own) for pattern, own in listed if matches(entry, (pattern,))), "").split()
    chosen = {"all", target if target in API_NAMES else "routes"} & set(words)
    return bool(chosen) and ("whole" if streamed else "streamed") not in words


def listed_fields() -> Iterator[tuple[str, str]]:
    """Yield the API and name of each field that some request of the fixture sets."""
    for entries in _groups().values():
        for names, fields in (each for entry in entries.values() for each in entry.items()):
            yield from itertools.product(_targets(names), fields)


def _groups() -> dict[str, dict[str, Json]]:
    return {name: own for name, own in fixture("contract.yaml").items() if name != "anchors"}


def _targets(names: str) -> list[str]:
    return [names] if "/" in names else list(API_NAMES) if names == "all" else names.split()


def _bare(api: str, text: str, *, live: bool) -> Json:
    messages = [{"role": "user", "content": text}]
    bodies: dict[str, Json] = {
        "chat": {"messages": messages},
        "completions": {"prompt": text},
        "responses": {"input": text},
        "messages": {"messages": messages, "max_tokens": 500},
        "v1:messages:count_tokens": {"messages": messages},
    }
    if api not in PATHS or not live:
        return bodies.get(api, {})
    limit = "max_output_tokens" if api == "responses" else "max_tokens"
    return bodies[api] | {limit: LIVE_TOKENS, "temperature": 0}


def _tag(*parts: object) -> str:
    """Three characters that start a trial's text, so that it shares no cached block by chance."""
    number = int(digest(*parts), 16)
    return "".join(TAG_CHARACTERS[number // 36**place % 36] for place in range(3))


def _case(context: Context, server: Server, id: str, target: str, fields: Json) -> Case:
    group, live = id.partition("/")[0], not context.deployment.takes_scripts
    method, _, path = target.rpartition(" ")
    name = path if path in PATHS else path[1:].replace("/", ":")
    # Where requests come one at a time, each group has one text and uses the cache.
    in_order = server.untouched or live or group == "conversations"
    tag = "" if in_order else _tag(id, name, fields["$stream"])
    text = fields.get("$prompt", tag or f"{group}?").replace("$API", name)
    sent = {key: value for key, value in fields.items() if key[0] != "$" or key == VERBATIM}
    sent |= dict.fromkeys(fields.get("$null", "").split())
    if tag:
        sent = json.loads(json.dumps(sent).replace('"Hi"', f'"{tag}"'))
    request = _bare(name, text * fields.get("$repeat", 1), live=live) | sent
    if "prompt" in sent and "$repeat" in fields:
        request["prompt"] = request["prompt"] * fields["$repeat"]
    thinks = fields.get("$reasoning", server.reasoning)
    is_a_chat = not live and (name in APIS or "messages" in request)
    if is_a_chat and _sets_thinking(context, server, group, thinks):
        switch = context.format.thinking_switch(on=thinks)
        request["chat_template_kwargs"] = switch | request.get("chat_template_kwargs", {})
    generates = not live and (name in PATHS or "$says" in fields)
    about = ProbeAbout(tag=tag, unchanging=True) if path == OPENAPI else ProbeAbout(tag=tag)
    return Case(
        id=id.format(name),
        server=server,
        api=(next((api for api in APIS if api == name), "chat"),),
        path=PATHS.get(name, path),
        method="GET" if method else "POST",
        headers=fields.get("$headers", {}),
        stream=fields["$stream"],
        request=request,
        wants=_wants(context, group, fields, thinks) if generates else (),
        stop_token=fields.get("$stop_token"),
        record=(*RECORDED, "config") if group == "config" else RECORDED,
        about=WHILE_RUNNING if "$gauges" in fields else about,
    )


def _sets_thinking(context: Context, server: Server, group: str, thinks: bool) -> bool:
    """Where the engine decides, the request says, so that a new default hides nothing else."""
    format = context.format
    engine_decides = server.engine_defaults and (server.reasoning or format.tokenizer_mode)
    engine_decides = engine_decides or not context.deployment.configurable
    needed = (engine_decides and group != "defaults") or thinks != server.reasoning
    return bool(needed and format.thinking_switch(on=thinks))


def _wants(context: Context, group: str, fields: Json, thinks: bool) -> tuple[Want, ...]:
    format = context.format
    says = fields.get("$says", ANSWER if group in WITH_A_WHOLE_ANSWER else "6")
    special, closing = next(iter(format.special), ""), format.thinking and format.thinking.closing
    texts = (
        each.replace("$SPECIAL", special).replace("$CLOSING", closing or "")
        for each in as_list(says)
    )
    # In `defaults`, the reply shows whether the parser takes plain text for reasoning.
    plain = group == "defaults" or fields.get("$reasoning") is False
    if plain and not format.needs_reasoning_parser:
        return tuple(Want(raw=text) for text in texts)
    thought = fields.get("$thought", "Hm.") if thinks else None
    closed = not fields.get("$unclosed")
    wants = [Want(text=text, reasoning=thought, close_reasoning=closed) for text in texts]
    # Where reasoning is hidden, an engine may constrain the reply from its first token.
    if len(wants) > 1 and "include_reasoning" in fields and not format.needs_reasoning_parser:
        wants.append(Want(raw=wants[-1].text))
    return tuple(wants)


def detokenizing(tokenized: Observation) -> Iterator[Case]:
    """Send back the tokens that the engine gave, since only it knows its special ones."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        request = {"tokens": json.loads(tokenized.exchange.body)["tokens"]}
        id = tokenized.case.id.replace("tokenize", "detokenize")
        yield tokenized.case.but(id=id, path="/detokenize", request=request)


def with_field(bare: Case, field: str, value: Any) -> Case:
    """Build the probe for a field that only the engine's OpenAPI document lists."""
    # The value is in the id, so that only equal requests are compared.
    id = f"{bare.id.removesuffix(BARE)}{field}/{re.sub(r'[^0-9A-Za-z.]+', '', str(value))}"
    old, tag = ProbeAbout.of(bare.about).tag, _tag(id)
    request = json.loads(json.dumps(bare.request).replace(f'"{old}"', f'"{tag}"'))
    value = f"{value}-{tag}" if field == "rid" else value  # two requests at once may not share one
    about = ProbeAbout(made_up=True, tag=tag)
    return bare.but(id=id, request=request | {field: value}, about=about)
