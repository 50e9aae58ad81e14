"""The `engine` fixture and the `enginegate` mark: ordinary tests against a real engine."""

import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pytest

from enginegate import formats
from enginegate.client import script
from enginegate.client.relay import Relay
from enginegate.config import direct
from enginegate.config.models import can_derive
from enginegate.model import flags
from enginegate.model.apis import APIS
from enginegate.model.cases import Case, Json, Server, Want, named
from enginegate.model.cell import Cell, Deployment
from enginegate.parsing.config_model import split_flags
from enginegate.plugin.items import WORKER_STATE
from enginegate.runner.server_session import ServerSession
from enginegate.util.errors import CouldNotRun, UsageError, suggest, tail
from enginegate.util.secrets import scrub
from enginegate.util.text import printable

MARK = "enginegate(*engines, format, **options): run this test's `engine` fixture on these engines"
CELL_FIXTURE = "_enginegate_cell"
GENERATING_PATHS = (*(api.PATH for api in APIS.values()), "/v1/completions")
NO_ENGINE = (
    "The `engine` fixture needs an engine. Mark the test, as in "
    '@pytest.mark.enginegate("0.35.0", format="hermes"), or run `enginegate init`.'
)


class EngineUnderTest:
    """What the `engine` fixture gives: a running server, and control of what its model says."""

    def __init__(self, session: ServerSession, *, marked: bool = False) -> None:
        self._session, self._marked = session, marked
        self._replies: deque[tuple[Want, ...]] = deque()
        self._unscripted: CouldNotRun | None = None
        takes_scripts = session.cell.deployment.takes_scripts and session.server.restartable
        self._relay = Relay(session.server.url, self._rewrite) if takes_scripts else None
        self.url: str = self._relay.url if self._relay else session.server.url
        """The server's base URL, without `/v1`."""
        self.model: str = session.server.model
        """The name to give in requests."""
        self.label: str = session.cell.label
        """The cell's label as it appears in the test's id, such as `0.35.0-hermes`."""

    def will_say(self, *wants: Want) -> None:
        """Script the reply to the next request. Call it again for each later request.

        The model says the first want, and falls back on the next where the grammar refuses it.
        """
        if not wants or not all(isinstance(want, Want) for want in wants):
            raise TypeError('will_say takes one or more of Want, such as Want(text="Hello").')
        if not self._relay:
            reason = f"{self.label} has a real model or is a URL, so it cannot be told what to say"
            (pytest.fail if self._marked else pytest.skip)(reason)
        if self._session.echo and len(wants) > 2:
            pytest.fail("With the echo model, will_say takes one or two of Want.")
        self._replies.append(wants)

    def _rewrite(self, path: str, body: Json) -> Json:
        # Our server has a model name of its own, and an agent may have its deployment's built in.
        names = flags.value(self._session.cell.deployment.users_args, "--served-model-name") or ""
        if body.get("model") in (names, *names.split()) and names:
            body = body | {"model": self.model}
        return self._add_script(path, body)

    def _add_script(self, path: str, body: Json) -> Json:
        if path not in GENERATING_PATHS:
            return body
        try:
            wants = self._replies.popleft()
        except IndexError:
            return body
        cell, choice = self._session.cell, _as_in_chat(body.get("tool_choice"))
        case = Case(id="will-say", server=cell.server, request={"tool_choice": choice}, wants=wants)
        if echo := self._session.echo:
            try:
                return echo.for_a_client(case.but(path=path), body)
            except CouldNotRun as error:
                self._unscripted = error  # the client may retry, and get a reply with no script
                raise
        wanted = script.script(
            case, formats.of(cell.model), self._session.thinks, self._session.adapter
        )
        return body | script.carrying(wanted, self._session.adapter)

    def verify(self) -> None:
        """Called after a test has passed, since it may have passed without a working engine."""
        server = self._session.server
        try:
            server.raise_own_fault()
        except CouldNotRun as error:
            raise _failure(error) from None
        if self._unscripted:
            raise _failure(self._unscripted)
        if not server.healthy():
            raise _failure(CouldNotRun("The engine died during this test.", tail(server.log())))
        if self._replies:
            unused = f"{len(self._replies)} scripted by will_say, and no request came for them"
            warnings.warn(pytest.PytestWarning(f"Unused replies: {unused}."), stacklevel=1)

    def close(self) -> None:
        if self._relay:
            self._relay.close()


UNDER_TEST = pytest.StashKey[EngineUnderTest]()


def _as_in_chat(choice: Any) -> Any:
    """Convert a `tool_choice` of any of the three APIs to its chat completions form."""
    if not isinstance(choice, dict) or "function" in choice:
        return choice
    return (
        named(choice["name"])
        if "name" in choice
        else {"any": "required"}.get(str(choice.get("type")))
    )


def _marked(mark: pytest.Mark) -> Iterator[Deployment]:
    options = dict(mark.kwargs)
    format = options.pop("format", None)
    named = [format] if format else []
    if not (
        mark.args
        and (named or can_derive(options))
        and all(isinstance(each, str) for each in (*mark.args, *named))
    ):
        raise UsageError('give engines and a format, as in ("0.35.0", format="hermes").')
    of_model = {name: options.pop(name, None) for name in direct.MODEL_OPTIONS}
    settings = _engine_settings(options)
    for written in mark.args:
        plan = direct.with_model(direct.check(written, settings), named, of_model)
        yield from plan.deployments()


