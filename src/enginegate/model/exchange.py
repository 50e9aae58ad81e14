"""One HTTP reply as it came back, or why none did."""

from pydantic import BaseModel, ConfigDict, Field

# How `Exchange.broken` begins. Stored rows tell these apart by nothing else.
CONNECTION_LOST, TIMED_OUT = "the connection", "no whole reply"


class Exchange(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: int = 0
    body: str = ""
    broken: str | None = None
    """Why the reply is missing or incomplete."""
    timed_out: bool = False
    seconds: float = Field(default=0, exclude=True)
    """Not recorded, so that the same replies make the same record."""
    retry_after: float | None = Field(default=None, exclude=True)
    """The seconds for which the server asked us to wait."""
