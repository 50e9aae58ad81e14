"""One of the user's own tools, as their clients send it."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from enginegate.model.cases import Api, Tool
from enginegate.model.squares import ToolChoice


class UsedTool(BaseModel):
    model_config = ConfigDict(frozen=True)

    label: str = ""
    tool: Tool
    tool_choice: ToolChoice | None = None
    """None if the tool file gives no `tool_choice`."""
    api: Api = "chat"
    beside_strict: bool = False
    """Another tool in the same request is strict, which can put this one under a grammar too."""
    examples: tuple[tuple[Any, bool], ...] = ()
    """`(arguments, is_valid)` pairs, used instead of instances derived from the schema."""


def count_tools(labels: Iterable[str]) -> int:
    """Count a tool once, though each way in which it is sent has a label, such as `name~2`."""
    return len({re.sub(r"~\d+$", "", label) for label in labels})
