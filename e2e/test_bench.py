"""`relayout bench` as a person runs it, against the simulator."""

import json
import os
import pty
import re
import signal
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import BINARY, Json, listening, relayout, run, wait_until

CASE = {"inputTokens": 200, "outputTokens": 8, "concurrency": 2, "requests": 4}
MATRIX = {"name": "matrix", "rounds": 1, "matrix": {"cases": [CASE]}}


@pytest.fixture
def simulator() -> Iterator[str]:
    command = "sim vllm serve m --host 127.0.0.1 --port 0 --enable-prompt-tokens-details "
    command += "--reasoning-parser qwen3 --tool-call-parser hermes --enable-auto-tool-choice"
    with listening(*command.split(), env={"RELAYOUT_SIM_ANSWER_TOKENS": "16"}) as (_, url):
        yield url


def arguments(url: str, folder: Path, *suites: Json) -> list[str]:
    (folder / "suites.json").write_text(json.dumps(suites))
    files = ["--suites", str(folder / "suites.json"), "--output", str(folder / "result.json")]
    return ["bench", "--url", url, *files]


def result_in(folder: Path) -> Json:
    return dict(json.loads((folder / "result.json").read_text()))


def test_every_kind_of_suite_runs_and_compares_with_itself(simulator: str, tmp_path: Path) -> None:
    documents = [{"tokens": 512}]
    chat = {"users": [2, 4], "warmup": "200ms", "window": "1s", "documents": documents}
    chat["maxOutputTokens"] = 64
    lengths = {"inputTokens": 64, "outputTokens": 8}
    kinds = {
        "chat": chat,
        "prefixCache": {"concurrency": 2, "outputTokens": 8, "documents": documents},
        "matrix": {"cases": [CASE]},
        "arrival": {"rates": [7.5], "window": "1s", **lengths},
        "acceptance": {"checks": ["Tools", "Vision", "KnownAnswers"]},
    }
    suites = [{"name": kind.lower(), "rounds": 1, kind: body} for kind, body in kinds.items()]
    printed = relayout(*arguments(simulator, tmp_path, *suites)).stdout

    result = result_in(tmp_path)
    cases = {case["name"]: case["summary"] for case in result["cases"]}
    assert list(cases) == [
        *("users=2", "users=4", "cold", "warm", "in=200,out=8,c=2", "rate=7.5"),
        *("Tools", "Vision", "KnownAnswers"),
    ]
    assert all(name in printed for name in cases)
    assert result["simulated"] and "simulated" in printed.lower()
    assert result["provenance"]["engine"] == "vLLM"
    assert all(case["valid"] == case["requests"] > 0 for case in cases.values())
    assert cases["in=200,out=8,c=2"]["promptTokens"] == 4 * 200
    assert cases["cold"]["cachedTokens"] < 0.1 * cases["cold"]["promptTokens"]
    assert cases["warm"]["cachedTokens"] > 0.9 * cases["warm"]["promptTokens"]

    file = tmp_path / "result.json"
    compared = json.loads(relayout("compare", file, file, "-o", "json").stdout)["cases"]
    assert {case["name"]: case["changePercent"] for case in compared}["warm"] == 0


def test_a_server_that_is_down_fails_the_gate_and_the_file_says_why(tmp_path: Path) -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = arguments(f"http://127.0.0.1:{unused.getsockname()[1]}", tmp_path, MATRIX)
        assert "minValidPercent" in relayout(*command, "--model", "m", status=1).stderr
        assert "give --model" in relayout(*command, status=2).stderr
    assert result_in(tmp_path)["cases"][0]["summary"]["invalid"] == {"connection": 4}


def test_an_unwritable_output_is_refused_before_the_run(simulator: str, tmp_path: Path) -> None:
    (tmp_path / "result.json").mkdir()
    assert "--output" in relayout(*arguments(simulator, tmp_path, MATRIX), status=2).stderr


def test_a_failed_run_destroys_no_earlier_result(simulator: str, tmp_path: Path) -> None:
    command = arguments(simulator, tmp_path, MATRIX)
    relayout(*command)
    good = result_in(tmp_path)
    assert "result.json.partial" in relayout(*command, "--model=other", status=1).stderr
    assert result_in(tmp_path) == good
    failed = json.loads((tmp_path / "result.json.partial").read_text())
    assert failed["cases"][0]["summary"]["invalid"] == {"httpStatus": 4}

    endless = {"name": "chat", "chat": {"users": [1], "warmup": "1h"}}
    interrupted = [str(BINARY), *arguments(simulator, tmp_path, MATRIX, endless)]
    (tmp_path / "result.json.partial").unlink()
    with subprocess.Popen(interrupted) as process:
        try:
            wait_until((tmp_path / "result.json.partial").exists, "the first round")
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, result_in(tmp_path)) == (1, good)

    relayout(*arguments(simulator, tmp_path, MATRIX))
    assert result_in(tmp_path) != good


