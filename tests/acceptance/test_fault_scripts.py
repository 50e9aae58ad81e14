"""The scripts in ../shared/faults, each of which prints what it got and what it expected."""

import os
import re
import sys
from pathlib import Path

import pytest
from commands import run

pytestmark = pytest.mark.acceptance
# What the scripts that print no expected status must print, and must not.
PRINTED = {
    7: (r'success_count.*\n.*\n.*\n\{"messages"', "Traceback"),
    8: (r"(?s)(.*: *\n){4}", r"out\.txt|o/"),
    10: ("3 requests, ", "Traceback"),
    11: (  # 25 requests, and 115 of the contract suite. Accuracy would add 336
        r'(?s) 140 requests, (.*args: "--tool-strict-level parameter){4} --max-num-seqs 8',
        "no args",
    ),
    12: (r"(exit 0 .*\n){3}exit 2 .*\nexit 3 ", "exit 124"),
    13: ("", "Traceback|itself failed|\\w+Error"),
    14: ("does not serve", r"(?m)^\s*::"),
}


@pytest.mark.parametrize("number", range(1, 15))
def test_each_command_ends_as_its_script_expects(tmp_path, shared, number):
    (script,) = shared.glob(f"faults/{number:02}-*.sh")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    text = run(["bash", script], tmp_path, env=os.environ | {"PATH": path, "ENGINE": "0.31.0"}).text
    statuses = re.findall(r"(?m)^exit (\d+) \(expected ([\d or]+)\)", text)
    assert statuses or number in PRINTED
    assert all(got in expected.split(" or ") for got, expected in statuses), text
    wanted, unwanted = PRINTED.get(number, ("", "Traceback"))
    assert re.search(wanted, text), text
    assert not re.search(unwanted, text), text
