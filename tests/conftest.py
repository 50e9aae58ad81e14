import os
import shutil
from pathlib import Path

import hypothesis
import pytest
from commands import lacking

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# When these tests run in a workflow, what they find is not that workflow's news.
for name in [name for name in os.environ if name.startswith("GITHUB_")]:
    del os.environ[name]

# Most tests read the examples and grids. test_screen.py has the short form.
os.environ["ENGINEGATE_VERBOSE"] = "1"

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
    from enginegate.util.errors import CouldNotRun

    try:
        containers.client()
    except CouldNotRun as error:
        lacking(error.cause)
    return images.build


@pytest.fixture(scope="session")
def runner_image(image):
    """vLLM 0.31.0 with its own model runner for a CPU, as an engine's name."""
    import images

    return f"docker:{images.build_with_runner('0.31.0')}"


@pytest.fixture(scope="session")
def small_model():
    from enginegate.engines import weights
    from enginegate.util.errors import CouldNotRun

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        weights.fetch(name)
    except CouldNotRun as error:
        lacking(error.cause)
    return name


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        lacking("Chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as own,
    ):
        yield own


@pytest.fixture
def visit(chromium):
    """Opens a page offline, and fails on a script error or a request for anything but a file."""
    contexts, troubles = [], []

    def visit(path, fragment="", **options):
        contexts.append(chromium.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda said: said.type == "error" and troubles.append(said.text))
        page.on("request", lambda sent: sent.url.startswith("file:") or troubles.append(sent.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert troubles == []
