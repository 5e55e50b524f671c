"""Leader election, health and metrics, with real operator processes and a real API server."""

import json
import re
import signal
from urllib.error import HTTPError

import pytest

from harness import Kube, Layout, Operator, small_layout, wait_until
from harness.api_relay import ApiRelay


def apply_without_room(kube: Kube, name: str) -> Layout:
    """Its workers ask for GPUs that no node has, so they cost nothing."""
    gpus = {"resourceName": "e2e.relayout.dev/none"}
    return Layout.apply(kube, small_layout(name, gpus=gpus, gateway={"replicas": 1}))


def test_a_standby_pod_is_ready_and_takes_over(kube: Kube, operator: Operator) -> None:
    operator.install({"replicas": 2})
    leader = wait_until(operator.leader, "a leader")
    assert leader in [pod["metadata"]["name"] for pod in operator.pods()]

    kube.kubectl("delete", "pod", leader)
    wait_until(lambda: operator.leader() not in (None, leader), "another leader")
    wait_until(apply_without_room(kube, "chat").workers, "the new leader to create workers")


def test_a_frozen_leader_is_replaced_and_exits_when_it_thaws(kube: Kube, start_replica) -> None:
    first, second = start_replica("first"), start_replica("second")
    assert Operator(kube).leader() == "first"
    assert second.page("/readyz") == "ok\n"
    assert "relayout_operator_leader 1" in first.page("/metrics")
    assert "relayout_operator_leader 0" in second.page("/metrics")

    first.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: Operator(kube).leader() == "second", "the standby to take over")

    # With its successor frozen in turn, only the old leader could act on this layout.
    second.process.send_signal(signal.SIGSTOP)
    layout = apply_without_room(kube, "chat")
    first.process.send_signal(signal.SIGCONT)
    assert first.process.wait() == 1
    assert "lost the lease" in first.log.read_text()
    assert layout.status == {"observedGeneration": -1}
    assert kube.list("configmaps", "relayout.dev/layout") == []


def test_sigterm_releases_the_lease(kube: Kube, start_replica) -> None:
    leader = start_replica("only")
    layout = apply_without_room(kube, "chat")
    wait_until(lambda: layout.condition("Ready"), "a status")
    series = f'{{layout_namespace="{kube.namespace}",layout="chat",type="Ready"'
    wait_until(lambda: series in leader.page("/metrics"), "the layout's metrics")
    layout.delete()
    wait_until(lambda: series not in leader.page("/metrics"), "them to go with it")

    leader.process.terminate()
    assert leader.process.wait() == 0
    assert Operator(kube).leader() is None


def test_only_labelled_objects_are_cached(kube: Kube, start_replica) -> None:
    labels = {"app.kubernetes.io/managed-by": "relayout", "relayout.dev/layout": "absent"}
    # More of ours than fit on one page of a list.
    items = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"c{i}", "labels": tags}}
        for i, tags in enumerate([labels] * 60 + [{}] * 10)
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    kube.kubectl("create", "-f", "-", stdin=listed)
    metrics = start_replica("only").page("/metrics")
    assert re.search(r'cached_objects\{kind="ConfigMap"\} 60\b', metrics), metrics


def test_it_waits_for_the_api_server_and_resigns_without_it(
    kube: Kube, start_replica, tmp_path
) -> None:
    with ApiRelay() as relay:
        relay.away = True
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", str(relay.kubeconfig(kube, tmp_path)))
            replica = start_replica("only", until="waiting to start")
        assert replica.page("/healthz") == "ok\n"
        with pytest.raises(HTTPError, match="503"):
            replica.page("/readyz")

        relay.away = False
        replica.logged("is now the leader")
        relay.cut()
        wait_until(apply_without_room(kube, "chat").workers, "the watches to resume")
        assert "watch_failures_total{" in replica.page("/metrics")

        relay.away = True
        relay.cut()
        assert replica.process.wait() == 1
    assert "lost the lease" in replica.log.read_text()
