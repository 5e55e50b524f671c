"""Downloads SmolLM2-135M-Instruct (270 MB) into a folder, unless it is there."""

import argparse
from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# By name, since a mirror of the hub may serve files and no listing.
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def download(folder: Path) -> None:
    for name in FILES:
        hf_hub_download(REPOSITORY, name, local_dir=folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    download(parser.parse_args().folder)
