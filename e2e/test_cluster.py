"""The local cluster and the images, which all other tests stand on."""

import subprocess

from harness import ROOT, SIMULATOR_IMAGE, is_ready, relayout, run, wait_until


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
