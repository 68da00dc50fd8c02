"""The calls on one Glue database, within its limits and with its errors in plain words."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError, NoRegionError

from lakewright import aws
from lakewright.batching import batched
from lakewright.catalog.definitions import Definition, says_all_of
from lakewright.errors import ServiceError, UsageError
from lakewright.storage.read_only import WorkFound
from lakewright.zones import CATALOG

_WRITES_PER_REQUEST = 100
_DELETES_PER_REQUEST = 25
_ATTEMPTS = 5
_MISSING = "EntityNotFoundException"


class DefinitionRefusedError(ServiceError):
    """Glue does not allow this change of a table."""


def region_of(database: str) -> str:
    """Return this user's region, once the database is found there."""
    try:
        client = aws.glue()
        client.get_database(Name=database)
    except NoRegionError as error:
        raise UsageError(
            f"no region is set for the Glue database {database}", fix="Set AWS_REGION."
        ) from error
    except (BotoCoreError, ClientError) as error:
        if (fault := aws.Fault.of(error)).code == _MISSING:
            fix = f"Make it with: aws glue create-database --database-input Name={database}"
            problem = f"there is no Glue database {database} in {client.meta.region_name}"
            raise UsageError(problem, fix=fix) from error
        fix = "Check its name, the region and the credentials."
        raise UsageError(f"the Glue database {database} cannot be opened: {fault}", fix=fix) from error
    return client.meta.region_name


class Database:
    def __init__(self, name: str, region: str, is_read_only: bool = False) -> None:
        self.name = name
        self._glue: Any = aws.glue(region)
        self._is_read_only = is_read_only

    def table(self, name: str) -> Definition | None:
        with self._explained(name), suppress(self._glue.exceptions.EntityNotFoundException):
            return dict(self._glue.get_table(DatabaseName=self.name, Name=name)["Table"])
        return None

    def put_table(
        self, name: str, current: Definition | None, define: Callable[[Definition | None], Definition]
    ) -> Definition | None:
        """Store what `define` makes of a table, and return it. After another's edit, it is asked again."""
        for attempt in range(1, _ATTEMPTS + 1):
            wanted = define(current)
            if current and says_all_of(current, wanted) and current["Parameters"] == wanted["Parameters"]:
                break
            self._check_may_write()
            with self._explained(name):
                try:
                    if current:
                        # A table keeps at most 100,000 versions.
                        once = {"VersionId": current["VersionId"], "SkipArchive": True}
                        self._glue.update_table(DatabaseName=self.name, TableInput=wanted, **once)
                    else:
                        self._glue.create_table(DatabaseName=self.name, TableInput=wanted)
                    return self.table(name)
                except self._glue.exceptions.ConcurrentModificationException:
                    if attempt == _ATTEMPTS:
                        raise
            current = self.table(name)
        return current

    def delete_table(self, name: str) -> None:
        self._check_may_write()
        with self._explained(name), suppress(self._glue.exceptions.EntityNotFoundException):
            self._glue.delete_table(DatabaseName=self.name, Name=name)

    def partitions(self, table: str) -> dict[tuple[str, ...], Definition]:
        with self._explained(table):
            pages = self._glue.get_paginator("get_partitions").paginate(
                DatabaseName=self.name, TableName=table
            )
            return {tuple(each["Values"]): each for page in pages for each in page["Partitions"]}

    def add_partitions(self, table: str, partitions: Sequence[Definition]) -> None:
        self._in_batches(
            "batch_create_partition", table, "PartitionInputList", partitions, "AlreadyExistsException"
        )

    def replace_partitions(self, table: str, partitions: Sequence[Definition]) -> None:
        entries = [{"PartitionValueList": each["Values"], "PartitionInput": each} for each in partitions]
        self._in_batches("batch_update_partition", table, "Entries", entries)

    def drop_partitions(self, table: str, partitions: Sequence[Sequence[str]]) -> None:
        entries = [{"Values": list(values)} for values in partitions]
        self._in_batches(
            "batch_delete_partition", table, "PartitionsToDelete", entries, _MISSING, _DELETES_PER_REQUEST
        )

    def _in_batches(
        self,
        operation: str,
        table: str,
        argument: str,
        entries: Sequence[Definition],
        harmless: str = "",
        size: int = _WRITES_PER_REQUEST,
    ) -> None:
        for some in batched(entries, size):
            self._check_may_write()
            batch = {argument: some}
            with self._explained(table):
                reply = getattr(self._glue, operation)(DatabaseName=self.name, TableName=table, **batch)
            # The request succeeds even when every entry in it fails.
            for fault in (each["ErrorDetail"] for each in reply.get("Errors", ())):
                if fault["ErrorCode"] != harmless:
                    raise self._failure(table, aws.Fault(fault["ErrorCode"], fault.get("ErrorMessage", "")))

    def _check_may_write(self) -> None:
        if self._is_read_only:
            raise WorkFound

    def _explained(self, table: str) -> AbstractContextManager[None]:
        return aws.failing_as(lambda fault: self._failure(table, fault))

    def _failure(self, table: str, fault: aws.Fault) -> ServiceError:
        kind = DefinitionRefusedError if fault.code == "InvalidInputException" else ServiceError
        fix = {
            _MISSING: f"Create the database again, or delete {CATALOG} to do without it.",
            "AccessDeniedException": "Whoever changes this lake needs the rights in iam/curate-job.json.",
        }.get(fault.code)
        return kind(f"the Glue catalog cannot be brought up to date: {fault}", f"{self.name}.{table}", fix)
