"""What a proxy costs, in front of four workers that cost almost nothing."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import OTHER_CPUS, Process, fetch, running, wait_until
from proxies import SHORT_REQUEST, Mode, proxy

Figures = dict[str, float]


@dataclass(frozen=True)
class Setup:
    binary: Path
    rig: Path
    seconds: int


@contextmanager
def stand_in_workers(setup: Setup, step_ms: int = 50) -> Iterator[list[str]]:
    command = [str(setup.rig), "workers", "4", str(step_ms)]
    with running(command, OTHER_CPUS, prints_ports=True) as workers:
        yield workers.printed_urls()


def stream_through(setup: Setup, name: str, streams: int, step_ms: int) -> Figures:
    with (
        stand_in_workers(setup, step_ms) as workers,
        proxy(name, setup.binary, workers) as (process, url),
        running([setup.rig, "streams", url, str(streams)], OTHER_CPUS, prints_ports=True) as load,
    ):
        [counts] = load.printed_urls()
        wait_until(lambda: json.loads(fetch(counts))["open"] == streams, f"{streams} streams")
        time.sleep(0.5)
        before, cpu_before = json.loads(fetch(counts)), process.cpu_seconds()
        time.sleep(setup.seconds)
        after, cpu = json.loads(fetch(counts)), process.cpu_seconds() - cpu_before
        if after["ended"]:
            raise RuntimeError(f"{name} ended {after['ended']} of {streams} streams")
        events = after["events"] - before["events"]
        return {
            "cpuMicrosecondsPerEvent": cpu / events * 1e6,
            "eventsPerSecond": events / setup.seconds,
            "peakMiB": process.peak_mebibytes(),
        }


def token_streams(setup: Setup, name: str) -> Figures:
    return stream_through(setup, name, streams=1000, step_ms=50)


def open_streams(setup: Setup, name: str) -> Figures:
    return stream_through(setup, name, streams=8000, step_ms=1000)


def run_wrk(process: Process, url: str, bodies: str, connections: int, seconds: int) -> Figures:
    script = Path(__file__).with_name("post.lua")
    command = ["taskset", "--cpu-list", ",".join(map(str, OTHER_CPUS)), "wrk", "--threads=1"]
    command += [f"--connections={connections}", f"--duration={seconds}", "--timeout=30"]
    cpu_before = process.cpu_seconds()
    output = subprocess.check_output([*command, f"--script={script}", url, "--", bodies], text=True)
    cpu, totals = process.cpu_seconds() - cpu_before, json.loads(output.splitlines()[-1])
    if totals["failed"]:
        raise RuntimeError(f"requests failed:\n{output}")
    return {
        "requestsPerSecond": totals["requests"] / totals["seconds"],
        "requestsPerCpuSecond": totals["requests"] / cpu,
    }


def post_through(
    setup: Setup, name: str, bodies: list[str], connections: int, mode: Mode
) -> Figures:
    with (
        tempfile.NamedTemporaryFile("w") as file,
        stand_in_workers(setup) as workers,
        proxy(name, setup.binary, workers, mode) as (process, url),
    ):
        print(*bodies, sep="\n", file=file, flush=True)
        run_wrk(process, url, file.name, connections, seconds=1)  # warms up
        return run_wrk(process, url, file.name, connections, setup.seconds)


def short_requests(setup: Setup, name: str) -> Figures:
    return post_through(setup, name, [SHORT_REQUEST], connections=64, mode="plain")


def long_conversations(setup: Setup, name: str) -> Figures:
    """Sixteen users take four turns each, about a document of their own."""
    generator = random.Random(1)
    words = ["the", "whale", "of", "ship", "and", "sea,", "“captain”", "a", "naïve", "harpoon"]

    def prose(size: int) -> str:
        return "\n".join(" ".join(generator.choices(words, k=13)) for _ in range(size // 75))

    chats = [[{"role": "user", "content": prose(400_000)}] for _ in range(16)]
    bodies = []
    for _ in range(4):
        for chat in chats:
            bodies.append(json.dumps({"model": "m", "messages": chat}, ensure_ascii=False))
            chat.append({"role": "assistant", "content": prose(2000)})
            chat.append({"role": "user", "content": prose(150)})
    return post_through(setup, name, bodies, connections=8, mode="by_content")
