"""Calls to the Selling Partner API: credentials, hosts, tokens, rate limits and errors.

Amazon's own SDK is not used: it asks for tokens with no timeout, sets up the root logger on import,
and adds 21 MB to a Lambda bundle for eight calls.
"""

import json
import os
import re
import time
from contextlib import suppress
from typing import IO, Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
)

from lakewright import aws
from lakewright.aws import asking_aws
from lakewright.collectors.client import CutOffError, HttpClient, RefusedError, base_address, is_confidential
from lakewright.errors import ServiceError, UsageError

Region = Literal["na", "eu", "fe"]

_ACCOUNT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_MERCHANT_TOKEN = re.compile(r"A[A-Z0-9]{8,20}")
_Secret = Annotated[SecretStr, Field(min_length=1)]

M = TypeVar("M", bound=BaseModel)

_LOGIN = "https://api.amazon.com"
_RENEW_EARLY_SECONDS = 300  # A call may spend that long on its attempts.
_UNAUTHORIZED = (401, 403)
_MESSAGE_LENGTH = 1000


class Credentials(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, str_strip_whitespace=True)

    client_id: _Secret
    client_secret: _Secret
    refresh_token: _Secret
    region: Annotated[Region, BeforeValidator(lambda given: str(given).strip().lower())] = "na"


def account_id(text: str, is_notified: bool = False) -> str:
    """Return an account's id as notifications spell it, so that a seller's two spellings share a folder.

    Unless `is_notified`, any plain word is accepted.
    """
    account = f"amzn1.merchant.o.{text}" if _MERCHANT_TOKEN.fullmatch(text) else text
    if not _ACCOUNT_ID.fullmatch(account) or (is_notified and not account.startswith("amzn1.")):
        fix = "Give a seller's merchant token, or an id like amzn1.merchant.o.A2EXAMPLE or amzn1.vg.1234567."
        raise UsageError("is not an account id", text, fix)
    return account


def from_environment() -> Credentials:
    variables = {name: f"SP_API_{name.upper()}" for name in Credentials.model_fields}
    try:
        return Credentials.model_validate(
            {name: os.environ[variable] for name, variable in variables.items() if os.environ.get(variable)}
        )
    except ValidationError as error:
        names = ", ".join(variables[name] for name in _faulty(error))
        fix = "Set the environment, or name a secret in Secrets Manager with --secret."
        raise UsageError(f"Missing or wrong: {names}", fix=fix) from None


def from_secret(secret: str) -> Credentials:
    with asking_aws("read the secret", secret):
        text = aws.secrets_manager().get_secret_value(SecretId=secret).get("SecretString", "")
    try:
        return Credentials.model_validate_json(text)
    except ValidationError as error:
        fix = "It is a JSON object of client_id, client_secret, refresh_token and region (na, eu or fe)."
        raise UsageError(
            f"Missing or wrong: {', '.join(_faulty(error)) or 'its JSON'}", secret, fix
        ) from None


def _faulty(error: ValidationError) -> list[str]:
    return [str(fault["loc"][0]) for fault in error.errors() if fault["loc"]]


class TokenBucket:
    """Allows a burst of calls at once, and from then on `rate` calls a second."""

    def __init__(self, rate: float, burst: int) -> None:
        self._rate, self._burst = rate, burst
        self._tokens, self._filled = float(burst), time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._filled) * self._rate) - 1
        self._filled = now
        if self._tokens < 0:
            time.sleep(-self._tokens / self._rate)


class Operation(NamedTuple):
    method: str
    path: str
    rate: float
    burst: int
    scope: str | None = None
    """Set where the application acts for itself, with no selling partner's grant."""


