"""Input past the limits of docs/limits.md is refused with a reason, in little memory and time."""

import gzip
import json
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

import pytest

from harness import BINARY, chat_suite, listening, relayout, small_layout
from harness.sanitizers import SANITIZED

MIB = 1 << 20
CPU_SECONDS = 10

# Writes a file, or chooses one, and returns its path. Large ones are written in pieces: a child's
# peak memory is counted from its parent's.
Source = Callable[[Path], Path]


def refusal(*arguments: str | Path, memory_mib: int, stdin: Path = Path(os.devnull)) -> str:
    """What relayout says as it exits with 2, within the caps."""
    environment = dict(os.environ)
    if SANITIZED:
        # ASan reserves terabytes of address space, so resident memory is capped in its place.
        memory_mib *= 3
        environment["ASAN_OPTIONS"] = f"hard_rss_limit_mb={memory_mib}:quarantine_size_mb=16"
        caps = [f"--cpu={6 * CPU_SECONDS}"]
    else:
        caps = [f"--cpu={CPU_SECONDS}", f"--as={memory_mib * MIB}"]
    with (
        stdin.open("rb") as given,
        subprocess.Popen(
            ["prlimit", "--core=0", *caps, BINARY, *arguments],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
        ) as process,
    ):
        assert process.stderr
        message = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2, message[:2000]
    assert not SANITIZED or usage.ru_maxrss < memory_mib * 1024
    assert len(message) < 64 << 10
    return message


def text(*parts: str | Iterable[str]) -> Source:
    pieces = [[part] if isinstance(part, str) else list(part) for part in parts]

    def write(path: Path) -> Path:
        with path.open("w") as file:
            file.writelines(chain(*pieces))
        return path

    return write


