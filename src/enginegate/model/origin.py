"""The file from which a server's settings were read."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

FlagStyle = Literal["line", "list", "config"]
VariableStyle = Literal["shell", "compose", "kubernetes"]


class Origin(BaseModel):
    model_config = ConfigDict(frozen=True)

    where: str
    recipe: str | None = None
    """The engine that the file starts."""
    flags: tuple[str, ...] = ()
    """The name of each flag in the file."""
    flag_style: FlagStyle = "line"
    variable_style: VariableStyle = "shell"
    unused_args: tuple[str, ...] = ()
    """Flags that only the engine's argument parser is given. Secrets are hidden."""
    unused_variables: tuple[str, ...] = ()
    """The engine's variables of which only the name is checked."""
    unknown_values: tuple[str, ...] = ()
    """Flags of which only the name is checked, since the file does not give their value."""
    optional_flags: tuple[str, ...] = ()
    """Negations from a config file, which the engine drops if it does not have them."""
    flag_places: dict[str, str] = {}
    """The file and line of each flag, where that is known."""
    notes: tuple[str, ...] = ()
    """What else could not be used, and why."""
