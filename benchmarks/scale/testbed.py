"""A cluster of scripts/cluster without its node's daemons, and an operator beside it."""

import ctypes
import json
import os
import signal
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from api_client import NAMESPACE, Api

ROOT = Path(__file__).resolve().parents[2]
CLONE_NEWNET = 0x40000000
NODE, NODE_IP = "node1", "10.88.0.1"
SERVER = f"https://{NODE_IP}:6443"
ACCOUNT_NAMESPACE, ACCOUNT = "relayout", "relayout-operator"
OPERATOR_ADDRESS = "127.0.0.1:8080"

# Their work on thousands of Pods and Services would take the cores from what is measured.
UNWANTED_DAEMONS = ("kube-scheduler", "kube-controller-manager", "kubelet", "kube-proxy", "coredns")
# A negative rate turns the limit off. The default, 20 a second, would hold a Deployment back.
CONTROLLER_FLAGS = ("--controllers=deployment,replicaset,serviceaccount", "--kube-api-qps=-1")


def wait_until(check: Callable[[], object], what: str, seconds: float = 120) -> None:
    """Until `check` is true; a connection or HTTP error counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if check():
                return
        time.sleep(0.02)
    raise TimeoutError(f"waited {seconds:.0f} s for {what}")


@dataclass(frozen=True)
class Write:
    ended: float  # as time.time()
    resource: str


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command = ["env", f"RELAYOUT_CLUSTER_DIR={folder}", str(ROOT / "scripts/cluster")]

    def kubectl(self, *arguments: str | Path) -> str:
        cache = f"--cache-dir={self.folder}/kubectl-cache"
        return subprocess.check_output(
            [*self.command, "run", "kubectl", cache, *arguments], text=True
        )

    def admin(self) -> Api:
        tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        tls.load_cert_chain(self.folder / "admin.crt", self.folder / "admin.key")
        return Api(SERVER, tls)

    def operator_writes(self, since: float) -> list[Write]:
        """All that it has tried, but for the Lease's. The audit log has no other account's."""
        writes = []
        for line in (self.folder / "log/audit").read_text().split("\n")[:-1]:
            event = json.loads(line)
            ended = datetime.fromisoformat(event["stageTimestamp"]).timestamp()
            writes.append(Write(ended, event["objectRef"]["resource"]))
        return [write for write in writes if write.ended >= since and write.resource != "leases"]

    @contextmanager
    def running(self, name: str, command: Sequence[str | Path]) -> Iterator[int]:
        """Gives the process id. If the block fails, the end of the log is added to the error."""
        path = self.folder / "log" / name
        with (
            path.open("a") as log,
            subprocess.Popen([*self.command, "run", *command], stdout=log, stderr=log) as popen,
        ):
            try:
                yield popen.pid
            except Exception as error:
                error.add_note(f"{name}: {path.read_text()[-1500:]}")
                raise
            finally:
                popen.kill()

    def enter(self) -> None:
        """Puts this thread, and those that it starts, in the cluster's network."""
        with open(f"/proc/{self._first_process()}/ns/net", "rb") as network:
            if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "cannot join the cluster's network")

    def stop_daemons(self) -> None:
        for daemon in self._daemons(UNWANTED_DAEMONS):
            os.kill(daemon, signal.SIGKILL)

    def server_cpu_seconds(self) -> float:
        return sum(map(cpu_seconds_of, self._daemons(("kube-apiserver", "etcd"))))

    def _daemons(self, names: Sequence[str]) -> list[int]:
        children = children_of(self._first_process())
        return [pid for pid in children if Path(f"/proc/{pid}/exe").resolve().name in names]

    def _first_process(self) -> int:
        return children_of(int((self.folder / "pid").read_text()))[0]


def children_of(pid: int) -> list[int]:
    return [int(child) for child in subprocess.check_output(["pgrep", "-P", str(pid)]).split()]


def cpu_seconds_of(pid: int) -> float:
    user, kernel = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(kernel)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def own_cluster() -> Iterator[Cluster]:
    cluster = Cluster(Path(f"/var/tmp/relayout-scale-{os.getpid()}"))
    try:
        subprocess.run([*cluster.command, "up"], check=True)
        cluster.enter()
        cluster.stop_daemons()
        flags = [
            f"--kubeconfig={cluster.folder}/kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        with cluster.running("deployments", ["kube-controller-manager", *flags, *CONTROLLER_FLAGS]):
            cluster.kubectl("create", "namespace", NAMESPACE)
            cluster.kubectl("apply", "--server-side", "--filename", ROOT / "manifests/install")
            cluster.kubectl("wait", "--for=create", "-n", NAMESPACE, "serviceaccount/default")
            yield cluster
    finally:
        subprocess.run([*cluster.command, "down"], check=True)


class Operator:
    def __init__(self, pid: int) -> None:
        self._pid = pid

    def mebibytes(self, field: str) -> float:
        """VmRSS is what is resident now, and VmHWM the most that has been."""
        status = Path(f"/proc/{self._pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self._pid)

    def metric(self, prefix: str, label: str = "") -> float:
        """The sum of the series that start with relayout_operator_PREFIX."""
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(f"http://{OPERATOR_ADDRESS}/metrics", timeout=30) as response:
            lines = response.read().decode().splitlines()
        chosen = (line for line in lines if line.startswith(f"relayout_operator_{prefix}"))
        return sum(float(line.split()[-1]) for line in chosen if label in line)

    def reads(self) -> float:
        return self.metric("api_requests_total", 'method="GET"')

    def wait_for_passes(self, count: int) -> None:
        def has_had_them() -> bool:
            time.sleep(0.5)  # a scrape of many layouts is work for it too
            return self.metric("reconciles_total") >= count

        wait_until(has_had_them, f"{count} passes")

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            passes = self.metric("reconciles_total")
            time.sleep(1)
            return self.metric("reconciles_total") == passes and self.metric("queue_depth") == 0

        wait_until(is_idle, "the operator to run out of work")


@contextmanager
def running_operator(cluster: Cluster, binary: Path) -> Iterator[Operator]:
    """With the chart's service account, so with its rights and its share of the API server."""
    token = cluster.kubectl("create", "token", "-n", ACCOUNT_NAMESPACE, ACCOUNT, "--duration=24h")
    server = {"server": SERVER, "certificate-authority": str(cluster.folder / "ca.crt")}
    config = {
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "clusters": [{"name": "own", "cluster": server}],
        "users": [{"name": "own", "user": {"token": token}}],
    }
    kubeconfig = cluster.folder / "operator-kubeconfig"
    kubeconfig.write_text(json.dumps(config))
    flags = [
        f"--kubeconfig={kubeconfig}",
        f"--listen={OPERATOR_ADDRESS}",
        f"--lease-name={ACCOUNT}",
    ]
    environment = ["env", f"POD_NAMESPACE={ACCOUNT_NAMESPACE}", "POD_NAME=operator"]
    with cluster.running(
        "operator", [*environment, binary, "operator", "--image=none", *flags]
    ) as pid:
        operator = Operator(pid)
        wait_until(lambda: operator.metric("leader"), "the operator to lead")
        yield operator
