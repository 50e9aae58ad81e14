"""The settings of the fuzz suite."""

from pydantic import Field

from enginegate.parsing.config_model import ConfigModel

MOST_MINUTES = 24 * 60


class Fuzzing(ConfigModel):
    """The settings of the fuzz suite."""

    minutes: float = Field(default=3, gt=0, le=MOST_MINUTES)
    """For the whole run, shared among its formats and servers."""
    seed: int | None = Field(default=None, ge=0)
    """Default: a new one for each run."""
    allow_load: bool = False
    """Also send generated requests to servers that enginegate did not start."""
