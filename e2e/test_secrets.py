"""No secret of a spec is shown or stored, except where the spec itself must be."""

import base64
import gzip
import json
import re
from http.server import BaseHTTPRequestHandler

import pytest

from harness import ROOT, chat_suite, merged, relayout, sim_env, small_layout, small_sweep
from harness.node_server import NodeServer

PLANTED = re.compile(r"made-up-[a-z-]+")


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def template(container, where):
    env = variables(DB_PASSWORD=f"made-up-{where}-variable")
    return {
        "metadata": {"annotations": {"example.com/api-token": f"made-up-{where}-annotation"}},
        "spec": {"containers": [{"name": container, "env": env}]},
    }


def with_secrets_everywhere(prometheus):
    """Each candidate that can run differs from the baseline in one setting, which reports name."""
    key = variables(AWS_SECRET_ACCESS_KEY="made-up-candidate-variable")
    candidates = [
        {"name": "variable", "engine": {"env": key}},
        {"name": "setting", "engine": {"env": variables(NCCL_ALGO="Ring")}},
        {"name": "flag", "engine": {"extraArgs": ["--admin-api-key=made-up-candidate-flag"]}},
        {"name": "template", "podTemplate": template("engine", "candidate")},
        {"name": "rejected", "engine": {"env": sim_env(unknown_flag="--admin-api-key")}},
        {"name": "command", "engine": {"command": ["sglang", "--token", "made-up-command"]}},
    ]
    suite = chat_suite(rounds=1, users=[4]) | {"extraBody": {"api_key": "made-up-body"}}
    manifest = small_sweep(
        *candidates,
        suites=[suite],
        promotion="Never",
        podTemplate=template("bench", "job"),
        telemetry={"prometheusUrl": f"http://me:made-up-prometheus@{prometheus}"},
    )
    spec = manifest["spec"]
    spec["layout"] = {"replicas": 1, "tensorParallel": 4}
    spec["engine"]["env"] += variables(
        HF_TOKEN="made-up-variable",
        HF_ENDPOINT="https://me:made-up-password@hub.example",
        WEIGHTS="https://bucket.example/w?X-Amz-Expires=60&X-Amz-Signature=made-up-signature",
    )
    spec["engine"]["args"] = [
        *("--admin-api-key", "made-up-flag"),
        *("--model-loader-extra-config", json.dumps({"s3": {"secret_key": "made-up-json"}})),
    ]
    spec["podTemplate"] = template("engine", "worker")
    spec["gateway"] = {"replicas": 1, "podTemplate": template("gateway", "gateway")}
    return manifest


def leaks_in(outputs):
    return {name: found for name, text in outputs.items() if (found := PLANTED.findall(text))}


def plans_of(manifest, *flags, run=relayout):
    answers = {
        f"plan -o {form}": run("plan", "-f", "-", "-o", form, *flags, stdin=json.dumps(manifest))
        for form in ("text", "json")
    }
    return {name: answer.stdout + answer.stderr for name, answer in answers.items()}


def test_plan_shows_none():
    plans = plans_of(with_secrets_everywhere("prometheus:9090"))
    assert leaks_in(plans) == {}
    assert "engine.env.NCCL_ALGO: unset → Ring" in plans["plan -o text"]


def test_a_refusal_quotes_none():
    manifest = small_layout(engine={"env": variables(DB_PASSWORD=12345678)})
    answer = relayout("plan", "-f", "-", stdin=json.dumps(manifest), status=2)
    assert "spec.engine.env[0].value: YAML reads this as [redacted]" in answer.stderr


def test_a_result_file_that_has_one_is_reported_without_it(tmp_path):
    result = json.loads((ROOT / "tests/results/golden/every-suite.json").read_text())
    result["provenance"]["commandLine"] = ["sglang", "--admin-api-key", "made-up-flag"]
    result["warnings"] = ["https://me:made-up-password@prometheus did not answer."]
    file = tmp_path / "result.json"
    file.write_text(json.dumps(result))
    outputs = {form: relayout("report", "-f", file, "-o", form).stdout for form in ("html", "json")}
    outputs["compare"] = relayout("compare", file, file).stdout
    assert leaks_in(outputs) == {}
    assert "--admin-api-key [redacted]" in outputs["html"]


class TalkativePrometheus(BaseHTTPRequestHandler):
    """Refuses every query, and quotes the password that came with it."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        credentials = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        password = credentials.decode().removeprefix("me:")
        self.server.passwords.add(password)
        body = json.dumps({"status": "error", "error": f"{password} has expired"}).encode()
        self.send_response(401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def stored_results(kube):
    texts = {}
    for config_map in kube.list("configmaps", "app.kubernetes.io/component=bench"):
        result = gzip.decompress(base64.b64decode(config_map["binaryData"]["result.json.gz"]))
        texts[config_map["metadata"]["name"]] = json.dumps(config_map["data"]) + result.decode()
    return texts


@pytest.mark.long
def test_a_sweep_shows_and_stores_none(kube, operator, serve):
    with NodeServer(TalkativePrometheus) as prometheus:
        prometheus.passwords = set()
        manifest = with_secrets_everywhere(prometheus.address)
        layout = serve(manifest)
        layout.wait_until_measuring("baseline")
        [job] = layout.pods("bench")
        outputs = {"a Job's log": kube.kubectl("logs", "-f", job["metadata"]["name"]).stdout}
        assert layout.outcome()[0] == "Completed"
    assert prometheus.passwords == {"made-up-prometheus"}

    results = stored_results(kube)
    assert len(results) == 5
    outputs |= results
    edited = merged(manifest, {"spec": {"engine": {"args": ["--admin-api-key", "made-up-anew"]}}})
    outputs |= plans_of(edited, "--cluster", run=kube.relayout)
    for form in ("text", "json"):
        outputs[f"status -o {form}"] = kube.relayout("status", "chat", "-o", form).stdout
    for form in ("text", "markdown", "html", "csv", "json"):
        outputs[f"report -o {form}"] = kube.relayout("report", "chat", "--all", "-o", form).stdout
    outputs["events"] = json.dumps(kube.list("events"))
    outputs["the operator's log"] = operator.log()
    [gateway] = layout.pods("gateway")
    outputs["the gateway's log"] = kube.kubectl("logs", gateway["metadata"]["name"]).stdout
    assert leaks_in(outputs) == {}

    for name in ("status -o json", "events", "the operator's log", "report -o markdown"):
        assert "redacted" in outputs[name], name
    assert "[redacted] has expired" in outputs["report -o json"]
    effects = json.loads(outputs["report -o json"])["decision"]["effects"]
    shown = {effect["setting"]: effect["to"] for effect in effects}
    assert shown["engine.env.NCCL_ALGO"] == "Ring"
    assert shown["engine.env.AWS_SECRET_ACCESS_KEY"] == "[redacted]"
    assert "made-up-flag" in kube.relayout("export", "chat").stdout
