"""What a cluster and its people do to a layout, under streaming load."""

import base64
import gzip
import json
import re

import pytest

from harness import GpuWatch, Kube, Layout, Operator, merged, small_layout, uids, wait_until
from harness.loaded_sweep import (
    BUDGET,
    job_of,
    loaded_sweep,
    long_streams,
    two_speed_sweep,
)

pytestmark = [pytest.mark.long, pytest.mark.fault]

OURS = "relayout.dev/layout=chat"
RESULT = "result.json.gz"


def erase_status(layout):
    erased = layout.kube.patch("servinglayouts", f"{layout.name}/status", {"status": None})
    assert "conditions" not in erased.get("status", {})


def test_a_deleted_namespace_goes_and_the_operator_serves_the_others(bare_kube):
    kube, doomed = bare_kube, Kube(bare_kube.cluster, "doomed")
    operator = Operator(kube)
    operator.install()
    kube.kubectl("create", "namespace", doomed.namespace)
    doomed.advertise_gpus(BUDGET)
    survivor = Layout.apply(kube, two_speed_sweep("rival", suspend=True))
    # Kubernetes looks at a namespace again only after half of its Pods' grace period.
    brief = {"spec": {"rollout": {"drainTimeout": "5s"}}}
    sweeping = Layout.apply(doomed, merged(two_speed_sweep("rival"), brief))

    survivor.wait_for("Ready")
    with long_streams(survivor) as load:
        sweeping.wait_until_measuring("baseline")
        kube.kubectl("delete", "namespace", doomed.namespace, "--timeout=3m")
        wait_until(lambda: operator.metric('cached_objects{kind="ServingLayout"') == 1, "it to see")

        operator.wait_for_renewals(1)
        requests = operator.metric("api_requests_total")
        assert operator.wait_for_renewals(3) == []
        assert operator.metric("api_requests_total") == requests > 0

        survivor.edit(layout={"replicas": 4, "tensorParallel": 2}, sweep=None)
        survivor.wait_for("Ready")
        assert survivor.shape() == "4×TP2"
    assert set(load.outcomes()) == {"ok"}


def test_an_eviction_erased_status_and_a_deleted_job_promote_no_loser(kube, operator):
    with loaded_sweep(kube, winner="baseline") as sweep:
        sweep.wait_until_measuring("baseline")
        evicted = sweep.layout.workers()[0]["metadata"]
        kube.evict(evicted["name"])
        sweep.wait_until_measuring("baseline")
        assert evicted["uid"] not in sweep.layout.worker_uids()

        bench = sweep.wait_until_measuring("rival")
        erase_status(sweep.layout)
        kube.delete("jobs", job_of(bench))

        sweep.assert_right_outcome()
        assert sweep.jobs() == {"baseline": 2, "rival": 2}
        assert "A worker was evicted" in sweep.repeats()
        assert f"Job {job_of(bench)} was deleted" in sweep.repeats()


def test_an_eviction_and_a_deleted_gateway_do_not_count_against_a_winner(kube, operator):
    # Between the last old gateway and the first new one, nobody listens.
    with loaded_sweep(kube, winner="rival", tolerated=("unreachable",)) as sweep:
        layout = sweep.layout
        sweep.wait_until_measuring("rival")
        evicted = layout.workers()[0]["metadata"]
        kube.evict(evicted["name"])
        sweep.wait_until_measuring("rival")
        assert evicted["uid"] not in layout.worker_uids()

        workers, gateways = layout.worker_uids(), uids(layout.pods("gateway"))
        assert set(sweep.load.outcomes()) == {"ok"}
        kube.delete("deployments", "chat-gateway")
        wait_until(lambda: gateways.isdisjoint(uids(layout.pods("gateway"))), "the gateways to go")

        sweep.assert_right_outcome()
        assert layout.worker_uids() == workers
        # A third if the Job, too, found nobody listening.
        assert sweep.jobs() in ({"baseline": 1, "rival": 2}, {"baseline": 1, "rival": 3})


def test_a_deleted_result_is_measured_again(kube, operator):
    with loaded_sweep(kube, winner="rival") as sweep:
        result = job_of(sweep.wait_until_measuring("baseline"))
        wait_until(lambda: sweep.layout.candidate("rival")["state"] != "Pending", "its turn")
        kube.delete("configmaps", result)

        sweep.assert_right_outcome()
        assert sweep.jobs() == {"baseline": 2, "rival": 1}
        assert result in sweep.repeats()


def plant_result(kube, bench, packed):
    """Writes it in the place of this Job's own, and waits until the operator has dealt with it."""
    name = job_of(bench)
    kube.cluster.kill(bench, "SIGSTOP")  # or its next round would write over it
    kube.patch("configmaps", name, {"binaryData": {RESULT: base64.b64encode(packed).decode()}})
    wait_until(lambda: not kube.find("jobs", name), "the operator to read the result")
    kube.cluster.kill(bench)


