"""What a check knows about a case, beyond its request and its expected reply."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class About(BaseModel):
    """Metadata of a case. For more fields, subclass this and convert with `of`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    topic: str | None = None
    """Inserted into the id of any fault that this case finds."""
    subject: str | None = None
    """The start of the title of any fault that this case finds."""
    features: tuple[str, ...] = ()
    """The features that the case enables, for "only with ..." in a finding's title."""
    edition: int = 1
    """The edition in which this request last changed. Older snapshots do not apply to it."""
    always: bool = False
    """The case is a control for other cases, so `--case` does not filter it out."""
    confirms: str | None = None
    """For a follow-up case: the name of the swept instance that it confirms over HTTP."""
    optional: bool = False
    """An engine may reject the request, unless the baseline accepted it."""
    quoted: bool = False
    """Quote the id in the trial's key, which would otherwise collide with another key."""

    together: int = 0
    """The scripted model slows down until this many requests share a step."""
    hang_up_after: int | None = None
    """The client disconnects after reading this many bytes."""
    then_get: str | None = None
    """A route that is read just before the client disconnects. Its reply is what is recorded."""
    unchanging: bool = False
    """The reply follows from the build and its flags alone, so it is cached with them."""
    load: bool = False
    """The case is part of a load test. If the engine dies, the whole load is sent again."""
    reasoning_off: bool = False
    """A real model is asked not to reason, since no mask applies while it does."""
    like_drafted: bool = False
    """The echo model gets the same prompt and tokens as it would with drafts."""

    def given(self) -> dict[str, Any]:
        """The fields that were set, by the names under which they are stored."""
        fields = type(self).model_fields.items()
        own = {f.alias or n: getattr(self, n) for n, f in fields if n in self.model_fields_set}
        return own | (self.model_extra or {})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @classmethod
    def of(cls, about: Any) -> Self:
        """Convert another `About`, or a mapping, to this class."""
        if type(about) is cls:
            return about
        given = about.given() if isinstance(about, About) else about
        # A check from another package may use any of our keys for a value of its own.
        unchecked = cls is About and isinstance(given, dict) and all(type(k) is str for k in given)
        return cls.model_construct(**given) if unchecked else cls.model_validate(given)
