"""Making a ServingLayout, and following it."""

import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.kube import Json, Kube, is_ready, uids
from harness.waiting import PATIENCE, wait_until

if TYPE_CHECKING:
    from openai import OpenAI

SIMULATOR_IMAGE = "localhost/relayout-sim:dev"


def merged(base: Json, patch: Json) -> Json:
    """As a JSON merge patch: objects merge, None removes, and all else replaces."""
    result = dict(base)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def sim_env(**knobs: object) -> list[Json]:
    """For engine.env: sim_env(start_fault="oom") sets RELAYOUT_SIM_START_FAULT."""
    return [{"name": f"RELAYOUT_SIM_{k.upper()}", "value": str(v)} for k, v in knobs.items()]


def small_layout(name: str = "chat", **spec: Any) -> Json:
    """2×TP4 of the simulator, with `spec` merged in."""
    base = {
        "model": {"source": "/models/small", "servedName": "small"},
        "engine": {"type": "SGLang", "image": SIMULATOR_IMAGE},
        "layout": {"replicas": 2, "tensorParallel": 4},
    }
    return {
        "apiVersion": "relayout.dev/v1alpha1",
        "kind": "ServingLayout",
        "metadata": {"name": name},
        "spec": merged(base, spec),
    }


def chat_suite(name: str = "chat", rounds: int = 2, **chat: Any) -> Json:
    """A suite of a few seconds a round, with `chat` merged in."""
    base = {
        "users": [8],
        "turns": 2,
        "warmup": "1s",
        "window": "3s",
        "documents": [{"tokens": 256}],
    }
    return {"name": name, "rounds": rounds, "chat": merged(base, chat)}


def tp2_candidate(name: str = "faster", **knobs: object) -> Json:
    """Some four times as fast as the baseline of small_sweep(), unless `knobs` say otherwise."""
    env = sim_env(**{"speed": 1, **knobs})
    return {"name": name, "layout": {"tensorParallel": 2}, "engine": {"env": env}}


def small_sweep(*candidates: Json, **sweep: Any) -> Json:
    """The baseline is slowed, for a candidate that was sped up would wait for the host's CPU."""
    base = {"candidates": candidates, "suites": [chat_suite(rounds=3)], "promotion": "Automatic"}
    return small_layout(engine={"env": sim_env(speed=0.25, answer_tokens=16)}, sweep=base | sweep)


class Layout:
    def __init__(self, kube: Kube, name: str) -> None:
        self.kube = kube
        self.name = name

    @classmethod
    def apply(cls, kube: Kube, manifest: Json) -> "Layout":
        """Applies it on the namespace's own eight GPUs, unless it names others."""
        gpus = manifest["spec"].get("gpus", {})
        if "claim" not in gpus and "resourceName" not in gpus:
            manifest = merged(manifest, {"spec": {"gpus": {"resourceName": kube.gpu}}})
        kube.apply(manifest)
        return cls(kube, manifest["metadata"]["name"])

    def get(self) -> Json:
        return self.kube.get("servinglayouts", self.name)

    @property
    def status(self) -> Json:
        return dict(self.get().get("status", {}))

    def edit(self, **spec: Any) -> None:
        self.kube.patch("servinglayouts", self.name, {"spec": spec})

    def delete(self) -> None:
        self.kube.kubectl("delete", "servinglayout", self.name)

    def condition(self, kind: str) -> Json:
        """Empty if it is absent, or was written for an earlier spec."""
        layout = self.get()
        status = layout.get("status", {})
        for condition in status.get("conditions", []):
            seen = condition.get("observedGeneration", status["observedGeneration"])
            if condition["type"] == kind and seen == layout["metadata"]["generation"]:
                return dict(condition)
        return {}

    def wait_for(
        self, kind: str, status: str = "True", reason: str | None = None, timeout: float = PATIENCE
    ) -> Json:
        __tracebackhide__ = True

        def reached() -> Json | None:
            found = self.condition(kind)
            matches = found.get("status") == status and reason in (None, found.get("reason"))
            return found if matches else None

        return wait_until(reached, f"{self.name} to be {kind}={status} {reason or ''}", timeout)

    def wait_until_available(self, timeout: float = PATIENCE) -> None:
        """Fails at once if it stalls, so that a long timeout is spent only on loading."""

        def available() -> bool:
            assert (stalled := self.condition("Stalled")).get("status") != "True", stalled
            return self.condition("Available").get("status") == "True"

        wait_until(available, f"{self.name} to be available", timeout)

    def pods(self, component: str) -> list[Json]:
        selector = f"relayout.dev/layout={self.name},app.kubernetes.io/component={component}"
        return self.kube.list("pods", selector)

    def workers(self) -> list[Json]:
        return self.pods("worker")

    def worker_uids(self) -> set[str]:
        return uids(self.workers())

    def shape(self) -> str:
        """Of the Pods themselves, such as "4×TP2"; one that is not ready counts as TP0."""
        pods = self.workers()
        limits = (p["spec"]["containers"][0]["resources"]["limits"] for p in pods if is_ready(p))
        widths = {limit[self.kube.gpu] for limit in limits}
        if not all(map(is_ready, pods)):
            widths.add("0")
        return f"{len(pods)}×TP{'/'.join(sorted(widths))}"

    def candidate(self, name: str) -> Json:
        candidates = self.status.get("sweep", {}).get("candidates", [])
        return next((dict(c) for c in candidates if c["name"] == name), {})

    def wait_until_measuring(self, name: str) -> None:
        """Waits until the benchmark of this candidate is sending requests."""

        def measuring() -> bool:
            running = any(map(is_ready, self.pods("bench")))
            return running and self.candidate(name).get("state") == "Measuring"

        wait_until(measuring, f"{name} to be measured")

    def outcome(self, timeout: float = 3 * PATIENCE) -> tuple[str, str]:
        """Waits for the sweep's end. Returns the reasons of Benchmarked and of Promoted."""
        ended = self.wait_for("Benchmarked", timeout=timeout)
        return ended["reason"], self.condition("Promoted")["reason"]

    @property
    def url(self) -> str:
        """Waits until it leads to a gateway: kube-proxy learns of one in its own time."""
        url = self.kube.url(self.name)
        address = urlsplit(url)

        def connects() -> bool:
            with suppress(OSError), socket.create_connection((address.hostname, address.port), 2):
                return True
            return False

        wait_until(connects, f"{url} to lead somewhere")
        return url

    @property
    def model(self) -> str:
        return str(self.get()["spec"]["model"]["servedName"])

    def openai(self, api_key: str = "none") -> "OpenAI":
        from openai import OpenAI  # takes a second, which most tests need not spend

        return OpenAI(base_url=f"{self.url}/v1", api_key=api_key, max_retries=0, timeout=120)
