"""vLLM and SGLang on the CPU, and the simulator in their place, started as a worker would be."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import yaml

from harness.commands import BINARY, ROOT, TOOLS, relayout
from harness.kube import Json
from harness.layout import merged
from harness.waiting import wait_until

ENGINES = ["vllm", "sglang"]
RECIPE = ROOT / "demo/engines"
INSTALLED = TOOLS / "engines"
LOADING = 600.0  # seconds; only a failing test waits this long


def engine_layout(name: str, /, **spec: Any) -> Json:
    """The demo's layout of that engine, with `spec` merged in."""
    return merged(yaml.safe_load((RECIPE / f"{name}.yaml").read_text()), {"spec": spec})


def engine_container(manifest: Json, *flags: str) -> Json:
    rendered = relayout("render", "-f", "-", "-o", "json", *flags, stdin=json.dumps(manifest))
    pod = next(item for item in json.loads(rendered.stdout)["items"] if item["kind"] == "Pod")
    return dict(pod["spec"]["containers"][0])


def engine_environment(engine: str) -> dict[str, str]:
    """That of the engine's image, with this machine's paths."""
    lines = "".join((RECIPE / f"{name}.env").read_text() for name in ("common", engine))
    variables = dict(line.split("=", 1) for line in lines.splitlines() if line[0] != "#")
    return variables | {
        "PATH": f"{INSTALLED / engine}/bin:/usr/bin",
        "PYTHONPATH": str(RECIPE / "shim" / engine),
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def requests_on(pod: Json) -> float:
    """How many the worker says that it is running."""
    with urlopen(f"http://{pod['status']['podIP']}:8000/metrics") as response:
        gauges = re.findall(r"^\w+:num_\w*running\w*\{.* (\S+)$", response.read().decode(), re.M)
    return sum(map(float, gauges))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Server:
    engine: str
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @contextmanager
    def open(self, route: str, body: Json | str | None = None) -> Iterator[HTTPResponse]:
        """The route is as in "GET /health"."""
        method, path = route.split()
        text = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, text, {"Content-Type": "application/json"})
            yield connection.getresponse()

    def health(self) -> int | None:
        """None while nothing listens."""
        with suppress(ConnectionError), self.open("GET /health") as response:
            return response.status
        return None

    def wait_until_ready(self) -> list[int | None]:
        """Returns each change in health() on the way."""
        states = [self.health()]

        def ready() -> bool:
            assert self.process.poll() is None, self.log.read_text()[-4000:]
            if (state := self.health()) != states[-1]:
                states.append(state)
            return state == 200

        wait_until(ready, f"{self.engine} to load", LOADING)
        return states


@contextmanager
def started(engine: str, manifest: Json, real: bool = True) -> Iterator[Server]:
    """Runs the manifest's worker as a process on loopback."""
    container, port = engine_container(manifest), free_port()
    words = [*container["command"], *container["args"], "--host=127.0.0.1", f"--port={port}"]
    words = [word.replace("/opt/engines", str(INSTALLED)) for word in words]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        environment = {entry["name"]: entry["value"] for entry in container["env"]}
        environment["HOME"] = folder
        if real:
            environment |= engine_environment(engine)
        else:
            Path(folder, "relayout").symlink_to(BINARY)
            shims = [str(ROOT / "demo/shims"), folder, os.environ["PATH"]]
            environment = os.environ | environment | {"PATH": os.pathsep.join(shims)}
        with log.open("wb") as output:
            process = subprocess.Popen(
                words, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            yield Server(engine, process, port, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
