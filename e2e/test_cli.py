"""The conventions that every command keeps, and logging in to a real API server."""

import base64
import json
import os
import pty
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from harness import BINARY, Json, Kube, Layout, chat_suite, merged, relayout, run, small_layout
from harness.api_relay import ApiRelay

EXEC_API = "client.authentication.k8s.io/v1"


def commands() -> list[str]:
    listing = relayout("--help").stdout.split("Subcommands:")[1].split("\n\n")[0]
    return re.findall(r"^  ([a-z]+)", listing, re.MULTILINE)


def test_every_command_has_help_with_an_example() -> None:
    assert {"status", "approve", "operator", "completion"} <= set(commands())
    for command in commands():
        text = relayout(command, "--help").stdout
        assert re.search(rf"^ .*relayout {command}\b", text, re.MULTILINE), command
    assert relayout("help", "status").stdout == relayout("status", "-h").stdout
    assert re.fullmatch(r"relayout \d+\.\d+\.\d+\n", relayout("--version").stdout)
    assert relayout("version").stdout == relayout("--version").stdout


@pytest.mark.parametrize(
    "flags", ["-f={} -o=json", "-f{} -ojson", "--filename={} --output=json", "-o json -f {}"]
)
def test_flags_are_spelt_as_for_kubectl(flags: str) -> None:
    printed = relayout("render", *flags.format("manifests/demo.yaml").split()).stdout
    assert json.loads(printed)["kind"] == "List"


