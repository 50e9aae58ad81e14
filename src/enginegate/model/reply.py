"""An engine's reply from any of the APIs, normalised to chat completion terms."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

UNREADABLE = object()


def _no_constants(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""

    @property
    def parsed(self) -> Any:
        try:
            return json.loads(self.arguments, parse_constant=_no_constants)
        except (ValueError, RecursionError):
            return UNREADABLE


@dataclass
class Reply:
    status: int = 200
    """The HTTP status, or the status code of an error event inside a stream."""
    error: str | None = None
    content: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    others: list["Reply"] = field(default_factory=list)
    """The further choices of a request with `n` above 1."""
    flaws: dict[str, str] = field(default_factory=dict)
    """Violations of the API's own rules, as fault kind -> explanation."""

    def fail(self, error: Any) -> None:
        details = error if isinstance(error, dict) else {"message": error}
        self.error = str(details.get("message"))
        code = details.get("code")
        self.status = code if isinstance(code, int) and 400 <= code < 600 else 500

    def __str__(self) -> str:
        if self.error is not None:
            return f"HTTP {self.status}: {self.error}" if self.status else self.error
        parts = [f"{call.name}({call.arguments})" for call in self.calls]
        for name in ("content", "reasoning"):
            if text := getattr(self, name):
                parts.append(f"{name} {json.dumps(text, ensure_ascii=False)}")
        return ", ".join([*(parts or ["nothing"]), f"finish {self.finish_reason}"])


def events(body: str) -> Iterator[Any]:
    """Yield each server-sent event's data. Only CR and LF end a line, unlike `splitlines`."""
    data: list[str] = []
    for line in re.split(r"\r\n|\r|\n", body.removeprefix("\ufeff") + "\n\n"):
        if line.startswith("data:"):
            data.append(line[5:].removeprefix(" "))
        elif not line and data:
            text, data = "\n".join(data), []
            yield text if text == "[DONE]" else json.loads(text)
