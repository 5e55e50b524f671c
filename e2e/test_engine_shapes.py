"""Real vLLM and SGLang with data-parallel ranks, and as a group on two nodes."""

import json
import re

import pytest

from harness import ROOT, StreamingLoad, is_ready, name_of, run, uids, wait_until
from harness.engines import ENGINES, LOADING, engine_layout, requests_on

pytestmark = [
    pytest.mark.long,
    pytest.mark.engine,
    pytest.mark.timeout(2400),
    pytest.mark.parametrize("engine", ENGINES),
]

# The images keep to loopback.
POD_NETWORK = [
    {"name": "GLOO_SOCKET_IFNAME", "value": ""},
    {"name": "VLLM_HOST_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    {"name": "SGLANG_HOST_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
]
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}


@pytest.fixture
def serve_shape(engine, two_nodes, serve):
    """Serves the model with experts on Pods of `per_node` GPUs, and waits until it answers."""
    two_nodes.cluster.control("load", run(ROOT / "scripts/engine-image", engine).stdout.strip())

    def start(per_node, sweep=None, **shape):
        manifest = engine_layout(
            engine,
            model={"source": "/opt/engines/models/moe"},
            engine={"env": POD_NETWORK},
            layout={"prefixCache": True, **shape},
            gpus={"resourceName": None, "perNode": per_node},
            gateway={"replicas": 1},
            sweep=sweep,
        )
        layout = serve(manifest)
        layout.wait_until_available(LOADING)
        return layout

    return start


class Chat:
    """A growing history that no header names."""

    def __init__(self, layout, user):
        self.client, self.model = layout.openai(), layout.model
        self.messages = [{"role": "system", "content": f"{user} asks. Answer in one sentence."}]

    def ask(self, country):
        """Returns the rank that answered, and how many tokens it had in its cache."""
        self.messages.append({"role": "user", "content": f"What is the capital of {country}?"})
        response = self.client.chat.completions.with_raw_response.create(
            model=self.model, messages=self.messages, max_tokens=8, temperature=0
        )
        answer = response.parse()
        assert CAPITALS[country] in answer.choices[0].message.content
        self.messages.append({"role": "assistant", "content": answer.choices[0].message.content})
        details = answer.usage.prompt_tokens_details
        return response.headers.get("X-Relayout-Rank"), details.cached_tokens if details else 0


def check_follow_ups_hit_their_ranks_cache(layout):
    homes, users = {}, iter(range(1000))

    def has_a_chat_on_each_rank():
        chat = Chat(layout, f"User {next(users)}")
        rank, cached = chat.ask("France")
        assert cached < 32
        if rank:
            homes[rank] = chat
        return len(homes) == 2

    wait_until(has_a_chat_on_each_rank, "a conversation on each rank", LOADING)
    # Twice in a row, so that ranks that take turns would miss.
    for home, chat in homes.items():
        turns = [chat.ask("Italy"), chat.ask("Japan")]
        print(f"rank {home}: {turns}")
        assert all(rank == home and cached >= 32 for rank, cached in turns)


def group_of(layout, instead_of=()):
    """Waits for a leader and a follower that are ready, and are not those Pods."""

    def new_pods():
        pods = sorted(layout.workers(), key=name_of)
        is_whole = len(pods) == 2 and all(map(is_ready, pods))
        return pods if is_whole and not uids(pods) & uids(instead_of) else None

    pods = wait_until(new_pods, "a whole group", LOADING)
    assert {pod["spec"]["nodeName"] for pod in pods} == {"node2", "node3"}
    layout.wait_for("Available")
    return pods


def check_status_blames(layout, follower):
    """Kills the process that holds its share of the model, which the engine's parent outlives."""
    holder = "grep -lsE '^(VLLM::Worker|sglang::sched)' /proc/[0-9]*/comm | cut -d/ -f3"
    layout.kube.kubectl("exec", name_of(follower), "--", "sh", "-c", f"kill -9 $({holder})")
    wait_until(lambda: not uids([follower]) & layout.worker_uids(), "the group to stop", LOADING)
    message = layout.condition("Available")["message"]
    print(message)
    assert f": {name_of(follower)} exited" in message
    assert re.search("died unexpectedly|(crashed with exit code|terminated with) -9", message)


def test_ranks_on_two_nodes_keep_their_caches_add_up_and_come_back(engine, serve_shape):
    case = {"inputTokens": 32, "outputTokens": 16, "concurrency": 4, "requests": 8}
    suite = {"name": "short", "rounds": 1, "matrix": {"cases": [case]}}
    sweep = {"candidates": None, "suites": [suite], "promotion": "Never"}
    layout = serve_shape(per_node=1, dataParallel=2, maxRunningRequests=1, sweep=sweep)
    pods = group_of(layout)

    layout.wait_for("Benchmarked", timeout=LOADING)
    report = layout.kube.relayout("report", layout.name, "--candidate", "baseline", "-o", "json")
    [measured] = json.loads(report.stdout)["cases"]
    figures = measured["rounds"][0]["engine"]
    print({key: value for key, value in figures.items() if not isinstance(value, dict)})
    assert (measured["summary"]["valid"], measured["summary"]["outputTokens"]) == (8, 128)
    assert (figures["slots"], figures["peakRunning"]) == (2, 2)
    check_follow_ups_hit_their_ranks_cache(layout)

    check_status_blames(layout, pods[1])
    group_of(layout, instead_of=pods)
    Chat(layout, "A user").ask("France")


def test_tp2_on_two_nodes_finishes_its_streams_and_comes_back(engine, kube, serve_shape):
    layout = serve_shape(per_node=1, tensorParallel=2)
    leader, follower = pods = group_of(layout)
    Chat(layout, "A user").ask("France")

    # The answer takes far longer than the wait before SIGTERM.
    with StreamingLoad(layout.url, layout.model, clients=1, tokens=100) as load:
        wait_until(lambda: requests_on(leader) > 0, "the leader to stream")
        kube.evict(name_of(follower))
        wait_until(lambda: not uids(pods) & layout.worker_uids(), "the group to stop", LOADING)
    assert (load.replies[0].outcome, load.replies[0].worker) == ("ok", name_of(leader))

    _, follower = group_of(layout, instead_of=pods)
    Chat(layout, "A user").ask("France")
    check_status_blames(layout, follower)


def test_ranks_in_one_pod_keep_their_caches(engine, serve_shape):
    layout = serve_shape(per_node=2, dataParallel=2)
    assert len(layout.workers()) == 1
    check_follow_ups_hit_their_ranks_cache(layout)
