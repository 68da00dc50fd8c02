"""A lake to try things in, read back through its bare files as Athena would."""

import io
import re
import zlib
from contextlib import suppress
from urllib.parse import unquote

import openpyxl
import pyarrow.parquet as pq
import pytest
import yaml

from lakewright import Lake
from lakewright.errors import StorageError
from lakewright.storage.lakes import open_storage

_TWO_VARINTS = rb"\A(?:[\x80-\xff]*[\x00-\x7f]){2}"


class TrialLake(Lake):
    def __init__(self, address):
        super().__init__(address)
        self.address = str(address)
        self.storage = open_storage(address)

    def put(self, files):
        for name, content in files.items():
            self.storage.write(f"raw/{name}", content.encode() if isinstance(content, str) else content)

    def model(self, **queries):
        for name, sql in queries.items():
            self.storage.write(f"models/{name}.sql", sql.encode())

    def remove(self, *names):
        self.storage.delete(f"raw/{name}" for name in names)

    def move(self, old, new):
        self.storage.move({f"raw/{old}": f"raw/{new}"})

    def configure(self, table="t", **settings):
        self.write_settings(yaml.safe_dump({"tables": {table: settings}}))

    def write_settings(self, text):
        self.storage.write("lakewright.yaml", text.encode())

    def load(self, files, **options):
        self.put(files)
        return self.run(**options)

    def run_until_the_commit(self):
        """Leave the ledger with an intent, the old parts deleted and the new ones in staging."""

        def fail(*_):
            raise StorageError("the disk is gone")

        with pytest.MonkeyPatch.context() as patch, suppress(StorageError):
            patch.setattr(type(self.storage), "move", fail)
            patch.setattr("lakewright.pipeline.run.save_run", fail)
            self.run()

    def parts(self, table="t", zone="curated"):
        return [entry.path for entry in self.storage.entries(f"{zone}/{table}")]

    def files(self, table="t", zone="curated"):
        """Each part with the values of its partition."""
        for path in self.parts(table, zone):
            keys = dict(
                map(unquote, folder.split("=", 1)) for folder in path.split("/")[:-1] if "=" in folder
            )
            keys = {
                key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in keys.items()
            }
            yield pq.ParquetFile(io.BytesIO(self.storage.read(path))).read(), keys

    def rows(self, table="t", zone="curated"):
        return [row | keys for part, keys in self.files(table, zone) for row in part.to_pylist()]

    def column(self, name, table="t"):
        return [row.get(name) for row in self.rows(table)]

    def quarantined(self, table="t"):
        return self.rows(table, "quarantine")

    def types(self, table="t"):
        """Fails if the parts disagree."""
        types = {}
        for part, _ in self.files(table):
            for field in part.schema:
                assert types.setdefault(field.name, str(field.type)) == str(field.type)
        types.pop("_source_file", None)
        return types

    def everything(self):
        return {entry.path: self.storage.read(entry.path) for entry in self.storage.entries("")}

    def traces(self, *secrets, elsewhere=""):
        """The files outside raw/ whose name, bytes or unpacked values hold one of these texts."""
        texts = {"elsewhere": elsewhere}
        for path, content in self.everything().items():
            if not path.startswith("raw/"):
                texts[path] = unquote(path) + content.decode(errors="replace") + _unpacked(content)
        return [path for path, text in texts.items() if any(secret in text for secret in secrets)]


def _unpacked(content):
    if content.startswith(b"PAR1"):
        return repr(pq.read_table(io.BytesIO(content)).to_pylist())
    if content.startswith(b"Obj\x01"):  # Avro, whose last 16 bytes also stand between its deflated blocks
        blocks = content.split(content[-16:])[1:-1]
        return repr([zlib.decompressobj(-15).decompress(re.sub(_TWO_VARINTS, b"", each)) for each in blocks])
    return ""


def said(report):
    """All the words of a run's report."""
    notes = (text for table in report.tables for text in (*table.notes, *table.schema_changes))
    return "\n".join([*notes, *report.notes, *(f"{each.file}: {each.message}" for each in report.refusals)])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
