"""Workers that record who asked them, and can be sick; and the clients that ask."""

import json
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from processes import local_url

ANSWER_SECONDS = 0.2
SICKNESSES = ["status500", "reset", "noEvent", "errorEvent"]
MODELS = {"object": "list", "data": [{"id": "m", "object": "model", "owned_by": "vllm"}]}
TOKEN = {"choices": [{"index": 0, "delta": {"content": "word"}, "finish_reason": None}]}


@dataclass(frozen=True)
class Attempt:
    time: float
    worker: int
    user: str


@dataclass
class Workers:
    urls: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    unhealthy: set[int] = field(default_factory=set)
    sickness: dict[int, str] = field(default_factory=dict)  # these pass their health checks


def handler_for(workers: Workers, index: int) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            found = {"/health": 503 if index in workers.unhealthy else 200, "/v1/models": 200}
            self.reply(found.get(self.path, 404), MODELS)

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not request.get("stream"):
                return self.reply(200, TOKEN)
            user = request["messages"][0]["content"].split()[0]
            workers.attempts.append(Attempt(time.monotonic(), index, user))
            match workers.sickness.get(index):
                case "status500":
                    self.reply(500, {"error": {"message": "sick", "code": 500}})
                case "reset":
                    linger = struct.pack("ii", 1, 0)
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                    self.close_connection = True
                case "noEvent":
                    self.begin_stream()
                    self.close_connection = True
                case "errorEvent":
                    self.stream({"error": {"message": "sick", "code": 500}}, 0)
                case _:
                    self.stream(TOKEN, ANSWER_SECONDS)

        def reply(self, status: int, body: object) -> None:
            text = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def begin_stream(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()

        def stream(self, event: object, seconds: float) -> None:
            self.begin_stream()
            for data in (json.dumps(event), "[DONE]"):
                time.sleep(seconds / 2)
                self.wfile.write(f"{len(data) + 8:x}\r\ndata: {data}\n\n\r\n".encode())
            self.wfile.write(b"0\r\n\r\n")

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def four_workers() -> Iterator[Workers]:
    workers = Workers()
    servers = [Server(("127.0.0.1", 0), handler_for(workers, index)) for index in range(4)]
    for server in servers:
        workers.urls.append(local_url(server.server_port))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield workers
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()


def is_answered(url: str, messages: list[dict[str, str]], session: str | None) -> bool:
    body: dict[str, Any] = {"model": "m", "stream": True, "messages": messages}
    headers = {"Content-Type": "application/json"}
    if session:
        body["prompt_cache_key"] = headers["X-Session-ID"] = session
    with (
        suppress(OSError, HTTPException),
        closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection,
    ):
        connection.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        text = connection.getresponse().read()
        return b'"word"' in text and text.rstrip().endswith(b"[DONE]")
    return False


@contextmanager
def clients(count: int, ask: Callable[[int, int], bool]) -> Iterator[list[bool]]:
    """Each calls ask(client, turn) again and again, while the block lasts. Yields the results."""
    results: list[bool] = []
    stop = threading.Event()

    def converse(client: int) -> None:
        turn = 0
        stop.wait(ANSWER_SECONDS * client / count)
        while not stop.is_set():
            results.append(ask(client, turn))
            turn += 1

    with ThreadPoolExecutor(count) as pool:
        running = [pool.submit(converse, client) for client in range(count)]
        try:
            yield results
        finally:
            stop.set()
    for one in running:
        one.result()
