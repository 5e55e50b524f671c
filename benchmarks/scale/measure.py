#!/usr/bin/env python3
"""Measures the operator with many layouts on a real API server. Exits 1 if a target is missed."""

import argparse
import bisect
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from api_client import DEPLOYMENTS, LAYOUTS, PODS, Api, Json
from stand_in import COMPONENT_LABEL, LAYOUT_LABEL, WINNER, StandIn
from testbed import ROOT, Cluster, Operator, own_cluster, running_operator
from verdicts import Empty, Loaded, Restart, print_table

WORKERS = 4
SPEC = {
    "model": {"source": "/models/chat", "servedName": "chat"},
    "engine": {"type": "SGLang", "image": "localhost/sglang:none"},
    "layout": {"replicas": WORKERS, "tensorParallel": 2},
}
SWEEP = {
    "candidates": [
        {"name": WINNER, "layout": {"tensorParallel": 4}},
        {"name": "whole", "layout": {"tensorParallel": 8}},
    ],
    "suites": [
        {"name": "chat", "chat": {"users": [8], "window": "1m", "documents": [{"tokens": 1024}]}}
    ],
    "promotion": "Automatic",
}


def layout_of(name: str, **more: Json) -> Json:
    kind = {"apiVersion": "relayout.dev/v1alpha1", "kind": "ServingLayout"}
    return {**kind, "metadata": {"name": name}, "spec": {**SPEC, **more}}


def say(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)


def percentile(values: list[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


@dataclass
class Run:
    cluster: Cluster
    api: Api
    operator: Operator
    stand_in: StandIn
    layouts: int = 0

    def next_name(self) -> str:
        self.layouts += 1
        return f"chat-{self.layouts:04}"

    def add_unrelated_pods(self, count: int) -> Empty:
        def add(index: int) -> None:
            spec = {"containers": [{"name": "other", "image": "localhost/other:none"}]}
            self.api.call("POST", PODS, {"metadata": {"name": f"other-{index}"}, "spec": spec})

        self.operator.wait_until_idle()
        idle = self.operator.mebibytes("VmRSS")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add, range(count)))
        self.operator.wait_until_idle()
        return Empty(
            idle_mib=idle,
            unrelated_pods=count,
            unrelated_mib=self.operator.mebibytes("VmRSS") - idle,
            unrelated_cached=self.operator.metric("cached_objects"),
        )

    def fill(self, loaded: Loaded) -> None:
        """Applies layouts as fast as the server takes them, and waits until all are Ready."""
        added = loaded.size - self.layouts
        cpu, requests = self.operator.cpu_seconds(), self.operator.metric("api_requests_total")
        server_cpu, started = self.cluster.server_cpu_seconds(), time.monotonic()
        for _ in range(added):
            self.api.call("POST", LAYOUTS, layout_of(self.next_name()))
        self.stand_in.wait_until(
            lambda: len(self.stand_in.ready) == self.layouts, "all to be Ready", 120 + 3 * added
        )
        loaded.ms_each = (time.monotonic() - started) * 1000 / added
        self.operator.wait_until_idle()
        loaded.cpu_ms_each = (self.operator.cpu_seconds() - cpu) * 1000 / added
        loaded.server_ms_each = (self.cluster.server_cpu_seconds() - server_cpu) * 1000 / added
        loaded.requests_each = (self.operator.metric("api_requests_total") - requests) / added

    def time_to_pods(self, name: str, path: str, item: Json) -> float:
        """In ms, from sending the object until a watch has shown its last worker."""
        time.sleep(0.1)  # for the last writes of the one before
        self.stand_in.may_start_pods.clear()
        try:
            started = time.time()
            self.api.call("POST", path, item)
            seen = self.stand_in.workers_seen[name]
            self.stand_in.wait_until(lambda: len(seen) == WORKERS, f"the Pods of {name}")
            return (seen[-1] - started) * 1000
        finally:
            self.stand_in.may_start_pods.set()

    def time_layout(self) -> float:
        name = self.next_name()
        took = self.time_to_pods(name, LAYOUTS, layout_of(name))
        self.stand_in.wait_until(lambda: name in self.stand_in.ready, f"{name} to be Ready")
        return took

    def time_deployment(self, pod_spec: Json) -> float:
        name = f"peer-{self.layouts:04}"
        labels = {LAYOUT_LABEL: name, COMPONENT_LABEL: "worker"}
        template = {"metadata": {"labels": labels}, "spec": pod_spec}
        spec = {"replicas": WORKERS, "selector": {"matchLabels": labels}, "template": template}
        took = self.time_to_pods(name, DEPLOYMENTS, {"metadata": {"name": name}, "spec": spec})

        def is_ready() -> bool:
            status = self.api.call("GET", f"{DEPLOYMENTS}/{name}")["status"]
            return bool(status.get("availableReplicas") == WORKERS)

        self.stand_in.wait_until(is_ready, f"{name} to be available")
        return took

    def compare_with_deployments(self, loaded: Loaded, count: int) -> None:
        """They take turns, so that a slow spell of the machine is shared."""
        a_worker = f"{PODS}?limit=1&labelSelector={COMPONENT_LABEL}%3Dworker"
        pod_spec = self.api.call("GET", a_worker)["items"][0]["spec"]
        pairs = [(self.time_layout(), self.time_deployment(pod_spec)) for _ in range(count)]
        ours, theirs = map(list, zip(*pairs, strict=True))
        loaded.apply_p50_ms, loaded.apply_p95_ms = percentile(ours, 50), percentile(ours, 95)
        loaded.peer_p50_ms, loaded.peer_p95_ms = percentile(theirs, 50), percentile(theirs, 95)

    def sweep(self, loaded: Loaded) -> None:
        """A delay runs from the last thing that the cluster did to each write of the operator's."""
        name = self.stand_in.swept = self.next_name()
        started = time.time()
        self.api.call("POST", LAYOUTS, layout_of(name, sweep=SWEEP))
        self.stand_in.wait_until(lambda: name in self.stand_in.promoted, f"{name} to promote")
        loaded.sweep_seconds = time.time() - started
        self.operator.wait_until_idle()
        causes = sorted([started, *self.stand_in.writes])
        loaded.longest_delay_ms = 1000 * max(
            write.ended - causes[bisect.bisect(causes, write.ended) - 1]
            for write in self.cluster.operator_writes(since=started)
        )

    def rest(self, loaded: Loaded, seconds: float) -> None:
        started, cpu = time.time(), self.operator.cpu_seconds()
        reads = self.operator.reads()
        time.sleep(seconds)
        loaded.reads_at_rest = self.operator.reads() - reads
        loaded.cpu_percent_at_rest = (self.operator.cpu_seconds() - cpu) * 100 / seconds
        loaded.writes_at_rest = len(self.cluster.operator_writes(since=started))


