"""How a proxy fares with a sick worker, a hot key, and workers that come. 32 clients stream."""

import itertools
import secrets
import time
from collections import Counter
from collections.abc import Iterable

from proxies import proxy
from speed import Figures, Setup
from stand_ins import SICKNESSES, clients, four_workers, is_answered

CLIENTS = 32
# For every proxy to notice a change in health, at one check a second.
NOTICE_SECONDS = 4


def opening(client: int) -> list[dict[str, str]]:
    return [{"role": "user", "content": f"{client} {secrets.token_hex(1024)}"}]


def busiest_over_mean(workers: Iterable[int]) -> float:
    counts = Counter(workers)
    return max(counts.values()) / (counts.total() / 4)


def with_one_sick(setup: Setup, name: str, sickness: str) -> Figures:
    with four_workers() as workers, proxy(name, setup.binary, workers.urls, "guarded") as (_, url):
        workers.sickness[0], began = sickness, time.monotonic()
        with clients(CLIENTS, lambda client, _: is_answered(url, opening(client), None)) as results:
            time.sleep(1 + setup.seconds)
    later = [attempt.worker for attempt in workers.attempts if attempt.time > began + 1]
    return {
        f"{sickness}FailedPercent": 100 * results.count(False) / len(results),
        f"{sickness}SickPercent": 100 * later.count(0) / len(later),
    }


def sick_worker(setup: Setup, name: str) -> Figures:
    each = (with_one_sick(setup, name, sickness).items() for sickness in SICKNESSES)
    return dict(itertools.chain(*each))


def hot_key(setup: Setup, name: str) -> Figures:
    with (
        four_workers() as workers,
        proxy(name, setup.binary, workers.urls, "sticky") as (_, url),
        clients(CLIENTS, lambda client, _: is_answered(url, opening(client), "hot")) as results,
    ):
        time.sleep(setup.seconds)
    if not all(results):
        raise RuntimeError(f"{name} failed a request")
    return {"busiestOverMean": busiest_over_mean(attempt.worker for attempt in workers.attempts)}


def new_workers(setup: Setup, name: str) -> Figures:
    chats = [opening(client) for client in range(CLIENTS)]

    def take_turn(client: int, turn: int) -> bool:
        answered = is_answered(url, chats[client], f"agent-{client}")
        chats[client].append({"role": "assistant", "content": "word"})
        chats[client].append({"role": "user", "content": f"Step {turn}"})
        return answered

    with four_workers() as workers, proxy(name, setup.binary, workers.urls, "sticky") as (_, url):
        workers.unhealthy = {1, 2, 3}
        time.sleep(NOTICE_SECONDS)
        with clients(CLIENTS, take_turn):
            time.sleep(1)
            workers.unhealthy, came = set(), time.monotonic()
            time.sleep(NOTICE_SECONDS + setup.seconds)
    if any(attempt.worker != 0 for attempt in workers.attempts if attempt.time < came):
        raise RuntimeError(f"{name} used a worker that was unhealthy")

    # Turns count from the first request that a newcomer gets.
    noticed = min((a.time for a in workers.attempts if a.worker != 0), default=came)
    turns = [[a for a in workers.attempts if a.user == str(client)] for client in range(CLIENTS)]
    third = ([a.worker for a in own if a.time >= noticed][2] for own in turns)
    moves = [len(list(itertools.groupby(a.worker for a in own))) - 1 for own in turns]
    return {
        "busiestOverMean": busiest_over_mean(third),
        "mostMoves": max(moves),
        "moves": sum(moves),
    }
