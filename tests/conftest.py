import os
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Public data and known answers that are kept beside the checkout, and not in it."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI_HAS_EVERYTHING") else pytest.skip)(
            "../shared is missing"
        )
    return SHARED


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
