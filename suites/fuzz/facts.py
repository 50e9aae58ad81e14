"""All that is compared of one engine's replies to an input."""

import re
from collections import defaultdict
from collections.abc import Sequence

from enginegate.checks import Context, expectation
from enginegate.model.cases import Case
from enginegate.model.records import Observation, Trace
from enginegate.model.results import SERVER_FAULTS
from enginegate.util.hashing import digest

from ..contract import facts, noise, replies
from ..contract.table import Facts
from . import rules
from .inputs import FuzzAbout

PARSED, RULE = "parsed ", "rule "
# Compared as parsed, since a stream may split them anywhere.
_OF_CALLS = re.compile(
    r"[. ](arguments|partial_json|signature)$|arguments\.delta > delta$|\.input($|[.\[])"
    r"|(function_call|tool_use|\.function)\S*\.name$|^deltas$"
)
# These depend on which requests came first.
_OF_THE_CACHE = re.compile(r"cache\w*_tokens|^tokens cached|prompt_tokens_details")
# These spell the ids that an engine makes up. The prompt is compared as text, without them.
_OF_THE_PROMPT = re.compile(r"input_messages\S*\.tokens")
# The Responses API repeats the request's schemas, whose keys may be the user's own.
_IN_A_SCHEMA = re.compile(r"(.*?\.(?:parameters|schema))[.\[]")
_CALL_ID = re.compile(r"^reply .*((tool_calls|tool_use|content_block)\S*\.id|call_id)$")
_RANDOM_ID = re.compile(r'"[A-Za-z0-9]{9}"')
_PREFIXED_ID = re.compile(r"(?<=[a-z][_-])[0-9a-f]{16,32}\b")
_TIME = re.compile(r'("(?:created|\w+_at)": ?)(\d+)')


def of_rules(observations: Sequence[Observation]) -> Facts:
    """Return the fault in the reply's content, if any, and each rule of its API that it breaks."""
    found = {RULE + rule: rules.WORDS[rule] for rule in rules.broken_by_its_events(observations[0])}
    if miss := rules.fault(observations):
        error = rules.error_pattern(observations)
        found |= {"fault": miss.kind, "detail": miss.detail, "error": error}
        if miss.kind in SERVER_FAULTS and rules.improvised(observations[0]):
            found["improvised"] = "yes"
    return found


def of_input(observations: Sequence[Observation], context: Context) -> Facts:
    observations = list(map(rules.as_far_as_seen, observations))
    own, found = observations[0], of_rules(observations)
    if own.skipped or own.case.about.hang_up_after or expectation.server_fault(own):
        return found
    found |= {"api": own.case.api[0], "engine": context.deployment.engine.recipe}
    found["status"] = "200" if rules.rambled(own) else str(own.reply.status)
    # After a refusal the model improvises, so its words say nothing.
    scripted = not context.deployment.model.echo
    raw = {} if own.refusal else replies.facts(own.exchange, values=scripted)
    if found["status"] == "200":
        found["grammar"] = "refused" if own.refusal else "admitted"
        found["first want"] = "forbidden" if len(own.case.wants) > 1 else "valid"
        found |= {"first want": "unknown"} if FuzzAbout.of(own.case.about).unforeseeable else {}
        found |= {PARSED + name: value for name, value in rules.parts(own.reply).items()}
        if own.trace and own.trace.prompt is not None:
            found["said"] = digest(own.trace.said)
            raw |= facts.of_model(_without_made_up_ids(own.trace, own.case), context.format, "")
    return found | _comparable(raw, own)


def _without_made_up_ids(trace: Trace, case: Case) -> Trace:
    """An engine gives a random id to a turn that lacks one, and a template may show it."""
    sent = f"{case.messages}{case.tools}{case.request}"
    prompt = _PREFIXED_ID.sub(lambda id: id[0] if id[0] in sent else "*", trace.prompt or "")
    return trace.model_copy(update={"prompt": prompt})


def _comparable(raw: Facts, observation: Observation) -> Facts:
    # The Messages API leaves cached tokens out of its count, and several choices interleave.
    uncached = observation.case.api == ("messages",)
    interleaved = observation.case.stream and observation.reply.others
    found, schemas = {}, defaultdict(list)
    for name, value in raw.items():
        if schema := _IN_A_SCHEMA.match(name):
            schemas[schema[1]].append((name, value))
        elif not (
            _OF_CALLS.search(name)
            or _OF_THE_CACHE.search(name)
            or _OF_THE_PROMPT.search(name)
            or (uncached and name.endswith("input_tokens"))
            or (interleaved and "usage" in name)
        ):
            found[name] = _RANDOM_ID.sub('"*"', value) if _CALL_ID.search(name) else value
    return found | {name: f"a schema ({digest(sorted(own))})" for name, own in schemas.items()}


def without_noise(observation: Observation) -> tuple[object, ...]:
    """Where this is equal on two engines, so are their facts, which take far longer to make."""
    ids: dict[str, int] = {}
    exchange = observation.exchange
    # Random ids are numbered in order of appearance, so that a repeated one still shows.
    body = noise.RANDOM.sub(lambda found: str(ids.setdefault(found[0], len(ids))), exchange.body)
    body = _TIME.sub(lambda found: found[1] + "0" * len(found[2]), body)
    varying = {"cached_tokens", "largest_batch", "windows"}
    trace = observation.trace and observation.trace.model_dump(exclude=varying)
    said = rules.parts(observation.reply)  # a long number in it looks like an id
    return exchange.status, exchange.headers, exchange.broken, observation.died, body, said, trace
