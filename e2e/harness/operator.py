"""A release of the chart."""

import json
import re
from pathlib import Path
from urllib.request import urlopen

from harness.commands import ROOT
from harness.kube import Json, Kube, is_ready
from harness.waiting import wait_until

NAME = "relayout-operator"
SELECTOR = "app.kubernetes.io/component=operator"


class Operator:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self.user = f"system:serviceaccount:{kube.namespace}:{NAME}"

    def install(self, values: Json | None = None, chart: Path = ROOT / "helm") -> None:
        """Installs the chart; or upgrades it, keeping the earlier values."""
        command = ["upgrade", "--install", "--reuse-values", "relayout", str(chart)]
        self.kube.helm(*command, "--set-json", json.dumps(values or {}))
        self.wait_until_ready()

    def install_for_namespace(self, values: Json | None = None) -> None:
        """So that it can share the cluster with the operators of other tests."""
        alone = {"crd": {"install": False}, "rbac": {"userRoles": False}}
        self.install({"watchNamespace": self.kube.namespace, **alone, **(values or {})})

    def wait_until_ready(self) -> None:
        def rolled_out() -> bool:
            deployment = self.kube.get("deployments", NAME)
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas")}
            counts.add(sum(map(is_ready, self.pods())))
            current = status.get("observedGeneration") == deployment["metadata"]["generation"]
            return bool(current) and counts == {wanted}

        wait_until(rolled_out, "the operator to be ready")

    def pods(self) -> list[Json]:
        return self.kube.list("pods", SELECTOR)

    def log(self) -> str:
        return self.kube.kubectl("logs", "--tail=-1", "-l", SELECTOR).stdout

    def metric(self, series: str) -> float:
        """The sum of all that start so, as in metric('reconciles_total{result="error"')."""
        [pod] = self.pods()
        with urlopen(f"http://{pod['status']['podIP']}:8080/metrics") as response:
            page = response.read().decode()
        pattern = rf"^relayout_operator_{re.escape(series)}.* (\S+)$"
        return sum(map(float, re.findall(pattern, page, re.MULTILINE)))

    def leader(self) -> str | None:
        leases = self.kube.list("leases")
        return leases[0]["spec"].get("holderIdentity") if leases else None

    def wait_for_renewals(self, count: int) -> list[str]:
        """Lets time pass, by the lease's clock. Returns whatever else it wrote meanwhile."""
        start = len(self.writes())
        wait_until(
            lambda: sum("leases/" in write for write in self.writes()[start:]) >= count,
            f"the lease to be renewed {count} times",
        )
        return [write for write in self.writes()[start:] if "leases/" not in write]

    def kill(self) -> None:
        """By SIGKILL, so that it finishes nothing. Returns once its successor is ready."""
        for pod in self.pods():
            self.kube.cluster.kill(pod)
        self.kube.kubectl("delete", "pods", "-l", SELECTOR)
        self.wait_until_ready()

    def writes(self) -> list[str]:
        """Every write that it has tried, oldest first, such as "create pods/chat-1f3a-0"."""
        return [
            f"{event['verb']} {event['objectRef']['resource']}/{event['objectRef'].get('name', '')}"
            for event in self.kube.cluster.writes(mentioning=self.user)
            if event["user"]["username"] == self.user
        ]
