import forking
import pytest
from commands import gate

pytestmark = pytest.mark.acceptance
SUITE = ("--suite", "overhead", "--format", "hermes", "--no-remedy")
SLOW_TAGS = (
    forking.REGISTRY,
    forking.CONSTRAIN_EVERYTHING[1],
    f'__import__("time").sleep(len(tools) / 100)\n    {forking.CONSTRAIN_EVERYTHING[1]}',
)


def test_a_slowdown_with_many_tools_is_found_and_noise_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")  # as when a user's own test starts the command
    same = gate(tmp_path, "diff", "0.30.0", "0.30.0", *SUITE).expect(0)
    (figures,) = same.summary["overhead"].values()
    assert sum(bool(figure["ratio"]) for figure in figures) == 14

    patch = forking.patch(tmp_path / "slow.patch", "0.30.0", SLOW_TAGS)
    slow = gate(tmp_path, "diff", "0.30.0", "0.30.0", "--candidate-patch", patch, *SUITE)
    cases = slow.expect(1).findings()["overhead.slower"]["cases"]
    assert "first token, 32 tools, cold grammar" in cases
    assert not [name for name in cases if "1024" in name]
