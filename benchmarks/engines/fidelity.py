#!/usr/bin/env python3
"""Runs the fidelity suite on sound and damaged launches of each real engine, on the CPU.

Needs `make build` and `scripts/setup benchmarks vllm sglang`, and the Python that those install.
Prints a Markdown table, and exits with 1 if a verdict is not the expected one. A result that is in
FOLDER already is not measured again.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "e2e"))
from harness import BINARY, Json, relayout, run
from harness.engines import ENGINES, INSTALLED, engine_layout, started

SIZES = (128, 1024)
FIDELITY = {"prompts": 8, "documents": [{"tokens": tokens} for tokens in SIZES]}
LOAD = {"inputTokens": 16, "outputTokens": 128, "concurrency": 3, "requests": 10_000}
# Each projection gets Gaussian noise, in proportion to its own spread.
DAMAGE = """
import sys, torch
from safetensors.torch import load_file, save_file
torch.manual_seed(1)
weights = {name: w.float() for name, w in sorted(load_file(sys.argv[1]).items())}
for name, w in weights.items():
    if "proj" in name:
        w += float(sys.argv[2]) * w[w != 0].std() * torch.randn_like(w) * (w != 0)
save_file(weights, sys.argv[1], {"format": "pt"})
"""


@dataclass
class Launch:
    name: str
    expected: str | None = None
    against: str = "first"
    width: int = 1
    dtype: str = "float32"
    damage: float = 0
    rope_theta: int | None = None
    loaded: bool = False
    engines: tuple[str, ...] = tuple(ENGINES)


LAUNCHES = [
    Launch("first"),
    Launch("relaunched", "Same"),
    Launch("under-load", "Same", loaded=True),
    Launch("tp2", "Same", width=2),
    Launch("weights-2", "Diverged", damage=0.02),
    Launch("rope-halved", "Diverged", rope_theta=50_000),
    # These place the default. Without AMX, bfloat16 is slow.
    Launch("bfloat16", "Same", dtype="bfloat16", engines=("vllm",)),
    Launch("bfloat16-tp2", "Same", "bfloat16", width=2, dtype="bfloat16", engines=("vllm",)),
    Launch("weights-1", damage=0.01, engines=("vllm",)),
]


@contextmanager
def model_for(launch: Launch, engine: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(INSTALLED / "models/wide", folder, dirs_exist_ok=True)
        if launch.damage:
            python = INSTALLED / engine / "bin/python"
            run(python, "-c", DAMAGE, f"{folder}/model.safetensors", str(launch.damage))
        if launch.rope_theta:
            config = Path(folder, "config.json")
            settings = json.loads(config.read_text()) | {"rope_theta": launch.rope_theta}
            config.write_text(json.dumps(settings))
        yield folder


@contextmanager
def other_users(url: str) -> Iterator[None]:
    command = [str(BINARY), "bench", "--url", url, "--suites", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        assert process.stdin
        with process.stdin:
            json.dump([{"name": "load", "matrix": {"cases": [LOAD]}}], process.stdin)
        try:
            yield
            assert process.poll() is None, "the load ended early"
        finally:
            process.kill()


def measure(engine: str, launch: Launch, file: Path) -> None:
    with model_for(launch, engine) as model:
        layout = {"tensorParallel": launch.width, "prefixCache": True}
        manifest = engine_layout(engine, model={"source": model}, layout=layout, sweep=None)
        args = manifest["spec"]["engine"]["args"]
        args[args.index("--dtype=float32")] = f"--dtype={launch.dtype}"
        suites = json.dumps([{"name": "fidelity", "rounds": 1, "fidelity": FIDELITY}])
        with started(engine, manifest) as server:
            server.wait_until_ready()
            with other_users(server.url) if launch.loaded else nullcontext():
                command = ["bench", "--url", server.url, "--suites", "-", "-o", "json"]
                file.write_text(relayout(*command, stdin=suites).stdout)


def without_logprobs(file: Path) -> str:
    result = json.loads(file.read_text())
    for sample in result["cases"][0]["rounds"][0]["fidelity"]["samples"]:
        del sample["alone"]["positions"], sample["repeated"]["positions"]
    return json.dumps(result)


def compare(before: Path, after: Path | str, stdin: str = "") -> Json:
    printed = relayout("compare", before, after, "-o", "json", stdin=stdin).stdout
    return dict(json.loads(printed)["cases"][0]["fidelity"])


def print_row(title: str, before: Path, after: Path, expected: str | None) -> bool:
    found, by_text = compare(before, after), compare(before, "-", without_logprobs(after))
    as_expected = expected in (None, found["verdict"])
    figures = [size["divergencePercent"] for size in found["sizes"]]
    figures += [compare(after, after)["noisePercent"], found["limitPercent"]]
    cells = [title, *(f"{figure:.3f}%" for figure in figures)]
    cells.append(found["verdict"] + ("" if as_expected else " MISSED"))
    cells.append(f"{by_text['divergencePercent']:.1f}%, {by_text['verdict']}")
    print("|", " | ".join(cells), "|", flush=True)
    return as_expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=ENGINES)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    titles = ["Launch", *map(str, SIZES), "Its noise", "Limit", "Verdict", "By text"]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")

    def file(engine: str, name: str) -> Path:
        return Path(options.folder, f"{engine}-{name}.json")

    outcomes = []
    for engine in [options.only] if options.only else ENGINES:
        for launch in (launch for launch in LAUNCHES if engine in launch.engines):
            after = file(engine, launch.name)
            if not after.exists():
                measure(engine, launch, after)
            if launch.name != launch.against:
                before = file(engine, launch.against)
                outcomes.append(print_row(after.stem, before, after, launch.expected))
    if not options.only:
        before, after = file("vllm", "first"), file("sglang", "first")
        outcomes.append(print_row("sglang against vllm", before, after, "Same"))
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
