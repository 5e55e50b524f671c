"""The main job on real vLLM and SGLang Pods, with a small model on the CPU."""

import json
import re
import shutil
import time

import pytest
import yaml

from harness import BINARY, ROOT, StreamingLoad, is_ready, merged, run, uids, wait_until
from harness.engines import ENGINES, INSTALLED, LOADING, engine_layout, requests_on

pytestmark = [pytest.mark.long, pytest.mark.engine, pytest.mark.timeout(2400)]

NAMES = {"vllm": ("vLLM", "0.33.0"), "sglang": ("SGLang", "0.5.23")}
SHORT_SUITE = {
    "name": "short",
    "rounds": 1,
    "matrix": {"cases": [{"inputTokens": 32, "outputTokens": 8, "concurrency": 2, "requests": 4}]},
}


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, cluster):
    cluster.control("load", run(ROOT / "scripts/engine-image", request.param).stdout.strip())
    return request.param


def result_of(layout, candidate):
    report = layout.kube.relayout("report", layout.name, "--candidate", candidate, "-o", "json")
    return json.loads(report.stdout)


def converse(layout):
    """Asks a question and a follow-up. Returns the cached tokens of the second."""
    ask = {"model": layout.model, "max_tokens": 16, "temperature": 0}
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    client = layout.openai()
    answer = client.chat.completions.create(messages=messages, **ask).choices[0].message.content
    assert "Paris" in answer
    messages.append({"role": "assistant", "content": answer})
    messages.append({"role": "user", "content": "What is the capital of Italy?"})
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(messages=messages, **ask, **streaming)
    assert "Rome" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return last.usage.prompt_tokens_details.cached_tokens


def test_one_apply_serves_sweeps_and_promotes(engine, kube, serve, tmp_path):
    # A client comes first, for which the sweep would otherwise wait five minutes.
    layout = serve(engine_layout(engine, sweep={"liveTraffic": "Serve"}))
    layout.wait_until_available(LOADING)
    assert converse(layout) == 0

    assert layout.outcome(timeout=1800) == ("Completed", "CandidatePromoted")
    print(layout.condition("Promoted")["message"])
    assert layout.status["serving"]["candidate"] == "cached"
    assert converse(layout) >= 32

    result = result_of(layout, "cached")
    [container] = layout.workers()[0]["spec"]["containers"]
    provenance = result["provenance"]
    assert not result.get("simulated")
    assert (provenance["engine"], provenance["engineVersion"]) == NAMES[engine]
    assert provenance["commandLine"] == container["command"] + container["args"]
    [case] = result["cases"]
    assert all(one["engine"]["cacheHitPercent"] > 0 for one in case["rounds"])
    if engine == "sglang":
        assert case["rounds"][0]["engine"]["slots"] > 0

    suites, output = tmp_path / "suites.json", tmp_path / "result.json"
    suites.write_text(json.dumps([SHORT_SUITE]))
    run(BINARY, "bench", "--url", layout.url, "--suites", suites, "--output", output)
    provenance = json.loads(output.read_text())["provenance"]
    assert (provenance["engine"], provenance["engineVersion"]) == NAMES[engine]


def test_tp2_is_measured_beside_tp1(engine, serve):
    sweep = {
        "candidates": [{"name": "tp2", "layout": {"tensorParallel": 2}}],
        "suites": [SHORT_SUITE],
        "promotion": "Never",
    }
    model = {"source": "/opt/engines/models/wide"}
    layout = serve(engine_layout(engine, model=model, layout={"replicas": 2}, sweep=sweep))
    layout.wait_until_available(LOADING)
    wait_until(lambda: layout.candidate("tp2").get("state") in ("Measured", "Failed"), "TP2", 1800)
    for name, shape in {"baseline": "2×TP1", "tp2": "1×TP2"}.items():
        result = result_of(layout, name)
        summary = result["cases"][0]["summary"]
        print(shape, summary["outputTokensPerSecond"])
        assert result["provenance"]["shape"] == shape
        assert (summary["valid"], summary["outputTokens"]) == (4, 32)


def test_a_trial_runs_beside_the_replica_that_serves_and_is_reused(engine, kube, serve):
    sweep = {"trialGpus": 1, "candidates": [], "suites": [SHORT_SUITE], "promotion": "Never"}
    layout = serve(engine_layout(engine, gpus={"budget": 2}, sweep=sweep))
    layout.wait_until_available(LOADING)
    serving = layout.worker_uids() - uids(kube.list("pods", "relayout.dev/trial"))
    converse(layout)
    assert layout.outcome(timeout=1800)[0] == "Completed"

    layout.edit(sweep={"candidates": [{"name": "cached", "layout": {"prefixCache": True}}]})
    assert layout.outcome(timeout=1800)[0] == "Completed"
    assert layout.candidate("baseline")["reused"]
    for name in ("baseline", "cached"):
        result = result_of(layout, name)
        assert (result["provenance"]["engine"], result["provenance"]["engineVersion"]) == NAMES[
            engine
        ]
        assert result["cases"][0]["summary"]["valid"] == 4
    assert layout.worker_uids() == serving


