"""A case: one request, what the model wants to say, and the right result."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer, model_validator

from enginegate.model.about import About
from enginegate.parsing.config_model import ConfigModel, Flags, Names, Text, as_list, wrong
from enginegate.util import secrets
from enginegate.util.hashing import digest

Api = Literal["chat", "responses", "messages"]
Json = dict[str, Any]

VERBATIM = "$verbatim"
# In the request of a case with a `path`, as the value of a field that is not to be sent.
LEFT_OUT = "$left-out"
# In `expect.raw`, as the value of a field that the reply must not have.
NO_SUCH_FIELD = "$absent"
HARNESS_FIELDS = ("model", "messages", "tools", "stream")
# The script is sent under this key, inside a request field that the engine's adapter names.
SCRIPT_KEY = "enginegate"


class Call(ConfigModel):
    name: str
    arguments: JsonValue = {}
    """A JSON object. In a want, `{$verbatim: TEXT}`, whole or as a value, emits TEXT as is."""


class Want(ConfigModel):
    reasoning: str | None = None
    text: str = ""
    calls: tuple[Call, ...] = ()
    raw: str | None = None
    """Text that the model emits verbatim, instead of `text` and `calls`."""
    close_reasoning: bool = True

    @model_validator(mode="after")
    def _raw_stands_alone(self) -> Self:
        if self.raw is not None and (self.text or self.calls):
            raise wrong("`raw` replaces `text` and `calls`. Keep one or the other.", "raw")
        if any(not isinstance(call.arguments, dict) for call in self.calls):
            raise wrong("a call's `arguments` must be a mapping.", "calls")
        return self


class ExpectedPrompt(ConfigModel):
    equals: str | None = None
    ends_with: str | None = None
    contains: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    lacks: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.equals is None and not (self.ends_with or any(self.contains) or self.lacks):
            raise wrong("could never fail. Give it `equals`, `ends_with`, `contains` or `lacks`.")
        return self


class Expect(ConfigModel):
    calls: tuple[Call, ...] | None = None
    content: str | None = None
    reasoning: str | None = None
    finish_reason: str | None = None
    status: int = 200
    may_be_rejected: bool | None = None
    """Whether HTTP 400, 413 and 422 pass too, and 404 in a case without `path`."""
    refused: bool | None = None
    """Whether the mask refuses the model's first want."""
    prompt: ExpectedPrompt | None = None
    sampling: Annotated[dict[str, JsonValue], Field(min_length=1)] | None = None
    """Sampling parameters as the worker receives them."""
    raw: Annotated[dict[str, JsonValue], Field(min_length=1)] | None = None
    """Fields of the reply as it was sent, by dotted path."""

    @model_validator(mode="after")
    def _arguments_are_parsed(self) -> Self:
        if self.status != 200 and (self.prompt or self.sampling):
            raise wrong("a refused request has no prompt or sampling. Leave out one.", "status")
        if any(not isinstance(call.arguments, dict) for call in self.calls or ()):
            raise wrong("a call's `arguments` must be a mapping, and not a string.", "calls")
        return self


class Tool(ConfigModel):
    name: str
    description: str | None = None
    parameters: dict[str, JsonValue] | None = None
    strict: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Any) -> Any:
        """Also accept a tool pasted from a request, as `{type: function, function: ...}`."""
        return data["function"] if isinstance(data, dict) and "function" in data else data


class Server(ConfigModel):
    """What a case needs of its server. Cases with equal needs share one."""

    reasoning: bool = False
    drafts: int = Field(default=0, ge=0, le=32)
    method: str = "ngram"
    scheduling: Literal["default", "sync", "async"] = "default"
    args: Flags = ()
    env: dict[str, Text] = {}
    name: str = ""
    """A short name that represents `args` and `env` in test ids."""
    untouched: bool = False
    """Use a fresh server that has had no requests, and send it these cases one at a time."""
    engine_defaults: bool = False
    """Do not tell the server whether the model thinks, and leave its access log on."""
    generation_config: dict[str, JsonValue] = {}
    """Keys to add to the model's `generation_config.json`."""
    aliases: Names = ()
    """More names under which the model is served."""
    adds_bos: bool = False
    """Our tokenizer starts a text with a special token, as most real ones do."""

    @property
    def extras(self) -> str:
        needs: list[Any] = [self.args, self.env, self.untouched]
        # Left out when unset, since stored snapshots have the digest in their keys.
        later = [self.engine_defaults, self.generation_config, self.aliases, self.adds_bos]
        needs += later if any(later) else []
        return digest(*needs)[:6] if any(needs) and not self.name else self.name

    @property
    def label(self) -> str:
        parts = [
            "reasoning" if self.reasoning else "",
            f"{self.method}{self.drafts}" if self.drafts else "",
            self.scheduling if self.scheduling != "default" else "",
            self.extras,
        ]
        return "-".join(filter(None, parts))


