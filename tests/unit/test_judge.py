"""The rules for a verdict."""

import pytest
from invented import LAX, STRICT, check_plan, diff_plan, enforcing, judged, observe

from enginegate.model.exchange import Exchange
from enginegate.model.policy import Acceptance
from enginegate.model.records import Batch, Observation, Problem

WEAKER = "enforcement.arguments-unconstrained"


def changes(judgement):
    return {finding.id: finding.change for finding in judgement.findings}


def altered(engine, change):
    def behave(job):
        return Batch(observations=[change(each) or each for each in engine(job).observations])

    return behave


def test_equal_engines_pass_with_no_finding(tmp_path):
    judgement = judged(tmp_path, diff_plan(), LAX, LAX)
    assert (judgement.verdict, judgement.findings, judgement.exit_status) == ("pass", [], 0)


def test_one_default_in_several_formats_is_one_finding(tmp_path):
    judgement = judged(tmp_path, diff_plan(formats=["hermes,glm47"]), STRICT, LAX)
    (finding,) = judgement.findings
    assert (finding.id, finding.formats, judgement.exit_status) == (WEAKER, ["hermes", "glm47"], 1)
    assert "calls with strict unset fell from arguments to envelope" in finding.title
    assert finding.conditions == []
    assert finding.reproduce.endswith("--suite enforcement --case auto-strict-unset")


def test_a_stronger_square_is_reported_and_passes(tmp_path):
    judgement = judged(tmp_path, diff_plan(), LAX, STRICT)
    assert (judgement.verdict, list(changes(judgement).values())) == ("pass", ["changed"])


@pytest.mark.parametrize(
    ("when", "condition"),
    [(lambda c: c.server.reasoning, "a reasoning parser"), (lambda c: c.stream, "streaming")],
)
def test_a_finding_names_the_feature_that_it_needs(tmp_path, when, condition):
    broken = enforcing(lambda case: "none" if when(case) else "arguments")
    (finding,) = judged(tmp_path, diff_plan(), STRICT, broken).findings
    assert (finding.id, finding.conditions) == ("enforcement.no-grammar", [condition])


def test_admitting_one_more_thing_within_a_level_is_a_regression(tmp_path):
    def refuses_fences(each):
        return (
            observe(each.case, refused=True)
            if "required-strict-unset/fence" in each.case.id
            else None
        )

    judgement = judged(tmp_path, diff_plan(), altered(LAX, refuses_fences), LAX)
    assert changes(judgement) == {"enforcement.refuses-less": "regressed"}


def test_a_parser_that_repairs_a_call_does_not_make_a_grammar(tmp_path):
    def repaired(each):
        return each.model_copy(update={"exchange": observe(each.case, refused=True).exchange})

    assert WEAKER in changes(judged(tmp_path, diff_plan(), STRICT, altered(LAX, repaired)))


def test_a_broken_promise_fails_check_and_is_only_listed_by_a_comparison(tmp_path):
    loose = enforcing(lambda case: "envelope")
    checked = judged(tmp_path / "check", check_plan(), None, loose)
    assert (checked.exit_status, changes(checked)) == (1, {WEAKER: "still-failing"})
    compared = judged(tmp_path / "diff", diff_plan(), loose, loose)
    assert (compared.exit_status, list(changes(compared).values())) == (0, ["still-failing"])
    fixed = judged(tmp_path / "fixed", diff_plan(), loose, STRICT)
    assert (fixed.exit_status, changes(fixed)[f"{WEAKER}:fixed"]) == (0, "fixed")


def test_a_demand_fails_even_where_the_baseline_did_not_keep_it(tmp_path):
    judgement = judged(tmp_path, diff_plan(demands=["arguments"]), LAX, LAX)
    assert (judgement.exit_status, list(changes(judgement))) == (1, ["demand.arguments"])
    assert judged(tmp_path, diff_plan(demands=["arguments"]), LAX, STRICT).verdict == "pass"
    assert judged(tmp_path, diff_plan(demands=["auto/true=arguments"]), LAX, LAX).verdict == "pass"


def test_a_demand_whose_squares_did_not_run_is_inconclusive(tmp_path):
    plan = diff_plan(demands=["required=arguments"], only_cases=["auto-strict-true"])
    assert judged(tmp_path, plan, STRICT, STRICT).verdict == "inconclusive"


def test_a_grammar_that_refuses_everything_is_not_taken_for_a_strong_one(tmp_path):
    shut = altered(STRICT, lambda each: observe(each.case, refused=True))
    judgement = judged(tmp_path, diff_plan(), LAX, shut)
    assert judgement.verdict != "pass"
    assert "changed" not in changes(judgement).values()


