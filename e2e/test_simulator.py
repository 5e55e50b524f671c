"""The simulator as a process: started through its shims, and asked by the real openai client."""

import os
import re
import subprocess
from contextlib import ExitStack

import openai
import pytest

from harness import BINARY, ROOT

COMMANDS = {
    "sglang": ["python3", "-m", "sglang.launch_server", "--model-path", "sim"],
    "vllm": ["vllm", "serve", "sim", "--enable-auto-tool-choice"],
}
QUESTION = [{"role": "user", "content": "Tell me about the weather in Oslo"}]


@pytest.fixture
def start(tmp_path):
    (tmp_path / "relayout").symlink_to(BINARY.resolve())
    path = os.pathsep.join([str(ROOT / "demo/shims"), str(tmp_path), os.environ["PATH"]])

    def start_engine(engine, *args, **knobs):
        variables = {f"RELAYOUT_SIM_{name.upper()}": value for name, value in knobs.items()}
        process = subprocess.Popen(
            [*COMMANDS[engine], "--host=127.0.0.1", "--port=0", *args],
            env=os.environ | {"PATH": path, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        processes.enter_context(process)
        processes.callback(process.kill)
        return process

    with ExitStack() as processes:
        yield start_engine


def client_of(process):
    for line in process.stdout:
        if address := re.search(r"running on (http://\S+)", line):
            return openai.OpenAI(base_url=f"{address[1]}/v1", api_key="none", max_retries=0)
    raise AssertionError(f"the simulator exited with {process.wait()}")


@pytest.mark.parametrize("engine", COMMANDS)
def test_the_openai_client_is_answered(start, engine):
    parsers = ["--reasoning-parser", "qwen3", "--tool-call-parser", "hermes"]
    client = client_of(start(engine, *parsers, speed="100"))
    assert [model.id for model in client.models.list()] == ["sim"]

    whole = client.chat.completions.create(model="sim", messages=QUESTION)
    chunks = client.chat.completions.create(model="sim", messages=QUESTION, stream=True)
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert streamed == whole.choices[0].message.content != ""

    assert client.completions.create(model="sim", prompt="Once").usage.completion_tokens == 16
    with client.responses.stream(model="sim", input="What is 6 * 7?") as stream:
        assert stream.get_final_response().output_text == "42"

    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "weather", "parameters": schema}}]
    with client.chat.completions.stream(model="sim", messages=QUESTION, tools=tools) as stream:
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert (call.function.name, call.function.arguments) == ("weather", '{"city":"Oslo"}')

    with pytest.raises(openai.BadRequestError, match="maximum context length"):
        client.chat.completions.create(model="sim", messages=QUESTION, max_tokens=2_000_000)


@pytest.mark.parametrize(
    ("args", "knobs", "status", "last_words"),
    [
        (["--max-num-seqs=4"], {}, 2, "error: unrecognized arguments: --max-num-seqs"),
        (["--mem-fraction-static=0.99"], {}, 1, "CUDA out of memory"),
        ([], {"start_fault": "oom", "start_delay": "10ms"}, 1, "CUDA out of memory"),
        ([], {"start_fault": "crash"}, 1, "CUDA error"),
        ([], {"sped": "2"}, 2, "RELAYOUT_SIM_SPED is not a setting"),
    ],
)
def test_a_start_that_fails_says_why(start, args, knobs, status, last_words):
    process = start("sglang", *args, **knobs)
    assert last_words in process.stdout.readlines()[-1]
    assert process.wait() == status


def test_a_start_that_hangs_still_ends_on_sigterm(start):
    process = start("vllm", start_fault="hang")
    assert "Loading" in process.stdout.readline()
    process.terminate()
    assert (process.stdout.read(), process.wait()) == ("", 0)


def test_sglang_finishes_its_streams_on_sigterm(start):
    process = start("sglang")
    chunks = client_of(process).chat.completions.create(model="sim", messages=QUESTION, stream=True)
    process.terminate()
    assert list(chunks)[-1].choices[0].finish_reason == "stop"
    assert process.wait() == 0


def logged(process, pattern):
    return next(filter(None, (re.search(pattern, line) for line in process.stdout)))


def start_group(start, engine):
    """A leader and two followers. Returns them, and a client of the leader."""

    def start_rank(rank, port):
        if engine == "sglang":
            flags = ["--tp-size=6", f"--dist-init-addr=127.0.0.1:{port}"]
        else:
            flags = ["-tp=6", "--master-addr=127.0.0.1", f"--master-port={port}"]
            flags += ["--headless"] if rank else []
        return start(engine, *flags, "--nnodes=3", f"--node-rank={rank}")

    leader = start_rank(0, 0)
    port = logged(leader, r"Waiting on port (\d+)")[1]
    followers = []
    for rank in (1, 2):
        followers.append(start_rank(rank, port))
        assert logged(leader, "has joined|running on")[0] == "has joined"
    return [leader, *followers], client_of(leader)


@pytest.mark.parametrize("engine", COMMANDS)
@pytest.mark.parametrize("victim", [0, 2])
def test_a_group_serves_once_all_have_joined_and_dies_as_one(start, engine, victim):
    ranks, client = start_group(start, engine)
    assert client.chat.completions.create(model="sim", messages=QUESTION).choices
    ranks.pop(victim).kill()
    for process in ranks:
        log = process.stdout.read()
        assert "Connection closed by peer" in log
        assert "running on" not in log
        assert process.wait() == 1


def test_an_sglang_follower_stops_only_when_its_leader_does(start):
    ranks, client = start_group(start, "sglang")
    ranks[1].terminate()
    logged(ranks[1], "SIGTERM")
    assert client.chat.completions.create(model="sim", messages=QUESTION).choices
    ranks[0].terminate()
    assert [process.wait() for process in ranks] == [0, 0, 0]
