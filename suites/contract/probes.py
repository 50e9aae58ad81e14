"""The suite's servers, and its requests as cases. `fixtures/contract.yaml` lists the requests."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from enginegate.checks import Context, fixture
from enginegate.model.about import About
from enginegate.model.apis import APIS
from enginegate.model.cases import VERBATIM, Case, Json, Server, Want

EDITION = 4
BARE = "bare"
PATHS = {"completions": "/v1/completions"} | {name: api.PATH for name, api in APIS.items()}
API_NAMES = ("chat", "completions", "responses", "messages")
ANSWER = "Six crates."
# In other groups the model says a single token, which takes a third less time.
WITH_A_WHOLE_ANSWER = ("replies", "reasoning", "metrics")
LIVE_GROUPS = ("live", "invalid", "routes")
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
}
OVERRIDES = (
    *("--override-generation-config", json.dumps({"temperature": 0.75, "max_new_tokens": 600})),
    *("--default-chat-template-kwargs", json.dumps({"house_style": 1})),
    *("--max-model-len", "2048"),
    # vLLM prepares content as parts for our template, and as strings for most vendors'.
    *("--chat-template-content-format", "string"),
    "--enable-force-include-usage",
    "--enable-request-id-headers",
)


class ProbeAbout(About):
    made_up: bool = False
    """The field is from the engine's OpenAPI document, and its value is a guess."""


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
    """Return the server of each group that does not run on the plain one, which is under ""."""
    modes = context.reasoning_modes
    plain = Server(
        name="contract", reasoning=modes[0], untouched=True, engine_defaults=True, adds_bos=True
    )
    configured = plain.model_copy(
        update={
            "name": "contract-generation-config",
            "reasoning": modes[-1],
            "generation_config": GENERATION_CONFIG,
            "args": ("--enable-prompt-tokens-details",),
        }
    )
    overridden = configured.model_copy(
        update={"name": "contract-overrides", "reasoning": modes[0], "args": OVERRIDES}
    )
    on_configured = ("defaults", "reasoning", "cache", "generation-config")
    return {"": plain, "overrides": overridden} | dict.fromkeys(on_configured, configured)


def cases(context: Context) -> Iterator[Case]:
    groups = _groups()
    if context.deployment.evidence != "scripted":
        chosen = dict.fromkeys(LIVE_GROUPS, context.server)
    else:
        servers = _servers(context)
        chosen = {name: servers.get(name, servers[""]) for name in groups if name != "live"}
        if not context.thorough:
            chosen = {"defaults": chosen["defaults"]}
        elif not chosen["reasoning"].reasoning:
            del chosen["reasoning"]
    for group, server in chosen.items():
        targets = "chat" if group in ("config", "routes", "scripted-routes", "metrics") else "all"
        bare: dict[str, Json] = {BARE: {targets: {}}}
        for entry, by_target in (bare | groups[group]).items():
            for names, fields in by_target.items():
                for target in _targets(names):
                    yield _case(context, server, f"{group}/{{}}/{entry}", target, fields)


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
    }
    if api not in bodies or not live:
        return bodies.get(api, {})
    limit = "max_output_tokens" if api == "responses" else "max_tokens"
    return bodies[api] | {limit: LIVE_TOKENS, "temperature": 0}


def _case(context: Context, server: Server, id: str, target: str, fields: Json) -> Case:
    group, live = id.partition("/")[0], context.deployment.evidence != "scripted"
    method, _, path = target.rpartition(" ")
    name = path if path in PATHS else path[1:].replace("/", ":")
    # Each group has its own text, so that what is cached does not depend on which groups run.
    text = fields.get("$prompt", f"{group}?").replace("$API", name) * fields.get("$repeat", 1)
    request = _bare(name, text, live=live)
    request |= {key: value for key, value in fields.items() if key[0] != "$" or key == VERBATIM}
    if "prompt" in fields:
        request["prompt"] = fields["prompt"] * fields.get("$repeat", 1)
    if (name in APIS or "messages" in request) and not live and group != "defaults":
        request = _with_thinking_set(request, context, server)
    stream = fields.get("$stream", False)
    generates = not live and (name in PATHS or "$says" in fields)
    return Case.model_validate(
        {
            "id": id.format(name),
            "server": server,
            "api": name if name in APIS else "chat",
            "path": PATHS.get(name, path),
            "method": method or "POST",
            "headers": fields.get("$headers", {}),
            "stream": None if stream == "both" else stream,
            "request": request,
            "wants": [_want(context, server, group, fields)] if generates else [],
            "stop_token": fields.get("$stop_token"),
            "record": ["headers", "prompt", "constraint", "sampling"]
            + ["config"] * (group == "config"),
        }
    )


def _with_thinking_set(request: Json, context: Context, server: Server) -> Json:
    """Set the mode where the engine's code decides it, so that a new default hides nothing else."""
    format = context.format
    switch = format.thinking_switch(on=server.reasoning)
    if not (switch and (server.reasoning or format.tokenizer_mode)):
        return request
    return request | {"chat_template_kwargs": switch | request.get("chat_template_kwargs", {})}


def _want(context: Context, server: Server, group: str, fields: Json) -> Want:
    format = context.format
    text = fields.get("$says", ANSWER if group in WITH_A_WHOLE_ANSWER else "6").replace(
        "$SPECIAL", next(iter(format.special), "")
    )
    if group == "defaults" and not format.needs_reasoning_parser:
        return Want(raw=text)  # the reply shows whether the parser takes this for reasoning
    return Want(text=text, reasoning="Count." if server.reasoning else None)


def with_field(bare: Case, field: str, value: Any) -> Case:
    """Build the probe for a field that only the engine's OpenAPI document lists."""
    return bare.but(
        # The value is in the id, so that only equal requests are compared.
        id=f"{bare.id.removesuffix(BARE)}{field}/{re.sub(r'[^0-9A-Za-z.]+', '', str(value))}",
        request=bare.request | {field: value},
        about=ProbeAbout(made_up=True),
    )
