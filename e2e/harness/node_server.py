"""An HTTP server of a test's own, which Pods can reach."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from harness.kube import NODE_ADDRESS


class NodeServer(ThreadingHTTPServer):
    """Serves on the node's address while it is entered. Make it inside the cluster's network."""

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__((NODE_ADDRESS, 0), handler)
        self.address = f"{NODE_ADDRESS}:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
