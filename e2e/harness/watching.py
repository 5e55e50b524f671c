"""Following every change to a namespace's workers, which polling would miss."""

import json
import socket
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import Self

from harness.kube import Kube

WORKERS = "app.kubernetes.io/component=worker"


class GpuWatch:
    """with GpuWatch(kube) as gpus: ...; gpus.peak is the most that one layout's Pods asked for at
    one time. It fails if the watch breaks, unless it is to begin again after such a gap."""

    def __init__(self, kube: Kube, outlives_api_server: bool = False) -> None:
        self.peak = 0
        self._kube = kube
        self._resumes = outlives_api_server
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        self._thread = threading.Thread(target=self._run, args=[self._open()], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        watched_throughout = self._thread.is_alive()
        self._stop.set()
        while self._thread.is_alive():
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
            self._thread.join(0.2)
        assert watched_throughout, "the watch ended early"

    def _open(self) -> HTTPResponse:
        connection = self._kube.connect(timeout=None)
        # Asked for the very latest, the API server gives up if no Pod changes for three seconds.
        query = f"watch=1&resourceVersion=0&timeoutSeconds=86400&labelSelector={WORKERS}"
        connection.request("GET", f"{self._kube.path('pods')}?{query}")
        self._socket = connection.sock
        response = connection.getresponse()
        if response.status != 200:
            raise HTTPException(response.read())
        return response

    def _run(self, first: HTTPResponse) -> None:
        with suppress(OSError, HTTPException):
            self._follow(first)
        while self._resumes and not self._stop.wait(0.2):
            with suppress(OSError, HTTPException):
                self._follow(self._open())

    def _follow(self, events: HTTPResponse) -> None:
        held: dict[str, Counter[str]] = {}  # by layout, then by Pod
        with self._socket, events:
            for line in events:
                if not line.endswith(b"\n") or (event := json.loads(line))["type"] == "ERROR":
                    return
                about, spec = event["object"]["metadata"], event["object"]["spec"]
                pods = held.setdefault(about["ownerReferences"][0]["uid"], Counter())
                gpus = int(spec["containers"][0]["resources"]["limits"][self._kube.gpu])
                pods[about["uid"]] = 0 if event["type"] == "DELETED" else gpus
                self.peak = max(self.peak, pods.total())
