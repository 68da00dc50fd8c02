"""The HTTP server: an ASGI application on uvicorn, which runs each operation in a worker thread."""

import asyncio
import ipaddress
import logging
import re
import secrets
import signal
import socket
import zlib
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import uvicorn

from lakewright.adapter import protocol
from lakewright.adapter.errors import RequestError
from lakewright.adapter.operations.context import Context
from lakewright.adapter.server.background import Background
from lakewright.adapter.server.signatures import KEYS_VARIABLE, read_signature
from lakewright.adapter.store import deadline
from lakewright.adapter.streams.outbox import Dispatcher
from lakewright.errors import LakewrightError, UsageError

_Event = dict[str, Any]
_Receive = Callable[[], Awaitable[_Event]]

_CONTENT_TYPE = "application/x-amz-json-1.0"
_PATHS = ("/", "/v1", "/v1/")
_TARGET_PREFIX = "DynamoDB_20120810."
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_CONNECTIONS = 800  # With the database's own, within the usual limit of 1,024 open files.
_WORKERS = 32
_CLIENT_SECONDS = 120  # To send a body, or to stay idle. SDKs drop idle connections sooner.
_SHUTDOWN_SECONDS = 5  # For the requests under way.
_WAIT_SECONDS = 1.0
_log = logging.getLogger(__name__)


def listen(host: str, port: int, keys: Mapping[str, str]) -> socket.socket:
    """Open the listening socket. Without access keys, only a loopback address is allowed."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise UsageError("This is not an IP address", f"--host {host}") from None
    if not address.is_loopback and not keys:
        raise UsageError(
            "Other machines could reach this address, and there are no access keys",
            f"--host {host}",
            f"Set {KEYS_VARIABLE} to KEY_ID:SECRET.",
        )
    try:
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        problem = f"Cannot listen here: {(error.strerror or '').partition(' (')[0]}"
        raise UsageError(problem, f"{host}:{port}", "Choose another --port or --host.") from None
    # asyncio does not set this on a socket that it was handed, and each reply would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    # uvicorn waits for a request's headers without limit, so the system must notice a dead client.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return listener


def serve(
    listener: socket.socket,
    context: Context,
    keys: Mapping[str, str],
    dispatcher: Dispatcher,
    announce: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM. `announce` gets the endpoint's URL once everything is ready."""
    context = replace(context, wait_seconds=_WAIT_SECONDS)
    with Background(context, dispatcher).running(), ThreadPoolExecutor(_WORKERS) as workers:
        config = uvicorn.Config(
            Application(context, keys, workers),
            http="h11",  # Unlike httptools, it limits the size of the headers.
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_CONNECTIONS,
            timeout_keep_alive=_CLIENT_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = uvicorn.Server(config)

        def stop(number: int, _: object) -> None:
            server.should_exit = True
            signal.signal(number, signal.SIG_DFL)

        # uvicorn raises the signal again when it has stopped, which by default would skip the last delivery.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        host, port = listener.getsockname()[:2]
        announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        server.run([listener])


@dataclass(frozen=True)
class Application:
    context: Context
    keys: Mapping[str, str]
    workers: Executor

    async def __call__(
        self, scope: _Event, receive: _Receive, send: Callable[[Any], Awaitable[None]]
    ) -> None:
        try:
            status, body = await self._respond(scope, receive)
        except RequestError as error:
            status, body = protocol.error_response(error)
        except Exception as error:  # The reason is for whoever runs the server, not for its clients.
            _log.error("A request failed. %s", error if isinstance(error, LakewrightError) else repr(error))
            status, body = protocol.error_response(
                RequestError("InternalServerError", "Internal server error", 500)
            )
        headers = {
            b"content-type": _CONTENT_TYPE.encode(),
            b"content-length": b"%d" % len(body),
            b"x-amz-crc32": b"%d" % zlib.crc32(body),
            b"x-amzn-requestid": secrets.token_hex(16).encode(),
        }
        await send({"type": "http.response.start", "status": status, "headers": headers.items()})
        await send({"type": "http.response.body", "body": body})

    async def _respond(self, scope: _Event, receive: _Receive) -> tuple[int, bytes]:
        if scope["method"] in ("GET", "HEAD") and scope["path"] == "/":  # A health check needs no key.
            return 200, b'{"status":"healthy"}'
        if scope["method"] != "POST" or scope["path"] not in _PATHS:
            raise RequestError("UnknownOperationException", "DynamoDB's requests are POSTed to / or /v1", 404)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self._check_headers(headers)
        verify = read_signature(headers, self.keys) if self.keys else None
        target = headers.get("x-amz-target", "")
        if not target.startswith(_TARGET_PREFIX):
            raise RequestError("UnknownOperationException", f"X-Amz-Target must start with {_TARGET_PREFIX}")
        body = await _read_body(receive)
        if verify:
            verify(scope["path"], body)
        return await self._answer(target.removeprefix(_TARGET_PREFIX), body, receive)

    async def _answer(self, operation: str, body: bytes, receive: _Receive) -> tuple[int, bytes]:
        """Run the operation in a worker, under a deadline that ends early if the client disconnects."""
        limit = deadline.Deadline(deadline.TIMEOUT_SECONDS)
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: limit.shorten(0))
        work = partial(protocol.answer, self.context, operation, body)
        try:
            return await asyncio.get_running_loop().run_in_executor(self.workers, limit.run, work)
        except asyncio.CancelledError:  # By uvicorn, once it has waited long enough to stop.
            raise RequestError("ServiceUnavailable", "The server is stopping", 503) from None
        finally:
            disconnect.cancel()

    def _check_headers(self, headers: Mapping[str, str]) -> None:
        # A page can reach a loopback port through its visitor's browser, also under a name of its own.
        if not self.keys and ("origin" in headers or not _LOOPBACK_HOST.fullmatch(headers.get("host", ""))):
            problem = "Without access keys, only programs that address localhost are served"
            raise RequestError("AccessDeniedException", problem, 403)
        content_type = headers.get("content-type", "").partition(";")[0].lower()
        if content_type not in (_CONTENT_TYPE, "application/json"):
            raise RequestError("SerializationException", f"The Content-Type must be {_CONTENT_TYPE}", 415)
        protocol.check_size(int(headers.get("content-length", 0)))


async def _read_body(receive: _Receive) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_CLIENT_SECONDS):
            while (event := await receive())["type"] == "http.request":
                body += event["body"]
                protocol.check_size(len(body))
                if not event["more_body"]:
                    return bytes(body)
    except TimeoutError:
        pass
    raise RequestError("RequestTimeoutException", "The request's body did not arrive in time", 408)
