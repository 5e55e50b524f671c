"""The example manifests, shrunk to run on the simulator, and the weight cache that they use."""

import json
import re

import pytest
import yaml

from harness import (
    ROOT,
    SIMULATOR_IMAGE,
    Layout,
    chat_suite,
    is_ready,
    sim_env,
    small_layout,
    wait_until,
)
from harness.hub import Hub

pytestmark = pytest.mark.long

SHRUNK = {
    "window": lambda _: "3s",
    "warmup": lambda _: "1s",
    "soak": lambda _: "10s",
    "image": lambda _: SIMULATOR_IMAGE,
    "resourcesPerGpu": lambda _: {"cpu": "20m", "memory": "64Mi", "sharedMemory": "8Mi"},
    "nodeSelector": lambda _: {},
    "rates": lambda rates: [rate * 20 for rate in rates],
    "inputTokens": lambda tokens: tokens // 32,
    "outputTokens": lambda tokens: tokens // 32,
    "documents": lambda documents: [d | {"tokens": d["tokens"] // 32} for d in documents],
}


def shrunk(value):
    if isinstance(value, dict):
        return {key: SHRUNK.get(key, shrunk)(item) for key, item in value.items()}
    return [shrunk(item) for item in value] if isinstance(value, list) else value


def example(name, hub):
    manifest = shrunk(yaml.safe_load((ROOT / "manifests" / name).read_text()))
    manifest["spec"]["engine"]["env"] = hub.env + sim_env(answer_tokens=16)
    for suite in manifest["spec"]["sweep"]["suites"]:
        suite.get("chat", {}).setdefault("warmup", "1s")
        if "fidelity" in suite:
            suite["fidelity"] = {"prompts": 4, "documents": [{"tokens": 128}, {"tokens": 1024}]}
    return manifest


@pytest.fixture
def hub(kube):
    """Also makes the claims that the examples name."""
    for claim in ("model-cache", "models"):
        volume = f"{kube.namespace}-{claim}"
        folder = kube.cluster.folder / "volumes" / volume
        (folder / "DeepSeek-V4.1-Flash").mkdir(parents=True)
        folder.chmod(0o777)
        size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        specs = {
            ("PersistentVolume", volume): {"capacity": size, "hostPath": {"path": str(folder)}},
            ("PersistentVolumeClaim", claim): {
                "resources": {"requests": size},
                "volumeName": volume,
            },
        }
        for (kind, name), spec in specs.items():
            kube.apply(
                {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec | modes}
            )
    with Hub() as server:
        yield server


def test_weights_are_fetched_once_and_the_revision_holds(serve, hub):
    model = {"source": "hf://org/small", "cache": {"claimName": "model-cache"}}
    layout = serve(small_layout(model=model, engine={"env": hub.env}))
    layout.wait_for("Ready")
    first, hub.head = hub.head, "b" * 40

    layout.edit(layout={"replicas": 4, "tensorParallel": 2})
    layout.wait_for("Ready")
    assert +hub.downloads == {first: 1}
    for pod in layout.workers():
        assert first in json.dumps(pod["spec"]["containers"][0])


class Report:
    """A Markdown report, by section and by table."""

    def __init__(self, layout):
        self.text = layout.kube.relayout("report", layout.name, "-o", "markdown").stdout
        self.text = self.text.replace("\\", "").replace("**", "")

    def section(self, title):
        return self.text.split(f"\n## {title}\n")[1].split("\n## ")[0] if title else self.text

    def rows(self, section, title=""):
        text = self.section(section)
        text = text.split(f"### {title}\n")[1] if title else text
        header, _, *body = re.search(r"(^\|.*\n)+", text, re.M)[0].splitlines()
        table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in [header, *body]]
        return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def assert_figures(rows, count, *columns):
    assert len(rows) == count
    for row in rows:
        assert all(re.search(r"\d", row[column]) for column in columns), row


def assert_each_gpu(report, name):
    gpus = report.rows("GPUs", f"{name}: each GPU over all rounds")
    assert_figures(gpus, 8, "Least free", "Peak used", "Busy", "Mean W", "ECC")


def assert_the_study_of_layouts(report, winner):
    """All that the published study of eight B300s gave."""
    assert_figures(report.rows(""), 4, "Shape", "Tok/s", "Answer p95")
    assert_figures(report.rows("Layouts"), 4, "Free")
    losers = [row for row in report.rows("Layouts")[1:] if row["Layout"] != winner]
    assert_figures(losers, 2, "Change", "Winner against it")
    assert "its gain belongs to none alone" in report.text
    assert_figures(report.rows("Suite chat", "Throughput"), 4, "Answers/min", "Tokens/answer")
    waits = ("TTFT p50", "TTFT p95", "Answer p50", "Answer p95", "Total p50")
    assert_figures(report.rows("Suite chat", "Latency"), 4, *waits)
    assert_figures(report.rows("Suite chat", "By initial document size"), 4 * 5, *waits)

    assert {row["Valid"] for row in report.rows("Suite cache", "Throughput")} == {"96/96"}
    assert re.search(
        rf"{winner}: Warm gives [\d.]+× the throughput of cold, and changes the median TTFT by -\d",
        report.section("Suite cache"),
    )
    assert_each_gpu(report, winner)

    assert re.search(
        r"users=32 to users=64, throughput changes by [-+]\S+ and the median wait by \+\d",
        report.section("Suite crowd"),
    )
    peaks = [row for row in report.rows("What set the limit") if row["Case"] == "crowd users=64"]
    assert_figures(peaks, 1, "Waiting", "Token pool")
    assert peaks[0]["Running"].endswith(" of 32")
    assert peaks[0]["Limit"]

    assert_figures(report.rows("Soak"), 1, "Window", "Answers", "With the drain", "Drain", "Tok/s")
    assert "Finish reasons" in report.section("Soak")
    assert "Restarts: 0 of workers, and 0 of the gateway" in report.section("Soak")


def assert_the_study_of_versions(report):
    """All that the published comparison of two vLLM releases gave."""
    assert report.rows("")[1]["Fidelity"] == "same"
    cases = report.rows("Case by case")
    assert_figures(cases, 10, "baseline", "v0-33", "Valid")
    for case in cases:
        clean = all(valid == of for valid, of in re.findall(r"(\d+)/(\d+)", case["Valid"]))
        assert (case["Change"] == "withheld") != clean, case
    assert 0 < [case["Change"] for case in cases].count("withheld") < 10

    matrix = report.section("Suite matrix")
    assert_figures(report.rows("Suite matrix", "Latency"), 20, "TTFT p95", "TPOT p95")
    assert re.search(r"Valid in all: [\d,]+/1,968 on baseline and [\d,]+/1,968 on v0-33", matrix)
    assert "fingerprints match" in matrix
    method = report.rows("What set the limit", "The load generator")
    assert_figures([row for row in method if row["Case"].startswith("matrix")], 20, "Warm-ups")

    evidence = report.section("Invalid responses")
    for fact in ("HTTP 200, finish reason length", "Token ids", "unstreamed", "naturalText"):
        assert fact in evidence
    assert "withoutIgnoreEos" in evidence

    assert_figures(report.rows("Suite arrival", "Requests a second"), 4, "Offered", "Goodput")
    assert re.search("v0-33: .*(without a failure|failure-free)", report.section("Suite arrival"))
    checks = {(row["Check"], row["Result"]) for row in report.rows("Suite acceptance")}
    assert checks == {("Tools", "passed"), ("Vision", "passed"), ("KnownAnswers", "passed")}
    facts = {row["Fact"]: row for row in report.rows("Provenance")}
    assert facts["Nodes"]["Layout"] == "all"
    assert facts["Image digests"]["Value"].startswith("sha256:")
    assert "Date" in facts
    assert_each_gpu(report, "v0-33")


def test_layout_sweep(kube, serve, hub, exporter):
    manifest = example("layout-sweep.yaml", hub)
    manifest["spec"]["sweep"]["telemetry"] = {"dcgmService": exporter}
    layout = serve(manifest)
    assert layout.outcome(timeout=1000) == ("Completed", "CandidatePromoted")
    assert layout.status["serving"]["candidate"].endswith("-dspark")
    assert layout.status["sweep"]["progress"] == "9/9"
    assert {c["state"] for c in layout.status["sweep"]["candidates"]} == {"Measured"}
    assert "soak" in layout.condition("Promoted")["message"]
    assert_the_study_of_layouts(Report(layout), layout.status["serving"]["candidate"])


def test_engine_upgrade(kube, serve, hub, exporter):
    manifest = example("engine-upgrade.yaml", hub)
    manifest["spec"]["sweep"]["telemetry"] = {"dcgmService": exporter}
    # As in the study, both versions now and then answer with no text.
    manifest["spec"]["engine"]["env"] += sim_env(speed=0.4, empty_share=0.004)
    # That is every 250th answer, and one would fail the shrunken fidelity suite.
    manifest["spec"]["sweep"]["suites"].sort(key=lambda suite: "fidelity" not in suite)
    manifest["spec"]["sweep"]["candidates"][0]["engine"]["env"] = sim_env(speed=1)
    layout = serve(manifest)
    outcome = layout.outcome(timeout=1000)
    assert outcome == ("Completed", "AwaitingApproval"), layout.condition("Promoted")
    assert layout.status["sweep"]["progress"] == "20/20"
    assert_the_study_of_versions(Report(layout))

    kube.relayout("approve", layout.name)
    assert layout.outcome() == ("Completed", "CandidatePromoted")
    assert layout.status["serving"]["candidate"] == "v0-33"


def gpus_by_replica(layout: Layout, uuids):
    """What the scheduler has really allocated to each worker that is ready."""
    held = {}
    for pod in filter(is_ready, layout.workers()):
        claim = layout.kube.find(
            "resourceclaims", pod["spec"]["resourceClaims"][0]["resourceClaimName"]
        )
        devices = (claim or {}).get("status", {}).get("allocation", {}).get("devices", {})
        indexes = sorted(int(d["device"].removeprefix("gpu-")) for d in devices.get("results", []))
        held[int(pod["metadata"]["labels"]["relayout.dev/index"])] = [uuids[i] for i in indexes]
    return held


def test_pinned_grid(serve, hub, named_gpus):
    layout = serve(example("pinned-grid.yaml", hub))
    for wanted in ({0: named_gpus[:4]}, {0: named_gpus[:2], 1: named_gpus[2:4]}):
        wait_until(
            lambda w=wanted: gpus_by_replica(layout, named_gpus) == w, f"workers on {wanted}"
        )

    assert layout.outcome(timeout=1000) == ("Completed", "PromotionDisabled")
    assert layout.status["sweep"]["progress"] == "4/4"
    assert gpus_by_replica(layout, named_gpus) == {0: named_gpus[:4]}
    assert len(layout.kube.list("resourceclaims")) == 1


def test_unnamed_gpus_share_an_attribute_and_are_known_by_uuid(kube, serve, exporter, named_gpus):
    claim = {"deviceClass": "gpu.nvidia.com", "sameAttribute": "resource.kubernetes.io/pcieRoot"}
    sweep = {"suites": [chat_suite(rounds=1)], "telemetry": {"dcgmService": exporter}}
    layout = serve(small_layout(gpus={"claim": claim}, sweep=sweep))
    assert layout.outcome() == ("Completed", "BaselineRetained")
    assert sorted(gpus_by_replica(layout, named_gpus).values()) == [named_gpus[:4], named_gpus[4:]]

    [result] = kube.list("configmaps", "app.kubernetes.io/component=bench")
    workers = json.loads(result["data"]["order.json"])["workers"]
    assert sorted(uuid for worker in workers for uuid in worker["gpuUuids"]) == named_gpus