@pytest.fixture
def broken_models(kube):
    """A volume with the folders `empty`, which has no weights, and `cut`."""
    folder, model = kube.cluster.folder / "volumes" / kube.namespace, INSTALLED / "models/smol"
    for name in ("empty", "cut"):
        shutil.copytree(model, folder / name, ignore=shutil.ignore_patterns("*.safetensors"))
    with (model / "model.safetensors").open("rb") as weights:
        (folder / "cut/model.safetensors").write_bytes(weights.read(1 << 20))
    return {"name": "broken", "hostPath": {"path": str(folder)}}


def test_each_candidate_that_the_engine_refuses_is_out_with_its_cause(engine, serve, broken_models):
    little_memory = {
        "vllm": {"engine": {"extraArgs": ["--kv-cache-memory-bytes=8M"]}},
        "sglang": {"layout": {"memoryFraction": 0.001}},
    }
    # Only the engine finds these wrong. On a CPU, SGLang pads the heads to any width.
    bad_setting = {
        "vllm": {"layout": {"tensorParallel": 2}},
        "sglang": {"engine": {"extraArgs": ["--tokenizer-worker-num=0"]}},
    }
    refused = {
        "flag": ({"engine": {"extraArgs": ["--no-such-flag"]}}, "BadFlag", "--no-such-flag"),
        "empty": ({"model": {"source": "/broken/empty"}}, "ModelUnavailable", "any model weights"),
        "cut": ({"model": {"source": "/broken/cut"}}, "ModelUnavailable", "not fully covered"),
        "long": ({"layout": {"contextLength": 100_000}}, "ContextTooLong", r"\(100000\)"),
        "memory": (little_memory[engine], "OutOfMemory", "memory"),
        "setting": (bad_setting[engine], "BadConfiguration", r"heads \(9\)|Tokenizer worker num"),
    }
    candidates = [{"name": name} | overrides for name, (overrides, *_) in refused.items()]
    candidates.append({"name": "sound", "layout": {"prefixCache": True}})
    for candidate in candidates:
        candidate["layout"] = {"replicas": 1} | candidate.get("layout", {})
    sweep = {"candidates": candidates, "suites": [SHORT_SUITE], "promotion": "Never"}
    manifest = engine_layout(engine, gpus={"budget": 3}, sweep=sweep)
    pod = manifest["spec"]["podTemplate"]["spec"]
    pod["volumes"].append(broken_models)
    pod["containers"][0]["volumeMounts"].append({"name": "broken", "mountPath": "/broken"})
    layout = serve(manifest)
    layout.wait_until_available(LOADING)

    wait_until(lambda: layout.candidate("sound").get("state") == "Measured", "the last one", 2000)
    for name, (_, reason, words) in refused.items():
        found = layout.candidate(name)
        print(name, found["reason"], found["message"])
        assert (found["state"], found["reason"]) == ("Failed", reason)
        assert re.search(words, found["message"])


def without_root(manifest):
    """With the recipe of docs/install.md."""
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/install.md").read_text(), re.M | re.S)
    recipe = yaml.safe_load(next(block for block in blocks if "runAsUser" in block))
    ours, theirs = manifest["spec"]["podTemplate"]["spec"], recipe["podTemplate"]["spec"]
    ours["containers"][0] |= theirs.pop("containers")[0]
    return merged(manifest, {"spec": recipe})


def is_gone(layout, pod):
    return pod["metadata"]["uid"] not in layout.worker_uids()


def test_an_eviction_cuts_no_stream(engine, kube, serve):
    layout = serve(without_root(engine_layout(engine, layout={"replicas": 2}, sweep=None)))
    layout.wait_until_available(LOADING)
    layout.wait_for("Ready", timeout=LOADING)
    pod = layout.workers()[0]
    name = pod["metadata"]["name"]

    # Each answer takes far longer than the wait before SIGTERM.
    with StreamingLoad(layout.url, layout.model, tokens=100) as load:
        wait_until(lambda: requests_on(pod) > 0, f"{name} to stream")
        kube.evict(name)
        wait_until(lambda: is_gone(layout, pod), f"{name} to go", LOADING)
    print(load.outcomes())
    assert set(load.outcomes()) == {"ok"}
    assert name in {reply.worker for reply in load.replies}


# While it imports its modules, and once its model's own process has begun.
@pytest.mark.parametrize(
    "sign",
    ["Warning|deprecated", "Load weight begin|Initializing a V1"],
    ids=["early", "late"],
)
def test_a_worker_that_is_deleted_while_it_loads_goes_at_once(engine, kube, serve, sign):
    layout = serve(engine_layout(engine, sweep=None))
    [pod] = wait_until(layout.workers, "the worker")
    name = pod["metadata"]["name"]
    wait_until(lambda: re.search(sign, log_of(kube, name)), f"the log to say {sign}", LOADING)
    assert not is_ready(kube.get("pods", name))
    kube.delete("pods", name)
    asked = time.monotonic()
    wait_until(lambda: is_gone(layout, pod), f"{name} to go", timeout=10)
    print(f"gone in {time.monotonic() - asked:.1f} s")


def log_of(kube, pod):
    return kube.kubectl("logs", pod, status=None).stdout
