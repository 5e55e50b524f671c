"""Is it the same model? The simulator diverges, and `compare` and a sweep notice."""

import json
from pathlib import Path

import pytest

from harness import Json, chat_suite, listening, relayout, small_sweep, tp2_candidate

DOCUMENTS = [{"tokens": 64}, {"tokens": 512}, {"tokens": 2048}]
FIDELITY = {"name": "fidelity", "rounds": 1, "fidelity": {"prompts": 9, "documents": DOCUMENTS}}


def measure(file: Path, flags: str = "", **knobs: object) -> Path:
    env = {f"RELAYOUT_SIM_{k.upper()}": str(v) for k, v in ({"speed": 100} | knobs).items()}
    with listening(*f"sim sglang --model-path m --port 0 {flags}".split(), env=env) as (_, url):
        command = ["bench", "--url", url, "--suites", "-", "--output", str(file)]
        relayout(*command, stdin=json.dumps([FIDELITY]))
    return file


def compare(before: Path, after: Path, *flags: str) -> Json:
    return dict(
        json.loads(relayout("compare", before, after, "-o", "json", *flags).stdout)["cases"][0]
    )


@pytest.fixture(scope="module")
def baseline(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return measure(tmp_path_factory.mktemp("fidelity") / "baseline.json")


@pytest.mark.parametrize(
    ("flags", "knobs", "verdict", "note"),
    [
        ("--tp-size 2", {}, "Same", "0.00%"),
        ("--speculative-algorithm EAGLE", {"logit_noise": 0.01}, "Same", "the limit is 1.50%"),
        ("", {"diverge": 0.5}, "Diverged", "from 64 tokens"),
        ("", {"diverge": 0.5, "diverge_from": 256}, "Diverged", "from 512 tokens"),
        ("", {"diverge": 0.5, "diverge_cached": 1}, "Diverged", "from 64 tokens"),
        ("", {"logit_noise": 0.5}, "Diverged", "the limit is 1.50%"),
        ("", {"prompt_share": 0.5}, "Diverged", "from 64 tokens"),
        ("", {"logprobs": "refuse"}, "Same", "only text was compared"),
        ("", {"logprobs": "omit", "diverge": 1}, "Diverged", "only text was compared"),
        ("", {"logprobs": "nan"}, "Withheld", "null or positive"),
        ("--context-length 1024", {}, "Withheld", "no prompt at 2,048 tokens"),
        ("--max-total-tokens 1024", {}, "Withheld", "no prompt at 2,048 tokens"),
    ],
)
def test_the_verdict(
    baseline: Path, tmp_path: Path, flags: str, knobs: Json, verdict: str, note: str
) -> None:
    found = compare(baseline, measure(tmp_path / "new.json", flags, **knobs))
    assert found["verdict"] == verdict, found["note"]
    assert note in found["note"]


def test_the_worst_example_is_shown_side_by_side(baseline: Path, tmp_path: Path) -> None:
    damaged = measure(tmp_path / "damaged.json", diverge=2, diverge_from=1024)
    worst = compare(baseline, damaged)["fidelity"]["worst"]
    assert worst["documentTokens"] == 2048
    endings = [worst[side][-30:] for side in ("before", "after")]
    assert endings[0] != endings[1]
    for command in (["compare"], ["report", "-f"]):
        printed = relayout(*command, baseline, damaged, "-o", "markdown").stdout
        assert any(all(end in line for end in endings) for line in printed.splitlines()), printed
    assert compare(baseline, damaged, "--max-divergence", "200")["verdict"] == "Same"


@pytest.mark.long
def test_a_faster_candidate_that_diverges_is_not_promoted(serve):
    damaged = tp2_candidate("damaged", answer_tokens=16, diverge=0.5, diverge_from=256)
    layout = serve(small_sweep(damaged, suites=[chat_suite(rounds=3), FIDELITY]))
    assert layout.outcome() == ("Completed", "AwaitingApproval")
    assert layout.candidate("damaged")["changePercent"] > 50
    why = layout.condition("Promoted")["message"]
    assert "maxDivergence" in why and "diverges from 512 tokens" in why
    assert layout.shape() == "2×TP4"
    assert "The worst example" in layout.kube.relayout("report", layout.name, "--all").stdout

    layout.edit(sweep={"gates": {"maxDivergence": 3}})
    layout.wait_for("Promoted", "False", "NoCandidatePassed")
    assert layout.candidate("damaged")["reason"] == "GateFailed"
    assert "maxDivergence" in layout.candidate("damaged")["message"]
    assert layout.shape() == "2×TP4"