def mebibytes_of(pattern: str, count: int) -> Iterable[str]:
    return repeat(pattern * (MIB // len(pattern)), count)


def document(value: object) -> Source:
    return text(json.dumps(value))


def huge(path: Path) -> Path:
    with path.open("wb") as file:
        file.truncate(8 << 30)  # sparse
    return path


def endless(_: Path) -> Path:
    return Path("/dev/zero")


def gzipped(pattern: str, mebibytes: int) -> Source:
    def write(path: Path) -> Path:
        with gzip.open(path, "wt", compresslevel=1) as file:
            file.writelines(chain("[", mebibytes_of(pattern, mebibytes)))
        return path

    return write


def tower(first: str, step: str) -> Source:
    """Forty lines, each of which refers to the one before it."""
    return text(first, (step.format(new=n + 1, old=n) for n in range(40)))


def shell_bomb() -> str:
    """A few kilobytes that run a million scripts."""
    script = "true"
    for _ in range(3):
        escaped = "".join("\\" + letter if letter in '\\"$' else letter for letter in script)
        script = f'S="{escaped}";' + 'sh -c "$S";' * 100
    return script


def cases(table: dict[str, tuple[Source, str]]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize(("source", "reason"), table.values(), ids=table.keys())


def too_many_bytes(mebibytes: int) -> dict[str, tuple[Source, str]]:
    reason = f"larger than the limit of {mebibytes * MIB:,} bytes"
    return {"huge": (huge, reason), "endless": (endless, reason)}


VALUES = "the limit is 200,000 values"
YAML_FILES = too_many_bytes(16) | {
    "aliases": (tower("a0: &a0 [x]\n", "a{new}: &a{new} [*a{old}, *a{old}]\n"), VALUES),
    "merge-keys": (
        tower("a0: &a0 {x: 1}\n", "a{new}: &a{new} {{<<: [*a{old}, *a{old}]}}\n"),
        VALUES,
    ),
    "long-alias": (text("- &a ", mebibytes_of("x", 1), "\n", "- *a\n" * 9999), "16 MiB"),
    "deep-flow": (text("[" * 100_000, "]" * 100_000), "nested more than 64 deep"),
    "deep-block": (text(mebibytes_of("- ", 15)), "nested more than 64 deep"),
    "deep-json": (text('{\n\t"a":' * 10_000, "1", "}" * 10_000), "nested more than 64 deep"),
    "wide-flow": (text("[", mebibytes_of("1,", 15), "1]"), VALUES),
    "wide-block": (text(mebibytes_of("- 1\n", 15)), VALUES),
    "documents": (text(mebibytes_of("---\n", 15)), VALUES),
    "control-characters": (text(mebibytes_of("\x01", 15)), "control character"),
    "gzip": (gzipped("0,", 1), "is not text"),
}
# Each is refused before anything connects.
YAML_READERS = {
    "plan": ["plan", "-f"],
    "render": ["render", "-f"],
    "kubeconfig": ["status", "chat", "--kubeconfig"],
}


@pytest.mark.parametrize("command", YAML_READERS.values(), ids=YAML_READERS.keys())
@cases(YAML_FILES)
def test_a_manifest_or_a_kubeconfig(command, source, reason, tmp_path):
    path = source(tmp_path / "input")
    message = refusal(*command, path, memory_mib=256)
    assert reason in message
    assert str(path) in message


@pytest.mark.parametrize("command", [["plan", "-f"], ["render", "-f"], ["import"]], ids=str)
def test_endless_standard_input(command):
    message = refusal(*command, "-", memory_mib=256, stdin=Path("/dev/zero"))
    assert "standard input is larger than the limit" in message


def candidates(count: int) -> list[object]:
    return [{"name": f"c{n}", "layout": {"maxRunningRequests": n + 1}} for n in range(count)]


def suites(count: int) -> list[object]:
    return [chat_suite(f"s{n}") for n in range(count)]


def matrix(count: int) -> list[object]:
    sizes = {"outputTokens": 1, "concurrency": 1, "requests": 1}
    listed = [{"inputTokens": n + 1, **sizes} for n in range(count)]
    return [{"name": "m", "matrix": {"cases": listed}}]


def sweep(**fields: object) -> Source:
    return document(small_layout(sweep={"suites": suites(1), **fields}))


COUNTS = ["replicas", "tensorParallel", "contextLength", "maxTotalTokens", "maxRunningRequests"]
NULLS = {"spec": {"x" * 30_000: dict.fromkeys(map(str, range(50_000)))}}
SPECS = {
    "candidates": (sweep(candidates=candidates(65)), "65 entries, and the limit is 64"),
    "vary": (
        sweep(vary={field: list(range(1, 65)) for field in COUNTS}),
        "1,073,741,824 candidates, and the limit is 64",
    ),
    "suites": (sweep(suites=suites(17)), "17 entries, and the limit is 16"),
    "cases": (sweep(suites=matrix(65)), "65 entries, and the limit is 64"),
    "measurements": (
        sweep(candidates=candidates(64), suites=suites(16)),
        "1040 measurements, and the limit is 400",
    ),
    "size": (
        document(small_layout(podTemplate={"spec": {"hostname": "x" * 70_000}})),
        "the limit is 64 KiB",
    ),
    # Each of its values has a long path, and a complaint.
    "long-paths": (sweep(candidates=[{"name": "a", "podTemplate": NULLS}]), "null does not"),
}


@pytest.mark.parametrize("command", ["plan", "render"])
@cases(SPECS)
def test_a_spec(command, source, reason, tmp_path):
    assert reason in refusal(command, "-f", source(tmp_path / "input"), memory_mib=256)


def test_a_sweep_at_the_limits_is_accepted(tmp_path):
    path = sweep(candidates=candidates(64), suites=matrix(64), passes=6)(tmp_path / "input")
    (plan,) = json.loads(relayout("plan", "-f", path, "-o", "json").stdout)["layouts"]
    assert len(plan["candidates"]) == 65


TOO_LONG = "too long for a command: the limit is 1 MiB and 4,096 words"


@cases(
    too_many_bytes(16)
    | {
        "long": (text(mebibytes_of("a", 15)), TOO_LONG),
        "words": (text("vllm serve a/b", " --x" * 5000), TOO_LONG),
        "variables": (tower("A0=x\n", "A{new}=$A{old}$A{old}\n"), TOO_LONG),
        "scripts": (text(shell_bomb()), "more than 64 scripts"),
        "exports": (
            text("".join(f"export A{n}=1\n" for n in range(300))),
            "more than 256 variables",
        ),
        "deep-profile": (text('{"a":' * 1_000_000), "nested more than 200 deep"),
        "wide-profile": (text('{"a":[', mebibytes_of("{},", 15)), "the limit is 4,000,000 values"),
    }
)
def test_a_command_to_import(source, reason, tmp_path):
    assert reason in refusal("import", source(tmp_path / "input"), memory_mib=256)


@pytest.fixture(scope="module")
def simulator() -> Iterator[str]:
    with listening("sim", "vllm", "serve", "m", "--host", "127.0.0.1", "--port", "0") as (_, url):
        yield url


@cases(YAML_FILES | {"cases": (document(matrix(65)), "65 entries, and the limit is 64")})
def test_a_file_of_suites(simulator, source, reason, tmp_path):
    path = source(tmp_path / "input")
    assert reason in refusal("bench", "--url", simulator, "--suites", path, memory_mib=256)


def bench_refusal(url: str, field: str, path: Path, folder: Path) -> str:
    listed = document([chat_suite(**{field: str(path)})])(folder / "suites.json")
    return refusal("bench", "--url", url, "--suites", listed, memory_mib=1024)


@cases(too_many_bytes(256))
def test_a_corpus(simulator, source, reason, tmp_path):
    assert reason in bench_refusal(simulator, "corpus", source(tmp_path / "input"), tmp_path)


SHORT_CONVERSATION = '{"messages":[{"role":"user","content":""}]}\n'
LONG_CONVERSATION = json.dumps({"messages": [{"role": "user", "content": [0] * 100_000}]}) + "\n"


@cases(
    too_many_bytes(256)
    | {
        "deep": (text('{"messages":', "[" * 1_000_000), "nested more than 200 deep"),
        "wide": (text("[", mebibytes_of("{},", 16)), "the limit is 4,000,000 values"),
        "many": (text(mebibytes_of(SHORT_CONVERSATION, 48)), "limit of 1,000,000 lines"),
        "blank-lines": (text(mebibytes_of("\n", 16), "x"), "limit of 1,000,000 lines"),
        "long": (text(repeat(LONG_CONVERSATION, 25)), "limit of 2,000,000 JSON values"),
    }
)
def test_conversations(simulator, source, reason, tmp_path):
    path = source(tmp_path / "input")
    assert reason in bench_refusal(simulator, "conversations", path, tmp_path)


def result(cases: int = 1, rounds: int = 1) -> Source:
    measured = [{"requests": 1, "valid": 1}] * rounds
    listed = [{"suite": "s", "name": f"c{n}", "rounds": measured} for n in range(cases)]
    return document({"schemaVersion": 1, "cases": listed})


@pytest.mark.parametrize("command", ["compare", "report"])
@cases(
    too_many_bytes(256)
    | {
        "gzip-bomb": (gzipped("0,", 300), "unpacks to more than the limit"),
        "gzipped-numbers": (gzipped("0,", 64), "the limit is 10,000,000 values"),
        "gzipped-objects": (gzipped("{},", 8), "the limit is 1,000,000 objects"),
        "deep": (text("[" * 1_000_000), "nested more than 200 deep"),
        "cases": (result(cases=2049), "the limit is 2048"),
        "rounds": (result(rounds=10_001), "the limit is 10000"),
    }
)
def test_a_result(command, source, reason, tmp_path):
    path = source(tmp_path / "input")
    before = result()(tmp_path / "old.json") if command == "compare" else "-f"
    assert reason in refusal(command, before, path, memory_mib=1024)
