"""Print the vocabulary that the `oss-harmony` package embeds. Run as a script."""

import base64
import json

from openai_harmony import load_harmony_encoding

ORDINARY_TOKENS = 199_998
MARKERS = 21

if __name__ == "__main__":
    decode = load_harmony_encoding("HarmonyGptOss")._inner.decode_bytes
    pieces = [bytes(decode([token])) for token in range(ORDINARY_TOKENS + MARKERS)]
    ordinary = [base64.b64encode(piece).decode() for piece in pieces[:ORDINARY_TOKENS]]
    print(json.dumps([ordinary, [piece.decode() for piece in pieces[ORDINARY_TOKENS:]]]))