def _engine_settings(options: Mapping[str, Any]) -> direct.Settings:
    """Read engine settings from a mark's options, which have the same names as in a matrix."""
    fields = {name: name for name in ("args", "env", "base", "gpus")}
    fields |= {"pins": "pin", "patches": "patch", "mounts": "mount"}
    for name in options.keys() - fields.keys():
        known = ["format", *fields, *direct.MODEL_OPTIONS]
        raise UsageError(f"unknown option {name!r}. {suggest(name, known)}")
    given = {fields[name]: value for name, value in options.items()}
    if isinstance(given.get("args"), str):
        given["args"] = split_flags(given["args"])
    return direct.Settings(**given)


def _cell(deployment: Deployment) -> Cell:
    reasoning = bool(deployment.model.reasoning)
    if deployment.configurable:
        format = formats.of(deployment.model)
        reasoning = format.thinking is not None and (reasoning or format.needs_reasoning_parser)
    return Cell(deployment, Server(reasoning=reasoning))


def parametrize(metafunc: pytest.Metafunc) -> None:
    """Parametrize a test by cell, unless the project overrides the `engine` fixture."""
    if CELL_FIXTURE not in metafunc.fixturenames:
        return
    marks = list(metafunc.definition.iter_markers_with_node("enginegate"))
    plan = metafunc.config.stash[WORKER_STATE].plan
    try:
        nearest = [mark for node, mark in marks if node is marks[0][0]]
        deployments = [each for mark in reversed(nearest) for each in _marked(mark)]
    except (UsageError, CouldNotRun, ValueError) as error:
        where = f"{metafunc.definition.nodeid}: in the enginegate mark"
        pytest.fail(printable(scrub(f"{where}: {error}")), pytrace=False)
    if not (deployments := deployments or (plan.deployments() if plan else [])):
        pytest.fail(NO_ENGINE, pytrace=False)
    cells = list(map(_cell, deployments))
    metafunc.parametrize(CELL_FIXTURE, cells, indirect=True, ids=[cell.label for cell in cells])


def cell_of(item: pytest.Item) -> Cell | None:
    callspec = getattr(item, "callspec", None)
    return callspec.params.get(CELL_FIXTURE) if callspec else None


def is_marked(item: pytest.Item) -> bool:
    return item.get_closest_marker("enginegate") is not None


def refuse_ignored_mark(item: pytest.Item) -> None:
    """The test would otherwise pass without the engine that its mark names."""
    callspec = getattr(item, "callspec", None)
    if callspec and any(mark.name == "enginegate" for mark in callspec.marks):
        pytest.fail(
            "Put the enginegate mark on the test, and not on a pytest.param.", pytrace=False
        )
    if is_marked(item) and "engine" in getattr(item, "fixturenames", ()) and not cell_of(item):
        reason = "Another fixture named `engine` hides enginegate's. Rename it, or remove the mark."
        pytest.fail(reason, pytrace=False)


def by_cell(items: Sequence[pytest.Item]) -> list[pytest.Item]:
    """Sort tests so that those sharing a server are adjacent, after those that need none."""
    cells: list[Cell | None] = [None]
    cells += (cell for cell in map(cell_of, items) if cell not in cells)
    return sorted(items, key=lambda item: cells.index(cell_of(item)))


@pytest.fixture
def _enginegate_cell(request: pytest.FixtureRequest) -> Cell:
    if not hasattr(request, "param"):
        pytest.fail("Name `engine` among the arguments of the test or its fixtures.", pytrace=False)
    cell: Cell = request.param
    return cell


@pytest.fixture
def engine(request: pytest.FixtureRequest, _enginegate_cell: Cell) -> Iterator[EngineUnderTest]:
    """A running engine: that of the test's `enginegate` mark, or each cell of the matrix."""
    cell, state = _enginegate_cell, request.config.stash[WORKER_STATE]
    recorder, marked = state.recorder, is_marked(request.node)
    try:
        if (empty := recorder.not_run(cell)) and empty.our_limit:
            (pytest.fail if marked else pytest.skip)(f"{cell.engine.label}: {empty.absent}")
        elif empty:
            other = state.plan.counterpart(cell.deployment) if state.plan else None
            theirs = recorder.not_run(Cell(other, cell.server)) if other else empty
            lost = marked or not theirs or theirs.our_limit
            missing = f"{cell.engine.label} does not have {empty.absent}"
            (pytest.fail if lost else pytest.skip)(missing)
        session = recorder.session_on(cell)
    except (CouldNotRun, UsageError) as error:
        raise _failure(error) from None
    under_test = request.node.stash[UNDER_TEST] = EngineUnderTest(session, marked=marked)
    yield under_test
    under_test.close()
    if log := session.take_log():
        request.node.add_report_section("teardown", "engine log", printable(log))
    try:
        session.server.raise_own_fault()
    except CouldNotRun as error:
        raise _failure(error) from None


def _failure(error: Exception) -> BaseException:
    text = f"{error}\n{getattr(error, 'log', '')}".rstrip()
    return pytest.fail.Exception(printable(scrub(text)), pytrace=False)
