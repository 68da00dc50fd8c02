"""A lake with a Glue database, and ways to look in between the steps of a publish."""

from contextlib import contextmanager

import pytest

from lakewright import aws
from lakewright.storage.s3 import S3Storage
from tests.lakes import TrialLake

_TABLES = ("curated/", "iceberg/")


class LinkedLake(TrialLake):
    def __init__(self, bucket):
        super().__init__(f"s3://{bucket}/lake")
        self.database, self.glue = bucket.replace("-", "_"), aws.glue()
        self.glue.create_database(DatabaseInput={"Name": self.database})
        self.link(self.database)

    def entry(self, table="t"):
        return self.glue.get_table(DatabaseName=self.database, Name=table)["Table"]

    def catalogued(self, table="t", key="Type"):
        entry = self.entry(table)
        return {
            each["Name"]: each[key]
            for each in (*entry["StorageDescriptor"]["Columns"], *entry["PartitionKeys"])
        }

    def partitions(self, table="t"):
        pages = self.glue.get_paginator("get_partitions").paginate(
            DatabaseName=self.database, TableName=table
        )
        found = pages.build_full_result()["Partitions"]
        return {tuple(each["Values"]): each["StorageDescriptor"] for each in found}

    def edit(self, change, table="t"):
        """As a person or a crawler would."""
        entry = self.entry(table)
        change(entry)
        fields = self.glue.meta.service_model.shape_for("TableInput").members
        own = {key: value for key, value in entry.items() if key in fields}
        self.glue.update_table(DatabaseName=self.database, TableInput=own)


@contextmanager
def after_each_step(look):
    """Call `look` after each change to the catalog or to a table's files, down to the single file."""
    make_glue, write, move, delete = aws.glue, S3Storage.write, S3Storage.move, S3Storage.delete

    def glue(*arguments):
        client = make_glue(*arguments)
        client.meta.events.register("after-call", lambda model, **_: model.name.startswith("Get") or look())
        return client

    def write_and_look(storage, path, content):
        write(storage, path, content)
        if path.startswith("curated/"):
            look()

    def move_and_look(storage, targets):
        for source, target in targets.items():
            move(storage, {source: target})
            if target.startswith(_TABLES):
                look()

    def delete_and_look(storage, paths):
        for path in list(paths):
            delete(storage, [path])
            if path.startswith(_TABLES):
                look()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aws, "glue", glue)
        patch.setattr(S3Storage, "calls_at_once", 1)
        patch.setattr(S3Storage, "write", write_and_look)
        patch.setattr(S3Storage, "move", move_and_look)
        patch.setattr(S3Storage, "delete", delete_and_look)
        yield
