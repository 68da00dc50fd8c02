"""A lake under a prefix of an S3 bucket."""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO, TYPE_CHECKING

from boto3.s3.transfer import TransferConfig
from botocore.exceptions import ClientError

from lakewright.aws import CONNECTIONS, Fault, S3Access
from lakewright.batching import batched
from lakewright.errors import StorageError
from lakewright.storage.base import Entry, Lease, side_by_side
from lakewright.storage.s3_errors import CONDITION_FAILED, CONFLICT, MISSING, TOO_LARGE, explained, failure
from lakewright.storage.s3_lease import S3Lease

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CopySourceTypeDef, HeadObjectOutputTypeDef
    from pyarrow.fs import FileSystem

KEYS_PER_REQUEST = 1000
COPYING = TransferConfig(multipart_threshold=512 << 20, multipart_chunksize=256 << 20)
"""One request copies at most 5 GB, and parts are copied side by side."""

_FOLDER_MARKERS = ("/", "_$folder$")  # as the S3 console and Hadoop write them
_CREATE_PAUSES = (0, 0.05, 0.1, 0.2, 0.5, 1, 2)


class S3Storage:
    calls_at_once = CONNECTIONS

    def __init__(self, bucket: str, prefix: str, lease_seconds: float = 60) -> None:
        self.address = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self._lease_seconds = lease_seconds
        with explained("connect", self.address):
            try:
                self._access = S3Access(bucket)
            except ValueError as error:  # how botocore refuses a malformed endpoint
                raise StorageError(str(error), self.address, "Check AWS_ENDPOINT_URL.") from error
        self.client = self._access.client

    @property
    def filesystem(self) -> "FileSystem":
        with explained("connect", self.address):
            return self._access.filesystem()

    def locate(self, path: str) -> str:
        return f"{self._bucket}/{self._key(path)}".rstrip("/")

    def entries(self, folder: str) -> list[Entry]:
        return [entry for entry in self._objects(folder) if not self._is_marker(entry)]

    def entry(self, path: str) -> Entry | None:
        with explained("read", self._url(path)):
            head = self._head(path)
        return Entry(path, head["ContentLength"], head["ETag"].strip('"')) if head else None

    def read(self, path: str) -> bytes | None:
        with explained("read", self._url(path)):
            try:
                return self.client.get_object(Bucket=self._bucket, Key=self._key(path))["Body"].read()
            except self.client.exceptions.NoSuchKey:
                return None

    def write(self, path: str, content: bytes) -> None:
        with explained("write", self._url(path)):
            self.client.put_object(Bucket=self._bucket, Key=self._key(path), Body=content)

    def upload(self, path: str, content: IO[bytes]) -> None:
        content.seek(0)
        with explained("write", self._url(path)):
            self.client.put_object(Bucket=self._bucket, Key=self._key(path), Body=content)

    def create(self, path: str, content: bytes) -> bool:
        # When a reply is lost, boto3 writes again and is refused. The mark shows whose write stands.
        mark = {"lakewright-write": uuid.uuid4().hex}
        with explained("write", self._url(path)):
            for pause in _CREATE_PAUSES:
                time.sleep(pause)
                try:
                    self.client.put_object(
                        Bucket=self._bucket, Key=self._key(path), Body=content, Metadata=mark, IfNoneMatch="*"
                    )
                    return True
                except ClientError as error:
                    if Fault.of(error).code not in CONDITION_FAILED + CONFLICT:
                        raise
                if current := self._head(path):
                    return current["Metadata"] == mark
        raise StorageError(
            "Cannot write: other writes keep getting in the way", self._url(path), "Run again."
        )

    def prepare(self, folder: str) -> None:
        """Do nothing, as S3 has no folders."""

    def flush(self, paths: Iterable[str]) -> None:
        """Do nothing, as an object is durable once it is written."""

    def move(self, targets: Mapping[str, str]) -> None:
        def copy(source: str) -> None:
            with explained(f"move {source} here", self._url(targets[source])):
                try:
                    self._copy(source, targets[source])
                except ClientError as error:
                    was_moved = Fault.of(error).code in MISSING and self._head(targets[source])
                    if not was_moved:
                        raise

        sources = [source for source, target in targets.items() if source != target]
        side_by_side(self, copy, sources)
        self.delete(sources)

    def delete(self, paths: Iterable[str]) -> None:
        for keys in batched([self._key(path) for path in paths], KEYS_PER_REQUEST):
            self._delete_batch(keys)

    def clear(self, folder: str) -> None:
        self.delete(entry.path for entry in self._objects(folder))

    def lease(self, path: str, wait_seconds: float) -> AbstractContextManager[Lease]:
        return S3Lease(self.client, self._bucket, self._key(path), self._lease_seconds).held(wait_seconds)

    def _copy(self, source: str, target: str) -> None:
        original: CopySourceTypeDef = {"Bucket": self._bucket, "Key": self._key(source)}
        try:
            self.client.copy_object(CopySource=original, Bucket=self._bucket, Key=self._key(target))
        except ClientError as error:
            if Fault.of(error).code not in TOO_LARGE:
                raise
            self.client.copy(original, self._bucket, self._key(target), Config=COPYING)

    def _key(self, path: str) -> str:
        return self._prefix + path

    def _url(self, path: str) -> str:
        return f"s3://{self.locate(path)}"

    def _is_marker(self, entry: Entry) -> bool:
        return self._key(entry.path).endswith(_FOLDER_MARKERS)

    def _head(self, path: str) -> "HeadObjectOutputTypeDef | None":
        try:
            return self.client.head_object(Bucket=self._bucket, Key=self._key(path))
        except ClientError as error:
            if Fault.of(error).code in MISSING:
                return None
            raise

    def _objects(self, folder: str) -> list[Entry]:
        folder = folder.strip("/")
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket,
            Prefix=self._key(f"{folder}/" if folder else ""),
            PaginationConfig={"PageSize": KEYS_PER_REQUEST},
        )
        with explained("list", self._url(folder)):
            found = [
                Entry(listed["Key"].removeprefix(self._prefix), listed["Size"], listed["ETag"].strip('"'))
                for page in pages
                for listed in page.get("Contents", ())
            ]
        return sorted(found, key=lambda entry: entry.path)  # Directory buckets list in no order.

    def _delete_batch(self, keys: Sequence[str]) -> None:
        with explained("delete", f"s3://{self._bucket}/{keys[0]}"):
            reply = self.client.delete_objects(
                Bucket=self._bucket, Delete={"Objects": [{"Key": key} for key in keys], "Quiet": True}
            )
        # The request as a whole succeeds even when every key in it fails.
        for refusal in reply.get("Errors", ()):
            if refusal["Code"] not in MISSING:
                place = f"s3://{self._bucket}/{refusal['Key']}"
                raise failure("delete", place, Fault(refusal["Code"], refusal.get("Message", "S3 refused")))
