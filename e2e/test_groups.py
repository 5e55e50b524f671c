"""Replicas that span two nodes, each with a kubelet of its own."""

import base64
import gzip
import json

import pytest

from harness import (
    GpuWatch,
    StreamingLoad,
    is_ready,
    name_of,
    sim_env,
    small_layout,
    uids,
    wait_until,
)
from harness.loaded_sweep import loaded_sweep, two_speed_sweep

pytestmark = pytest.mark.long

ONE_NODE = {"replicas": 4, "tensorParallel": 2}
TWO_NODES = {"replicas": 2, "tensorParallel": 4}


def node_of(pod):
    return pod["spec"]["nodeName"]


def pods_with_telemetry(kube, candidate):
    """The Pod of each GPU that has a reading in that candidate's result."""
    [stored] = [c for c in kube.list("configmaps") if f"-{candidate}-" in name_of(c)]
    result = json.loads(gzip.decompress(base64.b64decode(stored["binaryData"]["result.json.gz"])))
    return [gpu["pod"] for gpu in result["cases"][0]["rounds"][0]["gpus"] if gpu["minFreeBytes"]]


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("baseline", "rival"), [(ONE_NODE, TWO_NODES), (TWO_NODES, ONE_NODE)], ids=["to", "from"]
)
def test_a_sweep_promotes_within_the_budget_and_fails_no_request(
    two_nodes, operator, exporter, baseline, rival
):
    kube = two_nodes
    for node in ("node2", "node3"):
        kube.advertise_gpus(4, node)
    # The stand-in reports on every node's workers, but is asked only if it is on one of theirs.
    on_node2 = {"spec": {"template": {"spec": {"nodeName": "node2"}}}}
    kube.patch("deployments", exporter.split("/")[1], on_node2)
    [candidate] = two_speed_sweep("rival")["spec"]["sweep"]["candidates"]
    sweep = {
        "candidates": [candidate | {"layout": rival}],
        "telemetry": {"dcgmService": exporter},
        "gates": {"minGpuMemoryHeadroom": "1Gi"},
    }
    with loaded_sweep(kube, "rival", layout=baseline, gpus={"perNode": 2}, sweep=sweep) as running:
        layout = running.layout
        assert layout.outcome() == ("Completed", "CandidatePromoted"), layout.condition("Promoted")

    assert layout.status["serving"]["shape"] == "{replicas}×TP{tensorParallel}".format(**rival)
    names = [name_of(pod) for pod in layout.workers()]
    assert sorted(pods_with_telemetry(kube, "rival")) == sorted(names * 2)
    answered = {reply.worker for reply in running.load.replies}
    followers = kube.list("pods", "relayout.dev/pod-index=1")
    assert len(followers) == (2 if rival == TWO_NODES else 0)
    assert answered & set(names)
    slices = kube.list("endpointslices", f"kubernetes.io/service-name={layout.name}-workers")
    routed = {each["targetRef"]["name"] for one in slices for each in one["endpoints"] or []}
    assert routed == set(names) - set(map(name_of, followers))


def one_group(engine="SGLang"):
    return small_layout(
        engine={"type": engine, "env": sim_env(ttft="50ms", tpot="100ms")},
        layout={"replicas": 1, "tensorParallel": 16},
        gpus={"perNode": 8},
        gateway={"replicas": 1},
    )


def serving_group(layout, instead_of=()):
    """Waits until a leader and a follower answer, and neither is one of those Pods."""

    def new_pods():
        pods = sorted(layout.workers(), key=name_of)
        whole = len(pods) == 2 and all(map(is_ready, pods))
        return pods if whole and not uids(pods) & uids(instead_of) else None

    leader, follower = wait_until(new_pods, "a whole new group")
    assert node_of(leader) != node_of(follower)
    layout.wait_for("Ready")
    with StreamingLoad(layout.url, layout.model, clients=1, tokens=2) as load:
        load.wait_for_answers(1)
    return leader, follower


@pytest.mark.parametrize("engine", ["SGLang", "vLLM"])
def test_the_end_of_either_pod_brings_the_whole_group_back(two_nodes, serve, engine):
    kube = two_nodes
    with GpuWatch(kube) as gpus:
        layout = serve(one_group(engine))
        pods = serving_group(layout)

        with StreamingLoad(layout.url, layout.model, clients=2, tokens=100) as load:
            load.wait_for_answers(2)
            kube.evict(name_of(pods[1]))
            pods = serving_group(layout, instead_of=pods)
        assert set(load.outcomes()) <= {"ok", "HTTP 503"}, load.outcomes()
        assert f"{name_of(pods[1])} was evicted" in layout.condition("Available")["message"]

        for index in (1, 0):
            kube.cluster.kill(pods[index])
            pods = serving_group(layout, instead_of=pods)
            cause = f"{name_of(pods[index])} exited with status 137"
            assert cause in layout.condition("Available")["message"]
    assert gpus.peak == 16


@pytest.mark.parametrize("index", [0, 1], ids=["leader", "follower"])
def test_a_group_leaves_a_lost_node_for_a_spare(two_nodes, serve, index):
    kube = two_nodes
    with GpuWatch(kube) as gpus:
        layout = serve(one_group())
        before = serving_group(layout)
        kube.advertise_gpus(8, "node1")
        lost = node_of(before[index])
        kube.lose_node(lost)
        after = serving_group(layout, instead_of=before)
    assert lost not in map(node_of, after)
    cause = f"Node {lost} was lost, and {name_of(before[index])} with it"
    assert cause in layout.condition("Available")["message"]
    assert gpus.peak == 16


def test_a_group_that_cannot_be_placed_whole_frees_its_gpus_and_says_why(two_nodes, serve):
    kube = two_nodes
    kube.kubectl("cordon", "node3")
    layout = serve(one_group())
    placed = wait_until(lambda: [p for p in layout.workers() if "nodeName" in p["spec"]], "a node")

    def has_given_up():
        return "so it gave up its GPUs" in layout.condition("Stalled").get("message", "")

    wait_until(has_given_up, "the group to give up")
    stalled = layout.condition("Stalled")
    assert stalled["reason"] == "Unschedulable"
    assert "unschedulable" in stalled["message"]
    wait_until(lambda: not uids(placed) & layout.worker_uids(), "its GPUs to be free")
    kube.kubectl("uncordon", "node3")
    serving_group(layout, instead_of=placed)
