"""The capacity suite against the simulator, whose slots are a known limit: one more user waits."""

import json

import pytest

from harness import listening, relayout, sim_env, small_layout

pytestmark = pytest.mark.long


def capacity_suite(rounds, **capacity):
    chat = {"turns": 1, "warmup": "1s", "window": "4s", "documents": [{"tokens": 16}]}
    return {"name": "users", "rounds": rounds, "capacity": chat | capacity}


# At these speeds an answer of 128 tokens takes about three seconds when every slot is in use.
@pytest.mark.alone
@pytest.mark.parametrize(("slots", "speed"), [(5, 0.3), (40, 1), (300, 5)])
def test_it_finds_a_known_limit_in_eight_loads(slots, speed, tmp_path):
    command = f"sim vllm serve m --host 127.0.0.1 --port 0 -tp 8 --max-num-seqs {slots}"
    knobs = {"RELAYOUT_SIM_ANSWER_TOKENS": "128", "RELAYOUT_SIM_SPEED": str(speed)}
    suite = capacity_suite(1, maxUsers=512, limits={"maxTtftP95": "200ms"})
    result = tmp_path / "result.json"
    with listening(*command.split(), env=knobs) as (_, url):
        arguments = ("bench", "--url", url, "--suites", "-", "--output", result)
        printed = relayout(*arguments, stdin=json.dumps(suite)).stdout

    (case,) = json.loads(result.read_text())["cases"]
    (found,) = case["rounds"]
    loads = found["search"]["loads"]
    print(f"{slots} slots: {found['usersWithinLimits']} users, after {[x['users'] for x in loads]}")
    assert case["name"] == "capacity"
    assert abs(found["usersWithinLimits"] - slots) <= max(1, slots / 10)
    assert len(loads) <= 8
    assert "Latency against users" in printed
    (compared,) = json.loads(relayout("compare", result, result, "-o", "json").stdout)["cases"]
    assert (compared["verdict"], compared["changePercent"]) == ("Inconclusive", 0)


def test_the_layout_that_holds_most_users_is_soaked_and_promoted(kube, serve):
    """`quick` answers soonest, and `roomy` has the most slots."""
    quick = {"name": "quick", "engine": {"env": sim_env(speed=0.6)}}
    roomy = {"name": "roomy", "layout": {"maxRunningRequests": 16}}
    suite = capacity_suite(3, maxUsers=8, limits={"maxTtftP95": "250ms"}, warmup="0s", window="3s")
    sweep = {
        "candidates": [quick, roomy],
        "suites": [suite],
        "objective": {"metric": "UsersWithinLimits"},
        "soak": "5s",
        "promotion": "Automatic",
    }
    layout = serve(
        small_layout(
            engine={"env": sim_env(speed=0.3, answer_tokens=64)},
            layout={"replicas": 1, "maxRunningRequests": 2},
            sweep=sweep,
        )
    )
    assert layout.outcome() == ("Completed", "CandidatePromoted")
    assert "roomy (1×TP4) holds at least" in layout.condition("Promoted")["message"]
    report = json.loads(kube.relayout("report", layout.name, "-o", "json").stdout)
    users = {one["name"]: one["usersWithinLimits"] for one in report["decision"]["layouts"]}
    assert users == {"baseline": 2, "quick": 2, "roomy": 8}
    assert "at users=6" in kube.relayout("report", layout.name, "--all").stdout
