"""The gateway forwards or refuses each of the engines' routes because somebody chose so."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import yaml

from harness import ROOT, listening
from harness.engines import ENGINES, INSTALLED, engine_layout, started

TABLE = yaml.safe_load((ROOT / "e2e/engine_routes.yaml").read_text())
PUBLIC, REFUSED = (set(TABLE[kind].split()) for kind in ("public", "refused"))
OPTIONAL_ROUTES = ["VLLM_SERVER_DEV_MODE", "VLLM_ALLOW_RUNTIME_LORA_UPDATING"]


def is_forwarded(url, method, route):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, route.replace("{}", "a-name"))
        response = connection.getresponse()
        reached = response.getheader("X-Relayout-Simulated") is not None
        assert reached or response.status == 403
        return reached


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_gateway_forwards_exactly_the_public_ones(method):
    with (
        listening("sim", "vllm", "m", "--host=127.0.0.1", "--port=0") as (_, worker),
        listening("gateway", "--listen", "127.0.0.1:0", "--worker", worker) as (_, url),
    ):
        assert {route for route in PUBLIC | REFUSED if is_forwarded(url, method, route)} == PUBLIC


def declared_routes(engine):
    """Also those that only another model or flag turns on."""
    folder = {"vllm": "vllm/entrypoints", "sglang": "sglang/srt/entrypoints"}[engine]
    [servers] = (INSTALLED / engine).glob(f"lib/*/site-packages/{folder}")
    source = "".join(file.read_text() for file in servers.glob("**/*.py"))
    verbs = "get|head|post|put|patch|delete|api_route|websocket"
    return set(re.findall(rf'\b\w*(?:app|router)\.(?:{verbs})\(\s*"(/[^"]*)"', source))


@pytest.mark.long
@pytest.mark.engine
@pytest.mark.parametrize("engine", ENGINES)
def test_every_route_of_the_real_server_is_classed(engine):
    env = [{"name": name, "value": "1"} for name in OPTIONAL_ROUTES]
    with started(engine, engine_layout(engine, engine={"env": env}, sweep=None)) as server:
        server.wait_until_ready()
        with server.open("GET /openapi.json") as response:
            served = set(json.load(response)["paths"])
        served |= set(re.findall(r"Route: (\S+),", server.log.read_text()))
    declared = declared_routes(engine)
    assert "/v1/chat/completions" in served & declared
    assert {re.sub("{.*?}", "{}", route) for route in served | declared} - PUBLIC - REFUSED == set()
