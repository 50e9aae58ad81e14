import random

from invented import check_plan, observe, record

from enginegate.judge.verdict import judge
from enginegate.model.records import Batch
from enginegate.report import files
from enginegate.store.run import Run


def test_a_run_that_was_killed_at_any_point_is_judged_and_never_passes(tmp_path):
    def engine(job):
        return Batch(observations=[observe(case, len(case.wants) > 1) for case in job.trials])

    plan = check_plan(suites=["enforcement,formats,interactions"])
    record(tmp_path, plan, {"0.31.0": engine})
    # Workers finish in any order, so any batches may be missing.
    batches = sorted(tmp_path.glob("record/batches/*"))
    random.Random(0).shuffle(batches)
    for number, path in enumerate(batches):
        path.unlink()
        if number % 8 == 0 or path == batches[-1]:
            judgement = judge(Run(tmp_path))
            files.write(judgement, tmp_path)
            assert judgement.verdict != "pass"
            assert "ended before" in judgement.errors[0].cause
    assert (judgement.verdict, judgement.findings) == ("error", [])
