"""How each proxy is configured: one thread, no access log, connections to workers kept alive."""

import json
import subprocess
import tempfile
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from processes import (
    PROXY_CPUS,
    TOOLS,
    Command,
    Process,
    fetch,
    free_port,
    local_url,
    running,
    wait_until,
)

NAMES = ["relayout", "haproxy", "smg", "vllm-router"]
ROUTERS = TOOLS / "routers"
SHORT_REQUEST = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello?"}]})

HAPROXY_CONFIG = """
global
  nbthread 1
  maxconn 9000
defaults
  mode http
  timeout connect 5s
  timeout client 10m
  timeout server 10m
listen proxy
  bind 127.0.0.1:{port}
  # Without this it waits for more data before it sends a token.
  option http-no-delay
  http-reuse always
  balance {balance}
"""
HAPROXY_GUARDS = """
  option httpchk GET /health
  retries 1
  retry-on all-retryable-errors
  option redispatch 1
  hash-type consistent
  hash-balance-factor 125
  default-server check inter 1s observe layer7 error-limit 3 on-error mark-down
"""
# Their retries and circuit breakers are on by default.
ROUTER_GUARDS = ["--health-check-interval-secs", "1"]

# The first two have each proxy's cheapest routing, and its routing by content. The others add its
# retries and health checks, and the last also its affinity.
Mode = Literal["plain", "by_content", "guarded", "sticky"]


def install_routers() -> None:
    requirements, installed = Path(__file__).with_name("requirements.txt"), ROUTERS / "installed"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return
    venv.create(ROUTERS, with_pip=True)
    subprocess.run([ROUTERS / "bin/pip", "install", "--quiet", "-r", requirements], check=True)
    installed.write_text(requirements.read_text())


def haproxy_command(
    folder: Path, port: int, workers: list[str], balance: str, more: str = ""
) -> Command:
    servers = (f"  server s{i} {url.removeprefix('http://')}\n" for i, url in enumerate(workers))
    config = folder / f"haproxy-{port}.cfg"
    config.write_text(HAPROXY_CONFIG.format(port=port, balance=balance) + more + "".join(servers))
    return [TOOLS / "debian/bin/haproxy", "-db", "-f", config]


def gateway_command(binary: Path, port: int, workers: list[str]) -> Command:
    return [binary, "gateway", f"--listen=127.0.0.1:{port}", "--threads=1", "--worker", *workers]


def router_command(name: str, port: int, workers: list[str], policy: str) -> Command:
    return [
        ROUTERS / "bin" / name,
        *(["launch"] if name == "smg" else []),
        *("--host", "127.0.0.1", "--port", str(port), "--worker-urls", *workers),
        *("--policy", policy, "--log-level", "error", "--max-concurrent-requests", "16384"),
        *("--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())),
        # The stand-in workers have no tokenizer to load, and report no load.
        *(["--disable-tokenizer-autoload", "--disable-load-monitoring"] if name == "smg" else []),
    ]


@contextmanager
def proxy(
    name: str, binary: Path, workers: list[str], mode: Mode = "plain"
) -> Iterator[tuple[Process, str]]:
    """The gateway is the same in every mode."""
    port, is_guarded = free_port(), mode in ("guarded", "sticky")
    with tempfile.TemporaryDirectory() as folder:
        if name == "relayout":
            command = gateway_command(binary, port, workers)
        elif name == "haproxy":
            balance = "hdr(X-Session-ID)" if mode == "sticky" else "leastconn"
            guards = HAPROXY_GUARDS if is_guarded else ""
            command = haproxy_command(Path(folder), port, workers, balance, guards)
        else:
            policy = "round_robin" if mode == "plain" else "cache_aware"
            command = router_command(name, port, workers, policy)
            command = [*command, *ROUTER_GUARDS] if is_guarded else command
        with running(command, PROXY_CPUS, {"TOKIO_WORKER_THREADS": "1"}) as process:
            url = local_url(port)
            wait_until(lambda: fetch(f"{url}/v1/chat/completions", SHORT_REQUEST), name)
            yield process, url
