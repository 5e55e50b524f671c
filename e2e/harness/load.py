"""Clients that keep streaming while a test changes things under them."""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Self
from urllib.parse import urlsplit

from harness.waiting import wait_until

TEXT = re.compile(rb'"(content|reasoning|reasoning_content)": ?"[^"]')


@dataclass(frozen=True)
class Reply:
    outcome: str  # "ok", "cut", "empty", "HTTP 503", "unreachable", or the error of the connection
    worker: str | None = None
    retry_after: str | None = None


class StreamingLoad:
    """with StreamingLoad(layout.url, layout.model) as load: ...; then read load.outcomes()."""

    def __init__(self, url: str, model: str, clients: int = 4, tokens: int | None = None) -> None:
        self.replies: list[Reply] = []
        self._address = urlsplit(url).netloc
        self._request = {"model": model, "stream": True}
        if tokens:
            self._request |= {"min_tokens": tokens, "max_tokens": tokens}
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._converse, args=[n]) for n in range(clients)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def outcomes(self) -> Counter[str]:
        return Counter(reply.outcome for reply in list(self.replies))

    def wait_for_answers(self, count: int = 4) -> None:
        """Waits for this many more whole answers."""
        wanted = self.outcomes()["ok"] + count
        wait_until(lambda: self.outcomes()["ok"] >= wanted, f"{count} more answers")

    def _converse(self, client: int) -> None:
        while not self._stop.is_set():
            reply = self._ask(client)
            self.replies.append(reply)
            if reply.outcome != "ok":
                self._stop.wait(0.2)

    def question(self, client: int) -> tuple[list[dict[str, str]], dict[str, str]]:
        """The messages and the headers of that client's next request."""
        messages = [{"role": "user", "content": f"Question {len(self.replies)} of {client}"}]
        return messages, {"X-Session-ID": f"load-{client}"}

    def _ask(self, client: int) -> Reply:
        messages, headers = self.question(client)
        body = json.dumps({**self._request, "messages": messages})
        headers["Content-Type"] = "application/json"
        connection = HTTPConnection(self._address, timeout=120)
        try:
            connection.connect()
        except OSError as error:
            print(f"cannot connect to {self._address}: {error}")
            return Reply("unreachable")
        try:
            connection.request("POST", "/v1/chat/completions", body, headers)
            response = connection.getresponse()
            stream = response.read()
        except (OSError, HTTPException) as error:
            return Reply(type(error).__name__)
        finally:
            connection.close()
        if response.status != 200:
            outcome = f"HTTP {response.status}"
        elif not stream.rstrip().endswith(b"data: [DONE]"):
            outcome = "cut"
        else:
            outcome = "ok" if TEXT.search(stream) else "empty"
        header = response.getheader
        return Reply(outcome, header("X-Relayout-Worker"), header("Retry-After"))
