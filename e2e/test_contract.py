"""What relayout relies on in an engine. Each case holds for the real one and for the simulator."""

import itertools
import json
import re
import signal
from contextlib import suppress

import pytest

from harness import sim_env, wait_until
from harness.engines import ENGINES, engine_layout, started

CONTEXT = 256
SERVERS = [
    *(pytest.param((engine, False), id=f"simulated-{engine}") for engine in ENGINES),
    *(
        pytest.param((engine, True), id=engine, marks=[pytest.mark.long, pytest.mark.engine])
        for engine in ENGINES
    ),
]
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
STORY = [{"role": "user", "content": "Tell me a long story."}]
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


def chat(**fields):
    body = {"model": "smollm", "messages": STORY, "max_tokens": 4, "temperature": 0}
    return "POST /v1/chat/completions", body | fields


def completion(tokens_in, tokens_out, **fields):
    body = {"model": "smollm", "prompt": [100] * tokens_in, "max_tokens": tokens_out}
    return "POST /v1/completions", body | {"temperature": 0, "ignore_eos": True} | fields


def words_for(event):
    """What a client can tell from one event, or from a whole reply."""
    if event == "[DONE]":
        return "done"
    data = json.loads(event)
    if error := data.get("error"):
        return f"error={error['code']}"
    if data.get("object") == "error":
        return f"flat-error={data['code']}"
    if "type" in data:
        return data["type"].removeprefix("response.")
    words = []
    for choice in data.get("choices", []):
        content = choice.get("delta") or choice.get("message") or {}
        found = {
            "role": content.get("role"),
            "text": content.get("content") or choice.get("text"),
            "ids": choice.get("token_ids"),
            choice["finish_reason"]: choice["finish_reason"],
        }
        words += [word for word, value in found.items() if value]
    if usage := data.get("usage"):
        assert usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"]
        words.append("usage")
    return "+".join(words)


def outline(response, start=b""):
    """The status, then the events, with each run of like ones as one."""
    text = (start + response.read()).decode()
    streams = "text/event-stream" in response.getheader("Content-Type", "")
    events = re.findall(r"^data: (.*)", text, re.M) if streams else [text]
    # An event in the middle of a character has nothing.
    kinds = (kind for kind, _ in itertools.groupby(filter(None, map(words_for, events))))
    return " ".join([str(response.status), *kinds])


REFUSED = {"vllm": "400 error=400", "sglang": "400 flat-error=400"}
WHOLE = "200 text+length+usage"
WHOLE_CHAT = "200 role+text+length+usage"
CASES = {
    "a chat that ends": (
        chat(messages=FRANCE, max_tokens=40, **STREAM),
        "200 role text stop usage done",
    ),
    "a chat that is cut": (
        chat(**STREAM),
        {
            "vllm": "200 role text text+length usage done",
            "sglang": "200 role text length usage done",
        },
    ),
    "a stream without usage": (completion(8, 4, stream=True), "200 text text+length done"),
    "a whole chat": (chat(), WHOLE_CHAT),
    "token ids in a completion": (
        completion(8, 4, return_token_ids=True, **STREAM),
        "200 text+ids text+ids+length usage done",
    ),
    "token ids in a chat": (
        chat(return_token_ids=True, **STREAM),
        REFUSED | {"vllm": "200 role text+ids text+ids+length usage done"},
    ),
    "a response that is cut": (
        (
            "POST /v1/responses",
            {"model": "smollm", "input": STORY, "max_output_tokens": 4, "stream": True},
        ),
        "200 created in_progress output_item.added content_part.added output_text.delta "
        "output_text.done content_part.done output_item.done incomplete",
    ),
    "another model": (chat(model="other"), {"vllm": "404 error=404", "sglang": WHOLE_CHAT}),
    "tools without a parser": (chat(tools=TOOLS), REFUSED | {"sglang": WHOLE_CHAT}),
    "broken JSON": (("POST /v1/chat/completions", "{"), REFUSED),
    "no messages": (chat(messages=[]), REFUSED),
    "a field of the wrong type": (chat(max_tokens="many"), REFUSED),
    "a value out of range": (chat(temperature=-1), REFUSED),
    "a value out of range, in a stream": (chat(max_tokens=-1, **STREAM), REFUSED),
    "an unknown route": (("GET /v1/nothing", None), "404"),
    "the wrong method": (("GET /v1/chat/completions", None), "405"),
    "an answer over the context": (chat(max_tokens=CONTEXT + 1), REFUSED),
    "a prompt over the context": (completion(CONTEXT + 1, 1, **STREAM), REFUSED),
    "both together over the context": (completion(CONTEXT - 10, 11), REFUSED | {"vllm": WHOLE}),
    "the longest prompt": (completion(CONTEXT - 7, 1), WHOLE),
    "a longer prompt": (completion(CONTEXT - 6, 1), REFUSED | {"vllm": WHOLE}),
    "a longer prompt, in a stream": (
        completion(CONTEXT - 6, 1, **STREAM),
        {"vllm": "200 text+length usage done", "sglang": "200 error=400 usage done"},
    ),
}
METRICS = {
    "vllm": "num_requests_running num_requests_waiting kv_cache_usage_perc num_preemptions_total "
    "prefix_cache_hits_total prefix_cache_queries_total",
    "sglang": "num_running_reqs num_queue_reqs token_usage spec_accept_rate spec_accept_length "
    "cached_tokens_total prompt_tokens_total",
}


