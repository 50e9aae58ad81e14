import re
import shlex

import pytest
from commands import ROOT
from manual import PAGES, TESTED_ELSEWHERE, blocks, steps

from enginegate.cli import enginegate


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_command_has_the_options_that_it_is_shown_with():
    text = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"(?:^|&& )enginegate (.*)", text, re.M)
    assert len(commands) > 20
    for name, *words in (shlex.split(line, comments=True) for line in commands):
        known = {option for each in enginegate.commands[name].params for option in each.opts}
        assert {word for word in words if re.fullmatch(r"--[\w-]+", word)} <= known, name


@pytest.mark.parametrize(("pattern", "test"), TESTED_ELSEWHERE.items())
def test_each_command_that_is_tested_elsewhere_is_still_in_the_manual(pattern, test):
    assert any(re.search(pattern, command) for page in PAGES for command, _ in steps(page))
    assert (ROOT / "tests" / test).exists()
