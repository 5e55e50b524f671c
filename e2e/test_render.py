"""What `render` and `import` print, held against a real API server."""

import json
import shlex

import pytest

from harness import ROOT, SIMULATOR_IMAGE, is_ready, relayout, small_layout, wait_until

INPUTS = ROOT / "tests/importer/inputs"
PROFILE_FLAGS = ["--model", "deepseek-ai/DeepSeek-V4.1-Flash", "--engine", "sglang"]


def render(manifest, *flags):
    text = manifest if isinstance(manifest, str) else json.dumps(manifest)
    return json.loads(relayout("render", "-f", "-", "-o", "json", *flags, stdin=text).stdout)[
        "items"
    ]


def of_kind(items, kind):
    return [item for item in items if item["kind"] == kind]


def command_of(pod):
    engine = pod["spec"]["containers"][0]
    return engine["command"] + engine["args"]


def dry_run(kube, text):
    # Pods cannot be made until the namespace has its default account.
    wait_until(lambda: kube.find("serviceaccounts", "default"), "the default ServiceAccount")
    return kube.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=text)


@pytest.mark.parametrize(
    ("example", "gpus_by_candidate"),
    [
        ("layout-sweep", {"baseline": 8, "tp4": 4, "tp2-dspark": 2, "tp4-dspark": 4}),
        ("engine-upgrade", {"baseline": 8, "v0-33": 8}),
    ],
)
def test_the_server_accepts_every_candidate_of_an_example(kube, example, gpus_by_candidate):
    path = ROOT / f"manifests/{example}.yaml"
    for candidate, gpus in gpus_by_candidate.items():
        dry_run(kube, relayout("render", "-f", path, "--candidate", candidate).stdout)
        pods = of_kind(render(path.read_text(), "--candidate", candidate), "Pod")
        held = [p["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] for p in pods]
        assert held == [str(gpus)] * (8 // gpus)


def test_the_gateway_and_benchmark_jobs_pass_pod_security_restricted(kube):
    kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/warn=restricted")
    items = render(small_layout(gateway={"apiKeySecret": "clients"}))

    def warnings(kind):
        return dry_run(kube, json.dumps(of_kind(items, kind)[0])).stderr

    # An engine's image runs as it likes, which shows that the label is in force.
    wait_until(lambda: "would violate PodSecurity" in warnings("Pod"), "the label to take effect")
    assert warnings("Deployment") == ""
    # A unit test keeps this file equal to what the operator makes.
    bench = (ROOT / "tests/workloads/golden/bench.yaml").read_text()
    bench = bench.replace("namespace: prod", f"namespace: {kube.namespace}")
    assert dry_run(kube, f"apiVersion: v1\nkind: List\nitems:\n{bench}").stderr == ""


def test_each_replica_is_allocated_the_gpus_that_it_names(kube, named_gpus):
    uuids = [named_gpus[index] for index in (6, 7, 0, 2)]
    claim = {"uuids": uuids, "sameAttribute": "resource.kubernetes.io/pcieRoot"}
    layout = small_layout(layout={"replicas": 2, "tensorParallel": 2}, gpus={"claim": claim})
    items = render(layout)
    pods = of_kind(items, "Pod")
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {SIMULATOR_IMAGE}
    wait_until(lambda: kube.find("serviceaccounts", "default"), "the default ServiceAccount")
    kube.apply(*of_kind(items, "ResourceClaim"), *pods)

    for pod, expected in zip(pods, [{"gpu-6", "gpu-7"}, {"gpu-0", "gpu-2"}], strict=True):
        name = pod["metadata"]["name"]
        wait_until(lambda name=name: is_ready(kube.get("pods", name)), name)
        allocation = kube.get("resourceclaims", name)["status"]["allocation"]
        assert {result["device"] for result in allocation["devices"]["results"]} == expected


def test_the_published_command_applies_and_renders_back(kube):
    imported = relayout("import", INPUTS / "vllm-serve.txt")
    assert "/model needs a volume" in imported.stderr
    dry_run(kube, imported.stdout)

    (pod,) = of_kind(render(imported.stdout), "Pod")
    published = (INPUTS / "vllm-serve.txt").read_text().replace("\\\n", "")
    expected = published.replace("--disable-prefix-caching", "--no-enable-prefix-caching")
    expected = expected.replace(
        "--port 30000", "--port 8000 --enable-prompt-tokens-details --shutdown-timeout 300"
    )

    def settings(words):
        return sorted(" ".join(words).split(" --"))

    assert settings(command_of(pod)) == settings(shlex.split(expected))


def test_the_published_profile_applies_and_renders_back(kube):
    imported = relayout("import", INPUTS / "profile.json", *PROFILE_FLAGS)
    dry_run(kube, imported.stdout)

    pods = of_kind(render(imported.stdout), "Pod")
    assert len(pods) == 4
    assert set(" ".join(command_of(pods[0])).split(" --")) >= {
        "tp-size 2",
        "ep-size 2",
        "context-length 1048320",
        "chunked-prefill-size 4096",
        "max-total-tokens 8388608",
        "max-running-requests 16",
        "cuda-graph-max-bs-decode 16",
        "kv-cache-dtype fp8_e4m3",
        "speculative-algorithm DSPARK",
        "speculative-dspark-block-size 3",
        "enable-hierarchical-cache",
        "enable-strict-thinking",
    }


def test_an_imported_sweep_applies(kube):
    command = "vllm serve Qwen/Qwen3-32B -tp 8 --enable-expert-parallel"
    manifest = relayout("import", "-", "--sweep", stdin=command).stdout
    dry_run(kube, manifest)
    assert len(of_kind(render(manifest, "--candidate", "tp2"), "Pod")) == 4
    (ranks,) = of_kind(render(manifest, "--candidate", "tp2-dp4"), "Pod")
    assert "--tensor-parallel-size 2 --data-parallel-size 4" in " ".join(command_of(ranks))


def test_a_deployment_imports_from_the_server_as_from_its_file(kube):
    path = INPUTS / "deployment.yaml"
    # The server fills in its defaults, and starts no Pod.
    stored = kube.kubectl("apply", "--dry-run=server", "-o", "yaml", "-f", path).stdout
    for text in (path.read_text(), stored):
        manifest = relayout("import", "-", stdin=text).stdout
        dry_run(kube, manifest)
        pods = of_kind(render(manifest), "Pod")
        assert len(pods) == 3
        dry_run(kube, json.dumps(pods[0]))
        (engine,) = pods[0]["spec"]["containers"]
        assert engine["args"][0] == "/weights/helper"
        assert {"name": "weights", "mountPath": "/weights"} in engine["volumeMounts"]
        limits = {"nvidia.com/gpu": "2", "memory": "64Gi", "example.com/rdma": "1"}
        assert {key: str(value) for key, value in engine["resources"]["limits"].items()} == limits


def test_imported_dollar_signs_reach_the_container_as_written(kube):
    template = "$$x$$ or $(A) for $5$"
    command = f"A=1 B='{template}' vllm serve org/name --chat-template '{template}'"
    (worker,) = of_kind(render(relayout("import", "-", stdin=command).stdout), "Pod")
    (engine,) = worker["spec"]["containers"]
    printer = {
        "name": "printer",
        "image": SIMULATOR_IMAGE,
        "command": ["sh", "-c", 'printf "%s\\n" "B=$B" "$@"', "sh"],
        "args": engine["args"],
        "env": engine["env"],
    }
    assert {template, f"B={template}"} <= set(kube.run_once(printer).splitlines())


def test_import_runs_nothing(tmp_path):
    command = f"vllm serve org/name --seed $(touch {tmp_path}/ran)"
    refusal = relayout("import", "-", stdin=command, status=2)
    assert "has no value here" in refusal.stderr
    assert not list(tmp_path.iterdir())


def test_render_names_the_candidates_when_one_is_mistyped():
    path = ROOT / "manifests/layout-sweep.yaml"
    refusal = relayout("render", "-f", path, "--candidate", "tp2-dspak", status=2)
    assert 'did you mean "tp2-dspark"' in refusal.stderr
    assert refusal.stdout == ""
