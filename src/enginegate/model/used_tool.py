"""One of the user's own tools, as their clients send it."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from enginegate.model.cases import Tool
from enginegate.model.squares import ToolChoice


class UsedTool(BaseModel):
    model_config = ConfigDict(frozen=True)

    label: str = ""
    tool: Tool
    tool_choice: ToolChoice | None = None
    """None: the file does not say."""
    beside_strict: bool = False
    """Another tool of its request is strict, which can put this one under a grammar too."""
    examples: tuple[tuple[Any, bool], ...] = ()
    """Arguments and whether they are valid, in place of derived ones."""
