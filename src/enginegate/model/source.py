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
    """As it would be typed: a release number, an absolute path, `docker:IMAGE` or a URL."""
    version: str = ""
    """Of a release or a wheel. Other kinds tell theirs only when they are built."""
    content: str = ""
    """A digest of a wheel. A published release never changes, and needs none."""

    @property
    def name(self) -> str:
        """Short, and safe in a test id and a file name."""
        if self.kind == "release":
            return self.version
        name = f"{self.version}-wheel" if self.version else scrub(self.location).rpartition("/")[2]
        return (
            re.sub(r"[^\w.+-]+", "-", name.removeprefix("docker:")).strip("-.")[-60:] or self.kind
        )


def release(version: object) -> Source:
    return Source(kind="release", location=str(version), version=str(version))
