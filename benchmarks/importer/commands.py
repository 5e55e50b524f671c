"""Finds engines' commands in Markdown, and says what each asks for, without relayout's reader."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

BLOCK = re.compile(r"^[ \t]*```(\w*)[^\n]*\n(.*?)^[ \t]*```", re.S | re.M)
START = re.compile(r"\b(vllm serve|sglang serve|sglang\.launch_server|openai\.api_server)\b")
DOCKER = re.compile(r"\bdocker run\b.*vllm/vllm-", re.S)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)")
ALIASES = {
    "tp": "-tp --tp --tp-size --tensor-parallel --tensor-parallel-size",
    "dp": "-dp --dp --dp-size --data-parallel-size",
    "pp": "-pp --pp --pp-size --pipeline-parallel-size",
    "model": "--model --model-path",
    "--ep-size": "--ep --expert-parallel-size",
    "--enable-expert-parallel": "-ep",
    "--data-parallel-size-local": "-dpl",
    "--speculative-config": "-sc",
    "--speculative-algorithm": "--speculative-algo",
    "--speculative-draft-model-path": "--speculative-draft-model",
    "--mem-fraction-static": "--mem-frac --mem-fraction",
}
NAMES = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}
# Where a server listens and finds its peers, and its keys.
PLACE = re.compile(
    r"--(host|port|api-key|node-rank|headless|master-.*|dist-init-addr"
    r"|data-parallel-(address|rpc-port|start-rank|hybrid-lb))"
)

Flags = dict[str, Any]


def value_of(text: str) -> Any:
    if count := re.fullmatch(r"(\d+)([kK])", text):
        return int(count[1]) * (1000 if count[2] == "k" else 1024)
    for read in (float, json.loads):
        try:
            return read(text)
        except ValueError:
            pass
    return text


def flags_in(words: list[str]) -> Flags:
    """Each flag's values, under one name. Numbers and JSON are compared by value."""
    flags: Flags = {}
    name = "model"
    for word in words:
        values = [word]
        if re.match(r"--?[A-Za-z]", word):
            name, *values = word.split("=", 1)
            name = NAMES.get(name.replace("_", "-"), name.replace("_", "-"))
            flags[name] = []
        flags.setdefault(name, []).extend(map(value_of, values))
    for name in [name for name in flags if re.match(r"(-sc|--speculative-config)\.", name)]:
        key = name.split(".", 1)[1].replace("-", "_")
        flags.setdefault("--speculative-config", [{}])[0][key] = flags.pop(name)[0]
    return flags


def size(flags: Flags, name: str) -> int:
    return int(flags.get(name, [1])[0])


@dataclass
class Command:
    source: str
    text: str  # as someone would paste it
    engine: str = ""
    image: str = ""
    flags: Flags = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    def gpus(self) -> int:
        shares = self.engine == "sglang" and "--enable-dp-attention" in self.flags
        ranks = 1 if shares else size(self.flags, "dp")
        return size(self.flags, "tp") * size(self.flags, "pp") * ranks

    def nodes(self) -> int:
        if "--data-parallel-size-local" in self.flags and "--nnodes" not in self.flags:
            return size(self.flags, "dp") // size(self.flags, "--data-parallel-size-local")
        return size(self.flags, "--nnodes")

    def kind(self) -> str:
        settings = str({name: v for name, v in self.flags.items() if not PLACE.fullmatch(name)})
        if re.search(
            r"disaggregation-mode|kv_(producer|consumer)|(Nixl|Mooncake)Connector", settings
        ):
            return "part of a split service"
        if "--omni" in self.flags or "/diffusion/" in self.source:
            return "diffusion or omni"
        if "model" not in self.flags or re.search(r"\$|<\w.*>|'\.\.\.'", settings + self.image):
            return "incomplete"
        return "whole"


def words_in(line: str, variables: dict[str, str]) -> list[str]:
    def fill(found: re.Match[str]) -> str:
        return variables.get(found[1] or found[3], found[2] or found[0])

    words = [VARIABLE.sub(fill, word) for word in shlex.split(line, comments=True)]
    ends = [at for at, word in enumerate(words) if re.match(r"&|\||\d?>", word)]
    return words[: min(ends, default=None)]


def read_line(command: Command, line: str, variables: dict[str, str]) -> None:
    words = words_in(line, variables)
    pairs = [" ".join(words[max(at - 1, 0) : at + 1]) for at in range(len(words))]
    images = [at for at, word in enumerate(words) if re.match(r"\w[\w./-]*/(vllm|sglang)", word)]
    first = next((at for at, pair in enumerate(pairs) if START.search(pair)), None)
    if "docker run" in pairs:
        command.env = {}
        command.image = words[images[0]] if images else "$IMAGE"
        first = first or images[0]
    assert first is not None
    for pair, word in zip(pairs, words[:first], strict=False):
        if pair.startswith("--") and not pair.startswith("--env"):  # such as docker's --ulimit
            continue
        if assignment := ASSIGNMENT.fullmatch(word.removeprefix("--env=")):
            command.env[assignment[1]] = assignment[2]
    command.engine = "sglang" if "sglang" in pairs[first] else "vllm"
    rest = words[first + 1 :]
    command.flags = flags_in(rest[1:] if rest[:1] == ["serve"] else rest)


def lines_in(block: str) -> Iterator[str]:
    """A line goes on after a backslash, inside quotes, and where the next starts with a flag."""
    line = ""
    for part in re.split(r"(?<!\\)\n(?!\s*--)", re.sub(r"\\ +\n", "\\\n", block)):
        line += part + "\n"
        try:
            shlex.split(line, comments=True)
        except ValueError:
            continue
        yield line
        line = ""


def commands_in(block: str, source: str) -> Iterator[Command]:
    """Several commands in a block are alternatives, unless they are the nodes of one replica."""
    before = ""
    variables: dict[str, str] = {}
    exported: dict[str, str] = {}
    for written in lines_in(block):
        line = re.sub(r"(^|\s)#.*", "", written, flags=re.M).replace("\\\n", " ")
        if not START.search(line) and not DOCKER.search(line):
            before += written
            words = words_in(line, variables)
            for found in filter(None, map(ASSIGNMENT.fullmatch, words)):
                variables[found[1]] = found[2]
                if words[0] == "export":
                    exported[found[1]] = found[2]
            continue
        command = Command(source, before + written, env=dict(exported))
        read_line(command, line, variables)
        if command.kind() == "whole" and command.nodes() > 1:
            command.text = block
            yield command
            return
        yield command


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def commands_under(folder: Path) -> Iterator[Command]:
    """From the shell blocks of Markdown files, and of Markdown inside YAML files."""
    for path in sorted([*folder.rglob("*.md"), *folder.rglob("*.yaml")]):
        text = path.read_text()
        if "```" not in text or "node_modules" in path.parts:
            continue
        for page in [text] if path.suffix == ".md" else texts_in(yaml.safe_load(text)):
            for language, block in BLOCK.findall(page):
                if language in ("", "bash", "sh", "shell"):
                    yield from commands_in(textwrap.dedent(block), str(path))
