"""All that was observed in a group's trials, as named facts.

A fact's name starts with its kind, such as `reply`, `sampling` or `metric`.
"""

import contextlib
import functools
import json
from collections.abc import Sequence
from typing import Any

from enginegate.checks import Context
from enginegate.formats import Format
from enginegate.model.cases import Case
from enginegate.model.records import Observation, Trace, without_dates
from enginegate.util.hashing import digest

from . import echoed, metrics, moves, noise, openapi, replies
from .probes import OPENAPI, ProbeAbout, ProbeName
from .table import ABSENT, Facts, FactTable

LONGEST_PROMPT = 4000
UNREADABLE = {"page": "unreadable"}


def of_group(observations: Sequence[Observation], context: Context) -> FactTable:
    table = {each.case.key: _of_trial(each, context) for each in observations}
    # A route that counts tokens reaches no model, and its counts follow the bare chat's prompt.
    bare = table.get(observations[0].case.key, {})
    for each in observations:
        if "messages" in each.case.request and not each.case.wants and each.exchange.status == 200:
            table[each.case.key] |= {k: bare[k] for k in ("prompt", "tokens prompt") if k in bare}
    if context.deployment.engine.has_other_adapter:
        bare[moves.ENGINE] = context.deployment.engine.recipe
    pages = [each for each in observations if each.case.path == metrics.PATH]
    if len(pages) == 2:
        first, last = map(observations.index, pages)
        traces = [each.trace for each in observations[first:last] if each.trace]
        table[pages[0].case.key] = {"status": table[pages[0].case.key]["status"]}
        bodies = [page.exchange.body for page in pages]
        added = metrics.increases(*bodies) | metrics.identities(*bodies)
        table[pages[1].case.key] |= _tokens(traces) | added | {"answered": str(len(traces))}
    return table


def _of_trial(observation: Observation, context: Context) -> Facts:
    """A real model's own words are not compared."""
    case, exchange = observation.case, observation.exchange
    values = context.deployment.takes_scripts
    status = {"status": replies.status(exchange)}
    if status["status"] != "200":
        return status | replies.facts(exchange, values=values)
    if case.about.then_get:
        return status | metrics.gauges(exchange.body)
    if case.path == metrics.PATH:
        return status | (metrics.facts(exchange.body, values=values) or UNREADABLE)
    if case.path == OPENAPI:
        return status | (openapi.facts(openapi.read(exchange.body)) or UNREADABLE)
    if context.deployment.model.echo and case.wants:
        mask = _mask(case, observation.trace) if observation.trace else {}
        return status | echoed.facts(observation) | mask
    if not (values and observation.trace):
        return status | replies.facts(exchange, values=values)
    return status | _of_scripted(observation, observation.trace, context.format)


def _of_scripted(observation: Observation, trace: Trace, format: Format) -> Facts:
    case, name = observation.case, ProbeName.of(observation.case.key)
    model = of_model(trace, format, ProbeAbout.of(case.about).tag) | _mask(case, trace)
    given = {name for name, value in case.request.items() if value is not None}
    given |= {"max_tokens"} if given & {"max_completion_tokens", "max_output_tokens"} else set()
    model["given"] = " ".join(sorted(each for each in given if f"sampling {each}" in model))
    match name.group:
        case "conversations":
            return {"prompt": model["prompt"]}
        case "config":
            settings = trace.config or {}
            kept = (key for key in settings if not noise.CONFIG.search(key))
            return {f"config {key}": _shown(settings[key]) for key in kept}
        case "defaults":
            thought = observation.reply.reasoning and name.target != "completions"
            return model | {"parsed": "reasoning" if thought else "content"}
    return replies.facts(observation.exchange, values=True) | model


def _mask(case: Case, trace: Trace) -> Facts:
    """Which of several texts were refused, up to the first that was not."""
    refused, found = {each.want for each in trace.refusals}, {}
    for number, want in enumerate(case.wants if len(case.wants) > 1 else ()):
        verdict = "refused" if number in refused else "not refused"
        last = (want.raw or want.text) == (case.wants[-1].raw or case.wants[-1].text)
        found[f"mask {number}{'-valid' * last} {want.raw or want.text}"] = verdict
        if number not in refused:
            break
    return found


def of_model(trace: Trace, format: Format, tag: str) -> Facts:
    # The prompts and choices of one request reach the model in any order.
    parts = trace.parts or (trace,)
    prompt = without_dates("\n".join(sorted({each.prompt or "" for each in parts})))
    prompt = prompt.replace(tag, "Hi") if tag else prompt
    constraints = " and ".join(sorted(set(map(_constraint, parts))))
    found = {"prompt": prompt, "constraint": constraints, **_tokens([trace])}
    if len(prompt) > LONGEST_PROMPT:
        middle = f"... ({len(prompt)} characters, digest {digest(prompt)}) ..."
        found["prompt"] = prompt[:100] + middle + prompt[-100:]
    if thinking := _thinking(prompt, format):
        found["thinking"] = thinking
    first, *others = (_sampling(json.dumps(each.sampling or {})) for each in parts)
    if not others:
        return found | first
    values = {name: {each.get(name, ABSENT) for each in (first, *others)} for name in first}
    return found | {name: " and ".join(sorted(own)) for name, own in values.items()}


@functools.lru_cache(maxsize=1024)
def _sampling(text: str) -> Facts:
    """Takes JSON, as the key of the cache: most requests have the same parameters."""
    found = {}
    for name, value in json.loads(text).items():
        if not noise.SAMPLING.fullmatch(name):
            found[f"sampling {name}"] = _shown(noise.sampling_value(name, value))
        # A parameter with parts is null on another request, which must show as a difference.
        if "." in name and not name.startswith(("extra_args", "structured_outputs")):
            found[f"sampling {name.partition('.')[0]}"] = "set"
    return found


def _thinking(prompt: str, format: Format) -> str | None:
    """Whether the prompt's end lets the model think, if that can be read from it."""
    thinking, ending = format.thinking, prompt.replace("⟦", "").replace("⟧", "").rstrip()
    if not (thinking and thinking.prompt_when_off):
        return None
    if ending.endswith(thinking.closing):
        return "off"
    return (
        "on" if ending.endswith(thinking.opening.strip()) or not thinking.opened_by_prompt else None
    )


def _tokens(traces: Sequence[Trace]) -> Facts:
    """Count each prompt once, as usage does. A later choice may find the first one's blocks."""
    counted: list[Trace] = []
    for trace in traces:
        parts = sorted(trace.parts or [trace], key=lambda each: -(each.cached_tokens or 0))
        counted += {each.prompt: each for each in parts}.values()
    return {
        "tokens prompt": str(sum(each.prompt_tokens or 0 for each in counted)),
        "tokens cached": str(sum(each.cached_tokens or 0 for each in counted)),
    }


def _constraint(trace: Trace) -> str:
    constraint = trace.constraint
    if isinstance(constraint, str) and trace.constraint_kind in ("json", "structural_tag"):
        with contextlib.suppress(ValueError):
            constraint = json.loads(constraint)
    text = _shown(constraint)
    text = text if len(text) < 200 else f"with digest {digest(text)}"
    return f"{trace.constraint_kind} {text}" if trace.constraint_kind else "none"


def _shown(value: Any) -> str:
    """Write 1 and 1.0 alike, and a float as if it had passed through 32 bits."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.6g}"
    return replies.as_json(value)
