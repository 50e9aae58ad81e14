"""The rules of docs/contributing.md that import-linter cannot check."""

import ast
import re
import sys
from collections import Counter

from commands import ROOT, run
from invented import LAX, STRICT, diff_plan, judged

from enginegate import checks

CORE = ROOT / "src/enginegate"
SOURCES = [*CORE.rglob("*.py"), *(ROOT / "suites").rglob("*.py")]
JUDGE = """
import sys
from pathlib import Path
from enginegate.judge.verdict import judge
from enginegate.report import files
from enginegate.store.run import Run
files.write(judgement := judge(Run(Path("run"))), Path("run"))
print(judgement.verdict, *sys.modules)
"""


def core(*but):
    """Each file of the core, with its syntax tree less the docstrings."""
    for path in CORE.rglob("*.py"):
        if not {*path.relative_to(CORE).parts} & {"released", *but}:
            tree = ast.parse(path.read_text())
            for node in ast.walk(tree):
                if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                    node.value.value = None
            yield path.relative_to(CORE).as_posix(), tree


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in SOURCES)
    names = Counter(n.name for tree in trees for n in ast.walk(tree) if type(n) is ast.ClassDef)
    assert [name for name, count in names.items() if count > 1] == []


def test_the_core_names_vllm_only_as_the_default_and_in_help_texts():
    naming = {
        name for name, tree in core("vllm", "sglang") if re.search("(?i)vllm", ast.unparse(tree))
    }
    assert naming == {"adapters/__init__.py", "model/cell.py", "cli/options.py"}


def test_the_core_names_sglang_only_in_the_registry_and_in_help_texts():
    naming = {name for name, tree in core("sglang") if re.search("(?i)sglang", ast.unparse(tree))}
    assert naming == {"adapters/__init__.py", "cli/options.py"}


def test_the_core_does_not_branch_on_the_name_of_a_suite_or_a_check():
    names = {*checks.suites(), *checks.all_checks()}
    for name, tree in core():
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.Compare)):
            words = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            assert not (words & names and re.search(r"suite|check", ast.unparse(node))), name


def test_judging_a_stored_run_imports_no_docker_http_or_process_code(tmp_path):
    judged(tmp_path / "run", diff_plan(), STRICT, LAX)
    verdict, *modules = run([sys.executable, "-c", JUDGE], tmp_path).expect(0).text.split()
    heavy = r"(docker|httpx2|requests|uv|numpy|enginegate\.(engines|client|util\.process))(\.|$)"
    assert (verdict, [each for each in modules if re.match(heavy, each)]) == ("regressed", [])
