"""The scripted model, under masks that a regular expression stands in for."""

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from enginegate.formats import folder
from enginegate.inside import drafter
from enginegate.inside.scripted_model import ScriptedModel, State, anything
from enginegate.inside.vllm import compat
from enginegate.inside.vocabulary import Vocabulary

PIECES = dict(enumerate([*folder.pieces(), b"<call>", b"<end>"]))
STOP = len(PIECES) - 1
VOCABULARY = Vocabulary(PIECES, [STOP - 1, STOP])


def scripted(*wants, **settings):
    spelled = [[[want]] if isinstance(want, str) else want for want in wants]
    return ScriptedModel({"wants": spelled, "closers": ['"', "}"], **settings}, VOCABULARY, STOP)


def say(model, grammar=rb"(?s).*"):
    state, tokens = State(), []

    def allowed(token):
        if token == STOP:
            return bool(regex.fullmatch(grammar, state.said))
        return bool(regex.fullmatch(grammar, state.said + PIECES[token], partial=True))

    while not state.stopped:
        assert len(tokens) < 400, state.said
        token, state = model.step(state, allowed)
        tokens.append(PIECES[token])
    return state, tokens


@given(st.text(max_size=60), st.sampled_from([None, 1, 3]))
def test_with_no_mask_it_says_its_first_want_exactly(text, size):
    state, _ = say(scripted(text, "other", token_bytes=size))
    assert (state.said.decode(), state.refusals) == (text, ())


def test_markers_are_whole_tokens_and_other_tokens_straddle_syntax():
    _, tokens = say(scripted('<call>{"unit": "c"}'))
    assert tokens == [b"<call>", b'{"', b"unit", b'":', b' "', b"c", b'"}', b"<end>"]
    assert say(scripted("a<call>", token_bytes=1))[1] == [b"a", b"<call>", b"<end>"]


def test_a_refusal_is_reported_where_it_happened_and_the_next_want_goes_on():
    state, _ = say(scripted('{"unit": "kelvin"}', '{"unit": "c"}'), rb'\{"unit": "[cf]"\}')
    (refusal,) = state.refusals
    assert (refusal.want, refusal.said, refusal.refused) == (0, b'{"unit": "', b'kelvin"}')
    assert state.said == b'{"unit": "c"}'


def test_it_rejoins_a_want_that_differs_earlier():
    state, _ = say(scripted("n=1 unit=kelvin", "n=2 unit=fahr"), rb"n=\d unit=(cel|fahr)")
    assert state.said == b"n=1 unit=fahr"


def test_leaving_out_habitual_whitespace_is_no_refusal():
    state, _ = say(scripted([["a", "\n\n", "b"]]), rb"ab")
    assert (state.said, state.refusals) == (b"ab", ())


def test_a_want_is_refused_only_when_all_of_its_spellings_are():
    model = scripted([["<call>k"], ["[k]"]], [["<call>c"], ["[c]"]])
    assert say(model, rb"\[[ck]\]")[0].refusals == ()
    state, _ = say(model, rb"\[c\]")
    assert ([each.want for each in state.refusals], state.said) == ([0], b"[c]")


def test_wanting_to_stop_can_be_refused():
    state, _ = say(scripted("ab"), rb"abc")
    assert (state.refusals[0].refused, state.said) == (b"", b"abc")


@pytest.mark.parametrize(
    "grammar",
    [rb" {3}", rb'\s*\{\s*"a"\s*:\s*"[^"]*"\s*\}', rb"[0-9]{20}", rb"[ \t]*x", "é+".encode()],
)
def test_it_finds_a_way_to_the_end_of_any_grammar(grammar):
    state, _ = say(scripted("something else"), grammar)
    assert regex.fullmatch(grammar, state.said)


def test_a_mask_that_allows_nothing_is_reported_and_does_not_crash():
    token, state = scripted("a").step(State(), lambda token: False)
    assert (token, state.stuck) == (STOP, True)


def test_drafts_follow_the_plan():
    def drafts(produced=1, **plan):
        return [PIECES[t] for t in drafter.propose(scripted("xy"), State(), produced, 4, plan)]

    assert drafts(kind="overrun") == [b"x", b"y", b"<end>", b"\n"]
    assert drafts(kind="wrong", position=1)[:2] == [b"x", b"z"]
    assert drafts(kind="forbidden", position=0)[0] == b"\x01"
    assert (drafts(2, shift=2)[0], drafts(3, shift=2)[0]) == (b"z", b"x")


def test_a_sweep_says_whether_the_whole_want_gets_through():
    assert scripted("ab").gets_through(anything)
    assert not scripted("ab").gets_through(lambda token: token != STOP)


def test_mask_rows_are_found_in_both_layouts():
    assert compat.first_mask_rows([1, 0, 3], 3, 7) == [0, 2, 3]
    assert compat.first_mask_rows([1, 0, 3], 3, 12) == [0, 4, 8]
    with pytest.raises(RuntimeError, match="does not fit this engine"):
        compat.first_mask_rows([1, 0, 3], 3, 9)
