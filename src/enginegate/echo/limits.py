"""What the echo model cannot express. Such a case is not sent, and is listed as not judged."""

import json

from enginegate.echo import layout, requests, spellings, vocabulary
from enginegate.formats import Format
from enginegate.model.cases import Case, Server

# The rest of the context is for the script and the reply.
LONGEST_REQUEST = 5000
TOO_LONG = "The echo model cannot say a reply this long."
LONG_PROMPT = "These prompts are longer than the echo model's context."
NO_PLACE = "These requests have no place for the echo model's script near the prompt's end."
FIXED_SERVER = "These cases need a server with other flags, which enginegate cannot start here."
DRAFT_HEAD = "The echo model has no EAGLE, MTP or DFlash head."
INSIDE = "These cases read what the worker receives, which only the scripted model can."
DRAFT_METHODS = ("ngram", "ngram_gpu", "draft_model")


def of_case(case: Case, format: Format, fixed: Server | None) -> str | None:
    """Return why a case cannot be expressed. `fixed` is the only server, if there is no other."""
    server = case.server
    if server.drafts and server.method not in DRAFT_METHODS:
        return DRAFT_HEAD
    # A server that the user started may draft. Its metrics tell.
    usual = server.model_copy(update={"drafts": 0}) if server.method == "ngram" else server
    if fixed and usual != fixed:
        return FIXED_SERVER
    if case.expect.prompt or case.expect.sampling or "config" in case.record or case.about.then_get:
        return INSIDE
    written = [case.messages, case.request, [tool.model_dump() for tool in case.tools]]
    if len(json.dumps(written)) > LONGEST_REQUEST:
        return LONG_PROMPT
    if not (case.path or requests.with_script({"messages": list(case.messages)}, "")):
        return NO_PLACE if case.wants else None
    if case.stop_token and case.stop_token >= vocabulary.of(format).count:
        return "The echo model has no token with this id."
    first = spellings.groups(case, format, server.reasoning)[:1]
    lengths = [len(each.tokens) for group in first for each in group]
    return TOO_LONG if layout.distances(lengths, layout.USUAL_TAIL) is None else None
