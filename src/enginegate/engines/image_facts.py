"""The package versions of an image, which need not be those of a fresh install."""

import functools
import json

from enginegate.engines import containers
from enginegate.util.errors import CouldNotRun

_LIST_PACKAGES = """
import importlib.metadata as m, json
found = [(d.name.lower().replace("_", "-"), d.version) for d in m.distributions() if d.name]
print(json.dumps(dict(reversed(found))))
"""


@functools.cache
def packages(image: str, mounts: tuple[str, ...]) -> dict[str, str]:
    """Return none for an image that has no Python."""
    options = {"entrypoint": ["python3", "-c", _LIST_PACKAGES], "volumes": list(mounts)}
    try:
        container, _ = containers.start(image, **options)
    except CouldNotRun:
        return {}
    try:
        with containers.reporting("listing an image's packages"):
            container.wait(timeout=120)
        return dict(sorted(json.loads(containers.log(container).splitlines()[-1]).items()))
    except (ValueError, LookupError, AttributeError):
        return {}
    finally:
        containers.remove(container)
