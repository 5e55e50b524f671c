"""A layout without a sweep."""

import pytest

from harness import GpuWatch, StreamingLoad, is_ready, sim_env, small_layout, wait_until
from harness.engines import requests_on

TP2 = {"replicas": 4, "tensorParallel": 2}
TP4 = {"replicas": 2, "tensorParallel": 4}
TP8 = {"replicas": 1, "tensorParallel": 8}


def test_it_serves_heals_rests_and_leaves_nothing_behind(kube, operator, serve):
    layout = serve(small_layout(engine={"type": "vLLM"}))
    layout.wait_for("Ready")
    assert layout.shape() == "2×TP4"
    assert layout.condition("Benchmarked") == {}
    assert [model.id for model in layout.openai().models.list()] == ["small"]

    lost = layout.workers()[0]["metadata"]
    kube.kubectl("delete", "pod", lost["name"])
    wait_until(lambda: layout.shape() == "2×TP4", "the worker to come back")
    assert lost["uid"] not in layout.worker_uids()
    layout.wait_for("Ready")

    # One renewal lets the last event out, and five outlast any periodic look.
    operator.wait_for_renewals(1)
    assert operator.wait_for_renewals(5) == []

    kinds = "all,configmaps,secrets,serviceaccounts,roles,rolebindings,pdb,endpointslices"

    def children():
        return kube.kubectl("get", kinds, "-l", "relayout.dev/layout=chat", "-o", "name").stdout

    assert "secret/chat-keys" in children()
    layout.delete()
    wait_until(lambda: not children(), "every object of the layout to go")


def test_an_impossible_spec_is_refused_and_the_workers_stay(kube, serve):
    layout = serve(small_layout())
    layout.wait_for("Ready")
    workers = layout.worker_uids()

    patch = '{"spec": {"gpus": {"budget": 4}}}'
    refused = kube.kubectl("patch", "slay", "chat", "--type=merge", "-p", patch, status=1)
    assert "budget" in refused.stderr

    # Only the operator knows the engine's flags.
    layout.edit(engine={"args": ["--tp=2"]})
    stalled = layout.wait_for("Stalled", reason="InvalidSpec")
    assert "spec.engine.args[0]" in stalled["message"]
    assert "tensorParallel" in stalled["message"]
    assert layout.condition("Available")["status"] == "True"

    layout.edit(engine={"args": None})
    layout.wait_for("Ready")
    assert layout.worker_uids() == workers


def test_a_misspelt_pod_template_is_refused_by_name_and_workers_are_still_kept(kube, serve):
    layout = serve(small_layout())
    layout.wait_for("Ready")
    misspelt = {"podTemplate": {"spec": {"nodeSelecter": {"pool": "a"}}}}

    layout.edit(gateway=misspelt)
    assert "nodeSelecter" in layout.wait_for("Stalled", reason="Refused")["message"]
    lost = layout.workers()[0]["metadata"]
    kube.delete("pods", lost["name"])
    wait_until(lambda: len(layout.worker_uids() - {lost["uid"]}) == 2, "its replacement")
    layout.edit(gateway={"podTemplate": None})
    layout.wait_for("Ready")

    workers = layout.worker_uids()
    layout.edit(**misspelt)
    assert "nodeSelecter" in layout.wait_for("Stalled", reason="WorkerFailed")["message"]
    assert layout.worker_uids() == workers


def test_a_lost_label_is_put_back_and_a_service_that_copies_ours_is_left_alone(kube, serve):
    layout = serve(small_layout())
    layout.wait_for("Ready")
    workers = layout.worker_uids()
    kube.kubectl("expose", "deployment", "chat-gateway", "--name=outside", "--port=8000")
    theirs = kube.get("services", "outside")
    assert theirs["metadata"]["labels"]["relayout.dev/layout"] == "chat"

    for label in ("relayout.dev/layout", "app.kubernetes.io/component"):
        kube.kubectl("label", "pod", layout.workers()[0]["metadata"]["name"], f"{label}-")
        wait_until(lambda: layout.worker_uids() == workers, f"{label} to be put back")
    layout.wait_for("Ready")
    assert kube.get("services", "outside") == theirs


