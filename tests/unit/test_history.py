import json

import pytest
from invented import LAX, STRICT, diff_plan, record, redated

from enginegate.judge.verdict import judge
from enginegate.report.history import changes, run_summary, site
from enginegate.report.history.charts import chart
from enginegate.util.errors import UsageError

ENGINES = {"+": LAX, "-": STRICT, "?": lambda job: None}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """A night with the fault (+), one without (-), and one on which nothing ran (?)."""
    found = {}
    for sign, engine in ENGINES.items():
        run = record(
            tmp_path_factory.mktemp("n"), diff_plan(), {"0.30.0": STRICT, "0.31.0": engine}
        )
        found[sign] = run_summary.of(judge(run))
    return found | {"o": found["-"].model_copy(update={"scope": "other cases"})}


@pytest.mark.parametrize(
    ("signs", "kinds", "alerts"),
    [
        ("+", ["new"], True),
        ("-+", ["new"], True),
        ("-++", [], False),
        ("+-", ["fixed"], False),
        ("+--", [], False),
        ("+-+", ["unstable"], True),
        ("-+-", ["unstable"], False),
        ("+?", ["missing"], True),
        ("+??", ["missing"], False),
        ("+?+", [], False),
        ("+?-", ["fixed"], False),
        ("+o", [], False),
        ("+-+++++++", [], False),
    ],
)
def test_what_is_news(nights, signs, kinds, alerts):
    news = changes.news([nights[sign] for sign in signs])
    assert ([each.kind for each in news], any(each.alerts for each in news)) == (kinds, alerts)


def test_a_night_with_no_run_is_missing_and_a_late_one_is_not(nights):
    times = ("01T23:50", "03T00:10", "06T00:05")
    listed = [nights["-"].model_copy(update={"started": f"2026-03-{t}:00+00:00"}) for t in times]
    days = [(day[-2:], bool(run)) for day, run in changes.timeline(listed)]
    assert days == [("01", True), ("03", True), ("04", False), ("05", False), ("06", True)]


def test_a_trend_is_broken_where_a_night_is_missing():
    drawn = chart(
        "x", list(zip("abcd", [(1, 0, 2), (1, 0, 2), None, (2, 1, 3)], strict=True)), ".0f"
    )
    assert ([len(line.split()) for line in drawn.lines], len(drawn.gaps)) == ([2, 1], 1)


def test_a_site_grows_without_its_earlier_runs_and_asks_for_an_issue_only_on_news(tmp_path):
    folder, asked = tmp_path / "site", []
    for day, sign in enumerate("-++", start=1):
        record(tmp_path / "run", diff_plan(), {"0.30.0": STRICT, "0.31.0": ENGINES[sign]})
        judgement = judge(redated(tmp_path / "run", f"2026-03-0{day}T02:00:00+00:00"))
        for _ in range(2):
            site.add([judgement], folder)
        asked.append((folder / "issue.md").exists())
    assert asked == [False, True, False]
    stored = sorted(folder.glob("nights/*.json"))
    assert len(stored) == 3

    with pytest.raises(UsageError, match="must not publish"):
        site.add([judgement], tmp_path / "run")
    stored[0].write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UsageError, match="newer enginegate"):
        site.add([judgement], folder)
