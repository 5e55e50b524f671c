"""One namespace of a cluster."""

import json
import ssl
from collections import Counter
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.cluster import Cluster
from harness.commands import BINARY, Result, run
from harness.waiting import wait_until

Json = dict[str, Any]

API_SERVER = "127.0.0.1:6443"
NODE_ADDRESS = "10.88.0.1"
GROUPS = {
    "servinglayouts": "relayout.dev/v1alpha1",
    "deployments": "apps/v1",
    "jobs": "batch/v1",
    "roles": "rbac.authorization.k8s.io/v1",
    "rolebindings": "rbac.authorization.k8s.io/v1",
    "poddisruptionbudgets": "policy/v1",
    "resourceclaims": "resource.k8s.io/v1",
    "endpointslices": "discovery.k8s.io/v1",
    "leases": "coordination.k8s.io/v1",
}


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def uids(objects: list[Json]) -> set[str]:
    return {item["metadata"]["uid"] for item in objects}


def is_ready(pod: Json) -> bool:
    conditions = {c["type"]: c["status"] for c in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class Kube:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        # Eight of these are this namespace's alone, so that tests can run side by side.
        self.gpu = f"e2e.relayout.dev/{namespace}"
        self._tls = ssl.create_default_context(cafile=cluster.folder / "ca.crt")
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.load_cert_chain(cluster.folder / "admin.crt", cluster.folder / "admin.key")

    def kubectl(self, *arguments: str | Path, stdin: str = "", status: int | None = 0) -> Result:
        __tracebackhide__ = True
        return run("kubectl", "-n", self.namespace, *arguments, stdin=stdin, status=status)

    def helm(self, *arguments: str | Path, status: int | None = 0) -> Result:
        __tracebackhide__ = True
        return run("helm", "-n", self.namespace, *arguments, status=status)

    def relayout(self, *arguments: str | Path, stdin: str = "", status: int | None = 0) -> Result:
        __tracebackhide__ = True
        return run(BINARY, *arguments, "-n", self.namespace, stdin=stdin, status=status)

    def apply(self, *objects: Json, status: int | None = 0) -> Result:
        __tracebackhide__ = True
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.kubectl("apply", "-f", "-", stdin=manifest, status=status)

    def find(self, plural: str, name: str) -> Json | None:
        return self._read(plural, f"/{name}")

    def get(self, plural: str, name: str) -> Json:
        found = self.find(plural, name)
        assert found, f"{plural}/{name} does not exist"
        return found

    def list(self, plural: str, selector: str = "") -> list[Json]:
        found = self._read(plural, "?" + urlencode({"labelSelector": selector}))
        assert found, f"the API server has no {plural}; is its group in GROUPS?"
        return list(found["items"])

    def delete(self, plural: str, name: str) -> None:
        """Returns at once. It fails if there is no such object."""
        background = {"propagationPolicy": "Background"}
        status, body = self.request("DELETE", f"{self.path(plural)}/{name}", background)
        assert status in (200, 202), body

    def patch(self, plural: str, name: str, patch: Json) -> Json:
        """Returns the patched object. The name may end in a subresource, as in "chat/status"."""
        status, body = self.request("PATCH", f"{self.path(plural)}/{name}", patch)
        assert status == 200, body
        return dict(json.loads(body))

    def evict(self, pod: str) -> None:
        """As `kubectl drain` does, it tries until the disruption budget allows it."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"{self.path('pods')}/{pod}/eviction"
        wait_until(lambda: self.request("POST", path, eviction)[0] == 201, f"{pod} to be evicted")

    def run_once(self, container: Json) -> str:
        """Runs it to its end in the Pod "once", which must succeed. Returns its log."""
        spec = {"containers": [container], "restartPolicy": "Never"}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "once"}, "spec": spec})

        def phase() -> str:
            return str(self.get("pods", "once")["status"]["phase"])

        wait_until(lambda: phase() in ("Succeeded", "Failed"), "the Pod")
        log = self.kubectl("logs", "once").stdout
        assert phase() == "Succeeded", log
        return log

    def created(self, plural: str) -> Counter[str]:
        """How often service accounts have made an object of each name here."""
        return Counter(
            event["objectRef"]["name"]
            for event in self.cluster.writes(mentioning=f'"{self.path(plural)}?')
            if event["responseStatus"]["code"] == 201 and "dryRun" not in event["requestURI"]
        )

    def url(self, service: str, port: int = 8000) -> str:
        return f"http://{self.get('services', service)['spec']['clusterIP']}:{port}"

    def advertise_gpus(self, count: int | None, node: str = "node1") -> None:
        amounts = {self.gpu: None if count is None else str(count)}
        patch = json.dumps({"status": {"capacity": amounts, "allocatable": amounts}})
        self.kubectl("patch", "node", node, "--subresource=status", "--type=merge", "-p", patch)

    def lose_node(self, node: str) -> None:
        """Cuts its power, and returns once Kubernetes has marked it unreachable."""
        self.cluster.stop_node(node)
        self.kubectl("wait", "node", node, "--for=condition=Ready=Unknown", "--timeout=3m")

    def describe(self) -> str:
        """What a person would look at first when a test fails."""
        commands = [
            ["get", "servinglayouts", "-o", "yaml"],
            ["get", "pods,jobs,configmaps", "--show-labels", "-o", "wide"],
            ["events"],
            *(["logs", "--tail=60", pod["metadata"]["name"]] for pod in self.list("pods")),
        ]
        results = ((" ".join(c), self.kubectl(*c, status=None)) for c in commands)
        return "\n".join(f"$ kubectl {line}\n{r.stdout}{r.stderr}" for line, r in results)

    def path(self, plural: str) -> str:
        group = f"apis/{GROUPS[plural]}" if plural in GROUPS else "api/v1"
        return f"/{group}/namespaces/{self.namespace}/{plural}"

    def connect(self, timeout: float | None = 60) -> HTTPSConnection:
        return HTTPSConnection(API_SERVER, context=self._tls, timeout=timeout)

    # Tests poll, and starting kubectl each time would take the CPU that the cluster needs.
    def request(self, method: str, path: str, body: Json | None = None) -> tuple[int, bytes]:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        text = None if body is None else json.dumps(body)
        with closing(self.connect()) as connection:
            connection.request(method, path, text, {"Content-Type": f"application/{kind}"})
            response = connection.getresponse()
            return response.status, response.read()

    def _read(self, plural: str, suffix: str) -> Json | None:
        status, body = self.request("GET", self.path(plural) + suffix)
        if status == 404:
            return None
        assert status == 200, body
        return dict(json.loads(body))
