"""The settings of the accuracy suite."""

from typing import Literal

from pydantic import Field, JsonValue

from enginegate.model.cases import Json
from enginegate.parsing.config_model import ConfigModel, Names

MOST_NAMED_LINES = 10

Arm = Literal["sent", "on", "off"]


class TrafficEntry(ConfigModel):
    """The settings of the accuracy suite."""

    requests: Names = ()
    """Files of requests to send. Default: the bundled set."""
    limit: int | None = Field(default=None, ge=1)
    """Use only the first N requests."""
    repeats: int = Field(default=1, ge=1, le=100)
    margin: float = Field(default=3, gt=0, lt=100)
    """To pass, a run must rule out a drop of this many percentage points."""
    early_stop: bool = True
    tool_choice: Literal["auto", "required", "named"] | None = None
    """Overrides each request's value, as do `temperature`, `max_tokens` and `extra_body`."""
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, ge=1)
    extra_body: dict[str, JsonValue] = {}
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    retries: int = Field(default=3, ge=0, le=20)
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for one reply."""
    constraint_cost: bool = False
    """Also send each request with `strict` true, and with `strict` false."""
    slip_rate: float | None = Field(default=None, ge=0, le=100)
    """The percentage of requests for which the scripted model tries to make an invalid call."""
    skip_bad_lines: bool = False


class Traffic(TrafficEntry):
    count: int = 0
    digest: str = ""
    bad_lines: tuple[str, ...] = ()

    @property
    def arms(self) -> tuple[Arm, ...]:
        return ("sent", "on", "off") if self.constraint_cost else ("sent",)

    @property
    def to_send(self) -> int:
        return self.count * self.repeats * len(self.arms)

    @property
    def sampling(self) -> Json:
        """The settings that affect replies but are not part of a request's key."""
        chosen = {"temperature", "max_tokens", "extra_body", "slip_rate"}
        return self.model_dump(include=chosen, exclude_defaults=True)

    def may_stop_on(self, evidence: str) -> bool:
        """Whether a run on this kind of model may stop early.

        Scripted runs are too cheap to need it, and `constraint_cost` needs every request.
        """
        return self.early_stop and not self.constraint_cost and evidence != "scripted"
