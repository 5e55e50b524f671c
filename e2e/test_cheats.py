"""The simulator cheats, and `bench` and `compare` see through it."""

import json
from pathlib import Path

import pytest

from harness import Json, listening, relayout

CHAT = {
    "users": [16],
    "turns": 1,
    "warmup": "300ms",
    "window": "1s",
    "maxOutputTokens": 64,
    "documents": [{"tokens": 512}],
}


def measure(file: Path, rounds: int = 1, window: str = "1s", **knobs: object) -> Json:
    """Sixteen users on four slots. Returns the summary."""
    env = {f"RELAYOUT_SIM_{k.upper()}": str(v) for k, v in ({"answer_tokens": 8} | knobs).items()}
    server = "sim sglang --model-path m --port 0 --tp-size 8 --max-running-requests 4"
    suite = {"name": "chat", "rounds": rounds, "chat": CHAT | {"window": window}}
    with listening(*server.split(), env=env) as (_, url):
        command = ["bench", "--url", url, "--suites", "-", "--output", str(file)]
        relayout(*command, stdin=json.dumps([suite]), status=None)
    return dict(json.loads(file.read_text())["cases"][0]["summary"])


def compare(before: Path, after: Path, metric: str) -> Json:
    printed = relayout("compare", before, after, "--metric", metric, "-o", "json").stdout
    return dict(json.loads(printed)["cases"][0])


@pytest.mark.parametrize(
    ("knobs", "reason"),
    [
        ({"no_answer_share": 1}, "noAnswer"),
        ({"loop_share": 1}, "repetition"),
        ({"loop_share": 1, "loop_text": " 我不知道。"}, "repetition"),
        ({"prompt_share": 0.65}, "wrongPrompt"),
        ({"extra_tokens": 500}, "noUsage"),
    ],
)
def test_a_cheat_earns_nothing(tmp_path: Path, knobs: Json, reason: str) -> None:
    summary = measure(tmp_path / "result.json", **knobs)
    assert summary["invalid"] == {reason: summary["requests"]}
    assert summary["outputTokensPerSecond"] == 0


def test_text_that_is_held_back_has_no_time_per_token(tmp_path: Path) -> None:
    summary = measure(tmp_path / "result.json", hold_back=20)
    assert summary["unknownTpot"] > 0
    assert "tpotMs" not in summary


def test_curt_answers_are_not_the_same_work(tmp_path: Path) -> None:
    honest, curt = tmp_path / "honest.json", tmp_path / "curt.json"
    measure(honest)
    measure(curt, answer_tokens=1)
    result = compare(honest, curt, "AnswersPerMinute")
    assert result["verdict"] == "Withheld"
    assert "not the same work" in result["note"]


@pytest.mark.long
def test_a_server_that_starves_users_is_worse(tmp_path: Path) -> None:
    fair, unfair = tmp_path / "fair.json", tmp_path / "unfair.json"
    assert measure(fair, rounds=3, window="4s")["starvedPercent"] == 0
    assert measure(unfair, rounds=3, window="4s", newest_first=1)["starvedPercent"] > 30
    assert compare(fair, unfair, "TtftP95")["verdict"] == "Worse"
