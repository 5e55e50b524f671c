#!/usr/bin/env python3
"""Measures the gateway beside HAProxy, smg and vllm-router. Exits 1 if a target is missed."""

import argparse
import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import resilience
import speed
import stickiness
from processes import ROOT
from proxies import NAMES, install_routers
from speed import Figures, Setup
from stand_ins import SICKNESSES

Results = dict[str, Figures]  # by proxy


@dataclass(frozen=True)
class Target:
    figure: str
    at_most: float = float("inf")
    at_least: float = 0
    relative_to: tuple[str, ...] = ()  # the highest of these

    def judge(self, results: Results) -> tuple[bool, str]:
        peers = [results[name][self.figure] for name in self.relative_to]
        value = results["relayout"][self.figure] / max(peers, default=1)
        met = self.at_least <= value <= self.at_most
        against = f" × {' or '.join(self.relative_to)}" if peers else ""
        bound = f"≥ {self.at_least}" if self.at_least else f"≤ {self.at_most}"
        return met, f"{'met' if met else 'MISSED'}: {self.figure} {value:.3f}{against} ({bound})"


@dataclass(frozen=True)
class Work:
    measure: Callable[[Setup, str], Figures]
    targets: list[Target]
    proxies: tuple[str, ...] = tuple(NAMES)


WORK = {
    "sick": Work(
        resilience.sick_worker,
        [Target(f"{sickness}FailedPercent", at_most=0) for sickness in SICKNESSES]
        + [Target(f"{sickness}SickPercent", at_most=2) for sickness in SICKNESSES],
    ),
    "hot-key": Work(resilience.hot_key, [Target("busiestOverMean", at_most=1.25)]),
    "new-workers": Work(
        resilience.new_workers,
        [Target("busiestOverMean", at_most=1.25), Target("mostMoves", at_most=1)],
    ),
    "streams": Work(
        speed.token_streams,
        [Target("cpuMicrosecondsPerEvent", at_most=1.05, relative_to=("haproxy",))],
    ),
    "short": Work(
        speed.short_requests,
        [Target("requestsPerSecond", at_least=1, relative_to=("haproxy",))],
    ),
    "conversations": Work(
        speed.long_conversations,
        [Target("requestsPerCpuSecond", at_least=10, relative_to=("smg", "vllm-router"))],
    ),
    "memory": Work(speed.open_streams, [Target("peakMiB", at_most=48)]),
    "stickiness": Work(
        lambda setup, name: stickiness.chat_load(setup.binary, name),
        [
            Target("cachedPercent", at_least=0.98, relative_to=("perfect",)),
            Target("busiestOverMean", at_most=1.10),
        ],
        proxies=("relayout", "perfect"),
    ),
}


def measure(work: Work, setup: Setup, rounds: int) -> Results:
    """The proxies take turns, so that a slow spell of the machine is shared."""
    runs = [{name: work.measure(setup, name) for name in work.proxies} for _ in range(rounds)]
    return {
        name: {figure: statistics.median(run[name][figure] for run in runs) for figure in figures}
        for name, figures in runs[0].items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=WORK, help="may repeat")
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement of speed")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/relayout")
    parser.add_argument("--rig", type=Path, default=ROOT / "build/benchmarks/gateway_rig")
    options = parser.parse_args()
    for program in (options.binary, options.rig):
        if not program.exists():
            parser.error(f"{program} is missing; run scripts/build release relayout gateway_rig")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    install_routers()

    setup, all_met = Setup(options.binary, options.rig, options.seconds), True
    for title in options.only or WORK:
        print(title, flush=True)
        results = measure(WORK[title], setup, options.rounds)
        for name, figures in results.items():
            print(f"  {name:12}", *(f"{key}={value:,.2f}" for key, value in figures.items()))
        for target in WORK[title].targets:
            met, verdict = target.judge(results)
            all_met &= met
            print(f"  {verdict}", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
