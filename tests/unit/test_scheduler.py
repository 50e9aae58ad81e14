from unittest import mock

import pytest
from invented import diff_plan

from enginegate.plugin.items import WorkerState
from enginegate.plugin.scheduler import CellScheduling


@pytest.mark.parametrize(("formats", "helps"), [("hermes", False), ("hermes,kimi_k2,glm47", True)])
def test_a_worker_takes_up_a_second_engine_only_if_much_is_left(formats, helps):
    work = WorkerState(diff_plan(formats=[formats], suites=["enforcement,formats"]))
    ids = [f"m.py::{name}" for name in work.jobs]
    scheduler = CellScheduling(mock.Mock(getvalue=lambda name: ["2*popen"]), mock.Mock(), work)
    quick, slow = nodes = [mock.Mock(shutting_down=False) for _ in range(2)]
    for node in nodes:
        node.shutdown = lambda node=node: setattr(node, "shutting_down", True)
        scheduler.add_node(node)
        scheduler.add_node_collection(node, ids)
    scheduler.schedule()

    def run_all(node):
        done = []
        for call in node.send_runtest_some.call_args_list:  # it grows as tests are completed
            for index in call.args[0]:
                done.append(ids[index])
                scheduler.mark_test_complete(node, index)
        return done

    first = run_all(quick)
    assert (any("0.30.0" in id for id in first), any("0.31.0" in id for id in first)) == (
        True,
        helps,
    )
    assert sorted(first + run_all(slow)) == sorted(ids)
