"""The Docker engine: images, our labelled containers, and the orphans of a killed run."""

import contextlib
import fcntl
import functools
import os
import uuid
from collections.abc import Iterator
from typing import IO, Any

from enginegate.adapters.launch_recipes import PORT
from enginegate.util import progress
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import cache
from enginegate.util.secrets import scrub

OWNER_LABEL = "enginegate.owner"


@functools.cache
def client() -> Any:
    import docker

    try:
        connected = docker.from_env(timeout=120)
        connected.ping()
    except (docker.errors.DockerException, OSError) as error:
        denied = "Permission" in str(error)
        cure = "Join the `docker` group." if denied else "Start Docker, or set DOCKER_HOST."
        raise CouldNotRun(
            f"The Docker daemon cannot be reached. {cure}", scrub(str(error))
        ) from None
    return connected


@contextlib.contextmanager
def reporting(doing: str) -> Iterator[None]:
    import docker

    try:
        yield
    except (docker.errors.DockerException, OSError) as error:
        reason = scrub(str(getattr(error, "explanation", None) or error))
        if "could not select device driver" in reason:
            reason = "it has no GPU runtime. Install the NVIDIA Container Toolkit."
        raise CouldNotRun(f"Docker failed while {doing}: {reason}") from None


def ensure_image(name: str) -> tuple[str, str]:
    """Pull the image if it is missing, and return its id and its digest-pinned name."""
    import docker

    with reporting(f"looking for {name}"):
        try:
            image = client().images.get(name)
        except docker.errors.ImageNotFound:
            _pull(name)
            image = client().images.get(name)
    return image.id, next(iter(image.attrs.get("RepoDigests") or ()), f"{name}@{image.id}")


def _pull(name: str) -> None:
    import docker

    repository, tag = docker.utils.parse_repository_tag(name)
    layers: dict[str, tuple[int, int]] = {}
    counter = progress.Counter("pulled, in MB,")
    progress.say(f"pulling {name}")
    counter.start(0, name)
    try:
        for event in client().api.pull(repository, tag or "latest", stream=True, decode=True):
            if "error" in event:
                raise docker.errors.DockerException(event["error"])
            if event.get("status") == "Downloading" and (detail := event.get("progressDetail")):
                layers[event["id"]] = detail.get("current", 0) >> 20, detail.get("total", 0) >> 20
                counter.set(*map(sum, zip(*layers.values(), strict=True)))
    except (docker.errors.DockerException, OSError) as error:
        reason = scrub(str(getattr(error, "explanation", None) or error))
        raise CouldNotRun(
            f"The image {name} is not on this machine, and could not be pulled. "
            "Check its name and tag, and `docker login` if it is private.",
            reason,
        ) from None
    finally:
        counter.stop()


@functools.cache
def _ownership() -> tuple[str, IO[bytes]]:
    """A file that stays locked while this process lives. Its path labels our containers."""
    path = cache("owners", uuid.uuid4().hex)
    path.parent.mkdir(parents=True, exist_ok=True)
    unseen = path.with_suffix(".new")
    file = unseen.open("wb")
    fcntl.flock(file, fcntl.LOCK_EX)
    unseen.rename(path)
    return str(path), file


def start(image: str, **options: Any) -> tuple[Any, int]:
    """Start a container, and return it with the loopback port of its server."""
    with reporting("starting a container"):
        container = client().containers.create(
            image,
            labels={OWNER_LABEL: _ownership()[0]},
            ports={f"{PORT}/tcp": ("127.0.0.1", options.pop("port", None) or None)},
            **options,
        )
        try:
            container.start()
            container.reload()
        except BaseException:
            remove(container)
            raise
    bound = container.ports.get(f"{PORT}/tcp")
    return container, int(bound[0]["HostPort"]) if bound else 0


def gpu_requests(cards: list[str]) -> list[Any]:
    from docker.types import DeviceRequest

    if not cards:
        return []
    with reporting("asking for its version"):
        parts = client().version().get("Components") or ()
    if any("Podman" in part["Name"] for part in parts):  # which drops any other kind of request
        return [DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={c}" for c in cards])]
    return [DeviceRequest(device_ids=cards, capabilities=[["gpu"]])]


def remove(container: Any) -> None:
    with contextlib.suppress(CouldNotRun), reporting("removing a container"):
        container.remove(force=True, v=True)


def state(container: Any) -> dict[str, Any]:
    try:
        with reporting("watching a container"):
            container.reload()
    except CouldNotRun:
        return {"Running": False}
    return dict(container.attrs["State"])


def log(container: Any) -> str:
    try:
        with reporting("reading a log"):
            return str(container.logs(tail=20_000).decode(errors="replace"))
    except CouldNotRun:
        return ""


def matching(**filters: str) -> list[Any]:
    # Docker lists a container that is being created or removed, but cannot inspect it.
    return list(client().containers.list(all=True, filters=filters, ignore_removed=True))


def remove_orphans() -> int:
    """Remove containers whose owner has died. Docker is contacted only if an owner has."""
    removed = 0
    for path in cache("owners").glob("[0-9a-f]" * 32):
        with contextlib.suppress(OSError, CouldNotRun), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with reporting("removing orphans"):
                for container in matching(label=f"{OWNER_LABEL}={path}"):
                    container.remove(force=True, v=True)
                    removed += 1
            path.unlink()
    return removed


def current_user() -> str:
    """Return the uid:gid for a container, chosen so that we can delete the files it writes."""
    rootless = "name=rootless" in client().info().get("SecurityOptions", ())
    ours = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
    return os.environ.get("ENGINEGATE_CONTAINER_USER") or ours
