"""An upgrade from each release: its own chart and binary, built from this repository's history."""

import json
import re

import pytest

from harness import (
    ROOT,
    TOOLS,
    Kube,
    Layout,
    Operator,
    chat_suite,
    relayout,
    run,
    small_sweep,
    tp2_candidate,
    uids,
    wait_until,
)
from harness.cluster import CTR

RELEASES = ["bcfc503"]


def built(commit):
    folder = TOOLS / "releases" / commit
    if not (folder / "build/relayout").exists():
        folder.mkdir(parents=True, exist_ok=True)
        run("git", "-c", "safe.directory=*", "archive", "-o", folder / "source.tar", commit)
        run("tar", "-xf", "source.tar", cwd=folder)
        run("scripts/build", "release", "relayout", cwd=folder)
    return folder


def results_of(layout):
    selector = f"relayout.dev/layout={layout.name},app.kubernetes.io/component=bench"
    found = layout.kube.list("configmaps", selector)
    return {each["metadata"]["name"]: each["binaryData"] for each in found if "binaryData" in each}


def restarts(layout):
    return sum(pod["status"]["containerStatuses"][0]["restartCount"] for pod in layout.workers())


@pytest.mark.long
@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.parametrize(
    ("example", "variant"), [("layout-sweep", 2), ("engine-upgrade", 0), ("pinned-grid", 1)]
)
def test_a_released_manifest_keeps_its_workers_names(commit, example, variant):
    """A release's golden file has the last Pod of that variant, for a layout named "chat"."""

    def released(path):
        return run("git", "-c", "safe.directory=*", "show", f"{commit}:{path}").stdout

    manifest = released(f"manifests/{example}.yaml")
    golden = released(f"tests/workloads/golden/{example}.yaml")
    [plan] = json.loads(relayout("plan", "-f", "-", "-o", "json", stdin=manifest).stdout)["layouts"]
    candidate = f"--candidate={plan['candidates'][variant]['name']}"
    rendered = relayout("render", "-f", "-", "-o", "json", candidate, stdin=manifest).stdout
    last = json.loads(rendered)["items"][-1]["metadata"]
    assert (
        last["name"] == last["labels"]["relayout.dev/layout"] + re.search(r"chat(-.*)", golden)[1]
    )


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("commit", RELEASES)
def test_an_upgrade_restarts_no_worker_and_repeats_no_finished_measurement(commit, bare_cluster):
    release = built(commit)
    bare_cluster.up(release / "build/relayout")
    bare_cluster.inside(*CTR, "images", "tag", "localhost/relayout:dev", "localhost/relayout:old")
    with bare_cluster.joined():
        kube = Kube(bare_cluster, "default")
        kube.advertise_gpus(16)
        operator = Operator(kube)
        operator.install({"image": {"tag": "old"}}, chart=release / "helm")

        def sweeping(name, **sweep):
            manifest = small_sweep(tp2_candidate(), **sweep)
            return Layout.apply(kube, manifest | {"metadata": {"name": name}})

        resting = sweeping("resting")
        assert resting.outcome() == ("Completed", "CandidatePromoted")
        old_report = run(release / "build/relayout", "report", "resting", "-o", "json").stdout
    bare_cluster.up()

    with bare_cluster.joined():
        measuring = sweeping("measuring", suites=[chat_suite(rounds=3, window="15s")])
        wait_until(lambda: measuring.candidate("baseline").get("state") == "Measured", "a result")
        measuring.wait_until_measuring("faster")
        layouts = (resting, measuring)
        before = [(each.worker_uids(), each.status["sweep"]["id"]) for each in layouts]
        finished = results_of(resting) | {
            name: data for name, data in results_of(measuring).items() if "-baseline-" in name
        }
        old_gateways = uids(resting.pods("gateway"))

        operator.install({"image": {"tag": "dev"}}, chart=ROOT / "helm")
        assert measuring.candidate("faster")["state"] == "Measuring"
        writes = len(operator.writes())
        assert measuring.outcome() == ("Completed", "CandidatePromoted")
        wait_until(lambda: not old_gateways & uids(resting.pods("gateway")), "the new gateways")
        resting.wait_for("Ready")

        assert [(each.worker_uids(), each.status["sweep"]["id"]) for each in layouts] == before
        assert [restarts(each) for each in layouts] == [0, 0]
        assert len(finished) == 3
        kept = results_of(resting) | results_of(measuring)
        assert {name: kept.get(name) for name in finished} == finished
        jobs = [write for write in operator.writes()[writes:] if write.startswith("create jobs/")]
        assert all(job.startswith("create jobs/measuring-1-faster-") for job in jobs)
        report = json.loads(kube.relayout("report", "resting", "-o", "json").stdout)
        assert report["decision"]["message"] == json.loads(old_report)["decision"]["message"]
        assert "faster" in relayout("report", "-f", "-", stdin=old_report).stdout
