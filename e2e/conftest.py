"""Fixtures. Tests share one cluster, which starts when the first needs it. Each has a namespace,
eight GPUs and an operator of its own, so they run side by side and may break what they like."""

import os
import re
import secrets
import signal
import subprocess
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from harness import ROOT, TOOLS, Cluster, Json, Kube, Layout, Operator, run, wait_until
from harness.cluster import locked, wait_for_crd
from harness.replica import Replica
from harness.sanitizers import SANITIZED, SUFFIX, Reports, symbolized

KEEP = os.environ.get("RELAYOUT_E2E_KEEP") == "1"
# Inherited by the processes of pytest-xdist.
RUN = os.environ.setdefault("RELAYOUT_E2E_RUN", str(os.getpid()))
SHARED = Cluster(Path(f"/var/tmp/relayout-e2e{SUFFIX}" + ("" if KEEP else f"-{RUN}")))
WIDE = Cluster(Path(f"{SHARED.folder}-wide"), nodes=3)
REPORTS = Reports(SHARED.folder.with_suffix(".reports"))
NAMESPACES = pytest.StashKey[list[Kube]]()


def lock_of(cluster: Cluster) -> Path:
    return cluster.folder.with_suffix(".lock")


def pytest_configure() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clusters are taken down
    folders = [TOOLS / name / "bin" for name in ("venv", "kubernetes", "debian")]
    os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    # Whatever a test gets wrong, it cannot reach a cluster of the user's.
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    if SANITIZED and str(os.getpid()) == RUN:
        REPORTS.start()


