"""A sweep under streaming load, for a test to disturb."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.kube import Json, Kube, is_ready
from harness.layout import Layout, chat_suite, merged, sim_env, small_layout
from harness.load import StreamingLoad
from harness.waiting import wait_until
from harness.watching import GpuWatch

BUDGET = 8


def two_speed_sweep(winner: str, **sweep: Any) -> Json:
    """The baseline (2×TP4) against "rival" (2×TP2). The `winner` answers three times as fast.

    Timing is fixed and mostly spent waiting, so a busy host hardly changes the figures."""

    def engine(name: str) -> Json:
        ttft = "250ms" if name == winner else "900ms"
        return {"env": sim_env(ttft=ttft, tpot="50ms", answer_tokens=2)}

    rival = {"name": "rival", "layout": {"replicas": 2, "tensorParallel": 2}}
    base = {
        "candidates": [rival | {"engine": engine("rival")}],
        "suites": [chat_suite(rounds=3, users=[40], documents=[{"tokens": 64}])],
        "promotion": "Automatic",
        "liveTraffic": "Serve",
    }
    return small_layout(engine=engine("baseline"), sweep=base | sweep)


def long_streams(layout: Layout) -> StreamingLoad:
    """Always in mid-answer, yet under the 5% of outside requests that would disturb a round."""
    return StreamingLoad(layout.url, layout.model, clients=2, tokens=70)


class LoadedSweep:
    def __init__(self, layout: Layout, load: StreamingLoad, winner: str) -> None:
        self.layout = layout
        self.load = load
        self._winner = winner
        self._benches_seen: set[str] = set()

    def wait_until_measuring(self, name: str) -> Json:
        """Returns the Pod of the next Job that measures this layout, once it runs."""

        def next_bench() -> Json | None:
            for pod in filter(is_ready, self.layout.pods("bench")):
                if measured_by(pod) == name and pod["metadata"]["uid"] not in self._benches_seen:
                    return pod
            assert self.layout.condition("Benchmarked").get("status") != "True", "the sweep is over"
            return None

        pod = wait_until(next_bench, f"{name} to be measured")
        self._benches_seen.add(pod["metadata"]["uid"])
        return pod

    def jobs(self) -> Counter[str]:
        """How many have been made to measure each layout, by the API server's audit log."""
        made = self.layout.kube.created("jobs")
        return Counter(name.split("-")[2] for name in made if name.startswith("chat-1-"))

    def repeats(self) -> str:
        """What the layout's events say about why measurements were repeated."""
        events = self.layout.kube.list("events")
        return "\n".join(e["message"] for e in events if e["reason"] == "MeasurementRepeated")

    def assert_right_outcome(self) -> None:
        promoted = self._winner != "baseline"
        reason = "CandidatePromoted" if promoted else "BaselineRetained"
        assert self.layout.outcome() == ("Completed", reason), self.layout.condition("Promoted")
        assert self.layout.shape() == ("2×TP2" if promoted else "2×TP4")
        assert self.layout.status["sweep"]["id"].startswith("1-"), "the sweep began again"


def measured_by(bench: Json) -> str:
    return job_of(bench).split("-")[2]


def job_of(bench: Json) -> str:
    """Such as "chat-1-rival-chat-9f2c1". The result's ConfigMap has the same name."""
    return str(bench["metadata"]["ownerReferences"][0]["name"])


@contextmanager
def loaded_sweep(
    kube: Kube, winner: str, tolerated: tuple[str, ...] = (), **spec: Any
) -> Iterator[LoadedSweep]:
    """Starts two_speed_sweep(), with `spec` merged in, once clients are streaming.

    Whatever the test then does, workers must keep to the budget, and each request must get a whole
    answer or a `tolerated` outcome."""
    with GpuWatch(kube, outlives_api_server=True) as gpus:
        layout = Layout.apply(kube, merged(two_speed_sweep(winner, suspend=True), {"spec": spec}))
        layout.wait_for("Ready")
        with long_streams(layout) as load:
            layout.edit(sweep={"suspend": False})
            yield LoadedSweep(layout, load, winner)
            load.wait_for_answers(2)
    assert set(load.outcomes()) <= {"ok", *tolerated}, load.outcomes()
    assert gpus.peak == BUDGET
