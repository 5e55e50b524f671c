#!/usr/bin/env python3
"""Imports and renders every engine command in some folders, and compares the Pods with it.

Give it checkouts of vllm-project/recipes and sgl-project/sgl-cookbook. Nothing in them is run.
Needs `make build`. Prints a Markdown table, and exits with 1 if a command imports as something
else, or fewer than 95% of the whole ones import.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

from commands import PLACE, Command, Flags, commands_under, flags_in, size

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "e2e"))
from harness import Json, relayout

# What docs/engines.md says that relayout adds, and docs/import.md that it drops.
ADDED = re.compile(
    r"--(enable-(metrics|cache-report|prompt-tokens-details)|shutdown-timeout|hicache-ratio)"
)
DROPPED = re.compile(
    r".*_VISIBLE_DEVICES|ZE_AFFINITY_MASK|.*_SOCKET_IFNAME|.*_HOST_IP|HF_TOKEN|HUGGING_FACE_HUB_TOKEN"
)
RESOURCES = {"rocm": "amd.com/gpu", "xpu": "gpu.intel.com/xe", "tpu": "google.com/tpu", "cpu": ""}


def settings(flags: Flags) -> Flags:
    """Without the differences that change nothing."""
    kept = {n: v for n, v in flags.items() if not PLACE.fullmatch(n) and not ADDED.fullmatch(n)}
    kept = {"tp": [1], "dp": [1], "pp": [1], "--served-model-name": kept.get("model")} | kept
    for name in ("--nnodes", "--data-parallel-size-local"):  # the Pods are counted instead
        kept.pop(name, None)
    if kept.get("--speculative-algorithm") == ["NEXTN"]:
        kept["--speculative-algorithm"] = ["EAGLE"]
    return kept


def differences(command: Command, pods: list[Json]) -> list[str]:
    engines = [pod["spec"]["containers"][0] for pod in pods]
    wanted = settings(command.flags)
    nodes = command.nodes()
    if command.engine == "sglang" and "--enable-dp-attention" not in wanted:
        nodes *= size(wanted, "dp")  # whole copies, which become replicas
        wanted["dp"] = [1]
    image = engines[0]["image"]
    on_amd = any(re.match("VLLM_ROCM_|HIP_|SGLANG_USE_AITER", name) for name in command.env)
    usual = "amd.com/gpu" if on_amd and not command.image else "nvidia.com/gpu"
    resource = next((name for word, name in RESOURCES.items() if word in image), usual)
    limits = [engine["resources"].get("limits", {}) for engine in engines]

    found: Flags = {"image": image, "engine": command.engine in " ".join(engines[0]["command"])}
    wanted |= {"image": command.image or image, "engine": True}
    found["GPUs"] = limits
    wanted["GPUs"] = [{resource: str(command.gpus() // nodes)} if resource else {}] * nodes
    wanted |= {
        n: v
        for n, v in command.env.items()
        if not DROPPED.fullmatch(n) and not re.search("[$<]", v)
    }
    wrong = set()
    for engine in engines:
        env = {e["name"]: e.get("value") for e in engine["env"] if e["name"] in wanted}
        actual = found | settings(flags_in(engine["args"])) | env
        wrong |= {
            f"{name}: {wanted.get(name)} became {actual.get(name)}"
            for name in wanted.keys() | actual.keys()
            if wanted.get(name) != actual.get(name)
        }
    return sorted(wrong)


def outcome_of(command: Command) -> tuple[str, str]:
    imported = relayout("import", "-", stdin=command.text, status=None)
    if imported.returncode == 2:
        return "refused", " ".join(imported.stderr.split())
    rendered = relayout("render", "-f", "-", "-o", "json", stdin=imported.stdout, status=None)
    if imported.returncode or rendered.returncode:
        return "different", imported.stderr + rendered.stderr
    if command.kind() in ("incomplete", "part of a split service"):
        return "different", "it should have been refused"
    pods = [item for item in json.loads(rendered.stdout)["items"] if item["kind"] == "Pod"]
    wrong = differences(command, pods)
    return ("different", "; ".join(wrong)) if wrong else ("the same", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="also list every refusal")
    options = parser.parse_args()

    commands = {
        " ".join(command.text.split()): command
        for folder in options.folders
        for command in commands_under(folder)
    }
    counts: Counter[tuple[str, str]] = Counter()
    for command in commands.values():
        outcome, detail = outcome_of(command)
        counts[command.kind(), outcome] += 1
        if outcome == "different" or (outcome == "refused" and options.verbose):
            print(f"{command.source}: {command.kind()}, {outcome}: {detail}", file=sys.stderr)

    print("| Commands | Found | The same | Refused | Different |\n|---|---|---|---|---|")
    for kind in sorted({kind for kind, _ in counts}, reverse=True):
        row = [counts[kind, outcome] for outcome in ("the same", "refused", "different")]
        print(f"| {kind} | {sum(row)} | {' | '.join(map(str, row))} |")
    same, refused = counts["whole", "the same"], counts["whole", "refused"]
    is_wrong = any(outcome == "different" for _, outcome in counts)
    return int(is_wrong or same == 0 or same < 0.95 * (same + refused))


if __name__ == "__main__":
    sys.exit(main())
