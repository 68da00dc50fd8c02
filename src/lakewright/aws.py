"""The one place that makes AWS clients.

boto3 settles the profile, credentials and endpoint, and pyarrow is told the outcome: left to itself
it ignores AWS_ENDPOINT_URL and knows fewer kinds of profile.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.compat import HTTPHeaders
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from urllib3 import HTTPResponse

from lakewright.errors import LakewrightError, ServiceError

if TYPE_CHECKING:
    from mypy_boto3_athena import AthenaClient
    from mypy_boto3_cloudwatch import CloudWatchClient
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_glue import GlueClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_scheduler import EventBridgeSchedulerClient
    from mypy_boto3_secretsmanager import SecretsManagerClient
    from mypy_boto3_sqs import SQSClient
    from pyarrow.fs import S3FileSystem

Client = TypeVar("Client", "GlueClient", "S3Client")

CONNECTIONS = 32
_CONFIG = Config(retries={"mode": "standard"}, connect_timeout=10, max_pool_connections=CONNECTIONS)
_DYNAMODB = _CONFIG.merge(Config(parameter_validation=False))  # It checks each item anyway, and faster.
LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")
_STANDARD_ENDPOINT = re.compile(r"https://s3([.-][a-z0-9-]+)?\.amazonaws\.com(\.cn)?")

_MACHINE_ROLES = ("iam-role", "container-role", "assume-role-with-web-identity")
"""Credentials that pyarrow finds and renews by itself, on whichever machine a task runs."""


class Fault(NamedTuple):
    """Why a call failed, whether AWS refused it or it never got there."""

    code: str
    message: str

    @classmethod
    def of(cls, error: BotoCoreError | ClientError) -> Fault:
        if isinstance(error, BotoCoreError):
            return cls(type(error).__name__, str(error))
        said = error.response.get("Error", {})
        return cls(said.get("Code", ""), said.get("Message") or "AWS refused")

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')} ({self.code})"


@contextmanager
def failing_as(worded: Callable[[Fault], LakewrightError]) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise worded(Fault.of(error)) from error


def asking_aws(to: str, place: str, fix: str | None = None) -> AbstractContextManager[None]:
    """Put a failed call in plain words."""
    return failing_as(lambda fault: ServiceError(f"Cannot {to}: {fault}", place, fix))


def athena(region: str | None = None) -> AthenaClient:
    return _session().client("athena", region, config=_CONFIG)


def cloudwatch() -> CloudWatchClient:
    return _session().client("cloudwatch", config=_CONFIG)


def dynamodb(endpoint_url: str | None = None) -> DynamoDBClient:
    session, region = _session(), None
    if endpoint_url and urlsplit(endpoint_url).hostname in LOOPBACK_HOSTS:
        # A stand-in takes any keys and region. The user's are kept, as DynamoDB Local files tables by them.
        session._session.get_component("credential_provider").remove("iam-role")
        region = session.region_name or "us-east-1"
        session = session if session.get_credentials() else boto3.Session("local", "local")
    return session.client("dynamodb", region, endpoint_url=endpoint_url, config=_DYNAMODB)


def dynamodb_in_process(answer: Callable[[str, bytes], tuple[int, bytes]]) -> DynamoDBClient:
    """Return a client that opens no socket. `answer` turns an operation and body into a status and body."""

    def send(request: AWSPreparedRequest, event_name: str, **_: Any) -> AWSResponse:
        assert isinstance(request.body, bytes)
        status, body = answer(event_name.rpartition(".")[2], request.body)
        raw = HTTPResponse(io.BytesIO(body), preload_content=False)
        return AWSResponse(request.url, status, HTTPHeaders(), raw)

    # In any other mode, botocore may ask the machine where it is.
    offline = Config(signature_version=UNSIGNED, defaults_mode="legacy")  # type: ignore[arg-type]
    config = _DYNAMODB.merge(offline)
    client = boto3.Session().client("dynamodb", "local", endpoint_url="http://127.0.0.1", config=config)
    client.meta.events.register("before-send.dynamodb", send)  # type: ignore[arg-type]
    return client


def glue(region: str | None = None) -> GlueClient:
    return _for_threads(_session().client("glue", region, config=_CONFIG))


def scheduler() -> EventBridgeSchedulerClient:
    return _session().client("scheduler", config=_CONFIG)


def secrets_manager() -> SecretsManagerClient:
    return _session().client("secretsmanager", config=_CONFIG)


def sqs() -> SQSClient:
    return _session().client("sqs", config=_CONFIG)


def _for_threads(client: Client) -> Client:
    """Make its exception classes now. Two threads would each make their own, and miss the other's errors."""
    _ = client.exceptions
    return client


def _session() -> boto3.Session:
    # Lambda and the AWS CLI go by AWS_REGION, which boto3 does not read.
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None)


class S3Access:
    """A boto3 client and a pyarrow filesystem that reach one bucket as the same user."""

    def __init__(self, bucket: str) -> None:
        self._bucket = bucket
        self._session = _session()
        self.client: S3Client = _for_threads(self._session.client("s3", config=_CONFIG))
        self._location: dict[str, str] | None = None
        self._made: tuple[dict[str, str | None], S3FileSystem] | None = None

    def filesystem(self) -> S3FileSystem:
        """Return a filesystem with current credentials. Ask again for each batch of tasks."""
        import pyarrow as pa  # Lambda functions come without pyarrow.
        from pyarrow.fs import S3FileSystem

        keys = self._keys()
        self._location = self._location or self._locate_bucket()
        if self._made is None or self._made[0] != keys:
            pa.set_io_thread_count(max(pa.io_thread_count(), CONNECTIONS))  # Each request takes one.
            # With a delayed open, a small file is written in one request, not three.
            self._made = keys, S3FileSystem(**keys, **self._location, allow_delayed_open=True)
        return self._made[1]

    def _keys(self) -> dict[str, str | None]:
        credentials = self._session.get_credentials()
        if credentials is None:
            raise NoCredentialsError
        if credentials.method in _MACHINE_ROLES:
            return {}
        keys = credentials.get_frozen_credentials()
        return {"access_key": keys.access_key, "secret_key": keys.secret_key, "session_token": keys.token}

    def _locate_bucket(self) -> dict[str, str]:
        endpoint, region = self.client.meta.endpoint_url, self.client.meta.region_name
        region = "us-east-1" if region in (None, "aws-global") else region
        if not _STANDARD_ENDPOINT.fullmatch(endpoint):
            return {"region": region, "endpoint_override": endpoint}
        # boto3 follows a redirect to the bucket's own region, but pyarrow does not.
        try:
            reply = self.client.head_bucket(Bucket=self._bucket)["ResponseMetadata"]["HTTPHeaders"]
        except ClientError as refusal:  # It names the region too.
            reply = refusal.response["ResponseMetadata"]["HTTPHeaders"]
        return {"region": reply.get("x-amz-bucket-region", region)}
