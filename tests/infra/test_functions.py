"""The stack's own Lambda functions, on moto and within their roles."""

import json
import runpy
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import boto3
import pytest

from infra.lambda_bundle import LIBRARIES
from lakewright import aws
from lakewright.glue import sweep
from lakewright.tables.backlog import write_deadlines
from tests.infra.evaluator import BOUNDARY, Attempt, denied, using_the_key
from tests.infra.recording import recording
from tests.infra.template import PSEUDO, ROOT
from tests.lakes import TrialLake

IMPORT_WITHIN_THE_BUNDLE = """
import importlib, sys
from importlib.metadata import packages_distributions, requires
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name as canonical

bundled, due = {"lakewright"}, sys.argv[1].split()
while due:
    bundled.add(canonical(name := due.pop()))
    needs = map(Requirement, requires(name) or ())
    due += [each.name for each in needs if not each.marker or each.marker.evaluate()]
for module, owners in packages_distributions().items():
    if bundled.isdisjoint(map(canonical, owners)) and module not in sys.stdlib_module_names:
        sys.modules[module] = None
for handler in sys.argv[2:]:
    module, _, name = handler.rpartition(".")
    assert callable(getattr(importlib.import_module(module), name))
"""


def test_every_handler_exists_and_imports_only_what_is_bundled(template):
    handlers = [
        each["Handler"] for each in template.resources("Lambda::Function").values() if "S3Key" in each["Code"]
    ]
    assert "lakewright.glue.sweep.handle" in handlers
    subprocess.run(
        [sys.executable, "-c", IMPORT_WITHIN_THE_BUNDLE, " ".join(LIBRARIES), *handlers], check=True
    )


def as_deployed(attempts, bucket, template):
    deployed = template.outputs["LakeAddress"].removeprefix("s3://")
    return [each._replace(resource=each.resource.replace(bucket, deployed)) for each in attempts]


def test_the_sweep_starts_the_workflow_and_keeps_one_message_while_uploads_must_wait(
    template, governed, bucket, moto_endpoint, monkeypatch
):
    variables = template.described("Lambda::Function", "sweep")["Environment"]["Variables"]
    for name, value in (variables | {"LAKEWRIGHT_LAKE": f"s3://{bucket}"}).items():
        monkeypatch.setenv(name, value)
    template.create_catalog()
    glue = aws.glue()
    with suppress(glue.exceptions.CrawlerNotRunningException):  # moto's crawls never end by themselves.
        glue.stop_crawler(Name=variables["LAKEWRIGHT_CURATED_CRAWLER"])
    workflow = glue.create_workflow(Name=template.one("Glue::Workflow")["Name"])["Name"]
    TrialLake(f"s3://{bucket}").put({"t/a.csv": "n\n1\n"})
    write_deadlines(TrialLake(f"s3://{bucket}").storage, {"t": datetime(2020, 1, 1, tzinfo=UTC)})
    uploads = {"Records": [{"messageId": "a"}, {"messageId": "b"}]}
    with recording(moto_endpoint) as attempts:
        kept = [sweep.handle(event, None)["batchItemFailures"] for event in (uploads, uploads, {})]
    assert kept == [[], [{"itemIdentifier": "b"}], []]
    assert len(glue.get_workflow_runs(Name=workflow)["Runs"]) == 1
    sent = aws.cloudwatch().list_metrics(Namespace="Lakewright", MetricName="TablesLate")["Metrics"]
    assert [{"Name": "Lake", "Value": f"s3://{bucket}"}] in [metric["Dimensions"] for metric in sent]
    attempts = as_deployed(attempts, bucket, template)
    assert denied(template.policies()["sweep"], attempts) == []
    assert denied(governed.policies()["sweep"], using_the_key(attempts), BOUNDARY) == []


