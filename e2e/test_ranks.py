"""Data-parallel ranks behind the gateway, on the simulator."""

import json
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from harness import StreamingLoad, is_ready, listening, sim_env, small_layout, uids, wait_until

RANK = "X-Data-Parallel-Rank"
COMMANDS = {
    "sglang": "--model-path=small --enable-cache-report --tp-size={0} --attn-dp-size={0}",
    "vllm": "small --enable-prompt-tokens-details --data-parallel-size={0}",
}


class Chat:
    """A growing history that no header names, and that shares no block with another."""

    def __init__(self):
        self.messages = [{"role": "user", "content": f"I am user {uuid4().hex[:8]}. " * 40}]
        self.places = []
        self.cached = []

    def take_turn(self, url, headers=None):
        body = {"model": "small", "messages": self.messages, "max_tokens": 2}
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
            connection.request("POST", "/v1/chat/completions", json.dumps(body), headers or {})
            response = connection.getresponse()
            answer = json.load(response)
        assert response.status == 200, answer
        self.places.append(
            (response.getheader("X-Relayout-Worker"), response.getheader("X-Relayout-Rank"))
        )
        self.cached.append(answer["usage"]["prompt_tokens_details"]["cached_tokens"] > 100)
        self.messages += [
            {"role": "assistant", "content": "Noted."},
            {"role": "user", "content": "Go on."},
        ]
        return self.places[-1]


def wait_for_ranks(url, count):
    """Until a new conversation has reached each of that many."""
    seen = set()

    def reached_all():
        worker, rank = Chat().take_turn(url)
        if rank:
            seen.add((worker, rank))
        return len(seen) >= count

    wait_until(reached_all, f"the gateway to use {count} ranks")


def converse(url, users, headers=None):
    chats = [Chat() for _ in range(users)]
    for turn in range(3):
        # In another order each time, so that ranks that take turns do not hit by luck.
        for chat in chats[turn:] + chats[:turn]:
            chat.take_turn(url, headers)
    return chats


def check_each_stays_on_its_cache(chats, places):
    assert [chat.cached for chat in chats] == [[False, True, True]] * len(chats)
    assert all(len(set(chat.places)) == 1 for chat in chats)
    homes = Counter(chat.places[0] for chat in chats)
    assert len(homes) == places
    for name in {name for name, _ in homes}:
        counts = [count for (home, _), count in homes.items() if home == name]
        assert max(counts) <= 2 * sum(counts) / len(counts)


@contextmanager
def worker(engine, ranks, *flags):
    words = [*COMMANDS[engine].format(ranks).split(), "--host=127.0.0.1", "--port=0", *flags]
    with listening("sim", engine, *words, env={"RELAYOUT_SIM_SPEED": "100"}) as (_, url):
        yield url


@contextmanager
def gateway(*workers):
    with listening("gateway", "--listen", "127.0.0.1:0", "--worker", *workers) as (_, url):
        yield url


@pytest.mark.parametrize("engine", COMMANDS)
def test_follow_ups_hit_their_ranks_cache_only_through_the_gateway(engine):
    with worker(engine, 4) as direct, gateway(direct) as url:
        assert not any(chat.cached[1] for chat in converse(direct, 16))
        wait_for_ranks(url, 4)
        check_each_stays_on_its_cache(converse(url, 32), places=4)


def test_unequal_workers_serve_side_by_side_whatever_rank_a_client_names():
    with (
        worker("sglang", 4) as four,
        worker("vllm", 2) as two,
        worker("sglang", 1) as one,
        gateway(four, two, one) as url,
    ):
        wait_for_ranks(url, 6)
        check_each_stays_on_its_cache(converse(url, 56, {RANK: "3"}), places=7)


def test_an_engine_with_a_key_of_its_own_has_its_ranks_found():
    key = {"Authorization": "Bearer sk-engine"}
    with worker("sglang", 2, "--api-key=sk-engine") as direct, gateway(direct) as url:
        wait_until(lambda: Chat().take_turn(url, key)[1], "a request to get a rank")
        check_each_stays_on_its_cache(converse(url, 8, key), places=2)


def test_a_rollout_to_ranks_restarts_no_gateway_and_fails_no_request(serve):
    engine = {"env": sim_env(speed=10, answer_tokens=8)}
    layout = serve(small_layout(engine=engine, layout={"replicas": 2, "tensorParallel": 4}))
    layout.wait_for("Ready")
    wait_until(lambda: sum(map(is_ready, layout.pods("gateway"))) == 2, "two replicas")
    gateways = uids(layout.pods("gateway"))

    with StreamingLoad(layout.url, layout.model) as load:
        load.wait_for_answers()
        layout.edit(layout={"tensorParallel": 1, "dataParallel": 4})
        layout.wait_for("Ready")
        wait_for_ranks(layout.url, 8)
    assert set(load.outcomes()) == {"ok"}
    assert uids(layout.pods("gateway")) == gateways

    # Each request has its own connection, and so reaches either replica.
    chats = converse(layout.url, 48)
    assert sum(chat.cached[1:] == [True, True] for chat in chats) >= 46
