"""What is asked for is run, or refused."""

import sys

import pytest
from commands import ENGINEGATE, gate, run
from fake_server import FakeServer, requests_file, slipping

PYTEST = [sys.executable, "-m", "pytest", "-q"]
OWN_CHECK = """
from enginegate.checks import Check

class Own(Check):
    suite, name = "formats", "own"

test_own = Own()
"""


@pytest.fixture(scope="module")
def server():
    with FakeServer(slipping(0)) as server:
        yield server


@pytest.fixture
def project(tmp_path, write, server):
    """Its gate passes, and it has a test of its own."""
    write(
        "matrix.yaml",
        f"engines: [{server.url}]\nsuites: [accuracy]\naccuracy: {{requests: r.jsonl}}\n",
    )
    requests_file(tmp_path / "r.jsonl", 150)
    write("test_mine.py", "def test_mine(): pass\n")
    run([*ENGINEGATE, "init"], tmp_path).expect(0)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--case required-strict-true --case typo", "No case matches --case typo"),
        ("--suite enforcement --suite tools", "The suite tools has nothing to run"),
        ("--suite enforcement,cases", "The suite cases has nothing to run"),
    ],
)
def test_a_selection_with_an_empty_part_is_refused(tmp_path, server, arguments, message):
    assert message in gate(tmp_path, "check", server.url, *arguments.split()).expect(2).text


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_collection_error_fails_the_run(project, write, workers):
    write("test_broken.py", "import not_installed\n")
    outcome = run([*PYTEST, "-n", workers], project)
    assert (outcome.status != 0, "not_installed" in outcome.text) == (True, True)


def test_a_users_own_check_is_refused_with_the_cure(project, write):
    write("test_own.py", OWN_CHECK)
    assert "entry point" in run(PYTEST, project).expect(2).text


@pytest.mark.parametrize(
    "arguments", [["-k", "mine or typo"], ["--gate-case", "typo"], ["--gate-suite", "cases"]]
)
def test_other_tests_do_not_stand_in_for_an_empty_gate(project, arguments):
    run([*PYTEST, *arguments], project).expect(2)


def test_a_suite_that_is_asked_for_must_be_among_the_selected_tests(project):
    arguments = ["--gate-suite", "accuracy,formats", "-k", "accuracy"]
    assert "--gate-suite formats" in run([*PYTEST, *arguments], project).expect(2).text