@pytest.fixture
def deploy(template, s3_client, bucket, moto_endpoint, monkeypatch):
    """Run the custom resource on these settings, and give its reply to CloudFormation."""
    replies, event = [], {"StackId": PSEUDO["AWS::StackId"]}

    def send(_event, _context, status, _data, identity, reason):
        event["PhysicalResourceId"] = identity
        replies.append((status, reason))

    cfnresponse = SimpleNamespace(SUCCESS="ok", FAILED="failed", send=send)
    monkeypatch.setitem(sys.modules, "cfnresponse", cfnresponse)
    handle = runpy.run_path(ROOT / "infra/inline/place_settings.py")["handle"]
    (properties,) = (
        each for each in template.resources("CloudFormation::CustomResource").values() if "Target" in each
    )
    properties["Target"]["Bucket"] = bucket
    s3_client.create_bucket(Bucket=properties["Source"]["Bucket"])

    def run(text, request="Update", stack="DELETE_IN_PROGRESS", models=None):
        def client(service):
            if service == "cloudformation":  # moto's stacks never roll back.
                return SimpleNamespace(describe_stacks=lambda StackName: {"Stacks": [{"StackStatus": stack}]})
            return boto3.Session().client(service)

        monkeypatch.setattr(boto3, "client", client)
        s3_client.put_object(**properties["Source"], Body=text)
        s3_client.put_object(**properties["Models"]["Source"], Body=json.dumps(models or {"m.sql": "FROM t"}))
        with recording(moto_endpoint) as attempts:
            handle(event | {"RequestType": request, "ResourceProperties": properties}, None)
        attempts.append(Attempt("cloudformation:DescribeStacks", event["StackId"]))
        assert denied(template.policies()["place-settings"], as_deployed(attempts, bucket, template)) == []
        return replies.pop()

    return run


def test_settings_are_placed_and_replaced_and_outlive_the_stack(deploy, bucket):
    assert [deploy(b"one", "Create"), deploy(b"two"), deploy(b"three", "Delete")] == [("ok", None)] * 3
    assert TrialLake(f"s3://{bucket}").storage.read("lakewright.yaml") == b"two"


@pytest.mark.parametrize(
    ("stack", "left"),
    [
        ("ROLLBACK_IN_PROGRESS", 0),
        ("DELETE_IN_PROGRESS", 1),
        ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", 1),
    ],
)
def test_only_a_first_deployment_that_fails_leaves_its_bucket_empty(deploy, s3_client, bucket, stack, left):
    s3_client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    assert [deploy(b"one", "Create"), deploy(b"one", "Delete", stack)] == [("ok", None)] * 2
    listed = s3_client.list_object_versions(Bucket=bucket)
    assert (len(listed.get("Versions", [])), listed.get("DeleteMarkers", [])) == (2 * left, [])


def test_models_are_placed_and_only_those_of_a_deployment_are_removed(deploy, bucket):
    lake = TrialLake(f"s3://{bucket}")
    lake.model(theirs="FROM t")
    assert deploy(b"one", "Create", models={"a.sql": "FROM t", "sub/b.sql": "FROM t"}) == ("ok", None)
    assert deploy(b"one", models={"a.sql": "FROM größe"}) == ("ok", None)
    assert "models/theirs.sql holds what no deployment" in deploy(b"two", models={"theirs.sql": "FROM u"})[1]
    assert lake.everything() == {
        "lakewright.yaml": b"one",
        "models/a.sql": "FROM größe".encode(),
        "models/theirs.sql": b"FROM t",
    }


def test_settings_that_someone_else_wrote_are_not_lost(deploy, bucket):
    lake = TrialLake(f"s3://{bucket}")
    lake.write_settings("theirs")
    status, reason = deploy(b"ours", "Create")
    assert (status, "no deployment wrote" in reason, lake.storage.read("lakewright.yaml")) == (
        "failed",
        True,
        b"theirs",
    )
    assert [deploy(b"theirs", "Create"), deploy(b"ours")] == [("ok", None)] * 2
