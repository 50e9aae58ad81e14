"""The test module that `approve` runs under `--snapshot-update`."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.extensions.json import JSONSnapshotExtension

from enginegate.snapshots.approve import JOB_VARIABLE

JOB = json.loads(Path(os.environ[JOB_VARIABLE]).read_bytes())


class KeyedWithoutTheEngine(JSONSnapshotExtension):
    @classmethod
    def dirname(cls, **where: Any) -> str:
        return str(JOB["folder"])

    @classmethod
    def get_snapshot_name(cls, *, index: Any = 0, **where: Any) -> str:
        return str(index)

    @classmethod
    def get_file_basename(cls, *, index: Any, **where: Any) -> str:
        return str(index)


@pytest.mark.parametrize("name", JOB["snapshots"])
def test_approved(name: str, snapshot: SnapshotAssertion) -> None:
    assert JOB["snapshots"][name] == snapshot(name=name, extension_class=KeyedWithoutTheEngine)
