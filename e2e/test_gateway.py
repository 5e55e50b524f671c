"""The gateway in a cluster, and as a command."""

import json
import signal
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit
from urllib.request import urlopen

import openai
import pytest

from harness import StreamingLoad, is_ready, listening, relayout, sim_env, small_layout, wait_until
from harness.engines import engine_layout, started

QUICK = {"env": sim_env(ttft="20ms", tpot="20ms", answer_tokens=12)}


class Chat:
    """A growing history that no header names."""

    def __init__(self, number):
        self.messages = [{"role": "system", "content": "Be brief. " * 200}]
        self.question = f"I am user {number}."
        self.workers = []

    def take_turn(self, connection):
        self.messages.append({"role": "user", "content": self.question})
        body = json.dumps({"model": "small", "messages": self.messages, "stream": True})
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/v1/chat/completions", body, headers)
        response = connection.getresponse()
        whole = response.read().rstrip().endswith(b"data: [DONE]")
        if response.status != 200 or not whole:
            raise HTTPException(f"status {response.status}, complete: {whole}")
        self.workers.append(response.getheader("X-Relayout-Worker"))
        self.messages.append({"role": "assistant", "content": "Noted."})
        self.question = "Go on."


@contextmanager
def conversing(url, chats, clients=8):
    """Yields the failures. Nothing is retried, and connections are both kept alive and renewed."""
    failures, stop = [], threading.Event()

    def converse(own_chats):
        while not stop.is_set():
            with closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
                for chat in own_chats:
                    try:
                        chat.take_turn(connection)
                    except (OSError, HTTPException) as error:
                        failures.append(repr(error))
                        return

    threads = [threading.Thread(target=converse, args=[chats[n::clients]]) for n in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield failures
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_restarting_a_replica_fails_no_request_and_moves_few_conversations(kube, serve):
    layout = serve(small_layout(engine=QUICK, layout={"replicas": 4, "tensorParallel": 2}))
    layout.wait_for("Ready")
    chats = [Chat(number) for number in range(208)]

    def replicas():
        return {pod["metadata"]["name"] for pod in layout.pods("gateway") if is_ready(pod)}

    def wait_for_everybodys_turn():
        before = [len(chat.workers) for chat in chats]
        wait_until(
            lambda: failures or all(len(c.workers) > n for c, n in zip(chats, before, strict=True)),
            "a turn of every conversation",
        )

    wait_until(lambda: len(replicas()) == 2, "two replicas")
    with conversing(layout.url, chats) as failures:
        wait_for_everybodys_turn()
        kube.kubectl("delete", "pod", replicas().pop())
        wait_until(lambda: len(replicas()) == 2, "a new replica")
        wait_for_everybodys_turn()
        wait_for_everybodys_turn()

    assert failures == []
    moved = sum(len(set(chat.workers)) > 1 for chat in chats)
    assert moved < 0.02 * len(chats)
    homes = Counter(chat.workers[0] for chat in chats)
    assert set(homes) == {pod["metadata"]["name"] for pod in layout.workers()}
    assert max(homes.values()) < len(chats) / 2


def test_a_sick_worker_fails_no_request_and_status_names_it(kube, serve):
    engine = {"type": "vLLM", "env": sim_env(tpot="10ms", answer_tokens=50)}
    layout = serve(small_layout(engine=engine, layout={"replicas": 4, "tensorParallel": 2}))
    layout.wait_for("Ready")
    pod = layout.workers()[0]
    name = pod["metadata"]["name"]

    # A signal that Kubernetes knows nothing of: it drains, and stays ready.
    endless = {"prompt": "Once", "max_tokens": 30_000, "ignore_eos": True, "stream": True}
    with urlopen(
        f"http://{pod['status']['podIP']}:8000/v1/completions", json.dumps(endless).encode()
    ):
        kube.kubectl("exec", name, "--", "killall", "-TERM", "relayout")
        with StreamingLoad(layout.url, layout.model, clients=24) as load:
            ejected = wait_until(lambda: layout.status["serving"].get("ejected"), "an ejection")
        assert ejected == [{"name": name, "reason": "server_error"}]
        assert f"ejected {name} (server_error)" in layout.condition("Available")["message"]
        assert "1 ejected" in kube.relayout("status", layout.name).stdout
    assert set(load.outcomes()) == {"ok"}
    wait_until(
        lambda: "ejected" not in layout.status["serving"], "it to be back, after its restart"
    )


@pytest.mark.long
@pytest.mark.engine
def test_a_real_vllm_that_drains_fails_no_request(monkeypatch):
    monkeypatch.setenv("RELAYOUT_SIM_TPOT", "1ms")
    long_answer = {"model": "smollm", "prompt": "Once", "max_tokens": 2000, "ignore_eos": True}
    with (
        started("vllm", engine_layout("vllm", sweep=None)) as vllm,
        listening("sim", "vllm", "smollm", "--host=127.0.0.1", "--port=0") as (_, sound),
    ):
        vllm.wait_until_ready()
        with (
            listening("gateway", "--listen", "127.0.0.1:0", "--worker", vllm.url, sound) as (
                _,
                url,
            ),
            vllm.open("POST /v1/completions", long_answer | {"stream": True}) as keeps_it_draining,
        ):
            keeps_it_draining.readline()
            vllm.process.terminate()
            wait_until(lambda: "draining in-flight" in vllm.log.read_text(), "it to drain")
            with StreamingLoad(url, "smollm", clients=16) as load:
                load.wait_for_answers(1000)
            assert vllm.health() == 200
        refusals = vllm.log.read_text().count('completions HTTP/1.1" 500')
    print(f"{refusals} of {len(load.replies) + refusals} attempts went to it")
    assert set(load.outcomes()) == {"ok"}
    assert 0 < refusals < 0.02 * len(load.replies)


def test_api_keys_come_from_a_secret_and_change_without_a_restart(kube, serve):
    def set_keys(**keys):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api-keys"}}
        kube.apply({**secret, "stringData": keys})

    def accepts(key):
        try:
            return [model.id for model in layout.openai(key).models.list()] == ["small"]
        except openai.AuthenticationError:
            return False

    set_keys(first="sk-one", second="sk-two")
    layout = serve(small_layout(gateway={"replicas": 1, "apiKeySecret": "api-keys"}))
    layout.wait_for("Ready")
    assert [accepts(key) for key in ("sk-one", "sk-two", "sk-three")] == [True, True, False]

    [pod] = layout.pods("gateway")
    set_keys(first="sk-three", second="sk-two")
    # The kubelet refreshes a mounted Secret every minute or so, and whenever its Pod changes.
    kube.kubectl("annotate", "pod", pod["metadata"]["name"], "test/refresh=1")
    wait_until(lambda: accepts("sk-three"), "the new key to be accepted")
    assert [accepts(key) for key in ("sk-one", "sk-two")] == [False, True]
    [after] = layout.pods("gateway")
    assert after["metadata"]["uid"] == pod["metadata"]["uid"]
    assert after["status"]["containerStatuses"][0]["restartCount"] == 0


def test_sigterm_lets_a_stream_finish(monkeypatch):
    monkeypatch.setenv("RELAYOUT_SIM_TPOT", "20ms")
    monkeypatch.setenv("no_proxy", "*")
    with (
        listening("sim", "sglang", "--model-path=m", "--host=127.0.0.1", "--port=0") as (_, worker),
        listening("gateway", "--listen", "127.0.0.1:0", "--worker", worker) as (gateway, url),
    ):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        stream = client.completions.create(
            model="m", prompt="Once", max_tokens=100, stream=True, extra_body={"ignore_eos": True}
        )
        next(stream)
        gateway.send_signal(signal.SIGTERM)
        assert [chunk.choices[0].finish_reason for chunk in stream][-1] == "length"
        assert gateway.wait(timeout=60) == 0


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--worker", "127.0.0.1:2"), ("--idle-timeout", "soon"), ("--max-body-bytes", "0")],
)
def test_a_bad_flag_is_named(flag, value):
    usual = ["--listen", "127.0.0.1:0", "--worker", "http://127.0.0.1:1"]
    assert flag in relayout("gateway", *usual, flag, value, status=2).stderr
