"""The HTTP client of both collectors: retries, redirects, size limits, and URLs that are safe to show."""

import gzip
import logging
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from lakewright.aws import LOOPBACK_HOSTS
from lakewright.errors import ServiceError, StorageError, UsageError
from lakewright.limits import MIB, unpacked_bytes

T = TypeVar("T")

USER_AGENT = "lakewright-collector/1 (Language=Python)"
TIMEOUT = httpx.Timeout(60, connect=10)
BODY_SECONDS = 600
LONGEST_PAUSE_SECONDS = 120

_ATTEMPTS = 5
_THROTTLED_ATTEMPTS = 9  # Their pauses outlast a limit of one request a minute.
_BACKOFF = wait_exponential(multiplier=0.5, max=60) + wait_random(0, 0.25)
_REDIRECTS = 5
_THROTTLED = 429
_TRANSIENT = (408, _THROTTLED, 500, 502, 503, 504)
_REFUSAL_BYTES = MIB

_IN_MEMORY_BYTES = 8 * MIB
_GZIP_LAYERS = 2  # A compressed document may be compressed again on its way.


class RefusedError(ServiceError):
    """The server answered with an error status."""

    status = 0
    body = b""
    retry_after: float | None = None


class HttpClient:
    """Sends requests with retries, follows redirects on the same host only, and limits a reply's size.

    Threads may share it.
    """

    def __init__(self) -> None:
        keep_queries_out_of_logs()
        headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
        self._http = httpx.Client(headers=headers, timeout=TIMEOUT)
        self._paused_until: dict[bytes, float] = {}
        """The end of each host's pause. When one thread is told to slow down, all do."""

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        url: str,
        read: Callable[[IO[bytes]], T],
        *,
        most_bytes: int = MIB,
        headers: Mapping[str, str] | None = None,
        pace: Callable[[], object] = lambda: None,
        **content: Any,
    ) -> T:
        """Return what `read` makes of a successful reply. It may raise CutOffError to have it sent again.

        `pace` is called before each attempt. `content` is httpx's `params`, `data` or `json`.
        """
        request = self._http.build_request(method, url, headers=headers, **content)

        def attempt() -> T:
            pace()
            with self._body_of(request, most_bytes) as body:
                return read(body)

        retrying = Retrying(
            sleep=time.sleep,
            retry=retry_if_exception(_is_transient),
            wait=_pause,
            stop=_is_last_attempt,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except ServiceError as error:
            error.amend(place=error.place or without_query(request.url))
            raise
        except httpx.HTTPError as error:
            # Its own words may quote a header or a redirect's target.
            raise ServiceError(_describe_failure(error), without_query(request.url)) from None
        except OSError as error:
            raise StorageError(f"Cannot keep the reply in the temporary folder: {error.strerror}") from error

    def _body_of(self, request: httpx.Request, most_bytes: int) -> IO[bytes]:
        for _ in range(_REDIRECTS + 1):
            self._wait_out_throttling(request.url)
            with closing(self._http.send(request, stream=True)) as reply:
                if reply.is_success:
                    return receive(_chunks_until_deadline(reply), most_bytes)
                refusal = _refusal(reply)  # Reading even a redirect to its end keeps the connection.
            if reply.next_request is None:
                if refusal.status == _THROTTLED and refusal.retry_after:
                    self._paused_until[request.url.netloc] = time.monotonic() + refusal.retry_after
                raise refusal
            target = on_same_host(request.url, reply.next_request.url)
            if target is None:
                raise ServiceError("The reply redirects to another host, which is not followed")
            request = reply.next_request
            request.url = target
        raise ServiceError(f"The reply redirects more than {_REDIRECTS} times")

    def _wait_out_throttling(self, url: httpx.URL) -> None:
        left = self._paused_until.get(url.netloc, 0) - time.monotonic()
        if left > LONGEST_PAUSE_SECONDS:
            raise ServiceError(f"The server asked for a pause, of which {left:,.0f} seconds are left")
        if left > 0:
            time.sleep(left)


def _chunks_until_deadline(reply: httpx.Response) -> Iterator[bytes]:
    """Yield a reply's bytes, and fail if they take too long in all: httpx's timeout is for each read."""
    deadline = time.monotonic() + BODY_SECONDS
    for chunk in reply.iter_raw():
        if time.monotonic() > deadline:
            raise ServiceError(f"The reply took more than {BODY_SECONDS} seconds")
        yield chunk


def _refusal(reply: httpx.Response) -> RefusedError:
    seconds = _seconds_until(reply.headers.get("Retry-After", ""))
    fix = f"It asks to wait {seconds:,.0f} seconds." if seconds else None
    name = f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}".strip()
    refusal = RefusedError(f"The server answered {name}", fix=fix)
    refusal.status, refusal.retry_after = reply.status_code, seconds
    with (
        suppress(ServiceError, httpx.HTTPError),
        receive(_chunks_until_deadline(reply), _REFUSAL_BYTES) as body,
    ):
        refusal.body = body.read()
    return refusal


