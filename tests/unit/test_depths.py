import pytest
from invented import check_plan

from enginegate.checks.jobs import jobs

SUITES = ["enforcement,formats,interactions"]


@pytest.mark.parametrize("chosen", ["hermes", "qwen3_coder", "kimi_k2", "llama3_json,openai"])
def test_full_holds_every_trial_of_quick(chosen):
    def trials(depth):
        listed = jobs(check_plan(formats=[chosen], suites=SUITES, depth=depth))
        return {(job.check.name, job.cell.label, t.key) for job in listed for t in job.trials}

    assert trials("quick") - trials("full") == set()
