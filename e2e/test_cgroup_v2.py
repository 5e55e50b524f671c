"""scripts/cluster on cgroup v2, in a virtual machine, whatever this machine has."""

import json
import platform
import shlex

import pytest

from harness.guest import booted

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest is an x86-64 machine"),
]

PROGRAM = """
until nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null; do sleep 1; done
until nc -w 5 $KUBERNETES_SERVICE_HOST 443 -e /busybox true; do sleep 1; done
cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max
"""
CONTAINER = {
    "name": "main",
    "image": "localhost/pause:dev",
    "command": ["/busybox", "sh", "-c", f"({PROGRAM}) 2>/dev/null"],
    "resources": {"limits": {"memory": "64Mi", "cpu": "500m", "nvidia.com/gpu": "1"}},
}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "once"},
    "spec": {"containers": [CONTAINER], "restartPolicy": "Never"},
}
KUBECTL = "scripts/cluster run kubectl"


@pytest.mark.parametrize(
    "kernel_arguments",
    [
        pytest.param("systemd.run=/guest-shell", id="systemd"),
        pytest.param("init=/guest-shell", id="no-systemd"),
        pytest.param("init=/guest-shell -- container", id="container"),
    ],
)
def test_a_pod_runs_within_its_limits_and_down_leaves_no_cgroup(kernel_arguments):
    with booted(kernel_arguments) as guest:
        assert guest.run("stat -fc %T /sys/fs/cgroup") == "cgroup2fs"
        guest.run("scripts/cluster up || ! sudo tail -n 20 /var/tmp/relayout-*/log/*")
        guest.run(f"{KUBECTL} create -f - <<<{shlex.quote(json.dumps(POD))}")
        finished = "--for=jsonpath={.status.phase}=Succeeded --timeout=2m"
        guest.run(f"{KUBECTL} wait pod/once {finished} || ! {KUBECTL} describe pod/once")
        assert guest.run(f"{KUBECTL} logs once").splitlines() == [str(64 << 20), "50000 100000"]

        ours = "find /sys/fs/cgroup -name 'relayout-*' -o -name 'run-*.scope'"
        assert guest.run(ours)
        guest.run("scripts/cluster down")
        guest.run(f'timeout 60 sh -c "while {ours} | grep .; do sleep 1; done"')
