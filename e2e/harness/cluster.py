"""A cluster of scripts/cluster."""

import ctypes
import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.request import urlopen

import pytest

from harness.commands import BINARY, ROOT, Result, run
from harness.sanitizers import SUFFIX

CLONE_NEWNET = 0x40000000
CTR = ("ctr", "--namespace=k8s.io")
ETCD = "http://127.0.0.1:2379"
IMAGES = Path(f"/var/cache/relayout-e2e-images{SUFFIX}")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps out the tests that run beside this one."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def wait_for_crd() -> None:
    # Waiting for a condition is an error until the first has been written, with the names.
    for state in ("jsonpath={.status.acceptedNames.kind}=ServingLayout", "condition=Established"):
        run("kubectl", "wait", f"--for={state}", "crd/servinglayouts.relayout.dev")


def join_network(namespace: BinaryIO) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot join the cluster's network")


def task_of(container_status: dict[str, Any]) -> str:
    return str(container_status["containerID"].removeprefix("containerd://"))


class Cluster:
    def __init__(self, folder: Path, nodes: int = 1) -> None:
        self.folder = folder
        self.nodes = [f"node{number}" for number in range(1, nodes + 1)]
        self.kubeconfig = folder / "kubeconfig"

    def control(self, *arguments: str | Path, status: int | None = 0) -> Result:
        environment = {"RELAYOUT_CLUSTER_DIR": str(self.folder)}
        return run(ROOT / "scripts/cluster", *arguments, env=environment, status=status)

    def up(self, binary: Path = BINARY) -> None:
        """Starts it if need be, with images of this binary."""
        self.control("up", "--nodes", str(len(self.nodes)))
        with locked(IMAGES.with_suffix(".lock")):
            run(ROOT / "scripts/image", IMAGES, "--with-hub", env={"RELAYOUT_BINARY": str(binary)})
            loaded, version = self.folder / "images", (IMAGES / "version").read_text()
            if not loaded.exists() or loaded.read_text() != version:
                self.control("load", *IMAGES.glob("*.tar"))
                loaded.write_text(version)

    def down(self) -> None:
        self.control("down")

    def stop_node(self, node: str) -> None:
        """As if it had lost power. Kubernetes marks it unreachable some 20 s later."""
        self.control("node", "stop", node)

    def start_node(self, node: str) -> None:
        """Returns once it is ready. A node that runs is left alone."""
        self.control("node", "start", node)

    @property
    def _namespaces(self) -> Path:
        return Path("/proc", (self.folder / "pid").read_text().strip(), "ns")

    def inside(self, *command: str, node: str = "node1") -> Result:
        """Runs it among the node's files and processes, where it sees none of this machine's."""

        def enter(folder: Path) -> list[str]:
            held = f"/proc/{(folder / 'pid').read_text().strip()}/ns"
            return ["nsenter", f"--mount={held}/mnt", f"--pid={held}/pid_for_children"]

        nested = [] if node == "node1" else enter(self.folder / node)
        return run(*enter(self.folder), *nested, *command)

    def kill(self, pod: dict[str, Any], signal: str = "SIGKILL") -> None:
        """Signals the Pod's containers. After SIGKILL the kubelet sees them as crashed."""
        for container in pod["status"]["containerStatuses"]:
            command = [*CTR, "tasks", "kill", f"--signal={signal}", task_of(container)]
            self.inside(*command, node=pod["spec"]["nodeName"])

    def anonymous_kib(self, pod: dict[str, Any]) -> int:
        """The heap and stacks of the first process of the Pod's one container.

        Not its whole RSS: the kernel drops pages of code at will, which would hide a leak."""
        [container] = pod["status"]["containerStatuses"]
        node = pod["spec"]["nodeName"]
        tasks = self.inside(*CTR, "tasks", "list", node=node).stdout.split()
        pid = tasks[tasks.index(task_of(container)) + 1]
        status = self.inside("cat", f"/proc/{pid}/status", node=node).stdout.split()
        return sum(int(status[status.index(field) + 1]) for field in ("RssAnon:", "VmSwap:"))

    def compact_etcd(self) -> None:
        """Discards all history. Call it inside the cluster's network."""

        def ask(call: str, **request: object) -> Any:
            with urlopen(f"{ETCD}/v3/kv/{call}", json.dumps(request).encode()) as response:
                return json.load(response)

        ask("compaction", revision=ask("range", key="AA==")["header"]["revision"], physical=True)

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Puts this thread, and the threads and programs that it starts, in the cluster's network,
        where Pods and Services can be reached and the outside cannot."""
        with (
            open("/proc/thread-self/ns/net", "rb") as outside,
            open(self._namespaces / "net", "rb") as inside,
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.setenv("KUBECONFIG", str(self.kubeconfig))
            patch.setenv("KUBECACHEDIR", str(self.folder / "kubectl-cache"))
            patch.setenv("RELAYOUT_CLUSTER_DIR", str(self.folder))
            for name in ("no_proxy", "NO_PROXY"):
                patch.setenv(name, "*")
            join_network(inside)
            try:
                yield
            finally:
                join_network(outside)

    def writes(self, mentioning: str = "") -> list[dict[str, Any]]:
        """The audit events of all that service accounts have written, oldest first."""
        whole_lines = (self.folder / "log/audit").read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if mentioning in line]
