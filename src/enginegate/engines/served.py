"""Deployed engines: a container that runs the engine's own command, or a server at a URL."""

import contextlib
import json
import os

from enginegate import adapters
from enginegate.adapters import launch_recipes
from enginegate.client import transport
from enginegate.engines import container_files, containers, echo_folder, gpus
from enginegate.engines.builds import Build
from enginegate.engines.server import RunningServer
from enginegate.model.apis import chat
from enginegate.model.cell import Cell
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.secrets import in_args, scrub

KEY_VARIABLES = (
    "ENGINEGATE_API_KEY",
    *(each.startup.api_key_variable for each in adapters.ADAPTERS.values()),
    "OPENAI_API_KEY",
)
PASSED_ON = ("HF_ENDPOINT", "HF_HUB_OFFLINE")
SHARED_MEMORY_GIB_PER_GPU = 8
MODELS = "/v1/models"
# Of vLLM, SGLang and Ollama.
VERSION_ROUTES = ("/version", "/server_info", "/api/version")


class ServedContainer(RunningServer):
    concurrency = 32
    reply_seconds = 300.0

    def __init__(self, cell: Cell, build: Build, seconds: float, port: int = 0) -> None:
        from huggingface_hub import get_token

        assert build.image
        echo, self.adapter = cell.model.echo, build.adapter
        self.model = cell.model.weights or echo_folder.SERVED_NAME
        self.command = echo_folder.command(cell) if echo else launch_recipes.command(cell)
        hub = {} if echo else {name: os.environ.get(name) for name in PASSED_ON}
        if not echo:  # HF_HUB_CACHE would outrank the user's own HF_HOME
            ours = None if "HF_HOME" in cell.env else container_files.HUB
            hub |= {"HF_TOKEN": get_token(), "HF_HUB_CACHE": ours}
        variables = {
            # The image's own user is root, whose files in the caches the user could not delete.
            "HOME": container_files.HOME,
            "USER": "enginegate",
            self.adapter.startup.cache_variable: f"{container_files.HOME}/compiled",
            **self.adapter.startup.served_variables,
            **{name: value for name, value in hub.items() if value},
            **adapters.server_env(cell),
        }
        self._env, self._container = variables | in_args(cell.args), None
        self._lease = gpus.Lease(launch_recipes.gpu_count(cell))
        cards = self._lease.cards
        try:
            self._container, port = containers.start(
                build.image,
                port=port,
                entrypoint=self.command[:1],
                command=self.command[1:],
                environment=variables,
                user=containers.current_user(),
                volumes=container_files.volumes(cell, build),
                device_requests=containers.gpu_requests(cards),
                shm_size=f"{SHARED_MEMORY_GIB_PER_GPU * max(len(cards), 1)}g",
            )
        except BaseException:
            self.stop()
            raise
        self.url = f"http://127.0.0.1:{port}"
        self._last_log = ""
        self.wait_until_healthy(seconds)
        self.model = served_model(self, None)

    def running(self) -> bool:
        return self._container is not None and bool(containers.state(self._container)["Running"])

    def log(self) -> str:
        if self._container is not None:
            self._last_log = scrub(containers.log(self._container), self._env)
        return self._last_log

    def why(self) -> str:
        if containers.state(self._container).get("OOMKilled"):
            return "it ran out of the host's memory, and was killed."
        return super().why()

    def stop(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            containers.remove(container)
        self._lease.release()


class LiveServer(RunningServer):
    """An existing server at a URL. It gets few requests at a time, and is never restarted."""

    restartable = False
    concurrency = 4
    reply_seconds = 300.0

    def __init__(self, cell: Cell) -> None:
        self.url, self.command = cell.engine.source.location, []
        self.adapter = adapters.of(cell.engine)
        if key := api_key():
            self.api_key, self.headers = key, {"Authorization": f"Bearer {key}"}
        wanted, self._lists_models = cell.model.weights, True
        # A base URL such as `.../v1/openai` has no further `/v1` below it.
        for self.api_path in ("/v1", ""):
            if names := _listed_models(self):
                self.model = _chosen(self, names, wanted, check=cell.engine.check_model)
                return
        self._lists_models = False
        for self.api_path in ("/v1", "") if wanted else ():
            self.model = str(wanted)
            if self.healthy():
                return
        self.api_path = "/v1"
        raise _no_model(self, " If it lists none, name one with --model." * (not wanted))

    def running(self) -> bool:
        return True

    def healthy(self) -> bool:
        if self._lists_models:
            return transport.get(self.address(MODELS), self.headers).status in (200, 429)
        hello = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        body = {"model": self.model, **hello}
        status = transport.post(self.address(chat.PATH), body, self.headers, 60).status
        return 0 < status < 500 and status not in (404, 405)


def api_key() -> str | None:
    for name in KEY_VARIABLES:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(
                    f"{name} holds a line break, or a character that is not ASCII. "
                    "Set it to the key alone."
                )
            return key
    return None


def _listed_models(server: RunningServer) -> list[str]:
    try:
        exchange = transport.get(server.address(MODELS), server.headers)
        return [str(model["id"]) for model in json.loads(exchange.body)["data"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _no_model(server: RunningServer, advice: str = "") -> CouldNotRun:
    exchange = transport.get(server.address(MODELS), server.headers)
    if exchange.status in (401, 403):
        return CouldNotRun(
            f"{server.url} refuses us (HTTP {exchange.status}). Set ENGINEGATE_API_KEY."
        )
    reason = exchange.broken or f"HTTP {exchange.status}"
    return CouldNotRun(
        f"{server.address(MODELS)} lists no model ({reason}). Is the server up?{advice}"
    )


def _chosen(
    server: RunningServer, names: list[str], wanted: str | None, *, check: bool = True
) -> str:
    if check and wanted and wanted not in names:
        served = server.redactor({}).text(", ".join(names[:20]))
        raise UsageError(f"{server.url} does not serve {wanted}. It serves: {served}.")
    return wanted or names[0]


def served_model(server: RunningServer, wanted: str | None) -> str:
    if not (names := _listed_models(server)):
        raise _no_model(server)
    return _chosen(server, names, wanted)


def stated_version(server: RunningServer) -> dict[str, str]:
    for route in VERSION_ROUTES:
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            stated = json.loads(transport.get(server.url + route, server.headers).body)["version"]
            text = server.redactor({}).text(str(stated))
            return {"server": text.encode(errors="backslashreplace").decode()}
    return {"server": "of unknown version"}
