"""The operator is killed at every write of a sweep, against the real API server."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytest

from harness import BINARY, ROOT, Operator, run
from harness.api_proxy import ApiProxy, Fault
from harness.cluster import wait_for_crd
from harness.loaded_sweep import loaded_sweep
from harness.operator import NAME
from harness.replica import Replica, kubeconfig_for

pytestmark = pytest.mark.long


@pytest.fixture
def run_controller_tests(bare_cluster, monkeypatch):
    """Those of tests/controller, against the real API server. They play the kubelet and the
    controllers themselves, so that a sweep takes seconds."""
    monkeypatch.setenv("GOGC", "400")  # spares the API server much of its CPU time
    bare_cluster.control("up")
    for component in ("kubelet", "kube-scheduler", "kube-controller", "kube-proxy", "coredns"):
        bare_cluster.inside("pkill", "--signal=KILL", "--exact", component)
    with bare_cluster.joined():
        run("kubectl", "apply", "--server-side", "-f", ROOT / "crds")
        wait_for_crd()
        env = {"RELAYOUT_TEST_KUBECONFIG": str(bare_cluster.kubeconfig)}
        binary = BINARY.parent / "tests/controller_test"
        yield lambda names: run(binary, f"--gtest_filter={names}", env=env).stdout


def stored_layouts():
    return json.loads(run("kubectl", "get", "slay", "--all-namespaces", "-o=json").stdout)["items"]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("fault", ["AKill", "ALostReply"])
def test_one_sweep_for_each_write_reaches_the_same_end(run_controller_tests, fault):
    output = run_controller_tests(f"Crash.AfterAnyWrite{fault}*/Short")
    print(output)
    writes = int(re.search(r"has (\d+) writes", output)[1])
    serving = [layout["status"]["serving"]["candidate"] for layout in stored_layouts()]
    assert serving == ["tp4"] * (writes + 1)  # the last sweep outlasts its fault


def test_the_real_server_takes_any_name_and_its_spelling_is_no_edit(run_controller_tests):
    output = run_controller_tests("Names.AnyLegal*:HandEdits.WhatWeSet*")
    assert "[  PASSED  ] 2 tests" in output
    assert max(len(layout["metadata"]["name"]) for layout in stored_layouts()) == 253


@contextmanager
def restarted(start: Callable[[], Replica]) -> Iterator[list[Replica]]:
    """Starts another whenever the last one ends. The list holds them all."""
    lives, over = [start()], threading.Event()

    def supervise() -> None:
        while not over.wait(0.05):
            if lives[-1].process.poll() is not None:
                lives.append(start())

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield lives
    finally:
        over.set()
        supervisor.join()
        lives[-1].process.kill()
        lives[-1].process.wait()


@pytest.mark.fault
def test_a_sweep_of_real_pods_ends_though_no_operator_outlives_a_write(kube, tmp_path):
    Operator(kube).install_for_namespace({"replicas": 0})
    token = tmp_path / "token"
    token.write_text(kube.kubectl("create", "token", NAME).stdout.strip())

    def kill_as_it_lands(method, path):
        if method == "GET" or "/leases" in path or "dryRun" in path:
            return None
        lives[-1].process.kill()
        return Fault(500, lands=True)

    with ApiProxy(kube) as proxy:
        proxy.fault_for = kill_as_it_lands
        config = kubeconfig_for(kube, token, proxy.address)
        flags = ["--kubeconfig", config, "--lease-name", NAME]
        with (
            restarted(lambda: Replica(kube, "operator", tmp_path, *flags)) as lives,
            loaded_sweep(kube, winner="rival") as sweep,
        ):
            sweep.assert_right_outcome()
            assert sweep.jobs() == {"baseline": 1, "rival": 1}
    print(f"It was killed {len(lives) - 1} times.")
    assert len(lives) - 1 == proxy.injected.total() > 40
