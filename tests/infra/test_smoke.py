"""make smoke, on moto, Trino and a workflow that runs the job with the template's arguments."""

import io
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest

from infra import smoke, smoke_files, trigger
from infra.settings import Environment
from lakewright import aws
from lakewright.errors import HeldBackError
from lakewright.glue.arguments import Arguments
from lakewright.glue.job import curate
from lakewright.glue.sweep import Workflow, sweep
from tests.glue_jobs.workflows import SteeredGlue
from tests.infra.evaluator import KMS_KEY
from tests.lakes import TrialLake


class Deployed(SteeredGlue):
    """The template's workflow, sweep and crawlers, under a name and in a bucket of the test's own."""

    def __init__(self, template, bucket):
        super().__init__()
        self.name, self.lake = bucket.replace("-", "_")[:30], TrialLake(f"s3://{bucket}/lake")
        given = template.one("Glue::Job", Name="trial_lake-curate")["DefaultArguments"]
        self.arguments = {key: value.replace("trial_lake", self.name) for key, value in given.items()}
        self.arguments["--lakewright_lake"] = self.lake.address
        for zone in ("src", "curated"):
            self.create_database(DatabaseInput={"Name": f"{self.name}_{zone}"})
        self.hears_of_uploads, self.after_the_job = True, lambda: None

    def get_job(self, JobName):
        return {"Job": {"DefaultArguments": {f"{self.name}-curate": self.arguments}[JobName]}}

    def start_workflow_run(self, Name=None, RunProperties=None):
        self.now = datetime.now(UTC)
        started = super().start_workflow_run(Name, RunProperties)
        try:
            curate(Arguments.of({key[2:]: value for key, value in self.arguments.items()}), print, "local")
        except HeldBackError as error:
            job = {"JobRuns": [{"JobRunState": "FAILED", "ErrorMessage": str(error)}]}
            graph = {"Nodes": [{"Name": "curate", "JobDetails": job}]}
            self.runs[0] |= {"Statistics": {"FailedActions": 1}, "Graph": graph}
        self.runs[0]["Status"] = "COMPLETED"
        self.after_the_job()
        return started

    def start_crawler(self, Name):
        super().start_crawler(Name)
        if Name.endswith("-raw"):
            self.add_table(
                "src", smoke_files.JSON_LINES, f"raw/{smoke_files.JSON_LINES}", smoke_files.JSON_COLUMNS
            )

    def add_table(self, zone, name, folder, columns=()):
        """As a crawler would."""
        described = {
            "Location": f"{self.lake.address}/{folder}/",
            "Columns": [{"Name": each} for each in columns],
        }
        with suppress(self.exceptions.AlreadyExistsException):
            self.create_table(
                DatabaseName=f"{self.name}_{zone}", TableInput={"Name": name, "StorageDescriptor": described}
            )

    def time_passes(self, _):
        if self.hears_of_uploads:
            sweep(self.lake.storage, Workflow(self, "w", "c"), timedelta(0), datetime.now(UTC))

    def contents(self):
        """The lake's files but for the records of runs, and the catalog's tables."""
        records = ("_lakewright/runs/", "_lakewright/caught_up.json", "_lakewright/crawled.json")
        files = {
            path: content for path, content in self.lake.everything().items() if not path.startswith(records)
        }
        lists = (
            self.get_tables(DatabaseName=f"{self.name}_{zone}")["TableList"] for zone in ("src", "curated")
        )
        return files, [table["Name"] for tables in lists for table in tables]


@pytest.fixture
def deployed(template, bucket, athena, monkeypatch):
    """A deployment that has a table of its owner's."""
    made = Deployed(template, bucket)
    monkeypatch.setattr(aws, "glue", lambda *_: made)
    monkeypatch.setattr("lakewright.catalog.sync.PLANNING_SECONDS", 0)
    monkeypatch.setattr(smoke, "sleep", made.time_passes)
    monkeypatch.setattr(smoke, "DELIVERY_SECONDS", 0)
    monkeypatch.setattr(trigger, "PAUSE_SECONDS", 0)
    made.lake.configure("orders", partition_by=["k"])
    made.lake.put({"orders/lakewright_smoke_is_my_name.csv": "k,n\na,1\n"})
    made.lake.link(f"{made.name}_curated", made.name)
    assert made.lake.run().ok
    return made


def test_a_sound_deployment_passes_and_is_left_as_it_was(deployed):
    before, lines = deployed.contents(), []
    assert smoke.smoke(Environment(name=deployed.name), lines.append) == []
    assert deployed.contents() == before
    assert {
        "ok: an upload starts the workflow",
        "ok: Athena reads the column micros",
        "ok: Athena reads the prices 1.25 and 125.50",
        "ok: Athena reads declared types and partitions",
        "ok: the crawlers add no twin tables",
    } <= set(lines)


def test_each_fault_is_named_and_the_lake_is_cleaned_all_the_same(deployed):
    def spoil():
        deployed.add_table("curated", "twin_0a1b", f"curated/{smoke_files.PREFIX}prices")
        deployed.lake.storage.clear(f"curated/{smoke_files.PREFIX}workbook")
        with suppress(deployed.exceptions.EntityNotFoundException):
            deployed.delete_table(DatabaseName=f"{deployed.name}_curated", Name=smoke_files.JSON_LINES)

    deployed.hears_of_uploads, deployed.after_the_job = False, spoil
    deployed.lake.put({"pictures/a.png": b"\x89PNG\r\n\x1a\n" + bytes(99)})
    failures = smoke.smoke(Environment(name=deployed.name, batch_seconds=1, kms_key=KMS_KEY), print)
    starts = [
        "an upload starts the workflow: none started",
        "the workflow succeeds: curate: failed: pictures/a.png",
        "Athena reads lists and structs: Athena: line 1",
        "Athena reads a workbook: it gave [], not [('bolt', 7), ('nut', 9)]",
        "kms_key encrypts the tables: they have S3's own key",
        "the crawlers add no twin tables: they added twin_0a1b",
    ]
    assert [failure[: len(start)] for failure, start in zip(failures, starts, strict=True)] == starts
    files, tables = deployed.contents()
    assert ([path for path in files if "smoke" in path], tables) == (
        ["raw/orders/lakewright_smoke_is_my_name.csv"],
        ["orders"],
    )


def test_the_files_give_every_type_and_encoding_that_is_written(lake):
    declared = smoke_files.declared()
    lake.write_settings(declared.settings)
    assert lake.load(smoke_files.first_delivery().files | declared.files).ok
    types = {column.type for table in lake.status().tables for column in table.columns}
    plain = {"string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "date"}
    assert plain | {"timestamp", "timestamp(6)", "decimal(5,2)", "decimal(18,2)", "decimal(38,4)"} <= types
    (part,) = lake.parts(f"{smoke_files.PREFIX}long")
    group = pq.read_metadata(io.BytesIO(lake.storage.read(part))).row_group(0)
    chunks = [group.column(number) for number in range(group.num_columns)]
    encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
    assert encodings == {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}
    assert any(chunk.total_compressed_size > chunk.total_uncompressed_size > 10**5 for chunk in chunks)
