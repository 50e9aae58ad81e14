"""A short digest of plain values, for keys and labels."""

import hashlib
import json


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:16]
