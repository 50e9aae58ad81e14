"""The echo model's weights, which are computed and not trained.

Layer 1 compares each token that was said with the one that each head's script named for that place,
and sets a flag if they differ. In layer 2 each head copies its script's next token, unless it finds
a flag. So a head that has lost one token is off for good.
"""

import itertools
import math

import numpy
from numpy.typing import NDArray

from enginegate.echo.layout import DISTANCES
from enginegate.echo.vocabulary import CLOSER_LOGITS, RULER_TEXT, EchoVocabulary

Matrix = NDArray[numpy.float32]

# FlashAttention, FlashInfer, Triton, ROCm and vLLM's CPU back end all take a head of 128. Four
# heads, each with its own keys, divide among 1, 2 or 4 GPUs.
HIDDEN, HEAD, HEADS, INTERMEDIATE, LAYERS = 256, 128, len(DISTANCES), 128, 2
ROPE_THETA = 1e6
CONTEXT = 8192
NORM_EPSILON = 1e-6

# Where each value stands in the hidden state. The constant is so much larger than the others that
# RMSNorm changes nothing.
BASE, DIGITS, BITS = 23, 5, 10
STOP = BASE * DIGITS
OWN_BITS, NAMED_BITS, FETCHED_BITS = HEAD, HEAD + BITS, HEAD + 2 * BITS
FLAGS = FETCHED_BITS + HEADS * BITS
IS_REAL, IS_LETTER, CONSTANT = range(FLAGS + HEADS, FLAGS + HEADS + 3)
UNIT, LARGE = 1 / 16, 16

# A letter at the head's distance scores 1,024, and its neighbours about 40 less. Every other token
# scores 1,002 wherever it is, so a head that has no letter to read copies nothing.
FAST_PAIRS, REST_PAIR, FLAG_PAIR = 32, HEAD // 2 - 1, HEAD // 2 - 2
KEY, QUERY, REST_QUERY, FLAG_QUERY = 32, math.sqrt(HEAD), 354, 128

# A first choice gets a logit of 125, a second one 78, and no other token more than 41.
PER_DIGIT, SECOND_CHOICE = 25, 0.625
STOP_DIGITS = 3
# With no script left, the model stops, or closes what is open.
STOP_LOGIT, UNWANTED_LOGIT, LETTER_LOGIT = 50, -6, -60
MARKER_LOGIT = 10


def _zeros(rows: int, columns: int) -> Matrix:
    return numpy.zeros((rows, columns), numpy.float32)


def _codes(vocabulary: EchoVocabulary) -> Matrix:
    """Give each token five one-hot digits, of which two tokens share at most one."""
    codes = _zeros(vocabulary.count, HEAD)
    for token, place in itertools.product(range(vocabulary.count), range(DIGITS)):
        slope, start = divmod(token, BASE)
        codes[token, place * BASE + (start + slope * place) % BASE] = 1
    codes[vocabulary.stop] = 0
    codes[vocabulary.stop, STOP] = 1
    return codes


def _bits(number: int) -> list[int]:
    return [1 if number >> place & 1 else -1 for place in range(BITS)]


def _embeddings(vocabulary: EchoVocabulary) -> Matrix:
    rows, codes = _zeros(vocabulary.size, HIDDEN), _codes(vocabulary)
    for token in range(vocabulary.count):
        rows[token, OWN_BITS:NAMED_BITS] = _bits(token)
        for choice, strength in enumerate((1, SECOND_CHOICE)):
            letter = rows[vocabulary.naming(token, choice)]
            letter[:HEAD], letter[NAMED_BITS:FETCHED_BITS] = strength * codes[token], _bits(token)
    rows[vocabulary.ending, NAMED_BITS:FETCHED_BITS] = _bits(2**BITS - 1)  # no token has these
    rows[vocabulary.ruler, :HEAD] = codes[list(map(ord, RULER_TEXT))]
    rows[: vocabulary.count, IS_REAL] = rows[vocabulary.count :, IS_LETTER] = 1
    rows *= UNIT
    rows[:, CONSTANT] = LARGE
    return rows


