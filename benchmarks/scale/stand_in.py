"""Does at once what kubelets, workers, gateways and benchmark Jobs would do in their own time, so
that any delay that is left is the operator's."""

import base64
import gzip
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from api_client import CONFIG_MAPS, JOBS, LAYOUTS, PODS, Api, ApiError, Json, is_true
from testbed import NODE, NODE_IP, wait_until

LAYOUT_LABEL = "relayout.dev/layout"
COMPONENT_LABEL = "app.kubernetes.io/component"
WORKER_PORT, GATEWAY_ADMIN_PORT = 8000, 8001
WINNER = "wide"


def running_status(pod: Json) -> Json:
    """As long as a kubelet's, since the operator holds it in memory."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    containers = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": f"{container['image']}@sha256:{'0' * 64}",
            "containerID": f"containerd://{'0' * 64}",
            "ready": True,
            "started": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
            "resources": container["resources"],
            "volumeMounts": [
                {"name": mount["name"], "mountPath": mount["mountPath"]}
                for mount in container.get("volumeMounts", [])
            ],
        }
        for container in pod["spec"]["containers"]
    ]
    return {
        "phase": "Running",
        "startTime": now,
        "hostIP": NODE_IP,
        "podIP": NODE_IP,
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": now} for kind in kinds
        ],
        "containerStatuses": containers,
    }


def made_up_result(order: Json) -> str:
    speed = 2000 if order["provenance"]["candidate"] == WINNER else 1000
    rounds = [
        {"requests": 100, "valid": 100, "outputTokensPerSecond": speed + i, "fingerprint": "same"}
        for i in range(order["suite"]["rounds"])
    ]
    case = {"suite": order["suite"]["name"], "name": "users=8", "kind": "Chat", "rounds": rounds}
    result = {"schemaVersion": 1, "provenance": order["provenance"], "cases": [case]}
    return base64.b64encode(gzip.compress(json.dumps(result).encode())).decode()


class StandIn:
    def __init__(self, api: Api) -> None:
        self.swept = ""  # the layout whose workers get a node, and whose gateway this is
        self.may_start_pods = threading.Event()
        self.may_start_pods.set()
        self.workers_seen: dict[str, list[float]] = defaultdict(list)  # by layout, as time.time()
        self.ready: set[str] = set()  # layouts
        self.promoted: set[str] = set()
        self.writes: list[float] = []  # when each was sent, as time.time()

        self._api = api
        self._routed: dict[str, bool] = {}  # by worker
        self._failures: list[BaseException] = []
        self._pool = ThreadPoolExecutor(4)
        self._in_background(self._follow_pods)
        self._in_background(self._follow_jobs)
        self._in_background(self._follow_layouts)
        self._in_background(lambda: self._serve(GATEWAY_ADMIN_PORT))
        self._in_background(lambda: self._serve(WORKER_PORT))

    def wait_until(self, check: Callable[[], object], what: str, seconds: float = 120) -> None:
        wait_until(lambda: self._failures or check(), what, seconds)
        if self._failures:
            raise RuntimeError("the stand-in failed") from self._failures[0]

    def _guarded(self, work: Callable[..., None], *arguments: Json) -> None:
        try:
            work(*arguments)
        except Exception as error:
            self._failures.append(error)

    def _in_background(self, work: Callable[[], None]) -> None:
        threading.Thread(target=self._guarded, args=(work,), daemon=True).start()

    def _write(self, method: str, path: str, body: Json) -> None:
        self.writes.append(time.time())
        try:
            self._api.call(method, path, body)
        except ApiError as error:
            if error.status not in (404, 409):  # the object has gone meanwhile
                raise

    def _follow_pods(self) -> None:
        for event in self._api.watch(PODS, LAYOUT_LABEL):
            pod, metadata = event["object"], event["object"]["metadata"]
            layout = metadata["labels"][LAYOUT_LABEL]
            is_worker = metadata["labels"][COMPONENT_LABEL] == "worker"
            if event["type"] == "ADDED":
                if is_worker:
                    self.workers_seen[layout].append(time.time())
                self._pool.submit(self._guarded, self._start_pod, pod)
            elif event["type"] == "MODIFIED" and metadata.get("deletionGracePeriodSeconds"):
                self._pool.submit(self._guarded, self._stop_pod, pod)
            if is_worker and layout == self.swept:
                serves = is_true(pod, "Ready") and "relayout.dev/serving" in metadata["labels"]
                self._routed[metadata["name"]] = serves and "deletionTimestamp" not in metadata

    def _start_pod(self, pod: Json) -> None:
        self.may_start_pods.wait()
        name = pod["metadata"]["name"]
        if pod["metadata"]["labels"][LAYOUT_LABEL] == self.swept:
            binding = {"metadata": {"name": name}, "target": {"name": NODE}}
            self._write("POST", f"{PODS}/{name}/binding", binding)
        self._write("PATCH", f"{PODS}/{name}/status", {"status": running_status(pod)})

    def _stop_pod(self, pod: Json) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self._write("DELETE", f"{PODS}/{pod['metadata']['name']}", options)

    def _follow_jobs(self) -> None:
        for event in self._api.watch(JOBS):
            if event["type"] == "ADDED":
                path = f"{CONFIG_MAPS}/{event['object']['metadata']['name']}"
                order = json.loads(self._api.call("GET", path)["data"]["order.json"])
                self._write(
                    "PATCH", path, {"binaryData": {"result.json.gz": made_up_result(order)}}
                )

    def _follow_layouts(self) -> None:
        for event in self._api.watch(LAYOUTS):
            layout = event["object"]
            if is_true(layout, "Ready"):
                self.ready.add(layout["metadata"]["name"])
            if is_true(layout, "Promoted") and is_true(layout, "Benchmarked"):
                self.promoted.add(layout["metadata"]["name"])

    def _gateway_status(self) -> Json:
        workers = [
            {"name": name, "routed": True, "inFlight": 0}
            for name, routed in list(self._routed.items())
            if routed and name.startswith(f"{self.swept}-")
        ]
        return {
            "workers": workers,
            "outsideRequests": 0,
            "benchRequests": 0,
            "refusingOutside": False,
        }

    def _serve(self, port: int) -> None:
        status = self._gateway_status

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.answer(status())

            def do_POST(self) -> None:
                """A candidate's worker must answer test requests before it is routed to."""
                self.rfile.read(int(self.headers["Content-Length"]))
                self.answer({"choices": [{"message": {"content": "Yes."}}]})

            def answer(self, document: Json) -> None:
                body = json.dumps(document).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        ThreadingHTTPServer((NODE_IP, port), Handler).serve_forever()
