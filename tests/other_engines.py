"""Unmodified llama.cpp and Ollama, such as conda-forge's, on a port of 127.0.0.1."""

import contextlib
import os
import shutil
import socket
import subprocess

from commands import lacking, wait_for

from enginegate.client import transport
from enginegate.util.process import kill_group


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def _running(command, healthy, env=None):
    if not shutil.which(command[0]):
        lacking(f"{command[0]} is not on PATH")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, start_new_session=True, **quiet) as server:
        try:
            wait_for(lambda: transport.get(healthy).status == 200, 120)
            yield
        finally:
            kill_group(server.pid)


@contextlib.contextmanager
def llama_server(model, *arguments):
    port = _free_port()
    url = f"http://127.0.0.1:{port}"
    command = ["llama-server", "-m", model, "--jinja", "--host", "127.0.0.1", "--port", str(port)]
    command += ["-np", "1", "--threads", "1", "--device", "none", *arguments]
    with _running(command, f"{url}/health"):
        yield url


@contextlib.contextmanager
def ollama(folder):
    """Serve the folder's Modelfile as the model `echo`."""
    url = f"http://127.0.0.1:{_free_port()}"
    env = os.environ | {"OLLAMA_HOST": url, "OLLAMA_CONTEXT_LENGTH": "8192"}
    env |= {"HOME": str(folder), "OLLAMA_NO_CLOUD": "1"}
    with _running(["ollama", "serve"], f"{url}/api/version", env):
        create = ["ollama", "create", "echo"]
        subprocess.run(create, cwd=folder, env=env, check=True, capture_output=True, timeout=120)
        yield url
