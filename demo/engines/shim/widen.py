"""widen.py FROM TO: gives SmolLM2-135M three more heads of zeros, for TP=2 and 4."""

import json
import shutil
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch.nn.functional import pad

source, target = map(Path, sys.argv[1:])
shutil.copytree(source, target, dirs_exist_ok=True)
extra = {
    "q_proj": (0, 0, 0, 192),
    "k_proj": (0, 0, 0, 64),
    "v_proj": (0, 0, 0, 64),
    "o_proj": (0, 192),
}
weights = load_file(source / "model.safetensors")
weights = {name: pad(w, extra.get(name.split(".")[-2], (0, 0))) for name, w in weights.items()}
save_file(weights, target / "model.safetensors", {"format": "pt"})
config = json.loads((source / "config.json").read_text())
config |= {"num_attention_heads": 12, "num_key_value_heads": 4, "head_dim": 64}
(target / "config.json").write_text(json.dumps(config))
