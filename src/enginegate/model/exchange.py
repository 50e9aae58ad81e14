"""One HTTP reply as it came back, or why none did."""

from pydantic import BaseModel, ConfigDict, Field


class Exchange(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: int = 0
    body: str = ""
    headers: dict[str, str] = {}
    """The response headers, if the case asked to record them."""
    broken: str | None = None
    """Why the reply is missing or incomplete."""
    timed_out: bool = False
    connection_lost: bool = Field(default=False, exclude=True)
    seconds: float = Field(default=0, exclude=True)
    """The elapsed time. It is not stored, so that identical replies give identical records."""
    retry_after: float | None = Field(default=None, exclude=True)
    """The seconds for which the server asked us to wait."""