def start(engine, real, args=()):
    layout = {"contextLength": CONTEXT, "prefixCache": True, "maxRunningRequests": 5}
    manifest = engine_layout(engine, layout=layout, sweep=None)
    manifest["spec"]["engine"]["args"] += args
    manifest["spec"]["engine"]["env"] = sim_env(start_delay="4s", speed=0.5)
    return started(engine, manifest, real)


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with start(*request.param) as server:
        server.wait_until_ready()
        yield server


def ask(server, route, body=None):
    with server.open(route, body) as response:
        assert response.status == 200
        return json.load(response)


def expected_of(server, expectation):
    return expectation[server.engine] if isinstance(expectation, dict) else expectation


@pytest.mark.parametrize("case", CASES)
def test_the_reply(server, case):
    request, expectation = CASES[case]
    with server.open(*request) as response:
        assert outline(response) == expected_of(server, expectation)


def test_an_answer_is_cut_silently_at_the_end_of_the_context(server):
    usage = ask(server, *completion(CONTEXT - 10, 10))["usage"]
    assert usage["prompt_tokens"] == CONTEXT - 10
    assert usage["completion_tokens"] == expected_of(server, {"vllm": 10, "sglang": 8})


def test_a_stream_has_the_likeliest_tokens_of_every_step(server):
    with server.open(*completion(8, 4, logprobs=5, stream=True)) as response:
        events = re.findall(r"^data: (\{.*)", response.read().decode(), re.M)
    parts = [json.loads(event)["choices"][0]["logprobs"] for event in events]
    columns = ("tokens", "token_logprobs", "top_logprobs")
    steps = [step for part in parts for step in zip(*map(part.get, columns), strict=True)]
    assert len(steps) == 4
    for token, logprob, top in steps:
        assert len(top) == 5
        assert top[token] == logprob == max(top.values()) <= 0


def test_a_repeated_prompt_is_cached_but_for_its_last_block(server):
    request = completion(0, 1, prompt=list(range(1000, 1100)))
    cold, warm = (ask(server, *request)["usage"]["prompt_tokens_details"] for _ in range(2))
    assert cold["cached_tokens"] == 0
    assert 96 <= warm["cached_tokens"] < 100


def test_the_model_that_a_reply_names(server):
    name = expected_of(server, {"vllm": "smollm", "sglang": "whatever-was-asked"})
    assert ask(server, *chat(model=name))["model"] == name


def test_it_describes_itself(server):
    [model] = ask(server, "GET /v1/models")["data"]
    assert (model["id"], model["owned_by"]) == ("smollm", server.engine)
    assert model["max_model_len"] == CONTEXT
    assert len(ask(server, "POST /tokenize", {"prompt": "the river"})["tokens"]) == 2
    if server.engine == "vllm":
        assert ask(server, "GET /version")["version"].startswith("0.33.0")
    else:
        loads = ask(server, "GET /v1/loads")
        assert loads["version"] == ask(server, "GET /server_info")["version"]
        assert loads["version"].startswith("0.5.23")
        assert [rank["max_running_requests"] for rank in loads["loads"]] == [5]


def test_it_has_the_metrics_that_are_read(server):
    for _ in range(2):  # A counter appears when it first counts.
        ask(server, *completion(64, 1))
    with server.open("GET /metrics") as response:
        names = re.findall(rf"^{server.engine}:(\w+)\{{", response.read().decode(), re.M)
    assert set(METRICS[server.engine].split()) <= set(names)


LONG_ANSWER = completion(8, 200, **STREAM)


@pytest.mark.parametrize("kind", SERVERS)
def test_it_loads_and_then_drains_on_sigterm(kind):
    with start(*kind) as server:
        loading = {"vllm": [None, 200], "sglang": [None, 503, 200]}
        assert server.wait_until_ready() == expected_of(server, loading)

        def reply_to(request):
            with server.open(*request) as response:
                return outline(response)

        def newcomers():
            return server.health(), reply_to(chat()), reply_to(completion(8, 1))

        draining = {
            "vllm": (200, "500 error=500", "200 abort+usage"),
            "sglang": (503, WHOLE_CHAT, WHOLE),
        }[server.engine]
        with server.open(*LONG_ANSWER) as stream:
            first = stream.readline()
            server.process.terminate()
            wait_until(lambda: newcomers() == draining, f"newcomers to get {draining}")
            assert outline(stream, first) == "200 text text+length usage done"
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("kind", [kind for kind in SERVERS if kind.id.endswith("vllm")])
def test_vllm_cuts_its_streams_without_a_shutdown_timeout(kind):
    with start(*kind, args=["--shutdown-timeout=0"]) as server:
        server.wait_until_ready()
        with server.open(*LONG_ANSWER) as stream:
            first = stream.readline()
            server.process.terminate()
            ending = "silence"  # The real one sometimes leaves them open.
            with suppress(TimeoutError):
                ending = outline(stream, first)
        assert ending in ("200 text error=500 done", "silence")


@pytest.mark.parametrize("kind", [kind for kind in SERVERS if kind.id.endswith("sglang")])
def test_sglang_has_no_handler_for_sigterm_while_it_loads(kind):
    with start(*kind) as server:
        wait_until(lambda: re.search("Load weight|Loading", server.log.read_text()), "it to load")
        server.process.terminate()
        assert server.process.wait(60) == -signal.SIGTERM
