from pathlib import Path

import hypothesis
import pytest
from commands import lacking

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Public data and known answers that are kept beside the checkout, and not in it."""
    if not SHARED.is_dir():
        lacking("../shared is missing")
    return SHARED


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def image():
    """Builds `enginegate-test:RELEASE` on the real Docker engine, and gives its name."""
    import images

    from enginegate.engines import containers
    from enginegate.errors import CouldNotRun

    try:
        containers.client()
    except CouldNotRun as error:
        lacking(error.cause)
    return images.build


@pytest.fixture(scope="session")
def small_model():
    from enginegate.engines import weights
    from enginegate.errors import CouldNotRun

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        weights.fetch(name)
    except CouldNotRun as error:
        lacking(error.cause)
    return name
