"""One apply serves a model, sweeps TP8, TP4 and TP2, and promotes the winner."""

import json

import yaml

from harness import ROOT, GpuWatch, merged, sim_env

QUESTION = [{"role": "user", "content": "Which layout is the fastest?"}]


def test_the_demo_layout_promotes_its_winner_though_the_operator_is_killed(kube, operator, serve):
    demo = yaml.safe_load((ROOT / "manifests/demo.yaml").read_text())
    demo = merged(demo, {"spec": {"gpus": {"resourceName": None}, "sweep": {"telemetry": None}}})
    del demo["spec"]["sweep"]["suites"][1:]
    demo["spec"]["sweep"]["suites"][0]["chat"].update(warmup="2s", window="6s")
    # Slower, with shorter answers, so that the tests beside this one cannot starve it of CPU.
    demo["spec"]["engine"]["env"] = sim_env(speed=0.5, answer_tokens=24)

    with GpuWatch(kube) as gpus:
        layout = serve(demo)
        layout.wait_until_measuring("tp4")
        operator.kill()
        kube.kubectl("wait", "--for=condition=Benchmarked", "slay/demo", "--timeout=10m")
    assert gpus.peak == 8

    assert layout.outcome() == ("Completed", "CandidatePromoted")
    assert layout.status["serving"]["candidate"] == "tp2-dspark"
    assert layout.shape() == "4×TP2"
    assert kube.created("jobs").total() == 3, "each layout is measured once"

    client = layout.openai()
    whole = client.chat.completions.create(model=layout.model, messages=QUESTION)
    assert whole.choices[0].message.content
    stream = client.chat.completions.create(model=layout.model, messages=QUESTION, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)

    report = kube.relayout("report", "demo").stdout
    assert all(word in report for word in ("baseline", "tp4", "tp2-dspark", "imulated"))

    workers = layout.worker_uids()
    kube.apply(json.loads(kube.relayout("export", "demo", "-o", "json").stdout))
    layout.wait_for("Ready")
    assert layout.condition("Benchmarked") == {}
    assert layout.worker_uids() == workers