class Drafts(ConfigModel):
    """How the scripted drafter behaves during one request."""

    kind: Literal["right", "wrong", "forbidden", "overrun"] = "right"
    position: int = Field(default=0, ge=0)
    """Which draft of each window is wrong or forbidden."""
    shift: int = Field(default=0, ge=0)
    """Offsets every draft window in the text by this many tokens."""

    @property
    def label(self) -> str:
        at = f"@{self.position}" if self.kind in ("wrong", "forbidden") else ""
        return f"{self.kind}{at}+{self.shift}"


class Case(ConfigModel):
    id: Annotated[Text, Field(min_length=1)]
    format: Names = ()
    server: Server = Server()
    api: Annotated[tuple[Api, ...], BeforeValidator(as_list), Field(min_length=1)] = ("chat",)
    stream: bool | None = None
    messages: tuple[dict[str, JsonValue], ...] = ({"role": "user", "content": "Go ahead."},)
    request: dict[str, JsonValue] = {}
    tools: tuple[Tool, ...] = ()
    wants: tuple[Want, ...] = ()
    expect: Expect = Expect()
    fails_on: Names = ()

    drafts: Drafts | None = None
    """If omitted and the server uses drafts, the case runs at every window alignment."""
    token_bytes: int | None = Field(default=None, ge=1)
    """The maximum number of bytes per generated token. Markers are exempt."""
    stop_token: int | None = None
    """The model ends with the token of this id, in place of its usual one."""
    sweep: tuple[Want, ...] = ()
    """Extra wants that are checked against the grammar inside the engine, but not generated."""
    record: tuple[Literal["prompt", "constraint", "sampling", "config", "headers"], ...] = ()
    path: str | None = None
    """An endpoint to which `request` is sent as it is. Only the model and any script are added."""
    method: Literal["POST", "GET"] = "POST"
    headers: dict[str, Text] = {}
    about: Annotated[About, BeforeValidator(About.of), PlainSerializer(About.given)] = Field(
        default_factory=About
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        # Only the other APIs have tools that are no plain functions.
        own_tools = "chat" not in self.api and not self.tools
        for field in HARNESS_FIELDS:
            if field in self.request and not self.path and not (field == "tools" and own_tools):
                cure = "Put it beside `request`." if field in type(self).model_fields else ""
                raise wrong(f"`{field}` cannot be set in `request`. {cure}", "request", field)
        if self.drafts and self.drafts.position >= self.server.drafts:
            raise wrong("`drafts` needs a `server.drafts` above its position.", "drafts")
        return self

    @property
    def group(self) -> str:
        """The part of the id before `/`. Cases in one group are graded together."""
        return self.id.partition("/")[0]

    @property
    def variant(self) -> str:
        """A label that distinguishes this trial from the other trials of its case."""
        parts = [
            self.server.label,
            self.api[0] if self.api != ("chat",) else "",
            "stream" if self.stream else "",
            f"{self.token_bytes}-byte" if self.token_bytes else "",
            self.drafts.label if self.drafts else "",
        ]
        return " ".join(filter(None, parts))

    @property
    def key(self) -> str:
        id = json.dumps(self.id) if self.about.quoted else self.id
        return f"{id} {self.variant}".rstrip()

    @property
    def tool_choice(self) -> str:
        choice = self.request.get("tool_choice") or "auto"
        return choice if isinstance(choice, str) else "named"

    def wants_when(self, *, thinks: bool) -> Iterator[Want]:
        """Yield the wants, with some reasoning where a model that thinks needs it."""
        for want in self.wants:
            verbatim = want.raw is not None and (self.server.reasoning or bool(self.path))
            lacks = thinks and want.reasoning is None and not verbatim
            yield want.model_copy(update={"reasoning": "ok"}) if lacks else want

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """pydantic does not validate a copy, so `about` is converted here."""
        if update and "about" in update:
            update = {**update, "about": About.of(update["about"])}
        return super().model_copy(update=update, deep=deep)

    def without_secrets(self) -> Self:
        case = self.but(headers=secrets.hide_in_env(self.headers)) if self.headers else self
        if not (self.server.args or self.server.env):
            return case
        hidden = {
            "args": tuple(secrets.hide_in_args(self.server.args)),
            "env": secrets.hide_in_env(self.server.env),
            "name": self.server.extras,
        }
        return case.but(server=self.server.model_copy(update=hidden))

    def trials(self) -> Iterator[Self]:
        """Expand this case into trials: one per API, streaming mode and draft alignment."""
        streams = (False, True) if self.stream is None else (self.stream,)
        plans = [self.drafts]
        if self.server.drafts and not self.drafts:
            plans = [Drafts(shift=shift) for shift in range(self.server.drafts + 1)]
        for api, stream, plan in itertools.product(self.api, streams, plans):
            yield self.but(api=(api,), stream=stream, drafts=plan)


def named(tool: str) -> Json:
    """The `tool_choice` that asks for one tool."""
    return {"type": "function", "function": {"name": tool}}
