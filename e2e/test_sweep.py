"""Sweeps in which something goes wrong, or a person steps in."""

import json

import pytest

from harness import StreamingLoad, chat_suite, merged, small_sweep, tp2_candidate, wait_until

pytestmark = pytest.mark.long


FASTER = tp2_candidate()


def test_flawed_candidates_are_out_however_fast(serve, exporter):
    layout = serve(
        small_sweep(
            tp2_candidate("oom", start_fault="oom"),
            tp2_candidate("empty", empty_share=0.3),
            tp2_candidate("hungry", extra_memory="20Gi"),
            tp2_candidate("crashing", crash_after=20),
            {"name": "unpullable", "engine": {"image": "localhost/no-such-engine:1"}},
            telemetry={"dcgmService": exporter},
            gates={"minGpuMemoryHeadroom": "10Gi"},
        )
    )
    assert layout.outcome() == ("Completed", "NoCandidatePassed")
    assert layout.shape() == "2×TP4"
    assert layout.candidate("oom")["reason"] == "OutOfMemory"
    assert "CUDA out of memory" in layout.candidate("oom")["message"]
    assert layout.candidate("empty")["reason"] == "GateFailed"
    assert "valid" in layout.candidate("empty")["message"]
    assert layout.candidate("hungry")["reason"] == "GateFailed"
    assert "GiB" in layout.candidate("hungry")["message"]
    assert layout.candidate("crashing")["state"] == "Failed"
    assert layout.candidate("unpullable")["reason"] == "ImagePullFailed"


def test_a_candidate_that_only_reasons_is_out_and_a_curt_one_needs_approval(serve):
    chat = chat_suite(rounds=3, maxOutputTokens=100)
    candidates = (
        tp2_candidate("brooding", answer_tokens=400),
        tp2_candidate("curt", answer_tokens=4),
    )
    manifest = small_sweep(*candidates, suites=[chat])
    manifest["spec"]["engine"]["args"] = ["--reasoning-parser=qwen3"]
    layout = serve(manifest)
    assert layout.outcome() == ("Completed", "AwaitingApproval")
    assert layout.candidate("brooding")["reason"] == "GateFailed"
    assert "noAnswer" in layout.candidate("brooding")["message"]
    assert "did not do the same work" in layout.condition("Promoted")["message"]
    assert "changePercent" not in layout.candidate("curt")
    assert layout.shape() == "2×TP4"


def test_candidates_that_hang_or_fit_nowhere_are_out(serve):
    nowhere = {"name": "nowhere", "podTemplate": {"spec": {"nodeSelector": {"no": "where"}}}}
    layout = serve(small_sweep(tp2_candidate("hang", start_fault="hang"), nowhere))
    layout.wait_for("Ready")
    layout.edit(rollout={"startupTimeout": "75s"})
    assert layout.outcome() == ("Completed", "NoCandidatePassed")
    assert layout.candidate("hang")["reason"] == "StartupTimeout"
    assert layout.candidate("nowhere")["reason"] == "Unschedulable"
    assert layout.shape() == "2×TP4"


def test_an_equal_candidate_is_not_promoted(serve):
    twin = {"name": "twin", "engine": {"env": [{"name": "UNUSED", "value": "1"}]}}
    layout = serve(small_sweep(twin, minImprovementPercent=15))
    assert layout.outcome() == ("Completed", "BaselineRetained")
    assert layout.status["serving"]["candidate"] == "baseline"
    assert abs(layout.candidate("twin")["changePercent"]) < 15


def test_a_failing_soak_ends_early_and_restores_the_baseline(serve):
    layout = serve(small_sweep(tp2_candidate("tiring", fail_after="45s"), soak="1h"))
    layout.wait_for("Benchmarked", "False", "Soaking")
    assert layout.shape() == "4×TP2"
    assert layout.outcome() == ("Completed", "SoakFailed")
    assert layout.shape() == "2×TP4"


def test_abort_rerun_approve_conflict_and_revert(kube, serve):
    layout = serve(small_sweep(FASTER, promotion="Manual", soak="5s", liveTraffic="Serve"))
    layout.wait_until_measuring("faster")
    kube.relayout("abort", "chat")
    assert layout.outcome() == ("Aborted", "Aborted")
    assert layout.shape() == "2×TP4"

    kube.relayout("rerun", "chat")
    assert layout.outcome() == ("Completed", "AwaitingApproval")
    assert layout.shape() == "2×TP4"

    kube.relayout("approve", "chat")
    assert layout.outcome() == ("Completed", "CandidatePromoted")
    assert layout.shape() == "4×TP2"

    winners = layout.worker_uids()
    layout.edit(layout={"replicas": 1, "tensorParallel": 8})
    assert "tensorParallel" in layout.wait_for("Stalled", reason="PromotionConflict")["message"]
    assert layout.worker_uids() == winners

    kube.relayout("revert", "chat")
    assert layout.condition("Promoted")["reason"] == "Reverted"
    layout.wait_for("Ready")
    assert layout.shape() == "1×TP8"


def test_a_person_chooses_a_candidate_that_did_not_win(kube, serve):
    layout = serve(small_sweep(FASTER, minImprovementPercent=1000, liveTraffic="Serve"))
    assert layout.outcome() == ("Completed", "BaselineRetained")
    for command in ("approve", "export"):
        for name in ("fastr", ""):
            refusal = kube.relayout(command, "chat", "--candidate", name, status=1).stderr
            assert f'no candidate "{name}". baseline and faster passed' in refusal
    exported = kube.relayout("export", "chat", "--candidate=faster").stdout

    kube.relayout("approve", "chat", "--candidate=faster")
    assert layout.outcome() == ("Completed", "CandidatePromoted")
    assert layout.shape() == "4×TP2"
    report = " ".join(kube.relayout("report", "chat").stdout.split())
    assert "A person chose faster over the baseline." in report
    assert "passed chosen" in report
    assert kube.relayout("export", "chat").stdout == exported


