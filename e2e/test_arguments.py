"""The engines' own checks accept the command line of every layout in the examples."""

import json
import re
import shutil

import pytest
import yaml

from harness import ROOT, relayout, run
from harness.engines import ENGINES, INSTALLED, engine_container, engine_environment

pytestmark = [pytest.mark.long, pytest.mark.engine]

# The checks depend on the model's architecture, and read only a few of its figures.
DEEPSEEK = {
    "architectures": ["DeepseekV41ForCausalLM"],
    "model_type": "deepseek_v41",
    "text_config": {
        "model_type": "deepseek_v41_text",
        "max_position_embeddings": 1 << 20,
        "hidden_size": 5120,
        "num_hidden_layers": 40,
        "num_attention_heads": 64,
        "num_key_value_heads": 1,
        "head_dim": 512,
        "n_routed_experts": 384,
        "vocab_size": 129280,
        "sliding_window": 128,
        "index_head_dim": 128,
        "compress_ratios": [1] * 43,
        "engram_layer_ids": [1, 14],
        "num_nextn_predict_layers": 3,
        "dspark_block_size": 5,
    },
}
QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
# What relayout must never write. That these are refused shows that the checks run.
MISTAKES = {
    "vllm": (['--speculative-config={"method":"ngram"}'], "num_speculative_tokens"),
    "sglang": (["--speculative-algorithm=NEXTN"], "Only EAGLE and DSPARK"),
}


def examples(engine):
    """Each layout's name, and its engine's arguments."""
    for file in sorted((ROOT / "manifests").glob("*.yaml")):
        manifest = yaml.safe_load(file.read_text())
        if manifest["spec"]["engine"]["type"].lower() != engine:
            continue
        [plan] = json.loads(relayout("plan", "-f", file, "-o", "json").stdout)["layouts"]
        for name in (candidate["name"] for candidate in plan["candidates"]):
            yield f"{file.name} {name}", engine_container(manifest, "--candidate", name)["args"]


def without_weights(engine, arguments, folder):
    """The same arguments, for a folder that describes such a model."""
    at = arguments.index("--model-path") + 1 if engine == "sglang" else 0
    shutil.copytree(INSTALLED / "models/smol", folder, ignore=shutil.ignore_patterns("model.*"))
    (folder / "config.json").write_text(json.dumps(QWEN if "Qwen" in arguments[at] else DEEPSEEK))
    device = ["--device=cuda"] if engine == "sglang" else []
    return [*arguments[:at], str(folder), *arguments[at + 1 :], *device]


@pytest.mark.parametrize("engine", ENGINES)
def test_every_example_passes(engine, tmp_path):
    layouts = {
        name: without_weights(engine, args, tmp_path / name.replace(" ", "-"))
        for name, args in examples(engine)
    }
    mistake, complaint = MISTAKES[engine]
    lines = [*layouts.values(), next(iter(layouts.values())) + mistake]
    command = ["python", ROOT / "e2e/check_arguments.py", engine]
    said = run(*command, stdin="\n".join(map(json.dumps, lines)), env=engine_environment(engine))
    *verdicts, refusal = re.findall("^verdict: (.*)", said.stdout, re.M)
    assert dict(zip(layouts, verdicts, strict=True)) == dict.fromkeys(layouts, "accepted")
    assert complaint in refusal
