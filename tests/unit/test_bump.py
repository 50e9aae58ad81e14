"""What `bump` makes of a commit to a deployment."""

import pytest
from commands import run
from deployments import IMAGE, LINE

from enginegate.config import deployed, direct
from enginegate.config.change import read_change
from enginegate.util.errors import UsageError


def compose(command=f"m {LINE}", image=IMAGE):
    return f"services:\n v:\n  image: {image}\n  command: {command}\n"


@pytest.fixture
def change(tmp_path, write):
    def change(before, after, engine=None):
        for name, text in before.items():
            write(name, text)
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", "a"]):
            run([*git, *command], tmp_path).expect(0)
        for name, text in after.items():
            write(name, text)
        return read_change(tmp_path / "c.yaml", "HEAD", engine)

    return change


def test_a_comment_is_no_change(change):
    before, after, _ = change({"c.yaml": compose()}, {"c.yaml": compose() + "# --seed"})
    assert before.settings == after.settings


def test_a_flag_is_seen_in_a_file_beside_it(change):
    files = {"c.yaml": compose(f"m {LINE} $MORE"), ".env": "MORE=\n"}
    before, after, _ = change(files, {".env": "MORE=--seed=1\n"})
    assert (after.engine, after.serving.args) == ("0.30.0", [*before.serving.args, "--seed=1"])


def test_the_first_flags_of_a_server_are_a_change(change):
    before, after, _ = change({"c.yaml": compose("")}, {"c.yaml": compose("m --gone")})
    assert (before.serving.args, after.serving.args) == ([], ["m", "--gone"])


@pytest.mark.parametrize("release", ["0.30.0.post1", "0.31.0rc1", "0.31.0"])
def test_a_tag_counts_whole_and_before_the_option(change, release):
    new = compose(image=IMAGE.replace("0.30.0", release))
    assert change({"c.yaml": compose()}, {"c.yaml": new}, "0.30.0")[1].engine == release


def test_two_builds_of_one_release_are_compared(change):
    old, new = (compose(image=f"a/vllm:{t}") + "  environment: [VLLM_VERSION=0.30.0]" for t in "xy")
    assert change({"c.yaml": old}, {"c.yaml": new})[1].engine == "docker:a/vllm:y"


@pytest.mark.parametrize(
    "after", [{"c.yaml": compose("m -tp $UNSET --gone")}, {".env": "OTHER=--gone"}]
)
def test_a_change_to_flags_that_cannot_be_read_is_refused(change, after):
    with pytest.raises(UsageError, match="UNSET"):
        change({"c.yaml": compose("m -tp $UNSET")}, after)


def test_a_value_on_a_line_of_its_own_is_a_change_too(change):
    old = compose("\n  - -tp\n  - $UNSET\n  - --seed\n  - '1'")
    with pytest.raises(UsageError, match="UNSET"):
        change({"c.yaml": old}, {"c.yaml": old.replace("'1'", "'2'")})


def test_a_file_beside_it_that_is_not_text_is_named(change, tmp_path):
    change({"c.yaml": compose(f"m {LINE} ${{MORE:-}}")}, {})
    (tmp_path / ".env").write_bytes(b"MORE=--seed=1 # caf\xe9\n")
    with pytest.raises(UsageError, match="is not UTF-8"):
        read_change(tmp_path / "c.yaml", "HEAD", None)


def test_an_earlier_commit_may_be_in_utf_16(change, tmp_path):
    (tmp_path / "c.yaml").write_text(compose(), encoding="utf-16")
    before, after, _ = change({}, {"c.yaml": compose()})
    assert before.settings == after.settings


@pytest.mark.parametrize("flag", ["--chat-template '{{1}}'", "--reasoning-parser a1"])
def test_a_change_that_needs_one_format_asks_for_it(change, flag):
    old, new = (compose(f"m {each}") for each in (flag, flag.replace("1", "2")))
    before, after, _ = change({"c.yaml": old}, {"c.yaml": new})
    plan = direct.diff(before.engine, after.engine, *[direct.Settings()] * 3)
    with pytest.raises(UsageError, match=f"{flag.split()[0]} changes.*--format"):
        deployed.for_any_format(plan, [before.serving, after.serving])


def test_a_new_tag_alone_is_tested_without_them(change):
    old = compose("m -tp $UNSET")
    _, after, warning = change({"c.yaml": old}, {"c.yaml": old.replace("0.30.0", "0.31.0")})
    assert (after.engine, after.serving, "UNSET" in warning) == ("0.31.0", None, True)


def test_a_parser_with_no_format_still_has_its_flags_tested(change):
    old = compose("m --tool-call-parser odd --reasoning-parser odd")
    before, after, _ = change({"c.yaml": old}, {"c.yaml": old.rstrip() + " --seed 1"})
    servings = [before.serving, after.serving]
    assert not deployed.has_one_format(servings, ())
    plan = direct.diff(before.engine, after.engine, *[direct.Settings()] * 3)
    engines = deployed.for_any_format(plan, servings).engines
    assert [each.args for each in engines] == [(), ("--seed", "1")]
