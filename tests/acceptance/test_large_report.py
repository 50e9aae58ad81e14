import json

import pytest
from invented import check_plan, judged, observe

from enginegate.model.records import Batch
from enginegate.report import files

pytestmark = pytest.mark.acceptance


def test_the_report_of_100_000_observations_stays_small(tmp_path, write, visit):
    cases = [
        {
            "id": f"c{n}",
            "wants": [{"text": "yes"}],
            "expect": {"content": "yes" if n % 10 else "no"},
        }
        for n in range(3600)
    ]
    plan = check_plan(formats=[], case_files=[write("c.yaml", json.dumps({"cases": cases}))])

    def engine(job):
        return Batch(observations=list(map(observe, job.trials)))

    judgement = judged(tmp_path / "out", plan, None, engine)
    files.write(judgement, tmp_path / "out")
    assert (judgement.requests, len(judgement.findings)) == (100_800, 360)
    assert (tmp_path / "out/report.html").stat().st_size < 1_000_000
    page = visit(tmp_path / "out/report.html")
    assert page.evaluate("document.querySelectorAll('*').length") < 15_000
    page.fill("[name=words]", "cases.c3590.")
    assert page.inner_text("#shown") == "1 of 360 shown"
