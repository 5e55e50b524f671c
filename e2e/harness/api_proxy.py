"""An API server that misbehaves on request: the real one, behind a proxy that reads the HTTP."""

import json
import queue
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from harness.kube import API_SERVER, NODE_ADDRESS, Json, Kube
from harness.node_server import NodeServer


@dataclass(frozen=True)
class Fault:
    code: int
    lands: bool = False  # the request is carried out, and only its reply is replaced


class ApiProxy(NodeServer):
    """Leads to the cluster's API server alone, under its certificate, and adds no credentials."""

    request_queue_size = 64

    def __init__(self, kube: Kube) -> None:
        super().__init__(Handler)
        # What a test sets.
        self.fault_for: Callable[[str, str], Fault | None] = lambda method, path: None
        self.lag: dict[str, float] = {}  # seconds by which events are late, by plural
        # What came of it. Events are counted by plural.
        self.injected: Counter[Fault] = Counter()
        self.delayed: Counter[str] = Counter()
        self.swallowed: Counter[str] = Counter()
        self.expired: Counter[str] = Counter()  # the API server's own 410s

        self.watches: set[Handler] = set()
        self.silencing = False
        self.client_tls = ssl.create_default_context(cafile=kube.cluster.folder / "ca.crt")
        self.client_tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(kube.cluster.folder / "api.crt", kube.cluster.folder / "api.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.cut_watches()

    @property
    def env(self) -> list[Json]:
        """Sends a container's requests this way."""
        return [
            {"name": "KUBERNETES_SERVICE_HOST", "value": NODE_ADDRESS},
            {"name": "KUBERNETES_SERVICE_PORT", "value": str(self.server_port)},
        ]

    def pod_template(self, container: str) -> Json:
        return {"spec": {"containers": [{"name": container, "env": self.env}]}}

    @contextmanager
    def silence(self) -> Iterator[None]:
        """A watch that is open meanwhile never gets another byte, not even its end, as when a
        middlebox has forgotten it."""
        self.silencing = True
        for watch in self.watches.copy():
            watch.silent = True
        yield
        self.silencing = False

    def cut_watches(self) -> None:
        for watch in self.watches.copy():
            with suppress(OSError):
                socket.socket.shutdown(watch.connection, socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    server: ApiProxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    plural = ""
    silent = False

    def handle(self) -> None:
        self.upstream = HTTPSConnection(API_SERVER, context=self.server.client_tls)
        # When either side goes away, so does the connection to the other.
        with closing(self.upstream), suppress(OSError, HTTPException):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault_for(self.command, self.path)
        if fault and not fault.lands:
            return self.refuse(fault)
        self.upstream.request(self.command, self.path, body, dict(self.headers))
        response = self.upstream.getresponse()
        if fault:
            response.read()
            self.refuse(fault)
        elif "watch=true" in self.path and response.status == 200:
            self.stream(response)
        else:
            self.reply(response.status, response.read(), response.getheader("Retry-After"))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def reply(self, code: int, body: bytes, retry_after: str | None) -> None:
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, fault: Fault) -> None:
        self.server.injected[fault] += 1
        reason = HTTPStatus(fault.code).phrase.replace(" ", "")
        status = {"kind": "Status", "code": fault.code, "reason": reason, "message": "injected"}
        self.reply(fault.code, json.dumps(status).encode(), "1" if fault.code == 429 else None)

    def stream(self, response: HTTPResponse) -> None:
        self.plural = urlsplit(self.path).path.rpartition("/")[2]
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        events: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self.collect, args=[response, events], daemon=True).start()
        self.server.watches.add(self)
        self.silent |= self.server.silencing
        try:
            self.deliver(events)
        finally:
            self.server.watches.discard(self)

    def collect(
        self, response: HTTPResponse, events: queue.SimpleQueue[tuple[float, bytes]]
    ) -> None:
        """Queues each line with the time at which it came. An empty one is the end."""
        with suppress(OSError, HTTPException, ValueError, AttributeError):  # closed under it
            for line in response:
                events.put((time.monotonic(), line))
        events.put((time.monotonic(), b""))

    def deliver(self, events: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        while (event := events.get())[1].endswith(b"\n"):
            came, line = event
            if self.silent:
                self.server.swallowed[self.plural] += 1
                continue
            if lag := self.server.lag.get(self.plural):
                time.sleep(max(0.0, came + lag - time.monotonic()))
                self.server.delayed[self.plural] += 1
            if line.startswith(b'{"type":"ERROR"') and json.loads(line)["object"]["code"] == 410:
                self.server.expired[self.plural] += 1
            self.wfile.write(b"%x\r\n%b\r\n" % (len(line), line))
        if self.silent:
            self.rfile.read()  # until the client gives up
        else:
            self.wfile.write(b"0\r\n\r\n")
