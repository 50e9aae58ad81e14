"""Whether a user's requests can meet a difference that one of the suite's requests shows."""

from enginegate.checks.relevance import FEATURE_FIELDS, users_flags
from enginegate.model import flags
from enginegate.model.cases import VERBATIM, Case
from enginegate.model.cell import Deployment
from enginegate.model.request_shape import RequestShape, fields_of

from .probes import API_NAMES, COMBINATION, ONLY_A_BARE_CHAT, OVERRIDES, WITH_OVERRIDES, ProbeName

OVERRIDE_FLAGS = "the flags of the `overrides` group"
# That group also has its own chat template and a short context, which explain other causes.
SET_BY_OVERRIDES = ("sampling", "header", "events", "reply.usage")
# Any of our requests may have these. Each has requests of its own too.
INCIDENTAL = {
    *("model", "messages", "prompt", "input", "stream", "system", "instructions", VERBATIM),
    *("max_tokens", "max_output_tokens", "temperature", "chat_template_kwargs"),
}


def can_meet(cause: str, case: Case, sent: RequestShape) -> bool:
    name, (kind, _, subject) = ProbeName.of(case.key), cause.partition(".")
    if kind in ("config", "metric"):
        return kind == "config"
    if kind == "field":
        return sent.may_send(subject.partition(".")[0])
    if name.target not in API_NAMES:
        # Probes and clients ask for /health and /v1/models, and no log shows that.
        return not sent.logged or (case.method == "GET" and kind != "route" and not name.invalid)
    if (name.invalid and kind != "http-5xx") or (kind == "events" and sent.stream is False):
        return False
    own = fields_of(case.request)
    needed = {name.topic} if name.topic in own and name.group == "fields" else own - INCIDENTAL
    if name.entry.startswith(COMBINATION):  # a cause that is named for one of its fields
        needed = needed & set(subject.split(".")) or needed
    needed |= {alias for names in FEATURE_FIELDS if needed & set(names) for alias in names}
    if sent.may_use(name.target):
        return not needed or sent.may_send(*needed)
    # Some requests are sent only as chat, so what its model receives may hold for any API.
    only_as_chat = not needed or name.group in ONLY_A_BARE_CHAT
    only_as_chat |= name.group == "fields" and sent.may_send(*needed)
    return name.target == "chat" and only_as_chat and kind not in ("reply", "events", "header")


def seen_only_with(cause: str, case: Case, sent: RequestShape, deployment: Deployment) -> str:
    name = ProbeName.of(case.key)
    if name.invalid:
        return "an invalid request"
    needs_our_flags = name.group in WITH_OVERRIDES and cause.startswith(SET_BY_OVERRIDES)
    if needs_our_flags and not _has_an_override(deployment):
        return OVERRIDE_FLAGS
    features = (names for names in FEATURE_FIELDS if not sent.may_send(*names))
    return next((f"`{each}`" for names in features for each in names if each in case.request), "")


def _has_an_override(deployment: Deployment) -> bool:
    # Every deployment has a context length, so that flag says nothing.
    ours = set(map(flags.name, flags.grouped(OVERRIDES))) - {"--max-model-len"}
    return bool(ours & users_flags(deployment))
