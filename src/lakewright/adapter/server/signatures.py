"""Verify a request's Signature Version 4. botocore computes what it should be."""

import hmac
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from lakewright.adapter.errors import RequestError
from lakewright.errors import UsageError

KEYS_VARIABLE = "LAKEWRIGHT_ADAPTER_KEYS"

_WINDOW = timedelta(minutes=5)
_SHORTEST_SECRET = 16
_MUST_BE_SIGNED = {"host", "x-amz-date", "x-amz-target"}
_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/ ]+)/(?P<day>\d{8})/(?P<region>[^/ ]+)/dynamodb/aws4_request,"
    r" ?SignedHeaders=(?P<headers>[a-z0-9;_-]+), ?Signature=(?P<signature>[0-9a-f]{64})"
)


def parse_keys(text: str) -> dict[str, str]:
    """Read KEY_ID:SECRET pairs, set apart by commas or white space."""
    pairs = [pair.partition(":") for pair in text.replace(",", " ").split()]
    if any(not key or "/" in key or len(secret) < _SHORTEST_SECRET for key, _, secret in pairs):
        fix = f"Write each as KEY_ID:SECRET, with a secret of at least {_SHORTEST_SECRET} characters."
        raise UsageError("An access key cannot be read", KEYS_VARIABLE, fix)
    return {key: secret for key, _, secret in pairs}


class _Verifier(SigV4Auth):
    """Signs the headers that the client listed and the actual body, ignoring X-Amz-Content-SHA256."""

    def headers_to_sign(self, request: AWSRequest) -> Any:
        return request.headers

    def canonical_request(self, request: AWSRequest) -> str:
        without_body = super().canonical_request(request).rpartition("\n")[0]
        return f"{without_body}\n{request.context['body_hash']}"


def read_signature(headers: Mapping[str, str], keys: Mapping[str, str]) -> Callable[[str, bytes], None]:
    """Check the key and time in the Authorization header. Return the check of the path and the body."""
    if "authorization" not in headers:
        raise RequestError("MissingAuthenticationTokenException", "Request is missing Authentication Token")
    parts = _AUTHORIZATION.fullmatch(headers["authorization"])
    if parts is None or not _MUST_BE_SIGNED <= set(parts["headers"].split(";")) <= headers.keys():
        needed = ", ".join(sorted(_MUST_BE_SIGNED))
        raise RequestError(
            "IncompleteSignatureException", f"A SigV4 signature for dynamodb must cover {needed}"
        )
    if parts["key"] not in keys:
        raise RequestError(
            "UnrecognizedClientException", "The security token included in the request is invalid"
        )
    _check_time(headers["x-amz-date"])
    verifier = _Verifier(Credentials(parts["key"], keys[parts["key"]]), "dynamodb", parts["region"])
    signed = {name: headers[name] for name in parts["headers"].split(";")}

    def verify(path: str, body: bytes) -> None:
        request = AWSRequest("POST", f"http://adapter{path}", signed)
        request.context.update(timestamp=signed["x-amz-date"], body_hash=sha256(body).hexdigest())
        text = verifier.string_to_sign(request, verifier.canonical_request(request))
        if not hmac.compare_digest(verifier.signature(text, request), parts["signature"]):
            problem = "The request signature we calculated does not match the signature you provided"
            raise RequestError("InvalidSignatureException", problem)

    return verify


def _check_time(stamp: str) -> None:
    try:
        signed = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    except ValueError:
        raise RequestError(
            "IncompleteSignatureException", "X-Amz-Date must be in ISO 8601 basic format"
        ) from None
    if abs(datetime.now(UTC) - signed) > _WINDOW:
        raise RequestError(
            "InvalidSignatureException",
            f"Signature expired: {stamp} is more than {_WINDOW} from the server's time",
        )
