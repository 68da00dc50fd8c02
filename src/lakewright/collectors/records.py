"""What collectors write: files in raw/, and small versioned records in the lake or in DynamoDB."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Generic, Protocol, TypeVar

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from lakewright import aws
from lakewright.aws import asking_aws
from lakewright.errors import StorageError
from lakewright.storage.base import Storage
from lakewright.storage.records import parse_record
from lakewright.zones import RAW, is_hidden

STATE = "_lakewright/collectors"


class Message(BaseModel):
    """A model whose JSON has the camelCase names that Amazon and the state machine use."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, populate_by_name=True, hide_input_in_errors=True
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Record(Message):
    version: Annotated[int, Field(ge=1, le=1)] = 1  # No Literal, as DynamoDB gives a Decimal.


R = TypeVar("R", bound=Record)


class Records(Protocol[R]):
    """A store of records. A key is made of validated parts, joined by slashes."""

    def get(self, key: str) -> R | None: ...

    def put(self, key: str, record: R) -> None: ...

    def under(self, prefix: str) -> Iterator[R]:
        """Yield the records whose keys start with this part."""


def parsed(kind: type[R], stored: bytes | Mapping[str, Any], place: str) -> R:
    return parse_record(kind, stored, place, StorageError, "Restore it, or delete it.")


class LakeRecords(Generic[R]):
    """Records as JSON files in a folder of the lake."""

    def __init__(self, storage: Storage, folder: str, kind: type[R]) -> None:
        self._storage, self._folder, self._kind = storage, folder, kind

    def get(self, key: str) -> R | None:
        content = self._storage.read(self.path(key))
        return None if content is None else parsed(self._kind, content, self.path(key))

    def put(self, key: str, record: R) -> None:
        self._storage.write(self.path(key), json.dumps(record.as_json()).encode())

    def under(self, prefix: str) -> Iterator[R]:
        return filter(None, map(self.get, self.keys(prefix)))

    def keys(self, prefix: str = "") -> list[str]:
        entries = self._storage.entries(f"{self._folder}/{prefix}")
        names = (entry.path.removeprefix(f"{self._folder}/") for entry in entries)
        return sorted(name.removesuffix(".json") for name in names if not is_hidden(name))

    def path(self, key: str) -> str:
        return f"{self._folder}/{key}.json"


class DynamoRecords(Generic[R]):
    """Records in a DynamoDB table. `key_names` has the table's key attribute for each part of a key."""

    def __init__(self, table: str, key_names: tuple[str, ...], kind: type[R]) -> None:
        self._table, self._key_names, self._kind = table, key_names, kind
        with asking_aws("connect to DynamoDB", table):
            self._client = aws.dynamodb()

    def get(self, key: str) -> R | None:
        with asking_aws("read a record", self._table):
            reply = self._client.get_item(TableName=self._table, Key=self._key(key), ConsistentRead=True)
        return self._record(reply["Item"]) if "Item" in reply else None

    def put(self, key: str, record: R) -> None:
        item = {name: TypeSerializer().serialize(value) for name, value in record.as_json().items()}
        with asking_aws("write a record", self._table):
            self._client.put_item(TableName=self._table, Item=item | self._key(key))

    def under(self, prefix: str) -> Iterator[R]:
        pages = self._client.get_paginator("query").paginate(
            TableName=self._table,
            KeyConditionExpression="#key = :prefix",
            ExpressionAttributeNames={"#key": self._key_names[0]},
            ExpressionAttributeValues={":prefix": {"S": prefix}},
            ConsistentRead=True,
        )
        with asking_aws("list the records", self._table):
            yield from (self._record(item) for page in pages for item in page["Items"])

    def _key(self, key: str) -> dict[str, Any]:
        return {name: {"S": part} for name, part in zip(self._key_names, key.split("/"), strict=True)}

    def _record(self, item: Mapping[str, Any]) -> R:
        stored = {name: TypeDeserializer().deserialize(value) for name, value in item.items()}
        key = "/".join(stored[name] for name in self._key_names)
        return parsed(self._kind, stored, f"{self._table}, record {key}")


def raw_path(folder: str, key: str, extension: str) -> str:
    """Return a keyed path in raw/. New content under it replaces the old rows, even of an expired file."""
    return f"{RAW}/{folder}/{key}.keyed.{extension}"
