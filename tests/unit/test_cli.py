import ast
import sys

import pytest
from commands import ENGINEGATE, ROOT, run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diff 0.30.0", "Missing argument 'CANDIDATE'"),
        ("diff 0.20.0 0.31.0", "older than 0.23.0"),
        ("check 0.31.0 --format hermez", "Did you mean 'hermes'?"),
        ("check 0.31.0 --suite enforce", "Did you mean 'enforcement'?"),
        ("check 0.31.0 --env NAME", "KEY=VALUE"),
        ("check 0.31.0 --demand everything", "required=arguments"),
        ("check 0.31.0 --format hermes --case nothing", "No case matches"),
        ("check 0.31.0 --cases missing.yaml", "missing.yaml: cannot be read"),
        ("check 0.31.0 --tokenizer .", "Give its --format"),
        ("run", "`enginegate init` writes one"),
        ("report .", "holds no recorded run"),
    ],
)
def test_wrong_usage_exits_2_and_says_the_cure(tmp_path, arguments, message):
    assert message in run([*ENGINEGATE, *arguments.split()], tmp_path).expect(2).text
    assert list(tmp_path.iterdir()) == []


def test_init_gives_a_folder_that_pytest_collects_and_replaces_nothing(tmp_path):
    run([*ENGINEGATE, "init"], tmp_path).expect(0)
    matrix = tmp_path / "matrix.yaml"
    matrix.write_text(matrix.read_text().replace("format: hermes", "format: kimi_k2"))
    assert "kept matrix.yaml" in run([*ENGINEGATE, "init"], tmp_path).expect(0).text
    collect = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-k", "0.31.0 and reasoning"]
    listed = run(collect, tmp_path).expect(0).text
    assert "test_engines.py::test_grid[0.31.0-kimi_k2-reasoning]\n\n1/4 tests" in listed


def test_init_leaves_a_projects_own_pytest_settings_in_charge(tmp_path, write):
    write("pyproject.toml", "[tool.pytest.ini_options]\n")
    assert "add `-p enginegate.plugin`" in run([*ENGINEGATE, "init"], tmp_path).text
    assert not (tmp_path / "pytest.ini").exists()


def test_only_inside_imports_an_engine_and_it_imports_nothing_else_of_ours():
    for path in (*(ROOT / "src").rglob("*.py"), *(ROOT / "suites").rglob("*.py")):
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
        forbidden = {"enginegate"} if "inside" in path.parts else {"vllm", "xgrammar", "torch"}
        assert not imported & forbidden, path