class _Grant(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    access_token: Annotated[str, StringConstraints(pattern=r"^[!-~]+$")]
    expires_in: int


def addresses(region: str, base_url: str | None) -> tuple[str, str]:
    """Return the base URLs of the API and of Login with Amazon. A given base URL replaces both."""
    if base_url is None:
        return f"https://sellingpartnerapi-{region}.amazon.com", _LOGIN
    base = base_address(base_url)
    if not is_confidential(base):
        raise UsageError("Secrets are not sent over plain HTTP to another machine", base, "Use https://.")
    return base, base


class Session:
    def __init__(self, client: HttpClient, credentials: Credentials, base_url: str | None = None) -> None:
        self.client = client
        self.base_url, self._login_url = addresses(credentials.region, base_url)
        self._credentials = credentials
        self._tokens: dict[str | None, tuple[str, float]] = {}
        """By scope, with the time to renew it."""
        self._buckets: dict[Operation, TokenBucket] = {}

    def call(self, operation: Operation, reply: type[M], *ids: str, body: object = None) -> M:
        try:
            return self._send(operation, reply, ids, body)
        except RefusedError as refusal:
            if refusal.status not in _UNAUTHORIZED:
                raise
        del self._tokens[operation.scope]  # Amazon may end a token before its time.
        return self._send(operation, reply, ids, body)

    def _send(self, operation: Operation, reply: type[M], ids: tuple[str, ...], body: object) -> M:
        bucket = self._buckets.setdefault(operation, TokenBucket(operation.rate, operation.burst))
        url = self.base_url + operation.path.format(*ids)
        headers = {"x-amz-access-token": self._token(operation.scope), "Accept": "application/json"}
        return self._request(operation.method, url, reply, headers=headers, pace=bucket.take, json=body)

    def _token(self, scope: str | None) -> str:
        if scope not in self._tokens or time.monotonic() >= self._tokens[scope][1]:
            asked, grant = time.monotonic(), self._log_in(scope)
            self._tokens[scope] = grant.access_token, asked + grant.expires_in - _RENEW_EARLY_SECONDS
        return self._tokens[scope][0]

    def _log_in(self, scope: str | None) -> _Grant:
        secrets = self._credentials
        form = {name: getattr(secrets, name).get_secret_value() for name in ("client_id", "client_secret")}
        if scope:
            form |= {"grant_type": "client_credentials", "scope": scope}
        else:
            form |= {"grant_type": "refresh_token", "refresh_token": secrets.refresh_token.get_secret_value()}
        try:
            return self._request("POST", f"{self._login_url}/auth/o2/token", _Grant, data=form)
        except RefusedError as refusal:
            # As a plain error, so that no caller takes it for the refusal of its own call.
            fix = refusal.fix or "Check the client id, the client secret and the refresh token."
            raise ServiceError(refusal.problem, refusal.place, fix) from None

    def _request(self, method: str, url: str, reply: type[M], **options: Any) -> M:
        try:
            return self.client.request(method, url, lambda body: _read(reply, body), **options)
        except RefusedError as refusal:
            if said := self._without_secrets(_error_text(refusal.body)):
                refusal.amend(text=f"{refusal.problem}: {said[:_MESSAGE_LENGTH]}")
            raise

    def _without_secrets(self, text: str) -> str:
        """Mask the secrets and tokens in an error's text, which may quote them."""
        own = (self._credentials.client_secret, self._credentials.refresh_token)
        tokens = [token for token, _ in self._tokens.values()]
        for secret in (*(each.get_secret_value() for each in own), *tokens):
            text = text.replace(secret, "***")
        return text


def _read(reply: type[M], body: IO[bytes]) -> M:
    try:
        return reply.model_validate_json(body.read() or b"{}")
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "json_invalid":
            raise CutOffError("The reply is cut off, or is not JSON") from None
        raise ServiceError(
            f"The reply has no usable {'.'.join(map(str, fault['loc'])) or 'object'}"
        ) from None


def _error_text(body: bytes) -> str:
    """Return the text of an error reply. The API lists `errors`; Login with Amazon has one `error`."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        said = json.loads(body)
        parts = ("message", "details", "error", "error_description")
        return " ".join(each[part] for each in said.get("errors", [said]) for part in parts if each.get(part))
    return ""
