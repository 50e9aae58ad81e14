import gzip
import json

import pytest
from commands import ENGINEGATE, run
from invented import LAX, STRICT, diff_plan, judged

from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.judge.verdict import judge
from enginegate.report import files, terminal
from enginegate.runner.writer import Writer
from enginegate.store.run import Run
from enginegate.util.errors import UsageError


def test_the_terminal_shows_both_grids_and_the_evidence_on_a_screen(tmp_path):
    text = terminal.render(judged(tmp_path, diff_plan(formats=[]), STRICT, LAX))
    row = next(line.split() for line in text.splitlines() if line.startswith("  required"))
    assert row == ["required", *["arguments"] * 4, "envelope*", *["arguments"] * 3]
    for part in ("request ", "scripted ", "kelvin", "the mask refused", "enginegate diff 0.30.0"):
        assert part in text
    assert len(text.splitlines()) < 50


def test_a_recorded_run_is_judged_again_offline(tmp_path):
    judged(tmp_path / "out", diff_plan(), STRICT, LAX)
    outcome = run([*ENGINEGATE, "report", "out"], tmp_path).expect(1)
    assert (outcome.summary["format_version"], outcome.summary["verdict"]) == (1, "regressed")
    (finding,) = outcome.summary["findings"]
    assert finding.keys() >= {"id", "change", "suite", "title", "formats", "cases", "remedy"}


def test_secrets_are_not_recorded(tmp_path):
    settings = direct.Settings(
        ["--api-key", "s3cret-1", "--hf-token=s3cret-2"], {"HF_TOKEN": "s3cret-3"}
    )
    chosen = Selection(formats=["hermes"], suites=["enforcement"])
    plan = chosen.apply(direct.diff("0.30.0", "0.31.0", settings, settings, settings))
    files.write(judged(tmp_path, plan, STRICT, LAX), tmp_path)
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"s3cret" not in content, path


def test_a_damaged_batch_is_an_error_and_a_newer_format_is_refused(tmp_path):
    judged(tmp_path, diff_plan(), STRICT, STRICT)
    batch = next(tmp_path.glob("record/batches/*"))
    batch.write_bytes(batch.read_bytes()[:50])
    assert judge(Run(tmp_path)).verdict == "error"
    header = tmp_path / "record/run.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format_version": 99}))
    with pytest.raises(UsageError, match="newer enginegate"):
        Run(tmp_path)


def test_a_run_replaces_only_a_run_and_shares_its_folder_with_none(tmp_path, write):
    theirs, old_verdict = write("out/notes.txt", "x"), write("out/summary.json", "{}")
    writer = Writer(tmp_path / "out", diff_plan(), [], {})
    assert (theirs.exists(), old_verdict.exists()) == (True, False)
    with pytest.raises(UsageError, match="another run is writing"):
        Writer(tmp_path / "out", diff_plan(), [], {})
    writer.close()
    write("other/record/logs/mine.log", "x")
    with pytest.raises(UsageError, match="not a run of ours"):
        Writer(tmp_path / "other", diff_plan(), [], {})