def test_edits_roll_out_under_load_within_the_budget(kube, serve):
    layout = serve(small_layout(layout=TP2, gateway={"limits": {"holdTimeout": "100ms"}}))
    layout.wait_for("Ready")

    with GpuWatch(kube) as gpus:
        with StreamingLoad(layout.url, layout.model) as load:
            for wanted, shape in ((TP4, "2×TP4"), (TP2, "4×TP2")):
                load.wait_for_answers()
                layout.edit(layout=wanted)
                layout.wait_for("Ready")
                assert layout.shape() == shape
            load.wait_for_answers()
        assert set(load.outcomes()) == {"ok"}
        assert "lastOutage" not in layout.status["serving"]

        with StreamingLoad(layout.url, layout.model) as load:
            layout.edit(layout=TP8)
            layout.wait_for("Ready")
            load.wait_for_answers()
        assert set(load.outcomes()) == {"ok", "HTTP 503"}
        assert all(reply.retry_after for reply in load.replies if reply.outcome != "ok")
    assert gpus.peak == 8
    duration = layout.status["serving"]["lastOutage"]["duration"]
    assert f"lasted {duration}" in layout.condition("Available")["message"]


@pytest.mark.long
def test_the_last_ready_layout_outlives_bad_edits(serve):
    layout = serve(small_layout())
    layout.wait_for("Ready")
    workers, image = layout.worker_uids(), layout.get()["spec"]["engine"]["image"]

    layout.edit(engine={"image": "localhost/no-such-engine:1"})
    assert "no-such-engine" in layout.wait_for("Stalled", reason="WorkerFailed")["message"]
    assert layout.worker_uids() == workers

    with StreamingLoad(layout.url, layout.model) as load:
        layout.edit(engine={"image": image, "env": sim_env(start_fault="oom")})
        wait_until(
            lambda: "serves instead" in layout.condition("Stalled").get("message", ""),
            "the last ready layout to come back",
        )
    assert "out of memory" in layout.condition("Stalled")["message"]
    assert layout.shape() == "2×TP4"
    assert set(load.outcomes()) == {"ok"}


@pytest.mark.long
def test_the_longest_name_works(serve):
    layout = serve(small_layout("9." + "x" * 251))
    layout.wait_for("Ready")
    assert sum(map(is_ready, layout.kube.list("pods", "relayout.dev/revision"))) == 2


@pytest.mark.long
@pytest.mark.parametrize("unknown", ["", "--shutdown-timeout"], ids=["current", "older"])
def test_an_evicted_vllm_finishes_its_streams(kube, serve, unknown):
    knobs = {"tpot": "100ms"} | ({"unknown_flag": unknown} if unknown else {})
    layout = serve(small_layout(engine={"type": "vLLM", "env": sim_env(**knobs)}))
    layout.wait_for("Ready")
    pod = layout.workers()[0]
    assert pod["metadata"]["annotations"].get("relayout.dev/omitted-flags", "") == unknown

    # Each answer takes 10 s, and so outlasts the wait before SIGTERM.
    with StreamingLoad(layout.url, layout.model, tokens=100) as load:
        wait_until(lambda: requests_on(pod) > 0, "the worker to stream")
        kube.evict(pod["metadata"]["name"])
        wait_until(lambda: pod["metadata"]["uid"] not in layout.worker_uids(), "it to go", 60)
    assert set(load.outcomes()) == {"ok"}


def test_a_worker_that_is_deleted_while_it_loads_does_not_wait_out_its_grace(kube, serve):
    layout = serve(small_layout(layout=TP8, engine={"env": sim_env(start_fault="hang")}))
    [pod] = wait_until(layout.workers, "the worker")
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    wait_until(lambda: "Loading" in kube.kubectl("logs", name, status=None).stdout, "it to load")
    kube.delete("pods", name)
    grace = pod["spec"]["terminationGracePeriodSeconds"]
    wait_until(lambda: uid not in layout.worker_uids(), "it to go", timeout=grace / 3)


def test_dollars_in_a_name_stay_text(serve):
    layout = serve(small_layout(model={"servedName": "a$$b$(HOME)"}, layout=TP8))
    layout.wait_for("Ready")
    assert [model.id for model in layout.openai().models.list()] == ["a$$b$(HOME)"]
