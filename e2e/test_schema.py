"""The API server and `relayout plan` agree about what a ServingLayout may be, and its defaults."""

import json
import re

import pytest
import yaml

from harness import ROOT, merged, relayout, run

TABLE = yaml.safe_load((ROOT / "tests/api/bad_specs.yaml").read_text())
CRD = yaml.safe_load((ROOT / "crds/servinglayouts.yaml").read_text())
EXAMPLES = sorted((ROOT / "manifests").glob("*.yaml"))


def bad_layout(row):
    layout = merged(TABLE["base"], {key: row[key] for key in ("metadata", "spec") if key in row})
    if "sweep" in row:
        layout["spec"] = layout["spec"] | {"sweep": TABLE["baseSweep"] | row["sweep"]}
    return json.dumps(layout)


def rules_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("x-kubernetes-validations", [])
        schema = list(schema.values())
    if isinstance(schema, list):
        for child in schema:
            yield from rules_in(child)


def test_the_server_refuses_what_the_table_says_it_can(kube):
    disagreements = []
    for row in TABLE["cases"]:
        dry_run = ("create", "--dry-run=server", "-f", "-")
        answer = kube.kubectl(*dry_run, stdin=bad_layout(row), status=None)
        refused = answer.returncode != 0
        if refused != ("server" in row) or row.get("server", "") not in answer.stderr:
            disagreements.append(f"{row['why']}: {answer.stdout}{answer.stderr}")
    assert not disagreements, "\n".join(disagreements)


def test_every_rule_of_the_crd_has_a_row():
    refusals = [row.get("server", "") for row in TABLE["cases"]]
    rules = list(rules_in(CRD))
    assert rules
    for rule in rules:
        message = rule.get("message") or rule["messageExpression"].split("'")[1]
        pattern = re.escape(message).replace("%d", r"\d+").replace("%s", ".*")
        assert any(re.fullmatch(pattern, refusal) for refusal in refusals), rule


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_gets_the_same_defaults_offline(kube, example):
    answer = kube.kubectl("apply", "--dry-run=server", "-o", "json", "-f", example)
    (planned,) = json.loads(relayout("plan", "-f", example, "-o", "json").stdout)["layouts"]
    assert planned["spec"] == json.loads(answer.stdout)["spec"]


def test_a_new_layout_is_not_taken_for_current(kube):
    kube.apply(TABLE["base"])
    assert kube.get("servinglayouts", "good")["status"] == {"observedGeneration": -1}


def test_a_null_in_extra_body_is_stored(kube):
    suite = {"name": "a", "extraBody": {"ignore_eos": None}, "prefixCache": {}}
    layout = json.dumps(merged(TABLE["base"], {"spec": {"sweep": {"suites": [suite]}}}))
    apply = ("apply", "--dry-run=server", "-o", "json", "-f", "-")
    stored = json.loads(kube.kubectl(*apply, "--server-side", stdin=layout).stdout)
    assert stored["spec"]["sweep"]["suites"][0]["extraBody"] == suite["extraBody"]


def test_kubectl_explains_a_field(kube):
    answer = kube.kubectl("explain", "slay.spec.sweep.candidates.layout.replicas")
    assert "The number of workers" in answer.stdout


def test_the_field_reference_is_current():
    run(ROOT / "scripts/field-reference", "--check")
