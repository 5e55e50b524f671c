#!/usr/bin/env python3
"""Runs `relayout bench` and each engine's own benchmark in turns, on one real server on the CPU.

Needs `make build` and `scripts/setup benchmarks vllm sglang`, and the Python that those install.
Prints a Markdown table, and exits with 1 if the two differ by more than their own repeats do. Run
it on an idle machine.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "e2e"))
from harness import relayout, run
from harness.engines import ENGINES, INSTALLED, Server, engine_environment, engine_layout, started

INPUT_TOKENS, OUTPUT_TOKENS, CONCURRENCY, REQUESTS = 128, 32, 2, 8
# Means, since a request's times depend on whether it shared its prefill with the other.
FIGURES = ("Output tok/s", "Mean TTFT, ms", "Mean TPOT, ms")

Figures = tuple[float, float, float]


def run_ours(server: Server, seed: int) -> Figures:
    lengths = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    case = lengths | {"concurrency": CONCURRENCY, "requests": REQUESTS}
    suite = {"name": "s", "rounds": 1, "extraBody": {"temperature": 0}, "matrix": {"cases": [case]}}
    options = f"bench --url {server.url} --seed {seed} --suites - -o json"
    result = json.loads(relayout(*options.split(), stdin=json.dumps([suite])).stdout)
    [found] = result["cases"][0]["rounds"]
    return found["outputTokensPerSecond"], found["ttftMs"]["mean"], found["tpotMs"]["mean"]


def run_theirs(server: Server, seed: int) -> Figures:
    commands = {
        "vllm": """vllm bench serve --dataset-name random --ignore-eos --temperature 0
            --num-warmups 1 --save-result --result-filename result.json""",
        "sglang": """python -m sglang.bench_serving --backend sglang --dataset-name random-ids
            --tokenize-prompt --random-range-ratio 1 --output-file result.json""",
    }
    command = f"""{commands[server.engine]} --base-url {server.url} --seed {seed}
        --model {INSTALLED}/models/smol --served-model-name smollm --num-prompts {REQUESTS}
        --max-concurrency {CONCURRENCY} --random-input-len {INPUT_TOKENS}
        --random-output-len {OUTPUT_TOKENS}"""
    with tempfile.TemporaryDirectory() as folder:
        run(*command.split(), env=engine_environment(server.engine), cwd=Path(folder))
        found = json.loads(Path(folder, "result.json").read_text())
    if found["total_output_tokens"] != REQUESTS * OUTPUT_TOKENS:
        sys.exit(f"{server.engine}'s benchmark got {found['total_output_tokens']} tokens")
    return found["output_throughput"], found["mean_ttft_ms"], found["mean_tpot_ms"]


def compare(engine: str, repeats: int) -> bool:
    with started(engine, engine_layout(engine, sweep=None)) as server:
        server.wait_until_ready()
        run_ours(server, 0)  # to warm it up
        turns = [(run_ours(server, n), run_theirs(server, n)) for n in range(1, repeats + 1)]
    agreements = []
    for at, figure in enumerate(FIGURES):
        ours, theirs = sides = [[turn[side][at] for turn in turns] for side in (0, 1)]
        spread = max(max(side) - min(side) for side in sides)
        agreements.append(abs(median(ours) - median(theirs)) <= spread)
        cells = [f"{median(side):.1f} ({min(side):.1f} to {max(side):.1f})" for side in sides]
        change = f"{median(ours) / median(theirs) - 1:+.1%}" + ("" if agreements[-1] else " MISSED")
        print("|", " | ".join([engine, figure, *cells, change]), "|", flush=True)
    return all(agreements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ENGINES)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| Engine | Figure | relayout | The engine's own | Difference |\n|---|---|---|---|---|")
    engines = [options.only] if options.only else ENGINES
    missed = [engine for engine in engines if not compare(engine, options.repeats)]
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
