"""What the stand-ins for Cellar and Data Kiosk share: a loopback server that can be made to misbehave."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from lakewright.collectors import client
from lakewright.collectors.datakiosk import collector, session

NOWHERE = "http://127.0.0.1:9"


@dataclass
class Asked:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    sent_bytes: int | None = None
    """After so many, the connection is closed."""

    @classmethod
    def of_json(cls, status, content):
        return cls(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


# A fault gets the request and the means to answer it properly, and gives the reply. None hangs up.
def answering(status, body=b"", **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return lambda asked, answer: Reply(status, body, named)


def dropping(asked, answer):
    """The request has its effect, but the reply is lost."""
    answer(asked)


def cutting(asked, answer):
    reply = answer(asked)
    return replace(reply, sent_bytes=len(reply.body) // 2)


def cutting_unseen(asked, answer):
    """As a proxy might: the length that is given is that of what is left."""
    reply = answer(asked)
    return replace(reply, body=reply.body[:-9])


def redirecting(asked, answer):
    return Reply(307, headers={"Location": asked.target})


THROTTLING = answering(429, Retry_After=0)
EVERY_FAULT = (THROTTLING, answering(503, Retry_After=0), redirecting, dropping, cutting)


class Stall:
    """A fault that keeps a request waiting, so that a test can kill its sender at a known point."""

    def __init__(self):
        self.reached, self._over = threading.Event(), threading.Event()

    def __call__(self, asked, answer):
        answer(asked)
        self.reached.set()
        self._over.wait(60)

    def kill(self, process, first_with=None):
        try:
            assert self.reached.wait(60)
            if first_with:
                process.send_signal(first_with)
                process.wait(30)
        finally:
            process.kill()
            process.wait()
            self._over.set()


class LoopbackServer:
    def __init__(self):
        self.asked = []
        self.most_at_once = 0
        self._at_once, self._faults, self._lock = 0, [], threading.Lock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, asked):
        return Reply(200, b"fine")

    def inject(self, fragment, *faults):
        """Each fault meets one request whose method and target hold the fragment."""
        self._faults += [(fragment, fault) for fault in faults]

    def mend(self):
        self._faults.clear()

    @property
    def unmet_faults(self):
        return list(self._faults)

    def count(self, fragment):
        return sum(fragment in f"{asked.method} {asked.target}" for asked in self.asked)

    def _respond(self, asked):
        with self._lock:
            self.asked.append(asked)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            due = next((each for each in self._faults if each[0] in f"{asked.method} {asked.target}"), None)
            if due:
                self._faults.remove(due)
        try:
            return due[1](asked, self.answer) if due else self.answer(asked)
        finally:
            with self._lock:
                self._at_once -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.respond(Asked(self.command, self.path, self.headers, body))
        self.close_connection = reply is None or reply.sent_bytes is not None
        if reply:
            self.send_response(reply.status)
            for name, value in (reply.headers | {"Content-Length": str(len(reply.body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body[: reply.sent_bytes])

    do_GET = do_POST = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass


class Clock:
    """Stands in for the `time` module. It moves only by sleeping, which takes no time."""

    def __init__(self):
        self.pauses = []

    def sleep(self, seconds):
        self.pauses.append(seconds)

    def monotonic(self):
        return sum(self.pauses)


def keep_to_loopback(patch):
    """Fail at once where a test forgets its base URL, and skip all waiting. Return the clock."""
    send = httpx.HTTPTransport.handle_request

    def guarded(transport, request):
        if request.url.host != "127.0.0.1":
            pytest.fail(f"A test was about to ask {request.url.host}")
        return send(transport, request)

    patch.setattr(httpx.HTTPTransport, "handle_request", guarded)
    for variable in ("INGEST_BASE_URL", "SP_API_BASE_URL"):  # for the processes that a test starts
        patch.setenv(variable, NOWHERE)
    clock = Clock()
    for module in (client, collector, session):
        patch.setattr(module, "time", clock)
    return clock