def pytest_sessionfinish(session: pytest.Session) -> None:
    if SANITIZED and str(os.getpid()) == RUN:
        for report in REPORTS.files():
            print(f"\nA sanitizer's report fails the run:\n{symbolized(report)}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure() -> None:
    if not KEEP and str(os.getpid()) == RUN:
        for cluster in (SHARED, WIDE):
            cluster.down()
            lock_of(cluster).unlink(missing_ok=True)
        REPORTS.remove()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown":
        for kube in item.stash.get(NAMESPACES, []):
            report.sections.append((f"namespace {kube.namespace}", kube.describe()))
    return report


@contextmanager
def namespace_for(
    test: pytest.Item, cluster: Cluster, gpu_nodes: Sequence[str] = ("node1",)
) -> Iterator[Kube]:
    words = re.sub("[^a-z0-9]+", "-", test.name.removeprefix("test_").lower())
    kube = Kube(cluster, f"{words[:24].strip('-')}-{secrets.token_hex(2)}")
    with cluster.joined():
        kube.kubectl("create", "namespace", kube.namespace)
        for node in gpu_nodes:
            kube.advertise_gpus(8, node)
        test.stash.setdefault(NAMESPACES, []).append(kube)
        yield kube
        kube.kubectl("delete", "namespace", kube.namespace, "--wait=false")
        for node in cluster.nodes:
            kube.advertise_gpus(None, node)


def start_with_crd(cluster: Cluster) -> None:
    if os.geteuid() != 0:
        pytest.exit("tests that use a cluster need root; run them by scripts/e2e")
    cluster.up()
    with cluster.joined():
        run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", ROOT / "crds")
        wait_for_crd()


@pytest.fixture(scope="session")
def cluster() -> Cluster:
    """The shared cluster, with the images and the CRD."""
    with locked(lock_of(SHARED)):
        start_with_crd(SHARED)
    return SHARED


@pytest.fixture
def kube(request: pytest.FixtureRequest) -> Iterator[Kube]:
    """A new namespace. Until the test ends, it is inside the cluster's network."""
    if "two_nodes" in request.fixturenames:
        yield request.getfixturevalue("two_nodes")
        return
    with namespace_for(request.node, request.getfixturevalue("cluster")) as namespace:
        yield namespace


@pytest.fixture
def two_nodes(request: pytest.FixtureRequest) -> Iterator[Kube]:
    """Moves the test's `kube`, `operator` and `serve` to a cluster that one test has at a time.

    Its GPUs are eight on node2 and eight on node3, and it may lose either node. Pods without GPUs
    go to node1, which advertise_gpus() can make a spare."""
    gpu_nodes = WIDE.nodes[1:]
    with locked(lock_of(WIDE)):
        start_with_crd(WIDE)
        with namespace_for(request.node, WIDE, gpu_nodes) as kube:
            kube.kubectl("taint", "--overwrite", "nodes", *gpu_nodes, "gpus:PreferNoSchedule")
            yield kube
            for node in gpu_nodes:
                WIDE.start_node(node)
            kube.kubectl("uncordon", *WIDE.nodes)


@pytest.fixture
def bare_cluster() -> Iterator[Cluster]:
    """Another cluster, not yet started, for a test that changes what all namespaces share."""
    cluster = Cluster(Path(f"/var/tmp/relayout-e2e-{RUN}-{secrets.token_hex(2)}"))
    yield cluster
    cluster.down()


@pytest.fixture
def bare_kube(request: pytest.FixtureRequest, bare_cluster: Cluster) -> Iterator[Kube]:
    """Like `kube`, in a cluster that has the images and nothing else."""
    bare_cluster.up()
    with namespace_for(request.node, bare_cluster) as namespace:
        yield namespace


@pytest.fixture
def operator(kube: Kube) -> Operator:
    """The chart, installed for this namespace alone."""
    release = Operator(kube)
    release.install_for_namespace()
    return release


@pytest.fixture
def serve(kube: Kube, operator: Operator) -> Callable[[Json], Layout]:
    """Applies a ServingLayout: serve(small_layout()).wait_for("Ready")."""
    return partial(Layout.apply, kube)


@pytest.fixture
def start_replica(kube: Kube, tmp_path: Path) -> Iterator[Callable[..., Replica]]:
    """Starts an operator as a local process, with flags, and waits until it has logged `until`."""
    replicas = []

    def start(name: str, *flags: str | Path, until: str = "the leader") -> Replica:
        replicas.append(Replica(kube, name, tmp_path, *flags))
        replicas[-1].logged(until)
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.process.kill()
        replica.process.wait()
        print(replica.log.read_text())


@pytest.fixture
def reports() -> Reports:
    """What the sanitizers have reported so far."""
    return REPORTS


@pytest.fixture
def exporter(kube: Kube) -> str:
    """The stand-in for dcgm-exporter. Its value is for sweep.telemetry.dcgmService."""
    name = "relayout-sim-exporter"
    kube.kubectl("apply", "-f", ROOT / "demo/exporter.yaml")
    wait_until(lambda: kube.get("deployments", name)["status"].get("readyReplicas"), name)
    return f"{kube.namespace}/{name}"


@pytest.fixture
def named_gpus(kube: Kube) -> Iterator[list[str]]:
    """The UUIDs of the eight GPUs of the class gpu.nvidia.com, which one test has at a time."""
    with (
        locked(kube.cluster.folder / "named-gpus.lock"),
        subprocess.Popen([ROOT / "scripts/dra-stand-in"], stdout=subprocess.DEVNULL) as driver,
    ):
        try:
            kube.kubectl("wait", "--for=create", "resourceslice/gpu.nvidia.com", "--timeout=3m")
            yield [f"GPU-00000000-0000-0000-0000-{index:012}" for index in range(8)]
            # The kubelet frees a claim only while the driver runs.
            kube.kubectl("delete", "servinglayouts", "--all", "--cascade=foreground")
            holders = [p for p in kube.list("pods") if "resourceClaims" in p["spec"]]
            for pod in holders:
                kube.kubectl("delete", "pod", pod["metadata"]["name"], "--ignore-not-found")
            kube.kubectl("delete", "resourceclaims", "--all")
        finally:
            driver.terminate()
            kube.kubectl("delete", "resourceslice/gpu.nvidia.com", "--ignore-not-found")