def test_what_the_candidate_could_not_be_judged_on_is_inconclusive(tmp_path):
    def unheard(each):
        if each.case.id == "auto-strict-true/enum":
            return each.model_copy(update={"trace": None, "exchange": Exchange(status=400)})

    judgement = judged(tmp_path, diff_plan(), STRICT, altered(STRICT, unheard))
    assert (judgement.verdict, judgement.exit_status) == ("inconclusive", 3)


@pytest.mark.parametrize(
    "broken", [lambda job: Batch(problem=Problem(cause="no")), lambda job: None]
)
@pytest.mark.parametrize("side", [0, 1])
def test_a_cell_that_did_not_run_is_an_error_and_no_finding(tmp_path, broken, side):
    judgement = judged(tmp_path, diff_plan(), *[broken, STRICT][:: 1 if side else -1])
    assert (judgement.verdict, judgement.findings) == ("error", [])


def test_a_regression_outranks_an_error(tmp_path):
    def partly(job):
        return None if job.cell.server.reasoning else LAX(job)

    judgement = judged(tmp_path, diff_plan(), STRICT, partly)
    assert (judgement.verdict, len(judgement.errors)) == ("regressed", 1)


def test_a_format_that_disappears_is_a_regression_and_one_never_there_is_no_pass(tmp_path):
    def absent(job):
        return Batch(absent="the tool parser hermes")

    assert changes(judged(tmp_path, diff_plan(), STRICT, absent)) == {"engine.removed": "regressed"}
    assert judged(tmp_path, check_plan(), None, absent).verdict == "inconclusive"
    assert judged(tmp_path, diff_plan(), absent, absent).verdict == "inconclusive"


def test_a_candidate_alone_is_not_compared_with_nothing(tmp_path):
    only = {"only": lambda job: job.cell.engine.label == "0.31.0"}
    assert judged(tmp_path, diff_plan(), STRICT, LAX, **only).verdict == "inconclusive"


def test_an_acceptance_holds_only_inside_its_scope(tmp_path):
    def accepting(**scope):
        accepted = (Acceptance(id=WEAKER, reason="known", **scope),)
        plan = diff_plan(formats=["hermes,glm47"]).model_copy(update={"accepted": accepted})
        return judged(tmp_path, plan, STRICT, LAX)

    assert accepting(engines=["0.31.0"]).verdict == "pass"
    assert accepting(formats=["hermes"]).findings[0].formats == ["glm47"]
    assert accepting(cases=["auto-*"]).findings[0].cases == [
        "required-strict-unset",
        "named-strict-unset",
    ]


def test_an_acceptance_that_no_longer_occurs_is_reported_by_a_whole_run(tmp_path):
    accepted = (Acceptance(id=WEAKER, reason="known", formats=["hermes"]),)
    for narrowed, stale in ((False, 1), (True, 0)):
        plan = diff_plan().model_copy(update={"accepted": accepted, "narrowed": narrowed})
        judgement = judged(tmp_path, plan, STRICT, STRICT)
        assert (judgement.verdict, len(judgement.stale)) == ("pass", stale)


def test_an_error_on_every_request_is_one_finding(tmp_path):
    def rejecting(job):
        refusal = Exchange(status=400, body='{"error": {"message": "no"}}')
        return Batch(observations=[Observation(case=case, exchange=refusal) for case in job.trials])

    chosen = {"suites": ["enforcement", "formats"], "only_cases": ["required-*", "enum", "*-call"]}
    judgement = judged(tmp_path, check_plan(**chosen), None, rejecting)
    assert [finding.id for finding in judgement.findings] == [
        "enforcement.control.request-rejected"
    ]
    assert "enum" in judgement.findings[0].cases
    plan = diff_plan(suites=["formats"], only_cases=["*-call"])
    assert judged(tmp_path, plan, rejecting, rejecting).verdict == "inconclusive"


def test_a_run_that_compares_nothing_does_not_pass(tmp_path):
    def of_baseline(job):
        return job.cell.engine.label == "0.30.0"

    assert judged(tmp_path, diff_plan(), STRICT, STRICT, only=of_baseline).verdict == "inconclusive"


def test_a_demand_is_not_met_by_another_formats_squares(tmp_path):
    def engine(job):
        return Batch(absent="the parser") if job.cell.model.format == "kimi_k2" else STRICT(job)

    plan = diff_plan(formats=["hermes", "kimi_k2"], demands=["arguments"])
    assert judged(tmp_path, plan, engine, engine).verdict == "inconclusive"
