"""Keeping secrets out of logs, reports and recorded runs."""

import os
import re
from collections.abc import Mapping, Sequence

HIDDEN = "<hidden>"
SHORTEST = 6

_SECRET_NAME = re.compile(
    r"(^|[-_])(token|apikey|key|secret|password|passwd|credentials?|auth)$|secret", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"']+@")


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def hide_in_env(env: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if is_secret(name) else scrub(value) for name, value in env.items()}


def hide_in_args(args: Sequence[str]) -> list[str]:
    shown, hiding = [], False
    for word in args:
        if word.startswith("--"):
            flag, equals, _ = word.partition("=")
            hiding = is_secret(flag)
            shown.append(f"{flag}={HIDDEN}" if hiding and equals else scrub(word))
        else:
            shown.append(HIDDEN if hiding else scrub(word))
    return shown


def scrub(text: str, env: Mapping[str, str] | None = None) -> str:
    """Remove the logins of URLs, and the secret values of `env` and of our own environment."""
    for name, value in (*os.environ.items(), *(env or {}).items()):
        if len(value) >= SHORTEST and is_secret(name):
            text = text.replace(value, HIDDEN)
    return _URL_LOGIN.sub(f"{HIDDEN}@", text)
