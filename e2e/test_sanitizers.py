"""That a run with a sanitized binary would learn of a report, wherever it is made."""

import subprocess

import pytest

from harness import BINARY, SIMULATOR_IMAGE
from harness.sanitizers import SANITIZED, symbolized

pytestmark = pytest.mark.skipif(not SANITIZED, reason="for `scripts/sanitize e2e`")


def crash(binary, mark):
    """A server is sent SIGSEGV once it has spoken. The mark tells its report from a real one."""
    server = f"{binary} sim vllm serve sim --host=127.0.0.1 --port=0"
    marked = f"ASAN_OPTIONS=$ASAN_OPTIONS:log_suffix=.{mark}"
    # Not $$, which Kubernetes turns into $.
    first = f"sh -c 'echo ${{$}}; {marked} exec {server}' 2>&1"
    return ["sh", "-c", first + " | { read pid; read line; kill -SEGV $pid; cat; }"]


def take(reports, mark):
    [report] = [file for file in reports.files() if file.suffix == f".{mark}"]
    text = symbolized(report)
    report.unlink()
    return text


def test_a_report_on_this_machine_is_gathered(reports):
    subprocess.run(crash(BINARY, "host"), check=True)
    assert "AddressSanitizer: SEGV" in take(reports, "host")


def test_a_report_outlives_its_pod_and_names_our_source(kube, reports):
    container = {
        "name": "main",
        "image": SIMULATOR_IMAGE,
        "command": crash("relayout", "pod"),
        "securityContext": {"readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}},
    }
    kube.run_once(container)
    kube.kubectl("delete", "pod", "once")
    report = take(reports, "pod")
    assert "AddressSanitizer: SEGV" in report
    assert "operator/cli/" in report