def _seconds_until(retry_after: str) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.isdecimal():
            return float(retry_after)
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return None


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, RefusedError):
        return error.status in _TRANSIENT and (error.retry_after or 0) <= LONGEST_PAUSE_SECONDS
    return isinstance(error, CutOffError | httpx.TransportError)


def _last_refusal(state: RetryCallState) -> RefusedError | None:
    error = state.outcome and state.outcome.exception()
    return error if isinstance(error, RefusedError) else None


def _pause(state: RetryCallState) -> float:
    refusal = _last_refusal(state)
    return _BACKOFF(state) if refusal is None or refusal.retry_after is None else refusal.retry_after


def _is_last_attempt(state: RetryCallState) -> bool:
    refusal = _last_refusal(state)
    is_throttled = refusal is not None and refusal.status == _THROTTLED
    return state.attempt_number >= (_THROTTLED_ATTEMPTS if is_throttled else _ATTEMPTS)


def _describe_failure(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "The server did not answer in time"
    if isinstance(error, httpx.ConnectError):
        return f"Cannot connect: {error}"
    return f"The connection broke before the reply was complete ({type(error).__name__})"


class CutOffError(ServiceError):
    """A body ended too soon. Asking again may help."""


def receive(chunks: Iterable[bytes], most_bytes: int) -> IO[bytes]:
    """Return the body, unpacked if its bytes are gzip whatever a header says. The caller closes it."""
    body = _spooled(chunks, most_bytes)
    most_unpacked = min(most_bytes, unpacked_bytes(body.tell()))
    for _ in range(_GZIP_LAYERS):
        body.seek(0)
        if body.read(2) != b"\x1f\x8b":
            break
        body = _unpacked(body, most_unpacked)
    body.seek(0)
    return body


def _unpacked(packed: IO[bytes], most_bytes: int) -> IO[bytes]:
    packed.seek(0)
    try:
        with packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            return _spooled(iter(partial(stream.read, MIB), b""), most_bytes)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise CutOffError("The compressed reply is cut off or damaged") from None


def _spooled(chunks: Iterable[bytes], most_bytes: int) -> IO[bytes]:
    with ExitStack() as on_failure:
        body = on_failure.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))
        for chunk in chunks:
            if body.tell() + len(chunk) > most_bytes:
                raise ServiceError(f"The reply holds more than the limit of {most_bytes // MIB:,} MiB")
            body.write(chunk)
        on_failure.pop_all()
        return body


def base_address(text: str) -> str:
    """Check a base URL that a user gave, and return it without a trailing slash."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.query or url.fragment or url.userinfo):
            return str(url).rstrip("/")
    raise UsageError("The base URL is not of the form https://host or https://host/path")


def is_confidential(address: str) -> bool:
    """Say whether an address is HTTPS or on this machine, so that secrets may be sent there."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        return url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK_HOSTS)
    return False


def without_query(url: httpx.URL) -> str:
    """Return a URL without its query, which holds the secret of a presigned URL."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path}"


def on_same_host(asked: httpx.URL, target: httpx.URL) -> httpx.URL | None:
    """Return where to follow a redirect, or None if it leads away. One to plain HTTP stays on HTTPS."""
    if (target.host, target.port) != (asked.host, asked.port) or target.scheme not in ("http", "https"):
        return None
    return target.copy_with(scheme="https") if asked.scheme == "https" else target


def keep_queries_out_of_logs() -> None:
    """Filter the logs of httpx, which shows each URL in full, and of httpcore, which shows redirects."""
    logging.getLogger("httpx").addFilter(_without_queries)
    logging.getLogger("httpcore.http11").addFilter(_has_no_headers)


def _without_queries(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            without_query(each) if isinstance(each, httpx.URL) else each for each in record.args
        )
    return True


def _has_no_headers(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("receive_response_headers.complete")