def test_damaged_and_foreign_results_are_refused(kube, operator):
    with loaded_sweep(kube, winner="baseline") as sweep:
        cut_short = gzip.compress(b'{"schemaVersion": 1, "cases": []}')[:-12]
        damaged = sweep.wait_until_measuring("baseline")
        plant_result(kube, damaged, cut_short)
        genuine = job_of(sweep.wait_until_measuring("baseline"))

        for _ in range(2):
            bench = sweep.wait_until_measuring("rival")
            # Whole and sound, and good enough to win, but of another ServingLayout's rival.
            packed = kube.get("configmaps", genuine)["binaryData"][RESULT]
            foreign = json.loads(gzip.decompress(base64.b64decode(packed)))
            foreign["provenance"] |= {"layout": "other", "candidate": "rival"}
            for measured in foreign["cases"][0]["rounds"]:
                measured["outputTokensPerSecond"] *= 10
            plant_result(kube, bench, gzip.compress(json.dumps(foreign).encode()))

        assert sweep.layout.outcome() == ("Completed", "NoCandidatePassed")
        assert sweep.layout.shape() == "2×TP4"
        assert re.search(f"{job_of(damaged)} is refused: .*gzip", sweep.repeats())
        refusal = f"{job_of(bench)} is refused: it is of another ServingLayout"
        assert refusal in sweep.layout.candidate("rival")["message"]
        assert sweep.jobs() == {"baseline": 2, "rival": 2}


def test_an_upgrade_in_mid_sweep_restarts_no_worker(kube, operator):
    with loaded_sweep(kube, winner="rival") as sweep:
        sweep.wait_until_measuring("baseline")
        before = uids(operator.pods() + sweep.layout.pods("gateway"))
        # Like a new image, this replaces the operator and the gateways.
        operator.install({"image": {"pullPolicy": "Never"}})
        assert sweep.layout.condition("Benchmarked")["status"] == "False"

        sweep.assert_right_outcome()
        assert sweep.jobs() == {"baseline": 1, "rival": 1}
        assert before.isdisjoint(uids(operator.pods() + sweep.layout.pods("gateway")))
        assert list(kube.created("pods").values()) == [1, 1, 1, 1]


def test_a_layout_made_again_under_its_name_inherits_nothing(kube, operator):
    with loaded_sweep(kube, winner="rival") as first:
        first.assert_right_outcome()
    workers = first.layout.worker_uids()

    # Its Pods and its record may still be there when the new one comes.
    kube.delete("servinglayouts", "chat")
    with loaded_sweep(kube, winner="baseline") as second:
        assert second.layout.shape() == "2×TP4"
        second.layout.wait_for("Promoted", "False", "Pending")
        second.assert_right_outcome()
        assert second.jobs() == {"baseline": 2, "rival": 2}
        assert workers.isdisjoint(uids(kube.list("pods")))


def test_a_promotion_outlives_its_status_and_returns_from_a_backup(kube, operator):
    with loaded_sweep(kube, winner="rival") as sweep:
        layout = sweep.layout
        sweep.assert_right_outcome()
        workers = layout.worker_uids()
        erase_status(layout)
        sweep.assert_right_outcome()
        assert layout.worker_uids() == workers
    report = kube.relayout("report", "chat", "-o", "csv").stdout

    def save(*what):
        saved = json.loads(kube.kubectl("get", *what, "-o", "json").stdout)["items"]
        for item in saved:
            for key in ("ownerReferences", "uid", "resourceVersion"):
                item["metadata"].pop(key, None)
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": saved})

    backups = [save("configmaps", "-l", OURS), save("servinglayouts")]
    kube.kubectl("delete", "servinglayout", "chat", "--cascade=foreground")
    wait_until(lambda: not kube.list("pods", OURS) + kube.list("configmaps", OURS), "all to go")

    with GpuWatch(kube) as gpus:
        for backup in backups:
            kube.kubectl("create", "-f", "-", stdin=backup)
        layout.wait_for("Ready")
        sweep.assert_right_outcome()
        with long_streams(layout) as load:
            load.wait_for_answers(2)
    assert set(load.outcomes()) == {"ok"}
    assert gpus.peak == 4, "more than the promoted layout was started"
    assert sweep.jobs() == {"baseline": 1, "rival": 1}
    assert kube.relayout("report", "chat", "-o", "csv").stdout == report
    restored = kube.list("configmaps", OURS)
    owners = [item["metadata"]["ownerReferences"][0]["uid"] for item in restored]
    assert owners == [layout.get()["metadata"]["uid"]] * 3  # the record and two results


def test_a_strangers_service_is_left_alone_and_delays_no_other_layout(kube, serve):
    kube.kubectl("create", "service", "clusterip", "taken", "--tcp=80")
    stranger = kube.get("services", "taken")
    half = {"replicas": 1}
    broken, fine = serve(small_layout("taken", layout=half)), serve(small_layout(layout=half))

    assert "Service taken" in broken.wait_for("Stalled", reason="NameTaken")["message"]
    fine.wait_for("Ready")
    assert kube.get("services", "taken") == stranger
