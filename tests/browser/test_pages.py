"""The report and the history of real runs, in Chromium."""

import pytest
from commands import ENGINEGATE, gate, run
from invented import HOSTILE, check_plan, judged, redated, saying

from enginegate.report import files

pytestmark = pytest.mark.browser
WEAKER = "enforcement.arguments-unconstrained"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True}
SQUARES = ("--format", "hermes", "--no-reasoning", "--suite", "enforcement", "-n", "1")
CONTRASTS = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => { const c = getComputedStyle(e).backgroundColor;
    return c.endsWith(", 0)") ? behind(e.parentElement) : c; };
  return [...document.querySelectorAll("h1, p, a, td, pre, mark, ins, del, dt, .tag, .faint")]
    .map((e) => light(getComputedStyle(e).color) / light(behind(e))).map((r) => Math.max(r, 1 / r));
}"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Cured, then regressed, then a night with no run, and then cured again."""
    folder = tmp_path_factory.mktemp("runs")
    cure = ("--candidate-args", "--tool-strict-level parameter")
    for day, options, status in ((1, cure, 0), (2, (), 1), (4, cure, 0)):
        gate(folder, "diff", "0.30.0", "0.31.0", *SQUARES, *options, out=str(day)).expect(status)
        redated(folder / str(day), f"2026-03-0{day}T02:00:00+00:00")
    run([*ENGINEGATE, "report", "4", "1", "2", "--out", "site"], folder).expect(0)
    return folder


def test_the_verdict_and_the_remedy_are_on_the_first_screen(runs, visit):
    for options in ({}, PHONE):
        page = visit(runs / "2/report.html", **options)
        assert "REGRESSED: 0.30.0 -> 0.31.0" in page.inner_text("h1")
        box = page.locator("header li", has_text="--tool-strict-level parameter").bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]


def test_a_finding_shows_the_refusal_and_the_difference(runs, visit):
    finding = visit(runs / "2/report.html").locator(f"[id='{WEAKER}']")
    assert "kelvin" in finding.locator("mark").inner_text()
    assert "kelvin" in finding.locator("ins").all_inner_texts()
    assert "enginegate diff 0.30.0 0.31.0" in finding.inner_text()


def test_filters_links_and_findings_work_by_keyboard(runs, visit):
    page = visit(runs / "2/report.html")
    finding = page.locator(f"[id='{WEAKER}']")

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"{selector} cannot be reached")

    tab_to("[name=words]")
    page.keyboard.type("no such words")
    assert (finding.is_visible(), page.inner_text("#shown")[:2]) == (False, "0 ")
    tab_to("a[data-place]")
    page.keyboard.press("Enter")
    assert page.input_value("[name=places]") == "0.31.0-hermes"
    tab_to(".finding > summary")
    page.keyboard.press("Enter")
    assert finding.get_attribute("open") is None
    page.evaluate(f"location.hash = '{WEAKER}'")
    finding.locator("mark").wait_for()


@pytest.mark.parametrize("name", ["2/report.html", "site/index.html"])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_fit_a_phone_and_can_be_read(runs, visit, name, scheme):
    page = visit(runs / name, color_scheme=scheme, **PHONE)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert min(page.evaluate(CONTRASTS)) >= 4.5
    assert all(any(map(str.isalpha, t)) for t in page.locator("td[class]").all_inner_texts())


def test_the_history_shows_a_missing_night_and_links_to_each_finding(runs, visit):
    page = visit(runs / "site/index.html")
    verdicts = page.locator("tbody tr").first.locator("td").all_inner_texts()
    assert [text[2:] for text in verdicts] == ["pass", "no run", "regressed", "pass"]
    page.locator("p:has(.tag.unstable) a").click()
    assert page.locator("details:target").get_attribute("id") == WEAKER


def test_a_models_markup_is_shown_and_not_run(tmp_path, visit):
    files.write(judged(tmp_path, check_plan(), None, saying(HOSTILE)), tmp_path)
    page = visit(tmp_path / "report.html")
    assert "<script>alert(1)</script> ]]> |" in page.inner_text("main")
    assert page.locator("img, main script").count() == 0