def test_nor_does_a_run_without_a_valid_response(simulator: str, tmp_path: Path) -> None:
    load = {"rates": [20], "window": "500ms", "inputTokens": 64, "outputTokens": 8}
    suite = {"name": "arrival", "rounds": 1, "arrival": load}
    relayout(*arguments(simulator, tmp_path, suite))
    good = result_in(tmp_path)
    server = ["sim", "sglang", "--model-path=m", "--port=0"]
    with listening(*server, env={"RELAYOUT_SIM_EMPTY_SHARE": "1"}) as (_, url):
        assert "result.json.partial" in relayout(*arguments(url, tmp_path, suite)).stderr
    assert result_in(tmp_path) == good
    failed = json.loads((tmp_path / "result.json.partial").read_text())
    assert failed["cases"][0]["summary"]["valid"] == 0


def test_more_streams_than_open_files_are_refused_at_the_start(
    simulator: str, tmp_path: Path
) -> None:
    crowd = MATRIX | {"matrix": {"cases": [CASE | {"concurrency": 200, "requests": 200}]}}
    refusal = run(
        "prlimit", "--nofile=64:64", BINARY, *arguments(simulator, tmp_path, crowd), status=2
    )
    assert "limit of 64 open files" in refusal.stderr
    assert "ulimit -n" in refusal.stderr


def test_the_result_names_the_only_model_of_a_server_that_takes_any_name(tmp_path: Path) -> None:
    with listening("sim", "sglang", "--model-path=small", "--port=0") as (_, url):
        relayout(*arguments(url, tmp_path, MATRIX), "--model=large")
    assert result_in(tmp_path)["provenance"]["model"] == "small"


def test_every_request_fits_a_short_context(tmp_path: Path) -> None:
    chat = {"users": [2], "warmup": "0s", "window": "1s", "documents": [{"tokens": 1500}]}
    suites = [
        {"name": "chat", "rounds": 1, "chat": chat},
        {"name": "checks", "rounds": 1, "acceptance": {"checks": ["KnownAnswers"]}},
    ]
    server = ["sim", "sglang", "--model-path=m", "--port=0", "--context-length=2048"]
    with listening(*server, env={"RELAYOUT_SIM_SPEED": "10"}) as (_, url):
        relayout(*arguments(url, tmp_path, *suites))
    assert all(
        c["summary"]["valid"] == c["summary"]["requests"] > 0 for c in result_in(tmp_path)["cases"]
    )


def test_a_terminal_shows_progress_and_ctrl_c_saves_the_rounds_so_far(
    simulator: str, tmp_path: Path
) -> None:
    endless = {"name": "chat", "chat": {"users": [1], "warmup": "1h"}}
    screen, terminal = pty.openpty()
    command = [str(BINARY), *arguments(simulator, tmp_path, MATRIX, endless)]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"done: chat" not in shown and len(shown) < 10_000:
                shown += os.read(screen, 4096)
        finally:
            process.send_signal(signal.SIGINT)
    os.close(screen)
    assert re.search(rb"\r\[ +\] +0% warming up, \d+ done: chat", shown)
    assert process.returncode == 1
    result = result_in(tmp_path)
    assert not result["complete"]
    assert [case["summary"]["valid"] for case in result["cases"]] == [4]


class KeyedServer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if self.headers["Authorization"] == "Bearer sk-right" else 401)
        self.end_headers()
        usage = {"prompt_tokens": 200, "completion_tokens": 8}
        chunk = {"choices": [{"text": "Yes.", "finish_reason": "length"}], "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


def test_https_needs_a_trusted_certificate_and_the_key(tmp_path: Path) -> None:
    certificate, private_key, key_file = (tmp_path / name for name in ("crt", "pem", "key"))
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-out", certificate, "-keyout", private_key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, private_key)
    key_file.write_text("sk-right\r\n")

    with ThreadingHTTPServer(("127.0.0.1", 0), KeyedServer) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = arguments(f"https://127.0.0.1:{server.server_port}/v1", tmp_path, MATRIX)

        def invalid(*flags: str | Path, key: str = "") -> Json:
            (tmp_path / "result.json").unlink(missing_ok=True)
            run(BINARY, *command, "--model=m", *flags, env={"OPENAI_API_KEY": key}, status=None)
            return dict(result_in(tmp_path)["cases"][0]["summary"].get("invalid", {}))

        assert invalid(key="sk-right") == {"connection": 4}
        assert invalid("--ca-file", certificate, key="sk-right") == {}
        assert invalid("--ca-file", certificate) == {"httpStatus": 4}
        assert invalid("--insecure", "--api-key-file", key_file, key="sk-wrong") == {}
        assert invalid("--insecure", "--api-key", "sk-right") == {}
        server.shutdown()
