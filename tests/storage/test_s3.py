import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from boto3.s3.transfer import TransferConfig
from botocore.exceptions import ClientError, EndpointConnectionError

from lakewright import aws
from lakewright.errors import HeldBackError, StorageError
from lakewright.storage import s3
from lakewright.storage.holder import Holder
from lakewright.storage.s3 import S3Storage


@pytest.fixture
def storage(bucket):
    return S3Storage(bucket, "lake")


def repeat_every_write(storage):
    """Make boto3 act as if the reply to each first attempt was lost."""
    storage.client.meta.events.register_first(
        "needs-retry.s3.PutObject", lambda attempts, **_: 0 if attempts == 1 else None
    )


def conflict_on_every_other_write(storage):
    put, calls = storage.client.put_object, []

    def conflicting(**request):
        calls.append(request)
        if len(calls) % 2:
            raise ClientError({"Error": {"Code": "ConditionalRequestConflict"}}, "PutObject")
        return put(**request)

    storage.client.put_object = conflicting


def test_listings_and_deletes_go_page_by_page(storage, monkeypatch):
    monkeypatch.setattr(s3, "KEYS_PER_REQUEST", 2)
    paths = [f"raw/{number}" for number in range(5)]
    for path in paths:
        storage.write(path, b"")
    assert [entry.path for entry in storage.entries("raw")] == paths
    storage.delete(paths)
    assert storage.entries("raw") == []


def test_folder_markers_are_not_files_but_are_cleared(storage, bucket, s3_client):
    for marker in ["lake/raw/", "lake/raw/t/", "lake/raw/t_$folder$"]:
        s3_client.put_object(Bucket=bucket, Key=marker)
    assert storage.entries("") == []
    storage.clear("raw")
    assert s3_client.list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def test_a_file_too_large_for_one_request_is_moved_in_parts(storage, monkeypatch):
    def refuse(**_):
        raise ClientError({"Error": {"Code": "InvalidRequest", "Message": "Too large"}}, "CopyObject")

    storage.client.meta.events.register("before-call.s3.CopyObject", refuse)
    monkeypatch.setattr(s3, "COPYING", TransferConfig(multipart_threshold=1, multipart_chunksize=5 << 20))
    content = bytes(range(256)) * (24 << 10)
    storage.write("a", content)
    storage.move({"a": "b"})
    assert storage.entry("b").stamp.endswith("-2")
    assert (storage.read("a"), storage.read("b")) == (None, content)


def test_one_key_that_cannot_be_deleted_is_an_error(storage):
    refusal = {"Key": "lake/b", "Code": "AccessDenied", "Message": "Access Denied"}
    storage.client.delete_objects = lambda **_: {"Errors": [refusal]}
    with pytest.raises(StorageError, match="lake/b: Cannot delete: Access Denied"):
        storage.delete(["a", "b"])


@pytest.mark.parametrize("call", ["entries", "read"])
def test_a_missing_bucket_is_not_an_empty_lake(moto_endpoint, call):
    with pytest.raises(StorageError, match="Check the bucket's name"):
        getattr(S3Storage("no-such-bucket", ""), call)("raw")


@pytest.mark.parametrize("trouble", [repeat_every_write, conflict_on_every_other_write])
def test_a_troubled_create_still_says_who_wrote(storage, trouble):
    trouble(storage)
    assert [storage.create("a", b"same"), storage.create("a", b"same")] == [True, False]


@pytest.mark.parametrize("trouble", [repeat_every_write, conflict_on_every_other_write])
def test_a_hold_survives_troubled_writes(storage, trouble):
    trouble(storage)
    with storage.lease("hold", 0) as lease:
        lease.confirm()
        lease.confirm()
    assert storage.read("hold") is None


@pytest.mark.parametrize("record", [Holder.this_process(lease_seconds=0.5).record(), b"garbled"])
def test_the_hold_of_a_dead_run_lapses(bucket, record):
    storage = S3Storage(bucket, "lake", lease_seconds=1)
    storage.write("hold", record)
    with storage.lease("hold", 60):
        assert storage.read("hold") != record


def test_of_two_runs_that_see_a_lapsed_hold_one_takes_it(storage):
    storage.write("hold", Holder.this_process(lease_seconds=0.01).record())
    time.sleep(2.1)  # S3's clock has whole seconds.
    put, both_saw_it, both_tried = storage.client.put_object, threading.Barrier(2), threading.Barrier(2)

    def put_together(**request):
        if "IfMatch" in request:
            both_saw_it.wait(60)
        return put(**request)

    def takes_it(_):
        with ExitStack() as held:
            try:
                held.enter_context(storage.lease("hold", 0))
            except HeldBackError:
                return False
            finally:
                both_tried.wait(60)
            return True

    storage.client.put_object = put_together
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(takes_it, range(2))) == [False, True]


def test_a_hold_lasts_as_long_as_its_holder_said(storage, bucket):
    impatient = S3Storage(bucket, "lake", lease_seconds=0.01)
    refusal = pytest.raises(HeldBackError, match="lapses within 60 seconds")
    with storage.lease("hold", 0), refusal, impatient.lease("hold", 2.1):
        pass


def test_a_hold_is_renewed_in_the_background(bucket):
    storage = S3Storage(bucket, "lake", lease_seconds=1)
    with storage.lease("hold", 0):
        first = storage.entry("hold")
        assert any(time.sleep(0.05) or storage.entry("hold") != first for _ in range(1000))


def test_a_run_that_was_overtaken_learns_it_and_leaves_the_new_hold(storage):
    successor = Holder.this_process(lease_seconds=60).record()
    with storage.lease("hold", 0) as lease:
        storage.write("hold", successor)
        with pytest.raises(HeldBackError, match="lost its lease"):
            lease.confirm()
    assert storage.read("hold") == successor


def test_a_hold_is_not_confirmed_while_s3_is_out_of_reach(storage, moto_endpoint):
    def unreachable(**_):
        raise EndpointConnectionError(endpoint_url=moto_endpoint)

    with storage.lease("hold", 0) as lease:
        storage.client.put_object = storage.client.get_object = unreachable
        with pytest.raises(HeldBackError, match="Could not connect"):
            lease.confirm()


def test_tasks_use_the_profile_that_the_driver_uses(bucket, moto_endpoint, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile team]\nregion = eu-west-1\naws_access_key_id = team-key\naws_secret_access_key = testing\n"
    )
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "team")
    _, (options,) = S3Storage(bucket, "lake").filesystem.__reduce__()
    assert (options["access_key"], options["region"]) == ("team-key", "eu-west-1")
    assert options["endpoint_override"] == moto_endpoint


def test_tasks_go_to_the_region_of_the_bucket(s3_client, monkeypatch):
    s3_client.create_bucket(Bucket="in-paris", CreateBucketConfiguration={"LocationConstraint": "eu-west-3"})
    monkeypatch.setattr(aws, "_STANDARD_ENDPOINT", re.compile(".*"))  # moto stands in for AWS
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", dict)
    assert S3Storage("in-paris", "").filesystem["region"] == "eu-west-3"


def test_an_unknown_profile_is_named(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "nobody")
    with pytest.raises(StorageError, match="nobody"):
        S3Storage("bucket", "lake")
