"""A throwaway virtual machine with the distribution's own kernel, this checkout's scripts and the
cluster's programs. It has no network card and shares no folder."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.commands import ROOT, TOOLS, run

KERNEL_ARGUMENTS = "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off"
END = "-- exit status "


class Guest:
    def __init__(self, commands: IO[str], output: IO[str]) -> None:
        self._commands = commands
        self._output = output

    def run(self, command: str, status: int = 0) -> str:
        """The output of a shell command, which an ordinary user with sudo runs in the checkout."""
        __tracebackhide__ = True
        line = f"bash -c {shlex.quote(command)} </dev/null; echo '{END}'$?"
        print(line, file=self._commands, flush=True)
        output = ""
        for line in self._output:
            text, ended, code = line.partition(END)
            output += text
            if ended:
                assert int(code) == status, f"{command} exited with {int(code)}:\n{output}"
                return output.strip()
        raise AssertionError(f"the guest stopped during {command}:\n{output}")


def processor() -> list[str]:
    # Some virtual machines have a /dev/kvm without the hardware, which runs only special kernels.
    if Path("/dev/kvm").exists() and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return ["-accel", "kvm"]
    # The guest's clock counts instructions, so nothing times out however slow the emulation is.
    return ["-accel", "tcg", "-icount", "shift=0"]


def gather_files(files: Path) -> None:
    files.mkdir()
    run("tar", "-C", files, "-xf", TOOLS / "guest.tar")
    shutil.copy(Path(__file__).with_name("guest-shell"), files)
    shutil.copytree(ROOT / "scripts", files / "opt/relayout/scripts")
    for programs in ("kubernetes/bin", "debian"):
        shutil.copytree(TOOLS / programs, files / "opt/tools" / programs, symlinks=True)


@contextmanager
def booted(kernel_arguments: str) -> Iterator[Guest]:
    """The arguments must start /guest-shell. The console goes to the test's output."""
    with tempfile.TemporaryDirectory(prefix="relayout-guest-", dir="/var/tmp") as folder:
        files, disk = Path(folder, "files"), Path(folder, "disk")
        gather_files(files)
        run("mkfs.ext4", "-d", files, disk, "4G")
        command = [
            *("qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none"),
            *("-machine", "q35", "-m", "3G"),
            *processor(),
            *("-kernel", str(next(files.glob("boot/vmlinuz-*")))),
            *("-initrd", str(next(files.glob("boot/initrd.img-*")))),
            *("-append", f"{KERNEL_ARGUMENTS} {kernel_arguments}"),
            *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
            *("-chardev", "file,id=console,path=/dev/stderr,append=on"),
            *("-serial", "chardev:console", "-serial", "stdio"),
        ]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as qemu:
            assert qemu.stdin and qemu.stdout
            try:
                assert qemu.stdout.readline() == "ready\n", "the guest did not boot"
                yield Guest(qemu.stdin, qemu.stdout)
            finally:
                qemu.kill()
