"""Whether a user's requests can meet a fault that one of our cases shows.

The answer is no only where there is a reason, since a gate may rest on it.
"""

from enginegate import adapters
from enginegate.model import flags
from enginegate.model.cases import Case
from enginegate.model.cell import Deployment
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference
from enginegate.model.squares import Square, Strict

# Kinds of fault that need a grammar.
OF_GRAMMARS = (
    *("no-grammar", "name-unconstrained", "arguments-unconstrained"),
    *("invalid-admitted", "valid-refused"),
)
# Fields that turn a feature on, each with its names in the other APIs.
FEATURE_FIELDS = (
    ("response_format", "structured_outputs", "text", "output_config", "output_format"),
    ("stop", "stop_sequences"),
    ("stop_token_ids",),
)


def square_of(case: Case) -> Square | None:
    """The square of the case's first tool."""
    if not case.tools:
        return None
    own = case.tools[0].strict
    strict: Strict = "true" if own else "unset" if own is None else "false"
    if not own and any(tool.strict for tool in case.tools):
        strict = "mixed"
    return Square(case.tool_choice, strict)  # type: ignore[arg-type]


def users_flags(deployment: Deployment) -> set[str]:
    """Name the flags that the user's deployment sets, as given and as this engine spells them."""
    given = deployment.users_args
    both = [*given, *adapters.own_flags(deployment.engine, given)]
    return set(map(flags.name, flags.grouped(both)))


def can_meet(difference: Difference, case: Case, sent: RequestShape) -> bool:
    # Most cases are tried on chat alone, and say nothing about the other APIs.
    if case.api != ("chat",) and not sent.may_use(*case.api):
        return False
    serial = case.request.get("parallel_tool_calls") is False
    # The Messages API asks for one call inside `tool_choice`, which a shape does not record.
    may_be_serial = sent.may_send("parallel_tool_calls") or sent.may_use("messages")
    if serial and difference.fault.kind == "call-invented" and not may_be_serial:
        return False
    given = {name for name, value in case.request.items() if value is not None}
    features = [names for names in FEATURE_FIELDS if given & set(names)]
    if features and not any(sent.may_send(*names) for names in features):
        return False
    if not case.tools:
        return True
    if not sent.stricts or (case.tool_choice == "none") != (sent.tool_choice == "none"):
        return False
    return bool(features) or sent.may_be_constrained or difference.fault.kind not in OF_GRAMMARS
