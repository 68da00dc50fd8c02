"""The DynamoDB table: requests that wait out throttling, and how its keys and indexes are made and found."""

from __future__ import annotations

import random
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from lakewright.aws import Fault
from lakewright.batching import batched
from lakewright.errors import ServiceError
from lakewright.profiles.items import Item, Key

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Reply = dict[str, Any]

WRITES_PER_BATCH = 25
_READS_PER_BATCH = 100
_THROTTLED = ("ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 2.0

KEYS = ("ProfileID", "ID")
SKILL_INDEX = ("ID", "ProfileID")
PROFILE_INDEX = ("ProfileID", "Name")
"""Only profiles have a Name, so this index holds no skills, whoever wrote the items."""
INDEXES = {"IDIndex": SKILL_INDEX, "ProfileIndex": PROFILE_INDEX}

_CREATION_SECONDS = 300


class RefusedError(ServiceError):
    """DynamoDB answered with an error, which `code` names."""

    code = ""


class ProfileTable:
    def __init__(self, client: DynamoDBClient, name: str, retry_seconds: float) -> None:
        """Repeat a throttled request for up to `retry_seconds` without progress."""
        self.name = name
        self._client = client
        self._retry_seconds = retry_seconds

    def request(self, operation: str, unless: str = "", /, **parameters: Any) -> Reply:
        """Send a request on this table. If it is refused with the code `unless`, the reply is empty."""
        try:
            return self._send(operation, TableName=self.name, **parameters)
        except RefusedError as refusal:
            if not unless or refusal.code != unless:
                raise
            return {}

    def _write_if(
        self, operation: str, condition: str, values: Item | None = None, **parameters: Any
    ) -> Reply:
        """Make a conditional write, whose reply is empty if the condition fails."""
        parameters |= {"ExpressionAttributeValues": values} if values else {}
        return self.request(
            operation, "ConditionalCheckFailedException", ConditionExpression=condition, **parameters
        )

    def add(self, item: Item) -> bool:
        """Write an item unless its key is taken."""
        return bool(self._write_if("put_item", "attribute_not_exists(ID)", Item=item))

    def update_if(
        self, key: Key, update: str, condition: str, values: Item, **parameters: Any
    ) -> Item | None:
        """Update an item and return it, unless the condition fails."""
        parameters |= {"Key": key.attributes(), "UpdateExpression": update, "ReturnValues": "ALL_NEW"}
        return self._write_if("update_item", condition, values, **parameters).get("Attributes")

    def delete_if(self, key: Key, condition: str, values: Item | None = None) -> Item | None:
        """Delete an item and return it, unless the condition fails."""
        reply = self._write_if("delete_item", condition, values, Key=key.attributes(), ReturnValues="ALL_OLD")
        return reply.get("Attributes")

    def get(self, key: Key) -> Item | None:
        return self.request("get_item", Key=key.attributes(), ConsistentRead=True).get("Item")

    def pages(self, operation: str, **parameters: Any) -> Iterator[Reply]:
        while True:
            page = self.request(operation, **parameters)
            yield page
            if "LastEvaluatedKey" not in page:
                return
            parameters["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def items(self, operation: str, **parameters: Any) -> Iterator[Item]:
        for page in self.pages(operation, **parameters):
            yield from page["Items"]

    def partition(self, profile_id: str) -> Iterator[Item]:
        """Yield a profile and its skills, in the order of their ids."""
        return self.items(
            "query",
            KeyConditionExpression="ProfileID = :profile",
            ExpressionAttributeValues={":profile": {"S": profile_id}},
            ConsistentRead=True,
        )

    def get_all(self, keys: Iterable[Key]) -> dict[Key, Item]:
        found: dict[Key, Item] = {}
        for batch in batched(list(dict.fromkeys(keys)), _READS_PER_BATCH):
            due = [key.attributes() for key in batch]
            pauses = self._pauses()
            while due:
                asked = {self.name: {"Keys": due, "ConsistentRead": True}}
                reply = self._send("batch_get_item", RequestItems=asked)
                found |= {Key.of(item): item for item in reply["Responses"].get(self.name, ())}
                left = reply.get("UnprocessedKeys", {}).get(self.name, {}).get("Keys", [])
                pauses, due = self._wait_for(left, due, pauses), left
        return found

    def put_all(self, items: Iterable[Item]) -> None:
        self._write([{"PutRequest": {"Item": item}} for item in items])

    def delete_all(self, keys: Iterable[Key]) -> None:
        self._write([{"DeleteRequest": {"Key": key.attributes()}} for key in keys])

    def _write(self, requests: Sequence[Reply]) -> None:
        for due in batched(requests, WRITES_PER_BATCH):
            pauses = self._pauses()
            while due:
                reply = self._send("batch_write_item", RequestItems={self.name: due})
                left = reply.get("UnprocessedItems", {}).get(self.name, [])
                pauses, due = self._wait_for(left, due, pauses), left

    def _wait_for(self, left: Sized, asked: Sized, pauses: Iterator[float]) -> Iterator[float]:
        """Pause before unprocessed items are sent again. Progress restarts the backoff and its deadline."""
        if len(left) < len(asked):
            pauses = self._pauses()
        if left:
            time.sleep(next(pauses))
        return pauses

    def _send(self, operation: str, **parameters: Any) -> Reply:
        pauses = self._pauses()
        while True:
            try:
                reply: Reply = getattr(self._client, operation)(**parameters)
                return reply
            except ClientError as error:
                if (fault := Fault.of(error)).code not in _THROTTLED:
                    refusal = RefusedError(str(fault), self.name)
                    refusal.code = fault.code
                    raise refusal from error
            except BotoCoreError as error:
                fix = "Check the endpoint, the region and the credentials."
                raise ServiceError(str(Fault.of(error)), self.name, fix) from error
            time.sleep(next(pauses))

    def _pauses(self) -> Iterator[float]:
        deadline, longest = time.monotonic() + self._retry_seconds, _FIRST_PAUSE
        while time.monotonic() < deadline:
            yield random.uniform(longest / 2, longest)
            longest = min(2 * longest, _LONGEST_PAUSE)
        problem = f"DynamoDB has throttled a request for {self._retry_seconds:g} seconds"
        raise ServiceError(problem, self.name, "Try again, or raise the table's capacity.")


@dataclass(frozen=True)
class TableDescription:
    skill_index: str | None
    profile_index: str | None
    identity: str
    """Stays the same for the table's life, and is known only to those who may describe it."""


def describe(table: ProfileTable) -> TableDescription:
    """Check the table's keys, and find its indexes by their keys, as the original names them variously."""
    found = _description(table)
    if found is None:
        fix = "Load the profiles first. On AWS, deploy with profiles switched on, and check the region."
        raise ServiceError("there is no such DynamoDB table", table.name, fix)
    if _key_names(found) != KEYS:
        raise ServiceError("its keys are not ProfileID and ID", table.name, "Name another table.")
    indexes = {
        _key_names(index): index["IndexName"]
        for index in found.get("GlobalSecondaryIndexes", ())
        if index["Projection"]["ProjectionType"] == "ALL"
        if index.get("IndexStatus") not in ("CREATING", "DELETING")
    }
    return TableDescription(
        indexes.get(SKILL_INDEX) or indexes.get(SKILL_INDEX[:1]),
        indexes.get(PROFILE_INDEX),
        f"{found.get('TableId')} {found['CreationDateTime'].timestamp()}",
    )


def create_if_missing(table: ProfileTable) -> None:
    """Create the table unless it exists, and wait until it can be used."""
    deadline = time.monotonic() + _CREATION_SECONDS
    if _description(table) is None:
        names = dict.fromkeys((*KEYS, *SKILL_INDEX, *PROFILE_INDEX))
        table.request(
            "create_table",
            "ResourceInUseException",  # Another process was quicker.
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in names],
            KeySchema=_key_schema(KEYS),
            GlobalSecondaryIndexes=[
                {"IndexName": name, "KeySchema": _key_schema(keys), "Projection": {"ProjectionType": "ALL"}}
                for name, keys in INDEXES.items()
            ],
            BillingMode="PAY_PER_REQUEST",
        )
    while (found := _description(table)) is None or found["TableStatus"] == "CREATING":
        if time.monotonic() > deadline:
            raise ServiceError("the table is still being created", table.name, "Try again later.")
        time.sleep(0.2)


def _description(table: ProfileTable) -> Reply | None:
    return table.request("describe_table", "ResourceNotFoundException").get("Table")


def _key_schema(names: tuple[str, str]) -> list[dict[str, str]]:
    kinds = zip(names, ("HASH", "RANGE"), strict=True)
    return [{"AttributeName": name, "KeyType": kind} for name, kind in kinds]


def _key_names(described: Reply) -> tuple[str, ...]:
    keys = sorted(described["KeySchema"], key=lambda key: key["KeyType"])
    return tuple(key["AttributeName"] for key in keys)