def _attention(layer: int) -> dict[str, Matrix]:
    query, key, value = (_zeros(HEADS * HEAD, HIDDEN) for _ in range(3))
    output = _zeros(HIDDEN, HEADS * HEAD)
    for head, distance in enumerate(DISTANCES):
        first = head * HEAD
        for pair in range(FAST_PAIRS):
            # Layer 2 reads the token after the one that layer 1 checks.
            angle = -(distance - layer) * ROPE_THETA ** (-2 * pair / HEAD)
            query[first + pair, CONSTANT] = QUERY * math.cos(angle) / LARGE
            query[first + HEAD // 2 + pair, CONSTANT] = QUERY * math.sin(angle) / LARGE
            key[first + pair, IS_LETTER] = KEY / UNIT
        query[first + REST_PAIR, CONSTANT] = REST_QUERY / LARGE
        key[first + REST_PAIR, IS_REAL] = KEY / UNIT
        if layer:
            query[first + FLAG_PAIR, CONSTANT] = FLAG_QUERY / LARGE
            key[first + FLAG_PAIR, FLAGS + head] = KEY / UNIT
        copied = range(HEAD) if layer else range(NAMED_BITS, FETCHED_BITS)
        for place, source in enumerate(copied):
            value[first + place, source] = 1 / UNIT
            output[place if layer else FETCHED_BITS + head * BITS + place, first + place] = UNIT
    return {"q_proj": query, "k_proj": key, "v_proj": value, "o_proj": output}


def _mlp(layer: int) -> dict[str, Matrix]:
    """A neuron fires if one bit of the token is +1 and the same bit of the script's -1, or back."""
    gate, up = _zeros(INTERMEDIATE, HIDDEN), _zeros(INTERMEDIATE, HIDDEN)
    down, steep = _zeros(HIDDEN, INTERMEDIATE), 64
    neurons = () if layer else itertools.product(range(HEADS), range(BITS), (1, -1))
    for neuron, (head, bit, sign) in enumerate(neurons):
        gate[neuron, OWN_BITS + bit] = sign * steep / UNIT
        gate[neuron, FETCHED_BITS + head * BITS + bit] = -sign * steep / UNIT
        gate[neuron, CONSTANT] = -1.5 * steep / LARGE
        up[neuron, CONSTANT] = 1 / LARGE
        down[FLAGS + head, neuron] = 2 * UNIT / steep
    return {"gate_proj": gate, "up_proj": up, "down_proj": down}


def _output_head(vocabulary: EchoVocabulary, closers: tuple[str, ...]) -> Matrix:
    rows, logits = _zeros(vocabulary.size, HIDDEN), numpy.full(vocabulary.size, LETTER_LOGIT)
    rows[: vocabulary.count, :HEAD] = _codes(vocabulary) * PER_DIGIT / UNIT
    rows[vocabulary.stop] *= STOP_DIGITS
    for token, piece in enumerate(vocabulary.pieces):
        plain = piece.isascii() and piece.decode().isprintable() and not piece.isspace()
        logits[token] = CLOSER_LOGITS.get(piece.decode(), 0) if plain else UNWANTED_LOGIT
    for marker, token in vocabulary.markers.items():
        logits[token] = MARKER_LOGIT if any(marker in each for each in closers) else UNWANTED_LOGIT
    logits[vocabulary.stop] = STOP_LOGIT
    rows[:, CONSTANT] = logits / LARGE
    return rows


def tensors(vocabulary: EchoVocabulary, closers: tuple[str, ...]) -> dict[str, Matrix]:
    """Return the weights, under the names that transformers gives a Llama's."""
    ones = numpy.ones(HIDDEN, numpy.float32)
    found = {"model.embed_tokens": _embeddings(vocabulary)}
    for layer in range(LAYERS):
        parts = {f"self_attn.{name}": each for name, each in _attention(layer).items()}
        parts |= {f"mlp.{name}": each for name, each in _mlp(layer).items()}
        parts |= {"input_layernorm": ones, "post_attention_layernorm": ones}
        found |= {f"model.layers.{layer}.{name}": each for name, each in parts.items()}
    found |= {"model.norm": ones, "lm_head": _output_head(vocabulary, closers)}
    return {f"{name}.weight": each for name, each in found.items()}
