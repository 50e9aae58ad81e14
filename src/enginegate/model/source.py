"""Where an engine comes from."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

from enginegate.util.secrets import scrub

Kind = Literal["release", "wheel", "checkout", "git", "venv", "docker", "url", "recording"]


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    location: str
    """The source as a user types it: a release, an absolute path, `docker:IMAGE` or a URL."""
    version: str = ""
    """The version of a release or a wheel. For other kinds it is unknown until the build."""
    content: str = ""
    """A digest of a wheel. A published release never changes, and needs none."""

    @property
    def name(self) -> str:
        """A short name that is safe in a test id and a file name."""
        if self.kind == "release":
            return self.location.replace(":", "-")
        name = f"{self.version}-wheel" if self.version else scrub(self.location).rpartition("/")[2]
        return (
            re.sub(r"[^\w.+-]+", "-", name.removeprefix("docker:")).strip("-.")[-60:] or self.kind
        )


def release(version: object, prefix: str = "") -> Source:
    return Source(kind="release", location=f"{prefix}{version}", version=str(version))
