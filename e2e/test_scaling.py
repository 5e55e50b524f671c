"""Scaling a promoted layout, by hand and under the cluster's own autoscaler."""

import re
from collections import Counter

import pytest
import yaml

from harness import (
    ROOT,
    Layout,
    Operator,
    StreamingLoad,
    merged,
    name_of,
    sim_env,
    small_layout,
    wait_until,
)
from harness.cluster import wait_for_crd
from harness.metrics_api import MetricsApi, desired_replicas

# What the winner holds on the GPUs of one replica of the baseline.
USERS = 4


class NewConversations(StreamingLoad):
    """A few lasting sessions could all stay where they are, and leave a new worker idle."""

    def question(self, client):
        messages, _ = super().question(client)
        return messages, {}


def tuned_layout(**sweep):
    """1×TP2, which is too slow for any user, and 2×TP1, whose answers take about a second."""
    quick = {
        "name": "quick",
        "layout": {"tensorParallel": 1},
        "engine": {"env": sim_env(ttft="10ms")},
    }
    capacity = {
        "maxUsers": USERS,
        "limits": {"maxTtftP95": "1s"},
        "turns": 1,
        "warmup": "0s",
        "window": "2s",
        "documents": [{"tokens": 16}],
    }
    base = {
        "candidates": [quick],
        "suites": [{"name": "users", "rounds": 1, "capacity": capacity}],
        "objective": {"metric": "UsersWithinLimits"},
    }
    return small_layout(
        engine={"env": sim_env(ttft="1100ms", tpot="20ms", answer_tokens=48)},
        layout={"replicas": 1, "tensorParallel": 2},
        sweep=base | sweep,
    )


def promote(layout):
    """One round is too few to promote without a person."""
    layout.wait_for("Benchmarked", timeout=540)
    layout.kube.relayout("approve", layout.name, "--candidate", "quick")
    layout.wait_for("Promoted")
    wait_for_scale(layout, 1, "2×TP1")
    wait_until(lambda: desired_replicas(layout) is not None, "the gateways to learn the capacity")


def scale(layout, replicas):
    layout.kube.kubectl("scale", "servinglayout", layout.name, f"--replicas={replicas}")


def wait_for_scale(layout, replicas, shape=None):
    def reached():
        found = layout.kube.get("servinglayouts", f"{layout.name}/scale")
        counts = {found["spec"].get("replicas", 0), found["status"]["replicas"]}
        return counts == {replicas} and (layout.shape() == shape if shape else not layout.workers())

    wait_until(reached, f"{replicas} replicas, as {shape}")


def lives_of(pods):
    return {
        (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
        for pod in pods
    }


def benchmarks_since(jobs, kube):
    return [name for name in kube.created("jobs") - jobs if "-users-" in name]


def documented_autoscaler():
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/scaling.md").read_text(), re.M | re.S)
    [found] = (b for b in map(yaml.safe_load, blocks) if b.get("kind") == "HorizontalPodAutoscaler")
    return found


def test_kubectl_scales_a_promoted_layout_to_zero_and_back(kube, serve):
    layout = serve(tuned_layout())
    layout.wait_until_measuring("baseline")
    assert desired_replicas(layout) is None
    promote(layout)
    assert desired_replicas(layout) == 0, "the benchmarks were no demand"
    jobs, gateways = kube.created("jobs"), lives_of(layout.pods("gateway"))

    scale(layout, 0)
    wait_for_scale(layout, 0)
    with StreamingLoad(layout.url, layout.model, clients=2 * USERS) as load:
        wait_until(lambda: load.replies, "a refusal")
        assert (load.replies[0].outcome, load.replies[0].retry_after) == ("HTTP 503", "5")
        assert 0.5 < desired_replicas(layout) <= 2
        scale(layout, 2)
        wait_for_scale(layout, 2, "4×TP1")
        load.wait_for_answers()
    assert set(load.outcomes()) == {"HTTP 503", "ok"}
    layout.wait_for("Promoted")
    assert benchmarks_since(jobs, kube) == []
    assert lives_of(layout.pods("gateway")) == gateways


@pytest.mark.long
@pytest.mark.parametrize("trial", [{}, {"trialGpus": 2}], ids=["in place", "on a trial pool"])
@pytest.mark.parametrize(("replicas", "shape"), [(2, "2×TP2"), (0, None)], ids=["up", "to zero"])
def test_kubectl_scales_in_mid_sweep(kube, serve, trial, replicas, shape):
    layout = serve(merged(tuned_layout(**trial), {"spec": {"gpus": {"budget": 8}}}))
    layout.wait_until_measuring("baseline")
    scale(layout, replicas)
    layout.wait_for("Benchmarked", timeout=540)
    wait_for_scale(layout, replicas, shape)
    measured = [name.split("-")[:3] for name in benchmarks_since(Counter(), kube)]
    assert {sweep for _, sweep, _ in measured} == {"1"}
    assert len(measured) == 2
    kube.relayout("approve", layout.name, "--candidate", "quick")
    layout.wait_for("Promoted")
    scale(layout, 2)
    wait_for_scale(layout, 2, "4×TP1")


@pytest.mark.long
def test_an_autoscaler_follows_the_load_up_and_down(bare_kube):
    kube = bare_kube
    Operator(kube).install()
    wait_for_crd()
    layout = Layout.apply(kube, tuned_layout())
    promote(layout)
    jobs, first = kube.created("jobs"), lives_of(layout.workers())
    at_once = {"scaleUp": {"policies": None}, "scaleDown": {"stabilizationWindowSeconds": 0}}

    with MetricsApi(kube), StreamingLoad(layout.url, layout.model, clients=2) as steady:
        kube.apply(merged(documented_autoscaler(), {"spec": {"behavior": at_once}}))
        kube.kubectl("wait", "hpa/chat", "--for=condition=ScalingActive", "--timeout=3m")
        with NewConversations(layout.url, layout.model, clients=2 * USERS) as peak:
            wait_for_scale(layout, 3, "6×TP1")
            workers = layout.workers()
            assert first <= lives_of(workers)
            names = set(map(name_of, workers))
            wait_until(lambda: {r.worker for r in peak.replies} >= names, "every worker to answer")
            wait_until(lambda: desired_replicas(layout) > 2.3, "the metric to settle")
            assert desired_replicas(layout) <= 2.5  # ten clients
        wait_for_scale(layout, 1, "2×TP1")
        steady.wait_for_answers()

    assert set(steady.outcomes() + peak.outcomes()) == {"ok"}
    assert lives_of(layout.workers()) <= lives_of(workers)
    assert benchmarks_since(jobs, kube) == []
    layout.wait_for("Promoted")
