"""The local cluster and the images, which all other tests stand on."""

import socket
import subprocess

import pytest

from harness import ROOT, SIMULATOR_IMAGE, is_ready, relayout, run, wait_until
from harness.cluster import CTR


def output_of(kube, image, *command):
    """Runs one command in a Pod with a read-only root."""
    security = {"readOnlyRootFilesystem": True, "runAsNonRoot": True}
    container = {"name": "main", "image": image, "command": command, "securityContext": security}
    return kube.run_once(container)


def test_the_image_runs_without_root_on_a_read_only_file_system(kube):
    version = output_of(kube, "localhost/relayout:dev", "kubectl-relayout", "--version")
    assert version == relayout("--version").stdout


def test_the_simulator_image_has_the_hub_client(kube):
    program = "import ssl; from huggingface_hub import snapshot_download as f; print(f.__name__)"
    assert output_of(kube, SIMULATOR_IMAGE, "python3", "-c", program) == "snapshot_download\n"


def test_a_pod_gets_the_gpu_that_it_names(kube, named_gpus):
    selector = {"expression": f"device.attributes['gpu.nvidia.com'].uuid == '{named_gpus[5]}'"}
    request = {"deviceClassName": "gpu.nvidia.com", "selectors": [{"cel": selector}]}
    claim = {"devices": {"requests": [{"name": "gpus", "exactly": request}]}}
    container = {"name": "main", "image": SIMULATOR_IMAGE, "command": ["sleep", "1000"]}
    pod = {
        "resourceClaims": [{"name": "gpus", "resourceClaimName": "one"}],
        "containers": [container | {"resources": {"claims": [{"name": "gpus"}]}}],
        "terminationGracePeriodSeconds": 1,
    }
    named = {"metadata": {"name": "one"}}
    kube.apply(
        {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", **named, "spec": claim},
        {"apiVersion": "v1", "kind": "Pod", **named, "spec": pod},
    )
    wait_until(lambda: is_ready(kube.get("pods", "one")), "the Pod")
    allocation = kube.get("resourceclaims", "one")["status"]["allocation"]
    assert [result["device"] for result in allocation["devices"]["results"]] == ["gpu-5"]


def echo_server(kube, node):
    """A Pod on that node, and its Service. It says its name, then repeats what it hears."""
    server = ["/busybox", "nc", "-ll", "-p", "8000", "-e", "/busybox", "sh", "-c", "hostname; cat"]
    container = {
        "name": "main",
        "image": "localhost/pause:dev",
        "command": server,
        "resources": {"limits": {kube.gpu: "8"}},
    }
    named = {"apiVersion": "v1", "metadata": {"name": node, "labels": {"on": node}}}
    pod = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 1}
    kube.apply(
        named | {"kind": "Pod", "spec": pod},
        named | {"kind": "Service", "spec": {"selector": {"on": node}, "ports": [{"port": 8000}]}},
    )
    wait_until(lambda: is_ready(kube.get("pods", node)), "the Pod")
    return kube.get("pods", node)


def reaches(kube, client, address, server):
    command = ["/busybox", "sh", "-c", f"sleep 1 | nc -w 2 {address} 8000"]
    return kube.kubectl("exec", client, "--", *command, status=None).stdout == f"{server}\n"


@pytest.mark.long
def test_pods_reach_each_other_across_nodes_by_address_and_by_service(two_nodes):
    kube = two_nodes
    kube.advertise_gpus(8, "node1")
    pods = {node: echo_server(kube, node) for node in kube.cluster.nodes}

    def meet(client, server):
        assert reaches(kube, client, pods[server]["status"]["podIP"], server)
        name = f"{server}.{kube.namespace}.svc.cluster.local"
        wait_until(lambda: reaches(kube, client, name, server), f"{client} to reach {name}")

    for client in pods:
        for server in pods:
            meet(client, server)
        images = kube.cluster.inside(*CTR, "images", "list", "--quiet", node=client)
        assert SIMULATOR_IMAGE in images.stdout.split()


@pytest.mark.long
def test_a_node_loses_power_in_silence_and_comes_back_with_its_pods(two_nodes):
    kube = two_nodes
    lost, _ = echo_server(kube, "node2"), echo_server(kube, "node3")
    with socket.create_connection((lost["status"]["podIP"], 8000), timeout=60) as connection:
        assert connection.recv(100) == b"node2\n"
        kube.lose_node("node2")
        connection.setblocking(False)
        with pytest.raises(BlockingIOError):
            connection.recv(100)
    wait_until(lambda: not is_ready(kube.get("pods", "node2")), "the Pod to be marked")
    refusal = kube.cluster.control("load", kube.cluster.folder / "pause.tar", status=1)
    assert "node2 is stopped" in refusal.stderr

    kube.cluster.start_node("node2")
    name = f"node2.{kube.namespace}.svc.cluster.local"
    wait_until(lambda: reaches(kube, "node3", name, "node2"), "the Pod to serve again")
    [container] = kube.get("pods", "node2")["status"]["containerStatuses"]
    assert container["restartCount"] == 1


def test_a_node_that_cannot_be_had_is_refused(cluster):
    assert "--nodes 1; run" in cluster.control("up", "--nodes", "2", status=1).stderr
    assert "control plane" in cluster.control("node", "stop", "node1", status=1).stderr
    assert "there is no node2" in cluster.control("node", "stop", "node2", status=1).stderr
    cluster.control("up", "--nodes", "9", status=2)


def test_up_leaves_a_running_cluster_alone(cluster):
    before = (cluster.folder / "pid").read_text()
    cluster.control("up")
    assert (cluster.folder / "pid").read_text() == before


def test_down_clears_the_state_left_by_a_reboot_and_spares_the_stranger_with_its_id(bare_cluster):
    (bare_cluster.folder / "log").mkdir(parents=True)
    for name in (".relayout-cluster", "ready", "log/cluster"):
        (bare_cluster.folder / name).touch()
    with subprocess.Popen(["sh", "-c", "cat; exit $?"], stdin=subprocess.PIPE) as stranger:
        (bare_cluster.folder / "pid").write_text(str(stranger.pid))
        bare_cluster.control("status", status=1)
        bare_cluster.down()
    assert stranger.returncode == 0
    assert not bare_cluster.folder.exists()


def test_a_folder_of_other_files_is_never_removed(tmp_path):
    (tmp_path / "thesis").write_text("precious")
    for command in ("up", "down"):
        environment = {"RELAYOUT_CLUSTER_DIR": str(tmp_path)}
        refusal = run(ROOT / "scripts/cluster", command, env=environment, status=1)
        assert "holds other files" in refusal.stderr
    assert (tmp_path / "thesis").read_text() == "precious"
