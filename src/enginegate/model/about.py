"""What a check knows about a case, beyond its request and its expected reply."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class About(BaseModel):
    """A check that needs more fields declares them in a subclass, and reads them with `of`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    topic: str | None = None
    """Added to the id of a fault of this case."""
    subject: str | None = None
    """Begins the title of a fault of this case."""
    features: tuple[str, ...] = ()
    """What the case turns on, for a finding's "only with ..."."""
    edition: int = 1
    """Snapshots of an earlier edition hold another request under this case's key."""
    always: bool = False
    """It is a control for other cases, so `--case` keeps it."""
    confirms: str | None = None
    """It is a follow-up that sends this instance of a sweep over HTTP."""
    optional: bool = False
    """An engine may reject it, unless the baseline accepted it."""
    quoted: bool = False
    """Its id is quoted in its key, which would otherwise equal another trial's."""

    together: int = 0
    """The scripted model slows down until so many requests share a step."""
    hang_up_after: int | None = None
    """The client disconnects after so many bytes."""
    load: bool = False
    """It is part of a load. If the engine dies, the whole load is sent again."""
    reasoning_off: bool = False
    """A real model is asked not to reason, since no mask applies while it does."""

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @classmethod
    def of(cls, about: Any) -> Self:
        """From another `About`, or from a mapping."""
        if type(about) is cls:
            return about
        return cls.model_validate(about.given() if isinstance(about, About) else about)
