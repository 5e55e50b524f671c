"""The other ways to install relayout, and the demo. Each takes a cluster of its own."""

import json
import re
from pathlib import Path

import pytest

from harness import BINARY, ROOT, Kube, Layout, Operator, chat_suite, run, small_layout
from harness.cluster import wait_for_crd

SWEEP = {
    "candidates": [{"name": "tp2", "layout": {"tensorParallel": 2}}],
    "suites": [chat_suite(rounds=1)],
}


def test_the_plain_manifests_install_a_working_operator(bare_kube):
    run("kubectl", "apply", "--server-side", "-f", "manifests/install")
    wait_for_crd()
    Layout.apply(bare_kube, small_layout()).wait_for("Ready")


def from_the_deb(folder):
    run("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-G", "DEB", "-B", folder)
    [package] = folder.glob("relayout_*.deb")
    assert "libssl3" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root/usr"


def from_the_tarball(folder):
    run("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-G", "TGZ", "-B", folder)
    [package] = folder.glob("relayout-*.tar.gz")
    run("tar", "-xf", package, cwd=folder)
    return Path(str(package).removesuffix(".tar.gz"))


def from_a_clone(folder):
    run("git", "-c", "safe.directory=*", "clone", ROOT.as_uri(), folder / "clone")
    run("make", "build", cwd=folder / "clone")
    run("cmake", "--install", "build", "--prefix", folder / "prefix", cwd=folder / "clone")
    return folder / "prefix"


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@pytest.fixture(params=[from_the_deb, from_the_tarball, from_a_clone])
def prefix(request, tmp_path):
    return request.param(tmp_path)


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_an_installed_binary_and_chart_run_a_sweep(prefix, bare_kube, monkeypatch):
    assert files_in(prefix / "share/relayout/helm") == files_in(ROOT / "helm")
    assert [path for path in (prefix / "share").rglob("*") if path.is_symlink()] == []
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
    bare_kube.cluster.up(prefix / "bin/relayout")
    Operator(bare_kube).install(chart=prefix / "share/relayout/helm")
    layout = Layout.apply(bare_kube, small_layout(sweep=SWEEP))
    layout.wait_for("Benchmarked", reason="Completed", timeout=600)
    report = run(
        "kubectl", "relayout", "report", layout.name, "-n", bare_kube.namespace, cwd=prefix
    )
    assert "tp2" in report.stdout


def curl_line(output):
    [line] = re.findall(r"^ *(curl .*)$", output, re.MULTILINE)
    return line


@pytest.mark.long
def test_the_demo_promotes_the_winner_twice_over_and_its_curl_line_works(bare_cluster):
    environment = {"RELAYOUT_CLUSTER_DIR": str(bare_cluster.folder), "RELAYOUT_BINARY": str(BINARY)}
    for _ in range(2):
        output = run("scripts/demo", "up", env=environment).stdout
        assert re.fullmatch("tp2-dspark .* winner", output.splitlines()[-1])
        answer = json.loads(run("sh", "-c", curl_line(output)).stdout)
        assert answer["choices"][0]["message"]["content"]
    with bare_cluster.joined():
        assert (
            Layout(Kube(bare_cluster, "default"), "demo").status["sweep"]["winner"] == "tp2-dspark"
        )
    run("scripts/demo", "down", env=environment)
    assert not bare_cluster.folder.exists()
    run("sh", "-c", curl_line(output), status=7)  # nothing listens


def inventory():
    kinds = "namespaces,customresourcedefinitions,clusterroles,clusterrolebindings"
    node = json.loads(run("kubectl", "get", "node", "node1", "-o", "json").stdout)
    names = run("kubectl", "get", kinds, "-o", "name").stdout.split()
    return names, node["metadata"]["labels"], node["status"]["capacity"]


@pytest.mark.long
def test_the_demo_on_a_named_context_leaves_no_trace(bare_kube):
    before = inventory()
    output = run("make", "demo", "CONTEXT=relayout", "PREBUILT=1").stdout
    assert "tp2-dspark" in output
    demo = Layout(Kube(bare_kube.cluster, "relayout-demo"), "demo")
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in demo.workers()]
    assert [limit["relayout.dev/pretend-gpu"] for limit in limits] == ["2"] * 4
    run("make", "demo-down", "CONTEXT=relayout", "PREBUILT=1")
    assert inventory() == before


def test_the_demo_keeps_out_of_a_cluster_that_has_relayout(kube):
    refusal = run("scripts/demo", "up", "--context", "relayout", "--prebuilt", status=1)
    assert "installed in" in refusal.stderr
    run("scripts/demo", "down", "--context", "relayout", "--prebuilt")
    kube.kubectl("get", "crd/servinglayouts.relayout.dev")
