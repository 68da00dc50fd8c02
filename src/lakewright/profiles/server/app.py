"""Serve /graphql on a loopback port: HTTP and WebSocket behind API keys, and the explorer page."""

import asyncio
import json
import logging
import re
import socket
from base64 import b64encode
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from hmac import compare_digest
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from ariadne import graphql_sync
from ariadne.asgi import GraphQL
from ariadne.asgi.handlers import GraphQLHTTPHandler, GraphQLTransportWSHandler
from ariadne.asgi.handlers.graphql_transport_ws import ClientContext
from ariadne.types import GraphQLResult
from graphql import DocumentNode, GraphQLError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from lakewright.errors import UsageError
from lakewright.profiles.api.errors import RequestError
from lakewright.profiles.api.limits import BODY_BYTES, SUBSCRIPTIONS
from lakewright.profiles.api.resolvers import Resolvers
from lakewright.profiles.server.schema import bound_schema, format_error, parse_within_limits
from lakewright.profiles.table import ProfileTable

HOST, PATH = "127.0.0.1", "/graphql"
HEADER = "x-api-key"

_EXPLORER = Path(__file__).with_name("explorer.html")

PROTOCOL = "graphql-transport-ws"
_BAD_MESSAGE, _FORBIDDEN = 4400, 4403


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        problem = f"cannot listen on port {port}: {(error.strerror or '').partition(' (')[0]}"
        raise UsageError(problem, fix="Choose another with --port.") from None
    # asyncio does not set this on a socket that it was handed, and each answer would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def make_server(table: ProfileTable, key: str, read_key: str | None = None) -> uvicorn.Server:
    """Build the server. Start it with `run([listen(port)])`."""
    keys = _ApiKeys(key, read_key)
    graphql = GraphQL(
        bound_schema(Resolvers(table)),
        query_parser=parse_within_limits,
        error_formatter=format_error,
        logger=logging.Logger("silent", logging.CRITICAL),  # Ariadne would log a traceback for each refusal.
        http_handler=_HttpHandler(keys),
        websocket_handler=_WebSocketHandler(keys),
    )
    app = Starlette(
        routes=[Route(PATH, graphql), WebSocketRoute(PATH, graphql), Route("/", RedirectResponse(PATH))],
        # As on AppSync, any page may call. What admits it is the key, which no browser sends by itself.
        middleware=[
            Middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["POST"], allow_headers=["*"])
        ],
    )
    return uvicorn.Server(
        uvicorn.Config(
            app,
            ws="websockets-sansio",
            ws_max_size=BODY_BYTES,
            lifespan="off",
            log_config=None,
            log_level="error",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
    )


class _ApiKeys:
    """The key that may edit, and perhaps one that may only read."""

    def __init__(self, key: str, read_key: str | None) -> None:
        self._key, self._read_key = key, read_key

    def admit(self, connection: HTTPConnection, offered: object) -> bool:
        """Say whether a key is known, and set `may_write` in the connection's state for the resolvers."""
        may_write = connection.state.may_write = _matches(offered, self._key)
        return may_write or _matches(offered, self._read_key)


def _matches(offered: object, key: str | None) -> bool:
    """Compare digests, so that the time taken does not tell the key's length."""
    return isinstance(offered, str) and key is not None and compare_digest(_digest(offered), _digest(key))


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()


class _HttpHandler(GraphQLHTTPHandler):
    def __init__(self, keys: _ApiKeys) -> None:
        super().__init__()
        self._keys = keys

    async def handle_request(self, request: Request) -> Response:
        if request.method in ("GET", "HEAD"):
            return _explorer()
        if request.method != "POST":
            return Response(status_code=HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "GET, POST"})
        if not self._keys.admit(request, request.headers.get(HEADER)):
            message = f"Send the API key in the {HEADER} header."
            return _refusal(HTTPStatus.UNAUTHORIZED, message, "UnauthorizedException")
        try:
            body = await _body(request)
            if body is None:
                return _refusal(
                    HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {BODY_BYTES:,} bytes."
                )
            data = json.loads(body)
        except (ValueError, RecursionError, ClientDisconnect):
            return _refusal(HTTPStatus.BAD_REQUEST, 'The body must be JSON, like {"query": "{ ... }"}.')
        has_run, result = await self.execute_graphql_query(request, data)
        return _json(HTTPStatus.OK if has_run else HTTPStatus.BAD_REQUEST, result)

    async def execute_graphql_query(
        self,
        request: Any,
        data: Any,
        *,
        context_value: Any = None,
        query_document: DocumentNode | None = None,
    ) -> GraphQLResult:
        """Run a query or mutation, also one from a WebSocket, on a thread, as the resolvers block."""
        assert self.schema
        return await run_in_threadpool(
            graphql_sync,
            self.schema,
            data,
            context_value=request.state,
            query_parser=self.query_parser,
            query_document=query_document,
            logger=self.logger,
            error_formatter=self.error_formatter,
        )


async def _body(request: Request) -> bytes | None:
    """Return a request's body, or None as soon as it is known to be too long."""
    if int(request.headers.get("content-length", 0)) > BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            return None
    return bytes(body)


def _explorer() -> Response:
    """Return the explorer page, whose policy lets it run only its own script and call only this server."""
    page = _EXPLORER.read_text("utf-8")
    own = [
        f"{tag}-src 'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
        for tag, text in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    ]
    policy = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'", *own]
    return HTMLResponse(page, headers={"Content-Security-Policy": "; ".join(policy)})


def _refusal(status: HTTPStatus, message: str, kind: str = RequestError.kind) -> Response:
    return _json(status, {"errors": [{"errorType": kind, "message": message}]})


def _json(status: HTTPStatus, content: object) -> Response:
    # Escaped to ASCII, as an error may quote a lone surrogate, which UTF-8 cannot carry.
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


class _WebSocketHandler(GraphQLTransportWSHandler):
    def __init__(self, keys: _ApiKeys) -> None:
        super().__init__(connection_init_wait_timeout=timedelta(seconds=10))
        self._keys = keys

    async def handle_websocket(self, websocket: WebSocket) -> None:
        if PROTOCOL not in websocket.scope["subprotocols"]:
            await websocket.close()
            return
        try:
            await super().handle_websocket(websocket)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, GraphQLError):
            # Ariadne takes a message's shape on trust.
            with suppress(RuntimeError, WebSocketDisconnect):
                await websocket.close(_BAD_MESSAGE, f"That is no message of {PROTOCOL}.")

    async def handle_websocket_connection_init_message(
        self, websocket: WebSocket, message: dict[str, Any], client_context: ClientContext
    ) -> None:
        """Check the key, in a header or in the first message, as a browser cannot set the headers."""
        payload = message.get("payload") or {}
        if self._keys.admit(websocket, payload.get(HEADER, websocket.headers.get(HEADER))):
            await super().handle_websocket_connection_init_message(websocket, message, client_context)
        else:
            await websocket.close(_FORBIDDEN, f"Send the API key as {HEADER}.")

    async def handle_websocket_subscribe(
        self, websocket: WebSocket, data: Any, operation_id: str, client_context: ClientContext
    ) -> None:
        if len(client_context.operations) < SUBSCRIPTIONS:
            await super().handle_websocket_subscribe(websocket, data, operation_id, client_context)
            await asyncio.sleep(0)  # Let its task start: one cancelled sooner never closes its subscriber.
        else:
            error = self.error_formatter(
                GraphQLError(f"A connection has {SUBSCRIPTIONS} subscriptions at most."), False
            )
            await websocket.send_json({"type": self.GQL_ERROR, "id": operation_id, "payload": [error]})
