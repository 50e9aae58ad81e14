"""Expectations on what the model was given, and on the reply as it was sent."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from enginegate.inside import NOT_PASSED_ON
from enginegate.model.cases import NO_SUCH_FIELD, ExpectedPrompt
from enginegate.model.records import Observation
from enginegate.model.reply import events
from enginegate.util.errors import suggest

Same = Callable[[Any, Any], bool]


def misses(observation: Observation, same: Same) -> Iterator[tuple[str, str]]:
    """Yield the kind and the detail of each miss."""
    expect, trace = observation.case.expect, observation.trace
    if expect.prompt and trace and trace.prompt is not None:
        prompt = trace.prompt.replace("⟦", "").replace("⟧", "")
        for wish in _unmet(expect.prompt, prompt):
            yield "prompt-altered", f"Expected the prompt {wish}, and it is {prompt!r}"
    sampling = _sampling(observation)
    for name, wanted in (expect.sampling or {}).items():
        if name in sampling and not same(sampling[name], wanted):
            yield "sampling-altered", _detail(name, wanted, sampling[name])
    for path, wanted in (expect.raw or {}).items():
        if not same(found := _field(observation, path), wanted):
            yield "field-altered", _detail(path, wanted, found)


def unknown(observation: Observation) -> str | None:
    """Return why an expectation on what the model was given cannot be judged."""
    expect, trace = observation.case.expect, observation.trace
    if not (expect.prompt or expect.sampling) or observation.reply.status != 200:
        return None
    if trace is None:
        return "The request did not reach the model, so its prompt and sampling are unknown."
    known = _sampling(observation)
    name = next((each for each in expect.sampling or () if each not in known), None)
    return name and f"The worker gets no sampling parameter {name}. {suggest(name, known)}"


def _sampling(observation: Observation) -> dict[str, Any]:
    sampling = (observation.trace and observation.trace.sampling) or {}
    return {name: value for name, value in sampling.items() if value != NOT_PASSED_ON}


def _detail(name: str, wanted: Any, found: Any) -> str:
    shown = (json.dumps(each, ensure_ascii=False) for each in (wanted, found))
    return "Expected {} to be {}, and it is {}".format(name, *shown)


def _unmet(expected: ExpectedPrompt, prompt: str) -> Iterator[str]:
    if expected.equals not in (None, prompt):
        yield f"to be {expected.equals!r}"
    if not prompt.endswith(expected.ends_with or ""):
        yield f"to end with {expected.ends_with!r}"
    yield from (f"to contain {text!r}" for text in expected.contains if text not in prompt)
    yield from (f"not to contain {text!r}" for text in expected.lacks if text in prompt)


def _field(observation: Observation, path: str) -> Any:
    """Return a field's value. In a stream, that is its last value that is not null, if any."""
    exchange = observation.exchange
    try:
        streamed = observation.case.stream and exchange.status == 200
        bodies = list(events(exchange.body)) if streamed else [json.loads(exchange.body)]
    except (ValueError, RecursionError):
        return "(the reply is not JSON)"
    found = [value for body in bodies if (value := _at(body, path.split("."))) != NO_SUCH_FIELD]
    return next(
        (each for each in reversed(found) if each is not None), None if found else NO_SUCH_FIELD
    )


def _at(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return NO_SUCH_FIELD
    return value
