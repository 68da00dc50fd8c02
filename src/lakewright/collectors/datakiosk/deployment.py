"""The names of the AWS resources that infra/datakiosk.py makes for a deployment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from lakewright import aws
from lakewright.aws import asking_aws
from lakewright.collectors.datakiosk.results import KEY_NAMES, Page
from lakewright.collectors.records import DynamoRecords
from lakewright.errors import ServiceError, UsageError

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

IS_IT_DEPLOYED = "Check the deployment's name and region, and that it has datakiosk switched on."


class Deployment:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise UsageError("is not a deployment's name", name)
        self.name = name
        self.table = self.schedule_group = f"{name}-datakiosk"
        self.notification_queue = f"{name}-datakiosk-notifications"
        self.firing_queue = f"{name}-datakiosk-firings"
        self.dead_letter_queue = f"{name}-datakiosk-dead-letters"

    def secret(self, account_id: str) -> str:
        return f"{self.name}/datakiosk/{account_id}"

    def records(self) -> DynamoRecords[Page]:
        return DynamoRecords(self.table, KEY_NAMES, Page)

    def queue_arn(self, queue: str) -> str:
        with self._at(queue) as (sqs, url):
            reply = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
        return reply["Attributes"]["QueueArn"]

    def tag(self, name: Literal["lake", "scheduler-role"]) -> str:
        """Return a tag of the firing queue. The tags hold what cannot be derived from the name."""
        with self._at(self.firing_queue) as (sqs, url):
            tags = sqs.list_queue_tags(QueueUrl=url).get("Tags", {})
        if name not in tags:
            raise ServiceError(f"It has lost its tag '{name}'", self.firing_queue, "Deploy again.")
        return tags[name]

    @contextmanager
    def _at(self, queue: str) -> Iterator[tuple["SQSClient", str]]:
        with asking_aws("find the queue", queue, IS_IT_DEPLOYED):
            sqs = aws.sqs()
            yield sqs, sqs.get_queue_url(QueueName=queue)["QueueUrl"]