def test_a_missing_exporter_stalls_the_sweep_while_the_baseline_serves(request, serve):
    telemetry = {"dcgmService": "relayout-sim-exporter"}
    layout = serve(small_sweep(FASTER, telemetry=telemetry, gates={"minGpuMemoryHeadroom": "1Gi"}))
    assert (
        "minGpuMemoryHeadroom" in layout.wait_for("Stalled", reason="TelemetryMissing")["message"]
    )
    assert layout.shape() == "2×TP4"
    assert layout.pods("bench") == []

    request.getfixturevalue("exporter")
    assert layout.outcome() == ("Completed", "CandidatePromoted")


def test_an_exporter_that_drops_out_under_the_baseline_promotes_no_loser(kube, serve, exporter):
    def scale_exporter(replicas):
        kube.kubectl("scale", "deployment/relayout-sim-exporter", f"--replicas={replicas}")
        wait_until(
            lambda: (
                kube.get("deployments", "relayout-sim-exporter")["status"].get("readyReplicas", 0)
                == replicas
            ),
            "the exporter to scale",
        )

    gates = {"minGpuMemoryHeadroom": "1Gi"}
    slower = tp2_candidate("slower", speed=0.1, start_delay="10s")
    layout = serve(small_sweep(slower, telemetry={"dcgmService": exporter}, gates=gates))
    layout.wait_until_measuring("baseline")
    scale_exporter(0)
    wait_until(lambda: layout.candidate("slower")["state"] != "Pending", "the baseline to end")
    scale_exporter(1)

    assert layout.outcome() == ("Completed", "BaselineRetained")
    assert layout.shape() == "2×TP4"
    record = json.loads(kube.get("configmaps", "chat-record")["data"]["record.json"])
    baseline, loser = record["sweeps"][-1]["decision"]["layouts"]
    assert {g["state"] for g in baseline["gates"] if g["gate"] in gates} == {"Unknown"}
    assert loser["passed"]


def test_a_sweep_keeps_to_the_nodes_of_its_baseline(kube, serve):
    layout = serve(small_sweep(FASTER, suspend=True))
    layout.wait_for("Ready")
    # No kubelet stands behind it. The scheduler prefers it, for it is empty and huge.
    room = {"cpu": "1000", "memory": "1000Gi", "pods": "100", kube.gpu: "8"}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": kube.namespace}}
    taint = {"key": kube.gpu, "effect": "NoSchedule"}
    status = {"capacity": room, "allocatable": room}
    kube.apply(node | {"spec": {"taints": [taint]}, "status": status})
    try:
        tolerant = FASTER | {"podTemplate": {"spec": {"tolerations": [{"operator": "Exists"}]}}}
        layout.edit(sweep={"suspend": False, "candidates": [tolerant]})
        assert layout.outcome() == ("Completed", "CandidatePromoted")
        assert layout.status["sweep"]["nodes"] == ["node1"]
        assert {pod["spec"]["nodeName"] for pod in layout.workers()} == {"node1"}
    finally:
        kube.kubectl("delete", "node", kube.namespace)


def test_no_client_gets_an_empty_answer_from_an_unchecked_candidate(serve):
    layout = serve(small_sweep(tp2_candidate("mute", empty_share=1)))
    layout.wait_until_measuring("baseline")
    with StreamingLoad(layout.url, layout.model, clients=2) as load:
        assert layout.outcome() == ("Completed", "NoCandidatePassed")
        load.wait_for_answers()
    assert set(load.outcomes()) == {"ok"}
    assert layout.candidate("mute")["reason"] == "InvalidAnswers"


def test_a_gateway_that_the_edit_restarts_is_not_taken_for_quiet(serve):
    sweeping = small_sweep(FASTER)
    layout = serve(merged(sweeping, {"spec": {"sweep": None}}))
    layout.wait_for("Ready")
    with StreamingLoad(layout.url, layout.model, clients=1) as load:
        load.wait_for_answers(1)
    layout.edit(gateway={"sessionHeaders": ["X-Chat"]}, sweep=sweeping["spec"]["sweep"])

    def waiting():
        benchmarked = layout.condition("Benchmarked")
        assert benchmarked.get("reason") != "Running"
        return "has gone or restarted" in benchmarked.get("message", "")

    wait_until(waiting, "the sweep to wait for five known minutes")


def test_the_last_results_are_judged_again_and_outlive_ten_edits(kube, serve):
    def report():
        return json.loads(kube.relayout("report", "chat", "-o", "json").stdout)

    layout = serve(small_sweep(FASTER, promotion="Manual"))
    assert layout.outcome() == ("Completed", "AwaitingApproval")
    measured = report()["layouts"]
    assert all(each["results"] for each in measured)

    layout.edit(sweep={"gates": {"maxTtftP95": "1ms"}})
    assert layout.outcome() == ("Completed", "NoCandidatePassed")
    assert "no winner" in kube.relayout("approve", "chat", status=1).stderr
    assert "maxTtftP95" in report()["message"]

    for edit in range(10):
        endless = chat_suite(window="1h")
        layout.edit(sweep={"candidates": [tp2_candidate(f"try{edit}")], "suites": [endless]})
        layout.wait_for("Benchmarked", "False", "Running")
    assert layout.status["sweep"]["id"].startswith("11-")
    assert (report()["sweep"], report()["layouts"]) == (1, measured)
