"""Keeping secrets out of logs, reports and recorded runs."""

import itertools
import json
import os
import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

HIDDEN = "<hidden>"
SHORTEST = 6

_SECRET_NAME = re.compile(
    r"(^|[-_.])(token|key|credentials?|auth|authorization|cookie|headers)$|(apikey|passw(or)?d)$|secret",
    re.IGNORECASE,
)
# Skips `ssh://git@`: an SSH user name is not a secret.
_URL_LOGIN = re.compile(r"(?<=://)(?!(?<=ssh://)\w+@)[^/\s@\"']+@")
_JSON_PAIR = re.compile(r'("([\w-]+)"\s*:\s*")((?:[^"\\]|\\.)*)(?=")')
_QUERY_PAIR = re.compile(r"([?&]([\w.-]+)=)([^&\s\"']+)")
_BEARER = re.compile(r"(?<=Bearer )[^\s\"',]+")


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _hide_within(value: str) -> str:
    for pairs in (_JSON_PAIR, _QUERY_PAIR):
        value = pairs.sub(lambda pair: pair[1] + HIDDEN if is_secret(pair[2]) else pair[0], value)
    return scrub(_BEARER.sub(HIDDEN, value))


def in_args(args: Sequence[str]) -> dict[str, str]:
    """Return the secret values in command-line flags, as the `env` mapping for `scrub`."""
    words = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    values = [value for flag, value in itertools.pairwise(words) if is_secret(flag)]
    pairs = (p for word in args for kind in (_JSON_PAIR, _QUERY_PAIR) for p in kind.finditer(word))
    values += [pair[3] for pair in pairs if is_secret(pair[2])]
    return {f"secret-{number}": value for number, value in enumerate(values)}


def hide_in_env(env: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if is_secret(name) else _hide_within(value) for name, value in env.items()}


def hide_in_args(args: Sequence[str]) -> list[str]:
    shown, hiding = [], False
    for word in args:
        if word.startswith("--"):
            flag, equals, _ = word.partition("=")
            hiding = is_secret(flag)
            shown.append(f"{flag}={HIDDEN}" if hiding and equals else _hide_within(word))
        else:
            shown.append(HIDDEN if hiding else _hide_within(word))
    return shown


def of_environment(env: Mapping[str, str] | None = None) -> list[str]:
    """Return the secret values in `env` and `os.environ`, both whole and line by line."""
    every = (*os.environ.items(), *(env or {}).items())
    values = (value for name, value in every if is_secret(name))
    parts = (part.strip() for value in values for part in (value, *value.splitlines()))
    return [part for part in dict.fromkeys(parts) if len(part) >= SHORTEST]


def scrub(text: str, env: Mapping[str, str] | None = None) -> str:
    """Hide URL credentials and the secret values of `env` and `os.environ` in `text`."""
    for value in of_environment(env):
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="")):
            text = text.replace(spelling, HIDDEN)
    return _URL_LOGIN.sub(f"{HIDDEN}@", text)
