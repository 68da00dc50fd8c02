"""A lake to fill and look at, on disk or on S3."""

from contextlib import suppress

import pytest

from lakewright import Lake
from lakewright.errors import StorageError
from lakewright.storage.lakes import open_storage


class ObservedLake(Lake):
    def __init__(self, address):
        super().__init__(address)
        self.storage = open_storage(address)

    def put(self, source, content):
        self.storage.write(f"raw/{source}", content.encode() if isinstance(content, str) else content)

    def remove(self, source):
        self.storage.delete([f"raw/{source}"])

    def configure(self, settings):
        self.storage.write("lakewright.yaml", settings.encode())

    def parts(self, table):
        return [entry.path for entry in self.storage.entries(f"curated/{table}")]

    def run_until_the_commit(self):
        """Leave the ledger with an intent, the old parts deleted and the new ones in staging."""

        def fail(*_):
            raise StorageError("the disk is gone")

        with pytest.MonkeyPatch.context() as patch, suppress(StorageError):
            patch.setattr(type(self.storage), "move", fail)
            patch.setattr("lakewright.pipeline.run.save_run", fail)
            self.run()
