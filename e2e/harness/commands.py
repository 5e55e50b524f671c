"""Running programs."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("RELAYOUT_TOOLS") or Path.home() / ".cache/relayout")
BINARY = Path(os.environ.get("RELAYOUT_BINARY") or ROOT / "build/relayout").resolve()

Result = subprocess.CompletedProcess[str]


def run(
    *command: str | Path,
    stdin: str = "",
    status: int | None = 0,
    env: dict[str, str] | None = None,
    cwd: Path = ROOT,
) -> Result:
    """Fails unless the command exits with `status`; None accepts any."""
    __tracebackhide__ = True
    words = [str(word) for word in command]
    environment = os.environ | (env or {})
    result = subprocess.run(
        words, input=stdin, env=environment, cwd=cwd, capture_output=True, text=True, check=False
    )
    if status is not None and result.returncode != status:
        raise AssertionError(
            f"{shlex.join(words)} exited with {result.returncode}, not {status}:\n"
            f"{result.stdout}{result.stderr}"
        )
    return result


def relayout(*arguments: str | Path, stdin: str = "", status: int | None = 0) -> Result:
    __tracebackhide__ = True
    return run(BINARY, *arguments, stdin=stdin, status=status)


@contextmanager
def listening(
    *arguments: str, env: dict[str, str] | None = None
) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Runs a server of relayout's. Yields it, and the URL of the first address that it logs."""
    command = [str(BINARY), *arguments]
    environment = os.environ | (env or {})
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        try:
            assert process.stdout
            found = (re.search(rb"127\.0\.0\.1:[1-9]\d*", line) for line in process.stdout)
            yield process, f"http://{next(filter(None, found))[0].decode()}"
        finally:
            process.kill()
