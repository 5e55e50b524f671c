"""Gathers the reports of a binary that is built with ASan and UBSan, from every process that runs
it. Otherwise a Pod that dies of one would restart, and take its log with it."""

import json
import mmap
import os
import re
import shutil
from pathlib import Path

from harness.commands import BINARY, run


def is_sanitized(binary: Path) -> bool:
    if not binary.exists():
        return False
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(b"__asan_init") >= 0


SANITIZED = is_sanitized(BINARY)
# Keeps its cluster and its images apart from those of an ordinary binary.
SUFFIX = "-sanitized" if SANITIZED else ""


class Reports:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._container_spec = folder / "container.json"

    def start(self) -> None:
        """Applies to the processes and the clusters that start from now on."""
        options = {
            # The default quarantine, 256 MB, would not fit in the memory limits of Pods.
            "ASAN_OPTIONS": f"log_path={self.folder}/report:symbolize=0:quarantine_size_mb=16",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o1777)
        for stale in self.files():
            stale.unlink()
        spec = json.loads(run("ctr", "oci", "spec").stdout)
        del spec["process"]["rlimits"]  # as containerd does when it is given no spec
        spec["process"]["env"] = [f"{name}={value}" for name, value in options.items()]
        mount = {"destination": str(self.folder), "source": str(self.folder), "options": ["bind"]}
        spec["mounts"].append(mount)
        self._container_spec.write_text(json.dumps(spec))
        os.environ.update(options, RELAYOUT_CLUSTER_CONTAINER_SPEC=str(self._container_spec))

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("report.*"))

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def symbolized(report: Path) -> str:
    """The images' binary is stripped, so its frames are looked up in the original."""

    def place(frame: re.Match[str]) -> str:
        return run("addr2line", "-Cfp", "-e", BINARY, frame[1]).stdout.strip()

    return re.sub(r"\(\S*/relayout\+(0x\w+)\).*", place, report.read_text(errors="replace"))
