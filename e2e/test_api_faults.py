"""Sweeps under streaming load, while the operator's way to the API server fails."""

import random
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness import Kube, Operator, wait_until
from harness.api_proxy import ApiProxy, Fault
from harness.loaded_sweep import loaded_sweep
from harness.operator import NAME
from harness.replica import kubeconfig_for

pytestmark = [pytest.mark.long, pytest.mark.fault]

ONCE_EACH = {"baseline": 1, "rival": 1}
FOLLOWED = {"pods", "jobs", "configmaps"}  # the watches by which a measurement is followed


@contextmanager
def operator_behind_proxy(kube: Kube, **values: object) -> Iterator[tuple[Operator, ApiProxy]]:
    with ApiProxy(kube) as proxy:
        operator = Operator(kube)
        operator.install_for_namespace({"env": proxy.env, **values})
        yield operator, proxy


def is_draining(sweep) -> bool:
    return any(
        "relayout.dev/serving" not in w["metadata"]["labels"] for w in sweep.layout.workers()
    )


def test_a_sweep_outlives_an_api_server_restart_and_a_compaction(bare_kube):
    kube, cluster = bare_kube, bare_kube.cluster
    with (
        operator_behind_proxy(kube, crd={"install": True}) as (operator, proxy),
        loaded_sweep(kube, winner="rival") as sweep,
    ):
        sweep.wait_until_measuring("baseline")
        cluster.control("api", "stop")
        with pytest.raises(ConnectionRefusedError):
            sweep.layout.get()
        # Long enough for the Job to end with nowhere to put its result, and the lease to lapse.
        sweep.load.wait_for_answers(10)
        cluster.compact_etcd()
        # Its cache would hide a compaction, by serving watches from a history of its own.
        cluster.control("api", "start", "--watch-cache=false")

        sweep.wait_until_measuring("rival")
        [container] = operator.pods()[0]["status"]["containerStatuses"]
        assert container["lastState"]["terminated"]["exitCode"] == 1

        # The history that is discarded now holds changes that the operator has not seen.
        proxy.expired.clear()
        with proxy.silence():
            wait_until(lambda: proxy.swallowed.keys() >= FOLLOWED, "changes to go unseen")
            cluster.compact_etcd()
        proxy.cut_watches()
        wait_until(lambda: proxy.expired.keys() >= FOLLOWED, "the watches to get 410")

        sweep.assert_right_outcome()
        assert sweep.jobs() == ONCE_EACH


def test_a_result_outlives_an_api_server_that_is_away_for_four_minutes(bare_kube):
    kube, cluster = bare_kube, bare_kube.cluster
    Operator(kube).install_for_namespace({"crd": {"install": True}})
    with loaded_sweep(kube, winner="rival") as sweep:
        sweep.wait_until_measuring("baseline")
        cluster.control("api", "stop")
        # Each of the two clients takes over four seconds for an answer.
        for _ in range(11):
            sweep.load.wait_for_answers(10)
        cluster.control("api", "start")
        sweep.assert_right_outcome()
        assert sweep.jobs() == ONCE_EACH


def test_a_sweep_outlives_the_operators_watches_falling_silent(kube):
    with (
        operator_behind_proxy(kube) as (operator, proxy),
        loaded_sweep(kube, winner="rival") as sweep,
    ):
        sweep.wait_until_measuring("baseline")
        with proxy.silence():
            wait_until(lambda: proxy.swallowed.keys() >= FOLLOWED, "changes to go unseen")

        sweep.assert_right_outcome()
        assert sweep.jobs() == ONCE_EACH
        assert operator.metric('watch_failures_total{kind="ConfigMap"') > 0


def test_no_worker_stops_under_a_gateway_whose_watch_has_fallen_silent(kube, operator):
    with (
        ApiProxy(kube) as proxy,
        loaded_sweep(
            kube, "rival", gateway={"podTemplate": proxy.pod_template("gateway")}
        ) as sweep,
    ):
        with proxy.silence():
            wait_until(lambda: proxy.swallowed["endpointslices"] and is_draining(sweep), "a drain")

        sweep.assert_right_outcome()
        assert sweep.jobs() == ONCE_EACH
        for gateway in sweep.layout.pods("gateway"):
            assert "no answer within" in kube.kubectl("logs", gateway["metadata"]["name"]).stdout


@pytest.mark.parametrize("winner", ["rival", "baseline"])
def test_a_sweep_outlives_refused_requests_and_a_lagging_cache(kube, winner):
    faults = [Fault(409), Fault(429), Fault(500), Fault(500, lands=True)]
    dice = random.Random(winner)

    def fault_for(method, path):
        if "/leases" in path:  # or the operator would resign, as another test shows
            return None
        if method == "GET":  # rarely, for a pass makes a dozen of these
            return dice.choice([Fault(429), Fault(500)]) if dice.random() < 0.02 else None
        return min(faults, key=proxy.injected.__getitem__) if dice.random() < 0.3 else None

    with operator_behind_proxy(kube) as (operator, proxy):
        proxy.fault_for = fault_for
        # Unequal, so that the operator hears of a Job's end before its result.
        proxy.lag = {"jobs": 0.2, "pods": 1, "configmaps": 2, "servinglayouts": 3}
        proxy.lag["endpointslices"] = 2
        gateways, jobs = (
            {"podTemplate": proxy.pod_template(name)} for name in ("gateway", "bench")
        )
        with loaded_sweep(kube, winner, gateway=gateways, sweep=jobs) as sweep:
            sweep.assert_right_outcome()
            assert sweep.jobs() == ONCE_EACH
        assert kube.created("pods").total() == (4 if winner == "rival" else 6)
        assert proxy.injected.keys() == set(faults)
        assert proxy.delayed.keys() == proxy.lag.keys()
        for code in (409, 429, 500):
            assert operator.metric(f'api_requests_total{{code="{code}"') > 0


def issue_token(kube: Kube, secret: str) -> str:
    """One of the chart's service account, which holds while that Secret exists."""
    kube.kubectl("create", "secret", "generic", secret)
    bound = ["--bound-object-kind=Secret", f"--bound-object-name={secret}"]
    return kube.kubectl("create", "token", NAME, *bound).stdout.strip()


def test_a_sweep_outlives_a_frozen_leader_and_a_revoked_token(kube, start_replica, tmp_path):
    operator = Operator(kube)
    operator.install_for_namespace({"replicas": 0})
    token, next_token = tmp_path / "token", tmp_path / "next-token"
    token.write_text(issue_token(kube, "old-token"))
    next_token.write_text(issue_token(kube, "new-token"))
    flags = ["--kubeconfig", kubeconfig_for(kube, token), "--lease-name", NAME]
    leader, standby = start_replica("leader", *flags), start_replica("standby", *flags)

    with loaded_sweep(kube, winner="rival") as sweep:
        sweep.wait_until_measuring("baseline")
        leader.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: operator.leader() == "standby", "the standby to take over")
        # It thaws into a cluster that has moved on from its caches.
        standby.logged("create Pod")
        leader.process.send_signal(signal.SIGCONT)
        assert leader.process.wait() == 1
        assert "lost the lease" in leader.log.read_text()

        # The new token comes only once the old one has been refused.
        kube.delete("secrets", "old-token")
        standby.logged("Unauthorized")
        next_token.replace(token)

        sweep.assert_right_outcome()
        assert sweep.jobs() == ONCE_EACH
        operator.wait_for_renewals(1)
        assert standby.process.poll() is None
