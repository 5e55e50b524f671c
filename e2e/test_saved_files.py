"""How a file was saved makes no difference, for each kind that a person writes."""

import json

import pytest
import yaml

from harness import ROOT, listening, relayout

MANIFEST = (ROOT / "manifests/layout-sweep.yaml").read_text()
COMMAND = (ROOT / "tests/importer/inputs/vllm-serve.txt").read_text()
PROFILE = (ROOT / "tests/importer/inputs/profile.json").read_text()
SUITES = """\
- name: matrix
  rounds: 1
  extraBody: {user: é}
  matrix:
    cases: [{inputTokens: 64, outputTokens: 4, concurrency: 2, requests: 2}]
"""
CONVERSATIONS = """\
{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Café?"}]}
{"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "Because."}]}
"""


def saved_in_other_ways(text):
    windows = text.replace("\n", "\r\n")
    return {
        "byte-order mark": text.encode("utf-8-sig"),
        "CRLF": windows.encode(),
        "UTF-16": windows.encode("utf-16"),
        "UTF-16, big-endian": f"\ufeff{text}".encode("utf-16-be"),
        "blank lines": ("\n" + text.replace("\n", "\n\n")).encode(),
        "no final newline": text.rstrip().encode(),
    }


@pytest.fixture
def read_alike(tmp_path):
    """`read` gives the same for `text` however it is saved or respelt, and not for `changed`."""

    def check(read, text, changed, respelt=None):
        def result_of(content):
            (tmp_path / "input").write_bytes(content)
            return read(tmp_path / "input")

        expected = result_of(text.encode())
        assert result_of(text.replace(*changed).encode()) != expected
        for way, content in saved_in_other_ways(text).items():
            assert result_of(content) == expected, way
        for usual, other in (respelt or {}).items():
            assert usual in text
            assert result_of(text.replace(usual, other).encode()) == expected, other

    return check


@pytest.fixture
def fingerprint_of(tmp_path, monkeypatch):
    """Of the requests that a file of suites sends; `compare` refuses two that differ."""
    monkeypatch.setenv("RELAYOUT_SIM_TTFT", "1ms")
    with listening("sim", "sglang", "--model-path=m", "--host=127.0.0.1", "--port=0") as (_, url):

        def bench(suites):
            result = tmp_path / "result.json"
            relayout("bench", "--url", url, "--suites", suites, "--output", result)
            return json.loads(result.read_text())["cases"][0]["rounds"][0]["fingerprint"]

        yield bench


def test_a_manifest(read_alike):
    def plan(path):
        return relayout("plan", "-f", path, "-o", "json").stdout

    read_alike(plan, MANIFEST, changed=("tp2-dspark", "other"))


def test_utf16_without_a_mark_is_refused(tmp_path):
    (tmp_path / "input").write_bytes(MANIFEST.encode("utf-16-be"))
    refusal = relayout("plan", "-f", tmp_path / "input", status=2).stderr
    assert "UTF-16 without a byte-order mark; save it as UTF-8" in refusal


def test_a_pasted_command(read_alike):
    def imported(path):
        return relayout("import", path, "--engine", "VLLM").stdout

    read_alike(imported, COMMAND, changed=("32768", "4096"))


def test_a_profile(read_alike):
    def imported(path):
        return relayout("import", path, "--model", "org/name", "--engine", "sglang").stdout

    read_alike(imported, PROFILE, changed=("4096", "2048"), respelt={"DSpark": "dspark"})


def test_suites(read_alike, fingerprint_of):
    read_alike(fingerprint_of, SUITES, changed=("é", "e"))


def test_conversations(read_alike, fingerprint_of, tmp_path):
    def replay(path):
        chat = {"users": [1], "warmup": "0s", "window": "200ms", "conversations": str(path)}
        suites = tmp_path / "suites.yaml"
        suites.write_text(yaml.safe_dump([{"name": "chat", "rounds": 1, "chat": chat}]))
        return fingerprint_of(suites)

    respelt = {'"user"': '"User"', '"human"': '"HUMAN"', '": "': '":"'}
    read_alike(replay, CONVERSATIONS, changed=("Café", "Tea"), respelt=respelt)


@pytest.mark.parametrize("name", ["SGLang", "DSpark"])
def test_a_manifest_keeps_the_letter_case_that_kubernetes_wants(name):
    text = MANIFEST.replace(f": {name}", f": {name.lower()}", 1)
    line = text[: text.index(f": {name.lower()}")].count("\n") + 1
    refusal = relayout("plan", "-f", "-", stdin=text, status=2).stderr
    assert f"standard input:{line}: ServingLayout deepseek: spec." in refusal
    assert f"wrong letter case, which Kubernetes refuses; write {name}" in refusal


def test_so_do_suites(fingerprint_of, tmp_path):
    suites = tmp_path / "suites.yaml"
    suites.write_text("- name: checks\n  acceptance: {checks: [knownanswers]}\n")
    with pytest.raises(AssertionError, match=r"suites\.yaml:2: .*letter case.*write KnownAnswers"):
        fingerprint_of(suites)
