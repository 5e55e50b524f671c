"""The figures of a run, and their targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import nan

# A cost that is exactly linear is the same for each layout, give or take the noise of a run.
LINEAR = 1.2


@dataclass(frozen=True)
class Empty:
    idle_mib: float
    unrelated_pods: int
    unrelated_mib: float
    unrelated_cached: float


@dataclass
class Loaded:
    size: int
    ms_each: float = nan
    cpu_ms_each: float = nan
    server_ms_each: float = nan
    requests_each: float = nan
    apply_p50_ms: float = nan
    apply_p95_ms: float = nan
    peer_p50_ms: float = nan
    peer_p95_ms: float = nan
    sweep_seconds: float = nan
    longest_delay_ms: float = nan
    writes_at_rest: float = nan
    reads_at_rest: float = nan
    cpu_percent_at_rest: float = nan
    peak_mib: float = nan
    kib_each: float = nan


@dataclass(frozen=True)
class Restart:
    seconds: float
    peak_mib: float
    writes: int


@dataclass(frozen=True)
class Row:
    figure: str
    values: tuple[float | None, float | None, float | None]  # with no layouts, few and many
    decimals: int = 0
    target: str = ""
    met: bool = True

    def cells(self) -> list[str]:
        shown = ["" if value is None else f"{value:,.{self.decimals}f}" for value in self.values]
        return [self.figure, *shown, self.target + ("" if self.met else ": **MISSED**")]


def at_most(limit: float, row: Row) -> Row:
    met = all(value <= limit for value in row.values if value is not None)
    return replace(row, target=f"≤ {limit:,}" if limit else "0", met=met)


def linear(row: Row) -> Row:
    _, few, many = row.values
    assert few is not None and many is not None
    return replace(row, target=f"grows ≤ {LINEAR}×: {many / few:.2f}×", met=many <= LINEAR * few)


def rows_of(empty: Empty, few: Loaded, many: Loaded, restart: Restart) -> list[Row]:
    def both(figure: str, read: Callable[[Loaded], float], decimals: int = 0) -> Row:
        return Row(figure, (None, read(few), read(many)), decimals)

    unrelated = f"{empty.unrelated_pods:,} unrelated Pods"
    return [
        at_most(32, Row("Memory when idle, MiB", (empty.idle_mib, None, None), 1)),
        at_most(1, Row(f"Memory added by {unrelated}, MiB", (empty.unrelated_mib, None, None), 1)),
        at_most(
            0, Row("Objects that they add to the caches", (empty.unrelated_cached, None, None))
        ),
        at_most(150, both("Peak memory, MiB", lambda at: at.peak_mib, 1)),
        linear(both("Peak memory over idle, KiB a layout", lambda at: at.kib_each)),
        linear(both("Time until all are Ready, ms a layout", lambda at: at.ms_each)),
        linear(both("The operator's CPU time, ms a layout", lambda at: at.cpu_ms_each)),
        linear(both("Its API requests a layout", lambda at: at.requests_each)),
        both("CPU time of the API server and etcd, ms a layout", lambda at: at.server_ms_each),
        both("Apply to worker Pods created, p50, ms", lambda at: at.apply_p50_ms),
        both("The same for a Deployment, p50, ms", lambda at: at.peer_p50_ms),
        at_most(500, both("Apply to worker Pods created, p95, ms", lambda at: at.apply_p95_ms)),
        both("The same for a Deployment, p95, ms", lambda at: at.peer_p95_ms),
        at_most(
            1, both("p95 over the Deployment's", lambda at: at.apply_p95_ms / at.peer_p95_ms, 2)
        ),
        at_most(2000, both("Its longest delay in a sweep, ms", lambda at: at.longest_delay_ms)),
        both("That whole sweep, s", lambda at: at.sweep_seconds, 1),
        at_most(0, both("Writes at rest, less the Lease's", lambda at: at.writes_at_rest)),
        at_most(
            0, both("Reads at rest, less watches and the Lease's", lambda at: at.reads_at_rest)
        ),
        both("CPU at rest, % of a core", lambda at: at.cpu_percent_at_rest, 1),
        Row("Restart until each layout has had a pass, s", (None, None, restart.seconds), 1),
        at_most(150, Row("Peak memory after the restart, MiB", (None, None, restart.peak_mib), 1)),
        at_most(0, Row("Writes after the restart", (None, None, restart.writes))),
    ]


def print_table(empty: Empty, few: Loaded, many: Loaded, restart: Restart) -> bool:
    """In Markdown. Returns whether every target is met."""
    rows = rows_of(empty, few, many, restart)
    print(f"| Figure | No layouts | {few.size:,} | {many.size:,} | Target |\n|---|---|---|---|---|")
    for row in rows:
        print("|", " | ".join(row.cells()), "|")
    return all(row.met for row in rows)