@pytest.mark.parametrize("command", ["plan", "render"])
def test_a_namespace_that_contradicts_the_manifest_is_refused(command: str) -> None:
    text = json.dumps(merged(small_layout(), {"metadata": {"namespace": "prod"}}))
    relayout(command, "-f", "-", "-n", "prod", stdin=text)
    refusal = relayout(command, "-f", "-", "-n", "test", stdin=text, status=2)
    assert "in the namespace prod, not test" in refusal.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Subcommands:"),
        ("-n", "Subcommands:"),
        ("staus chat", 'did you mean "status"?'),
        ("status chat --wach", 'did you mean "--watch"?'),
        ("status", "NAME is required"),
        ("status chat -o xml", "xml"),
        ("status chat --timeout 1m", "--timeout needs --wait or --watch"),
        ("status chat --wait --timeout soon", '--timeout: "soon" is not a duration'),
        ("abort chat --timeout soon", '--timeout: "soon" is not a duration'),
        ("report chat --brief -o json", "--brief: -o json is always whole"),
        ("status chat --kubeconfig /nowhere", "/nowhere"),
        ("--context other status chat", 'no context "other"'),
        ("operator --image i --dcgm-service exporter", "is not NAMESPACE/NAME"),
        ("completion csh", "csh"),
        ("plan manifests/demo.yaml", "write -f manifests/demo.yaml"),
        ("report CMakePresets.json", "write -f CMakePresets.json"),
    ],
)
def test_bad_input_exits_with_2(line: str, message: str) -> None:
    result = relayout(*line.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_full_disk_is_a_failure() -> None:
    result = run("sh", "-c", '"$0" completion bash >/dev/full', BINARY, status=1)
    assert "cannot write" in result.stderr


def test_it_is_a_kubectl_plugin(tmp_path: Path) -> None:
    (tmp_path / "kubectl-relayout").symlink_to(BINARY)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "Usage: kubectl relayout status" in (
        run("kubectl", "relayout", "status", "--help", env=path).stdout
    )


COMPLETERS = {
    "bash": """source <("$0" completion bash); read -ra COMP_WORDS <<<"$1"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _relayout; printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "$argv[1] completion fish | source; complete -C $argv[2] | cut -f1",
    # zsh completes only in its line editor, so that is given a terminal and a tab.
    "zsh": r"""zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "autoload compinit; compinit -uD; source <($0 completion zsh)"
        zpty -w shell 'relayout() { print "<${@[-1]}>" }'
        zpty -w shell "$1"$'\t'; zpty -r shell seen '*<[-a-z]#>*'; print -- ${${seen##*<}%%>*}""",
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_completion(shell: str) -> None:
    options = ["-o", "extendedglob"] if shell == "zsh" else []
    for typed, word in [("stat", "status"), ("status --wat", "--watch"), ("export -o j", "json")]:
        offered = run(shell, *options, "-c", COMPLETERS[shell], BINARY, f"relayout {typed}")
        assert offered.stdout.split() == [word]


@pytest.fixture
def layout(kube: Kube) -> Layout:
    """With no operator, so its status is the test's to write."""
    return Layout.apply(kube, small_layout(sweep={"suites": [chat_suite()]}))


def set_status(layout: Layout, *conditions: str, **fields: object) -> None:
    """A condition is written as "Ready True Serving"."""
    keys = ("type", "status", "reason")
    listed = [dict(zip(keys, condition.split(), strict=True)) for condition in conditions]
    status = {"observedGeneration": 1, "conditions": listed, **fields}
    layout.kube.patch("servinglayouts", "chat/status", {"status": status})


def test_status_finds_the_layout_and_waits_for_a_current_status(kube: Kube, layout: Layout) -> None:
    for flags in (["-n", kube.namespace], [f"-n={kube.namespace}", "--context", "relayout"]):
        assert "has not yet seen" in relayout(*flags, "status", "chat").stdout
    assert 'did you mean "chat"?' in kube.relayout("status", "caht", status=1).stderr

    set_status(layout, "Benchmarked True Completed")
    waited = kube.relayout("status", "chat", "--wait", "-o", "json")
    assert json.loads(waited.stdout) == layout.status
    set_status(layout, "Stalled True WorkerFailed")
    assert "WorkerFailed" in kube.relayout("status", "chat", "--wait", status=1).stderr

    layout.edit(rollout={"strategy": "Recreate"})
    late = kube.relayout("status", "chat", "--wait", "--timeout=200ms", status=1)
    assert "has not finished within 200ms" in late.stderr


def test_a_piped_watch_prints_what_changed_until_the_layout_goes(layout: Layout) -> None:
    set_status(layout, "Benchmarked False Pending")
    command = [BINARY, "status", "chat", "--watch", "-n", layout.kube.namespace]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watch:
        assert "serving: no workers yet" in watch.stdout.readline()
        assert "Benchmarked=False (Pending)" in watch.stdout.readline()
        set_status(layout, "Benchmarked False Running")
        assert re.fullmatch(r"\S+Z Benchmarked=False \(Running\)\n", watch.stdout.readline())
        layout.delete()
        assert "was deleted" in watch.stderr.read()
    assert watch.returncode == 1


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_watch_on_a_terminal_redraws_in_place(layout: Layout, no_color: str) -> None:
    set_status(layout, "Benchmarked False Running", sweep={"stepsDone": 1, "stepsTotal": 2})
    ours, theirs = pty.openpty()
    command = [BINARY, "status", "chat", "--watch", "--wait", "-n", layout.kube.namespace]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    with (
        subprocess.Popen(command, stdout=theirs, env=environment) as watch,
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = screen.read(1)
        set_status(layout, "Benchmarked True Completed", sweep={"stepsDone": 2})
        with suppress(OSError):  # how a terminal's output ends
            while more := screen.read(4096):
                shown += more
    assert watch.returncode == 0
    assert re.search(
        r"█░+.*1/2.*\x1b\[\d+F.*2/2", re.sub(r"\x1b\[[\d;]*m", "", shown.decode()), re.S
    )
    assert bool(re.search(rb"\x1b\[[\d;]*m", shown)) == (not no_color)


def test_steering_refuses_when_there_is_nothing_to_act_on(kube: Kube, layout: Layout) -> None:
    assert "is it running?" in kube.relayout("rerun", "chat", "--timeout=200ms", status=1).stderr
    set_status(layout, "Ready True Serving")
    for command, why in [
        ("approve", "nothing awaits approval"),
        ("abort", "no sweep in progress"),
        ("revert", "no promotion"),
    ]:
        assert why in kube.relayout(command, "chat", status=1).stderr
    assert not any(key.startswith("relayout") for key in layout.get()["metadata"]["annotations"])

    unanswered = kube.relayout("rerun", "chat", "--timeout=200ms", status=1)
    assert "It still will" in unanswered.stderr
    assert layout.get()["metadata"]["annotations"]["relayout.dev/rerun"]


def test_export_without_a_promotion_only_drops_the_sweep(kube: Kube, layout: Layout) -> None:
    before = layout.get()["spec"]
    exported = kube.relayout("export", "chat")
    assert "no candidate is promoted" in exported.stderr
    assert "last-applied" not in exported.stdout
    kube.kubectl("apply", "-f", "-", stdin=exported.stdout)
    assert layout.get()["spec"] == merged(before, {"sweep": None})


@pytest.fixture
def log_in(kube: Kube, layout: Layout, tmp_path: Path) -> Callable[..., str]:
    """Runs `status` with the cluster's kubeconfig changed, and returns what it complains of."""
    original = json.loads(kube.kubectl("config", "view", "--raw", "-o", "json").stdout)

    def attempt(cluster: Json | None = None, user: Json | None = None, status: int = 0) -> str:
        config = json.loads(json.dumps(original))
        config["contexts"][0]["context"]["namespace"] = kube.namespace
        config["clusters"][0] = merged(config["clusters"][0], {"cluster": cluster or {}})
        config["users"][0]["user"] = user or config["users"][0]["user"]
        (tmp_path / "config").write_text(json.dumps(config))
        return relayout("status", "chat", "--kubeconfig", tmp_path / "config", status=status).stderr

    return attempt


def test_the_servers_certificate_is_checked(log_in) -> None:
    log_in({"tls-server-name": "kubernetes.default.svc"})
    assert "hostname mismatch" in log_in({"tls-server-name": "other.example"}, status=1)
    assert "IP address mismatch" in log_in({"tls-server-name": "192.0.2.1"}, status=1)
    assert "is not trusted" in log_in({"certificate-authority-data": None}, status=1)
    log_in({"certificate-authority-data": None, "insecure-skip-tls-verify": True})


def test_an_exec_plugin_gives_a_token_or_a_certificate(kube: Kube, log_in, tmp_path: Path) -> None:
    plugin = tmp_path / "login"
    plugin.write_text('#!/bin/sh\nprintf %s "$CREDENTIAL"\n')
    plugin.chmod(0o700)

    def user(**issued: str) -> Json:
        credential = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": issued}
        variables = [{"name": "CREDENTIAL", "value": json.dumps(credential)}]
        return {"exec": {"apiVersion": EXEC_API, "command": "./login", "env": variables}}

    certificate, key = ((kube.cluster.folder / f"admin.{e}").read_text() for e in ("crt", "key"))
    log_in(user=user(clientCertificateData=certificate, clientKeyData=key))
    assert "Unauthorized" in log_in(user=user(token="expired"), status=1)

    # The refusal names the account, so the token was understood.
    kube.kubectl("create", "serviceaccount", "reader")
    token = kube.kubectl("create", "token", "reader").stdout.strip()
    assert f"{kube.namespace}:reader" in log_in(user=user(token=token), status=1)


def test_it_goes_through_a_proxy(log_in) -> None:
    with ApiRelay(as_proxy=True) as proxy:
        log_in({"server": "https://127.0.0.1:1", "proxy-url": f"http://me:p%40ss@{proxy.address}"})
    (request,) = proxy.requests
    assert request.startswith("CONNECT 127.0.0.1:1 ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}" in request