def restart(cluster: Cluster, binary: Path, layouts: int) -> Restart:
    started = time.time()
    with running_operator(cluster, binary) as operator:
        operator.wait_for_passes(layouts)
        seconds = time.time() - started
        operator.wait_until_idle()
        return Restart(seconds, operator.mebibytes("VmHWM"), len(cluster.operator_writes(started)))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--layouts", type=int, nargs=2, default=[100, 1000], metavar=("FEW", "MANY")
    )
    parser.add_argument("--unrelated-pods", type=int, default=5000)
    parser.add_argument("--applies", type=int, default=40, help="that are timed, at each size")
    parser.add_argument("--rest-seconds", type=int, default=65, help="with MANY; a fifth with FEW")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/relayout")
    options = parser.parse_args()
    few, many = options.layouts
    if min(few, options.applies, options.rest_seconds) < 1 or many <= few + options.applies + 1:
        parser.error("counts must be positive, and MANY above FEW + --applies + 1")
    if not options.binary.exists():
        parser.error(f"{options.binary} is missing; run make build")
    if os.geteuid() != 0:
        parser.error("it needs root, to enter the cluster's network")
    return options


def main() -> int:
    options = parse_options()
    binary, sizes = options.binary.resolve(), [Loaded(size) for size in options.layouts]
    say("starting a cluster")
    with own_cluster() as cluster:
        with running_operator(cluster, binary) as operator:
            run = Run(cluster, cluster.admin(), operator, StandIn(cluster.admin()))
            say(f"adding {options.unrelated_pods:,} unrelated Pods")
            empty = run.add_unrelated_pods(options.unrelated_pods)
            for loaded in sizes:
                say(f"filling up to {loaded.size:,} layouts")
                run.fill(loaded)
                say("timing single applies, and a sweep")
                run.compare_with_deployments(loaded, options.applies)
                run.sweep(loaded)
                say("resting")
                run.rest(loaded, options.rest_seconds * (1 if loaded is sizes[-1] else 0.2))
                loaded.peak_mib = operator.mebibytes("VmHWM")
                loaded.kib_each = (loaded.peak_mib - empty.idle_mib) * 1024 / run.layouts
        say("restarting the operator")
        restarted = restart(cluster, binary, run.layouts)
    return 0 if print_table(empty, sizes[0], sizes[1], restarted) else 1


if __name__ == "__main__":
    sys.exit(main())
