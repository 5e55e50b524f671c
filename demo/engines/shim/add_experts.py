"""add_experts.py FROM TO: restates a Llama as a GLM-4.5 whose last layer has four equal experts.

It gives the same answers, and its data-parallel ranks work in step, as a large model's do."""

import json
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

EXPERTS = 4

source, target = map(Path, sys.argv[1:])
shutil.copytree(source, target, dirs_exist_ok=True)
config = json.loads((source / "config.json").read_text())
last = config["num_hidden_layers"] - 1
config |= {
    "architectures": ["Glm4MoeForCausalLM"],
    "model_type": "glm4_moe",
    "first_k_dense_replace": last,
    "moe_intermediate_size": config["intermediate_size"],
    "n_routed_experts": EXPERTS,
    "num_experts_per_tok": 2,
    "num_nextn_predict_layers": 0,
    "partial_rotary_factor": 1.0,
    "tie_word_embeddings": False,
}
(target / "config.json").write_text(json.dumps(config))

weights, mlp = load_file(source / "model.safetensors"), f"model.layers.{last}.mlp"
weights["lm_head.weight"] = weights["model.embed_tokens.weight"].clone()
weights[f"{mlp}.gate.weight"] = torch.eye(EXPERTS, config["hidden_size"])
weights[f"{mlp}.gate.e_score_correction_bias"] = torch.zeros(EXPERTS)
for part in ("gate_proj", "up_proj", "down_proj"):
    dense = weights.pop(f"{mlp}.{part}.weight")
    weights[f"{mlp}.shared_experts.{part}.weight"] = torch.zeros_like(dense)
    weights |= {f"{mlp}.experts.{one}.{part}.weight": dense.clone() for one in range(EXPERTS)}
save_file(weights, target / "model.safetensors", {"format": "pt"})
