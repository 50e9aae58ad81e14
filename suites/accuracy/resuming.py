"""What must be the same for a run to go on with the rows of an earlier one."""

import contextlib

from enginegate import adapters
from enginegate.engines import builds
from enginegate.engines.served import LiveServer, stated_version
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.util.errors import CouldNotRun
from enginegate.util.hashing import digest
from enginegate.util.secrets import hide_in_args, hide_in_env


def identity(cell: Cell, plan: Plan, *, local: bool) -> dict[str, str]:
    """Return digests of what produced the rows, keyed by wording for the error message.

    An unreachable engine is left out, since it cannot add rows anyway.
    """
    traffic = plan.traffic
    assert traffic
    found = {
        "set of requests or sampling settings": digest(
            traffic.digest, traffic.sampling, traffic.repeats, traffic.arms
        ),
        "model or configuration": digest(
            cell.model.model_dump(exclude={"args", "env"}),
            hide_in_args(cell.args),
            sorted(hide_in_env(adapters.server_env(cell)).items()),
        ),
    }
    if not local:
        return found | {"engine": digest(cell.engine.source.location, cell.engine.pins)}
    with contextlib.suppress(CouldNotRun):
        engine: list[object] = [builds.prepare(cell.engine).facts.identity]
        if cell.engine.source.kind == "url":
            server = LiveServer(cell)
            engine += [server.url, server.model, stated_version(server)]
        found["engine"] = digest(engine)
    return found
