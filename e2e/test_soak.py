"""An hour of conversations through the gateway, while one sweep follows another under them.

RELAYOUT_SOAK_MINUTES sets another length."""

import itertools
import os
import time
from collections import defaultdict
from statistics import median

import pytest

from harness import GpuWatch, StreamingLoad, chat_suite, sim_env, small_layout

SECONDS = 60 * float(os.environ.get("RELAYOUT_SOAK_MINUTES", "60"))
CLIENTS = 8
TURNS = 4
READINGS_BETWEEN_SWEEPS = 8
ANSWERS_BETWEEN_READINGS = 200
ALLOWED_GROWTH_KIB = 1024

pytestmark = [pytest.mark.long, pytest.mark.soak, pytest.mark.timeout(SECONDS + 1200)]


class Conversations(StreamingLoad):
    """Ever new ones, of many sizes. Half have a session header; half are known by their content."""

    def __init__(self, url, model):
        super().__init__(url, model, CLIENTS, tokens=4)
        self._asked = [itertools.count() for _ in range(CLIENTS)]

    def question(self, client):
        conversation, turn = divmod(next(self._asked[client]), TURNS)
        name = f"{client}-{conversation}"
        document = "Some words of a document. " * 2 ** (conversation % 9)
        messages = [{"role": "user", "content": f"{name}: {document}"}]
        for earlier in range(turn):
            messages.append({"role": "assistant", "content": f"Answer {earlier}."})
            messages.append({"role": "user", "content": "And then?"})
        return messages, {"X-Session-ID": name} if client % 2 else {}


def sweeping_layout():
    """Each sweep rolls from 2×TP4 to 4×TP2 and back, which never leaves the gateway no worker."""
    sweep = {
        "candidates": [{"name": "tp2", "layout": {"tensorParallel": 2}}],
        "suites": [chat_suite(rounds=1)],
        "promotion": "Never",
        "liveTraffic": "Serve",
        "suspend": True,
    }
    return small_layout(
        engine={"env": sim_env(ttft="100ms", tpot="50ms", answer_tokens=4)}, sweep=sweep
    )


def growth_kib(readings):
    """From the second quarter to the last. The first fills the record of the last five sweeps."""
    quarter = len(readings) // 4
    return median(readings[-quarter:]) - median(readings[quarter : 2 * quarter])


def test_no_request_fails_and_memory_stays_flat(kube, operator, serve):
    layout = serve(sweeping_layout())
    layout.wait_for("Ready")
    # Reading these very containers fails if one of them has restarted.
    pods = {pod["metadata"]["name"]: pod for pod in operator.pods() + layout.pods("gateway")}
    readings = defaultdict(list)
    sweeps = 0

    with (
        GpuWatch(kube, outlives_api_server=True) as gpus,
        Conversations(layout.url, layout.model) as load,
    ):
        end = time.monotonic() + SECONDS
        layout.edit(sweep={"suspend": False})
        while True:
            assert layout.outcome()[0] == "Completed"
            sweeps += 1
            for _ in range(READINGS_BETWEEN_SWEEPS):
                load.wait_for_answers(ANSWERS_BETWEEN_READINGS)
                for name, pod in pods.items():
                    readings[name].append(kube.cluster.anonymous_kib(pod))
            print(sweeps, dict(load.outcomes()), [kib[-1] for kib in readings.values()], flush=True)
            if time.monotonic() > end:
                break
            kube.relayout("rerun", layout.name)

    print(f"{sweeps} sweeps, {dict(load.outcomes())}")
    for name, kib in readings.items():
        print(f"{name}: {min(kib)} to {max(kib)} KiB, growth {growth_kib(kib):+.0f} KiB")
    assert set(load.outcomes()) == {"ok"}
    assert layout.status["sweep"]["id"].startswith(f"{sweeps}-")
    assert gpus.peak == 8
    assert len(readings) == 3
    assert all(growth_kib(kib) <= ALLOWED_GROWTH_KIB for kib in readings.values())
