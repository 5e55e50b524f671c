"""An operator outside the cluster, where a test can send it signals and choose its credentials."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.request import urlopen

from harness.commands import BINARY
from harness.kube import API_SERVER, Kube
from harness.waiting import wait_until


def kubeconfig_for(kube: Kube, token_file: Path, address: str = API_SERVER) -> Path:
    ca = str(kube.cluster.folder / "ca.crt")
    server = {"server": f"https://{address}", "certificate-authority": ca}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"tokenFile": str(token_file)}}],
    }
    path = token_file.with_name("kubeconfig")
    path.write_text(json.dumps(config))
    return path


class Replica:
    def __init__(self, kube: Kube, name: str, folder: Path, *flags: str | Path) -> None:
        self.log = folder / f"{name}.log"
        command = [str(BINARY), "operator", "--image=localhost/relayout:dev"]
        command += ["--listen=127.0.0.1:0", "--watch-namespace", kube.namespace, *map(str, flags)]
        pod = {"POD_NAME": name, "POD_NAMESPACE": kube.namespace}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | pod, stderr=log)

    def logged(self, pattern: str) -> re.Match[str]:
        return wait_until(lambda: re.search(pattern, self.log.read_text()), pattern)

    def page(self, path: str) -> str:
        with urlopen(f"http://127.0.0.1:{self.logged(r'on port ([0-9]+)')[1]}{path}") as response:
            return str(response.read().decode())
