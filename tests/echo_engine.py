"""The echo model's weights under a plain Llama in numpy, and a small engine around them."""

import json

import numpy

from enginegate import formats
from enginegate.echo import vocabulary, weights
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation


def bfloat16(values):
    bits = numpy.ascontiguousarray(values, numpy.float32).view(numpy.uint32)
    return ((bits + 0x8000) & 0xFFFF0000).view(numpy.float32)


class Llama:
    """Weights and activations are rounded to bfloat16, as on a GPU."""

    def __init__(self, format="hermes"):
        self.vocabulary = vocabulary.of(formats.get(format))
        made = weights.tensors(self.vocabulary, formats.get(format).closers)
        self.weights = {name.removesuffix(".weight"): bfloat16(w) for name, w in made.items()}

    def _linear(self, name, values):
        return bfloat16(values @ self.weights[name].T)

    def _heads(self, name, values, positions=None):
        heads = self._linear(name, values).reshape(-1, weights.HEADS, weights.HEAD).swapaxes(0, 1)
        if positions is None:
            return heads
        speeds = weights.ROPE_THETA ** -numpy.linspace(0, 1, weights.HEAD // 2, endpoint=False)
        cos, sin = (bfloat16(f(positions[:, None] * speeds)) for f in (numpy.cos, numpy.sin))
        a, b = numpy.split(heads, 2, -1)
        return bfloat16(numpy.concatenate([a * cos - b * sin, b * cos + a * sin], -1))

    def logits(self, tokens, cache):
        def normed(x):
            return bfloat16(x / numpy.sqrt((x * x).mean(-1, keepdims=True) + weights.NORM_EPSILON))

        start = cache[0][0].shape[1] if cache else 0
        positions = numpy.arange(start, start + len(tokens))
        state = self.weights["model.embed_tokens"][tokens]
        for layer in range(weights.LAYERS):
            attention, mlp = f"model.layers.{layer}.self_attn", f"model.layers.{layer}.mlp"
            x = normed(state)
            new = (
                self._heads(f"{attention}.k_proj", x, positions),
                self._heads(f"{attention}.v_proj", x),
            )
            old = cache.get(layer, [each[:, :0] for each in new])
            keys, values = cache[layer] = [
                numpy.hstack(pair) for pair in zip(old, new, strict=True)
            ]
            scores = self._heads(f"{attention}.q_proj", x, positions) @ keys.swapaxes(1, 2)
            scores[:, positions[:, None] < numpy.arange(keys.shape[1])] = -numpy.inf
            shares = numpy.exp((scores - scores.max(-1, keepdims=True)) / weights.HEAD**0.5)
            mixed = (shares @ values / shares.sum(-1, keepdims=True)).swapaxes(0, 1)
            state = bfloat16(state + self._linear(f"{attention}.o_proj", mixed.reshape(len(x), -1)))
            x = normed(state)
            gate, up = self._linear(f"{mlp}.gate_proj", x), self._linear(f"{mlp}.up_proj", x)
            silu = gate * (1 + numpy.tanh(gate / 2)) / 2
            state = bfloat16(state + self._linear(f"{mlp}.down_proj", silu * up))
        return self._linear("lm_head", normed(state[-1]))

    def encode(self, text):
        own = self.vocabulary
        return [
            token
            for each in text
            for token in (
                [ord(each) - vocabulary.FIRST_LETTER + own.count]
                if own.count_letters(each)
                else each.encode()
            )
        ]

    def generate(self, prompt, most, allowed=lambda said, token: True):
        """Return the tokens, and the least lead of any of them over the next allowed one."""
        said, cache, new, leads = [], {}, self.encode(prompt), []
        while len(said) < most and self.vocabulary.stop not in said:
            logits = self.logits(new, cache)
            ranked = (int(each) for each in numpy.argsort(-logits, kind="stable"))
            options = (each for each in ranked if allowed(said, each))
            best, second = next(options), next(options, None)
            leads.append(numpy.inf if second is None else logits[best] - logits[second])
            said += (new := [best])
        return said, min(leads)


class EchoEngine:
    """Answers chat requests with no parser. Its mask admits the texts of `grammar`, or any."""

    def __init__(self, grammar=None, tail="<end><assistant>", edit=lambda reply: None):
        self.model, self.grammar, self.tail, self.edit = Llama(), grammar, tail, edit
        self.asked = []

    def _allowed(self, said, token):
        own = self.model.vocabulary
        if token >= own.count:
            return False
        text = own.bytes_of(said) + (b"\0" if token == own.stop else own.bytes_of([token]))
        return any(f"{each}\0".encode().startswith(text) for each in self.grammar)

    def post(self, case, body):
        self.asked.append(body)
        prompt = "".join(f"<{m['role']}>{m['content']}" for m in body["messages"]) + self.tail
        masked = self.grammar and (body.get("tools") or body.get("response_format"))
        most = body.get("max_tokens", 99)
        said, _ = self.model.generate(prompt, most, *[self._allowed] * bool(masked))
        own = self.model.vocabulary
        text = own.bytes_of(t for t in said if t != own.stop).decode(errors="replace")
        finish = "stop" if own.stop in said else "length"
        reply = {
            "choices": [{"message": {"content": text}, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": len(self.model.encode(prompt)),
                "completion_tokens": len(said),
            },
        }
        self.edit(reply)
        exchange = Exchange(status=200, body=json.dumps(reply))
        return Observation(case=case, request=body, exchange=exchange)
