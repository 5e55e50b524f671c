"""As much of a Kubernetes client as the benchmark needs."""

import http.client
import json
import ssl
import threading
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlsplit

Json = dict[str, Any]

NAMESPACE = "scale"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
LAYOUTS = f"/apis/relayout.dev/v1alpha1/namespaces/{NAMESPACE}/servinglayouts"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Each thread keeps a connection of its own."""

    def __init__(self, server: str, tls: ssl.SSLContext) -> None:
        self._address = urlsplit(server).netloc
        self._tls = tls
        self._local = threading.local()

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        # The server hangs up on a connection that has been idle for 90 s.
        if time.monotonic() > getattr(self._local, "good_until", 0):
            self._local.connection = self._connect()
        self._local.good_until = time.monotonic() + 80
        kind = "merge-patch+json" if method == "PATCH" else "json"
        text = json.dumps(body).encode() if body else None
        self._local.connection.request(method, path, text, {"Content-Type": f"application/{kind}"})
        response = self._local.connection.getresponse()
        reply: Json = json.load(response)
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {reply.get('message')}")
        return reply

    def watch(self, path: str, selector: str = "") -> Iterator[Json]:
        """Events for what exists and for every change, also where the server ends a slow watch."""
        version = "0"
        while True:
            connection = self._connect()
            query = f"watch=true&labelSelector={quote(selector)}&resourceVersion={version}"
            connection.request("GET", f"{path}?{query}")
            for line in connection.getresponse():
                event = json.loads(line)
                if event.get("type") in (None, "ERROR"):
                    raise RuntimeError(f"cannot watch {path}: {event}")
                version = event["object"]["metadata"]["resourceVersion"]
                yield event

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._address, context=self._tls)


def is_true(item: Json, condition: str) -> bool:
    conditions = item.get("status", {}).get("conditions", [])
    return any(each["type"] == condition and each["status"] == "True" for each in conditions)
