"""The pages of the manual, and the code in them."""

import re

from commands import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def steps(page):
    """Yield each shell command of a page, with its output if the next code block shows that."""
    pattern = r"^```sh\n(.*?)^```\n(?:(?:(?!^```).)*^```text\n(.*?)^```)?"
    for block, shown in re.findall(pattern, page.read_text(), re.S | re.M):
        *first, last = re.findall(r".*<<'END'\n(?s:.*?)\nEND|(?:.*\\\n)*.+", block)
        yield from ((command, "") for command in first)
        yield last, shown


# Commands that need a server, a GPU, a download or hours, and the test that runs their like.
TESTED_ELSEWHERE = {
    ":8000|enginegate serve|compare old new": "acceptance/test_live_servers.py",
    "BFCL_v4|--replay": "acceptance/test_rates.py",
    "(?s)docker:.*--weights": "engine/test_docker.py",
    "--echo|enginegate agree|llama-server|test_echo.py": "acceptance/test_echo.py",
    "--shard 1/3|enginegate merge|enginegate notify|ssh=": "engine/test_many_machines.py",
    "--repo path/to": "acceptance/test_explaining.py",
    "--suite usage": "unit/test_own_checks.py",
    "--tokenizer Qwen/": "acceptance/test_schemas_at_scale.py",
    "--format all": "acceptance/test_every_format.py",
    "enginegate atlas": "acceptance/test_releases.py",
    "--minutes 60": "acceptance/test_fuzzing.py",
    "benchmarks/planted.py": "acceptance/test_planted_faults.py",
}
# Installing would change the tests' own environment, and timings need an idle machine.
NOT_TESTED = "pip install|benchmarks/against_release|benchmarks/.*_speed"


def runnable_steps(page):
    left_out = [*TESTED_ELSEWHERE, NOT_TESTED]
    return [step for step in steps(page) if not any(re.search(e, step[0]) for e in left_out)]
