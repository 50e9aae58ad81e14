"""All that was observed in a group's trials, as named facts.

A fact's name starts with its kind, such as `reply`, `sampling` or `metric`.
"""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from enginegate.checks import Context
from enginegate.formats import Format
from enginegate.model.records import Observation, Trace, without_dates
from enginegate.util.hashing import digest

from . import metrics, noise, openapi, replies
from .probes import ProbeAbout, ProbeName
from .table import Facts, FactTable

LONGEST_PROMPT = 4000


def of_group(observations: Sequence[Observation], context: Context) -> FactTable:
    values = context.deployment.evidence == "scripted"
    table = {
        each.case.key: _of_trial(each, context.format if values else None) for each in observations
    }
    # A route that counts tokens reaches no model, and its counts follow the bare chat's prompt.
    bare = table.get(observations[0].case.key, {})
    for each in observations:
        if "messages" in each.case.request and not each.case.wants and each.exchange.status == 200:
            table[each.case.key] |= {k: bare[k] for k in ("prompt", "tokens prompt") if k in bare}
    pages = [each for each in observations if each.case.path == metrics.PATH]
    if len(pages) == 2:
        first, last = map(observations.index, pages)
        traces = [each.trace for each in observations[first:last] if each.trace]
        table[pages[0].case.key] = {"status": table[pages[0].case.key]["status"]}
        bodies = [page.exchange.body for page in pages]
        added = metrics.increases(*bodies) | metrics.identities(*bodies)
        table[pages[1].case.key] |= _tokens(traces) | added
    return table


def _of_trial(observation: Observation, format: Format | None) -> Facts:
    """`format` is None for a real model, whose own words are not compared."""
    case, exchange, trace = observation.case, observation.exchange, observation.trace
    name, status = ProbeName.of(case.key), {"status": replies.status(exchange)}
    if exchange.status == 200 and case.about.then_get:
        return status | metrics.gauges(exchange.body)
    if exchange.status == 200 and case.path == metrics.PATH:
        return status | metrics.facts(exchange.body, values=format is not None)
    if exchange.status == 200 and case.path == openapi.PATH:
        document = openapi.read(exchange.body)
        fields = {
            f"field {api} {field}": " or ".join(openapi.accepted(document, schema))
            for api, field, schema in openapi.request_fields(document)
        }
        routes = (f"route {route}" for route in openapi.routes(document))
        return status | dict.fromkeys(routes, "listed") | fields
    trace = trace if status["status"] == "200" else None
    model = _of_model(trace, format) if trace and format else {}
    if (tag := ProbeAbout.of(case.about).tag) and model:
        model["prompt"] = model["prompt"].replace(tag, "Hi")
    if trace and format and len(case.wants) > 1:
        refused = {each.want for each in trace.refusals}
        for number, want in enumerate(case.wants):
            model[f"mask {number} {want.raw or want.text}"] = (
                "refused" if number in refused else "not refused"
            )
            if number not in refused:
                break
    if name.group == "conversations":
        return status | {key: model[key] for key in ("prompt",) if key in model}
    if name.group == "config":
        settings = (trace and trace.config) or {}
        kept = (key for key in settings if not noise.CONFIG.search(key))
        return status | {f"config {key}": _shown(settings[key]) for key in kept}
    if name.group == "defaults":
        thought = observation.reply.reasoning and name.target != "completions"
        return status | model | {"parsed": "reasoning" if thought else "content"}
    return status | replies.facts(exchange, values=format is not None) | model


def _of_model(trace: Trace, format: Format) -> Facts:
    prompt = without_dates(trace.prompt or "")
    found = {"prompt": prompt, "constraint": _constraint(trace), **_tokens([trace])}
    if len(prompt) > LONGEST_PROMPT:
        ends = prompt[:100], prompt[-100:]
        found["prompt"] = (
            f"{ends[0]}... ({len(prompt)} characters, digest {digest(prompt)}) ...{ends[1]}"
        )
    if format.thinking and format.thinking.prompt_when_off:
        ending = prompt.replace("⟦", "").replace("⟧", "").rstrip()
        if ending.endswith(format.thinking.closing):
            found["thinking"] = "off"
        elif (
            ending.endswith(format.thinking.opening.strip()) or not format.thinking.opened_by_prompt
        ):
            found["thinking"] = "on"
    for name, value in (trace.sampling or {}).items():
        if not noise.is_bookkeeping(name):
            found[f"sampling {name}"] = _shown(noise.sampling_value(name, value))
        # A parameter with parts is null on another request, which must show as a difference.
        if (whole := name.partition(".")[0]) not in (name, "extra_args", "structured_outputs"):
            found[f"sampling {whole}"] = "set"
    return found


def _tokens(traces: Sequence[Trace]) -> Facts:
    return {
        "tokens prompt": str(sum(each.prompt_tokens or 0 for each in traces)),
        "tokens cached": str(sum(each.cached_tokens or 0 for each in traces)),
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
