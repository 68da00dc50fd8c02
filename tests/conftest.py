"""Keeps every test away from real AWS, and provides empty lakes on disk and on a local S3."""

import gc
import os
import shutil
import subprocess
import sys
import uuid
import warnings
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import botocore.session
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.lakes import TrialLake
from tests.tools import need

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # Nothing answers there; `moto_endpoint` replaces it.
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    GRPC_ENABLE_FORK_SUPPORT="0",  # Its handlers can abort a child that is about to run another program.
    GX_ANALYTICS_ENABLED="false",
    SPARK_LOCAL_IP="127.0.0.1",
    NO_PROXY="127.0.0.1,localhost",
    no_proxy="127.0.0.1,localhost",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws on the literals of whichever modules are loaded, which differs by worker.
providers._get_local_constants = providers.Constants

UNCLOSED_SOCKET = "unclosed <socket.socket"  # PySpark leaves one open after each collect().
SERVERS = {"java", "moto_endpoint", "template"}
TESTS_ON_SERVERS = (
    *(f"{folder}/" for folder in ("adapter", "collectors", "infra", "notebooks", "profiles")),
    *(f"cli/test_{command}" for command in ("adapter", "collect", "profiles")),
    "report/test_report_in_browser",
    "test_docs",
)


def _place(path):
    return path.relative_to(Path(__file__).parent).as_posix()


def pytest_ignore_collect(collection_path, config):
    """Do not even import what is left out anyway. The CDK and Google's clients take many seconds."""
    if config.option.markexpr == "not server" and f"{_place(collection_path)}/".startswith(TESTS_ON_SERVERS):
        return True
    return None


def pytest_collection_finish():
    """Collect garbage seldom, as the command line does, and never among the modules."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that need a server. Those that share something slow to start go to one xdist worker."""
    for item in items:
        on_s3 = getattr(item, "callspec", None) and item.callspec.params.get("lake_address") == "s3"
        if on_s3 or _place(item.path).startswith(TESTS_ON_SERVERS) or SERVERS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
        if "java" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
            item.add_marker(pytest.mark.filterwarnings(f"ignore:{UNCLOSED_SOCKET}:ResourceWarning"))
        if shared := next(
            (name for name in ("template", "trino", "java") if name in item.fixturenames), None
        ):
            item.add_marker(pytest.mark.xdist_group("spark" if shared == "java" else "deployment"))


@pytest.fixture(autouse=True, scope="session")
def _spare_repeated_work():
    with pytest.MonkeyPatch.context() as patch:
        # No test can cut the power. A closed file still fails.
        patch.setattr(os, "fsync", os.fstat)
        # Each session would parse the same models of AWS's services again.
        patch.setattr(botocore.session, "create_loader", cache(botocore.session.create_loader))
        yield


@pytest.fixture(autouse=True)
def _collect_sparks_sockets(request):
    """Left to the garbage collector, they would fail whichever test came next."""
    yield
    if "java" in request.fixturenames:
        gc.collect()


@pytest.fixture(scope="session")
def java():
    need(os.environ.get("JAVA_HOME") or shutil.which("java"), "Spark and Trino need Java 17")


@pytest.fixture(scope="session")
def cluster(java, tmp_path_factory):
    """A Spark session with two executor processes. The Spark engine finds it as a caller's own."""
    from tests.engines.cluster import running_cluster

    with ExitStack() as stack:
        yield stack.enter_context(running_cluster(tmp_path_factory.mktemp("spark")))
        with warnings.catch_warnings():  # This runs under the last test's filters.
            warnings.filterwarnings("ignore", UNCLOSED_SOCKET, ResourceWarning)
            stack.close()
            gc.collect()


@pytest.fixture(scope="session")
def moto_endpoint():
    """Run moto on a free loopback port, one for each xdist worker. Subprocesses find it too."""
    command = [sys.executable, Path(__file__).parent / "servers/moto_server.py"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        endpoint = f"http://127.0.0.1:{int(server.stdout.readline())}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield endpoint


@pytest.fixture(scope="session")
def trino(java, moto_endpoint, tmp_path_factory):
    """The engine behind Athena, on moto's Glue catalog and S3."""
    from tests.servers.trino_server import running_trino

    with running_trino(tmp_path_factory.mktemp("trino"), moto_endpoint) as running:
        yield running


@pytest.fixture
def athena(trino, s3_client, bucket, monkeypatch):
    """Athena's API in front of Trino. Subprocesses find it too."""
    from tests.servers.athena_server import running_athena

    with running_athena(trino, s3_client, bucket) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL_ATHENA", running.endpoint)
        yield running


@pytest.fixture(scope="session")
def s3_client(moto_endpoint):
    import boto3

    return boto3.client("s3", endpoint_url=moto_endpoint)


@pytest.fixture
def bucket(s3_client):
    """The name of a new, empty bucket."""
    name = f"test-{uuid.uuid4().hex}"
    s3_client.create_bucket(Bucket=name)
    return name


@pytest.fixture
def linked_lake(bucket, monkeypatch):
    """An empty lake on S3, with an empty Glue database of its own."""
    from tests.catalog.linked import LinkedLake

    monkeypatch.setattr("lakewright.catalog.sync.PLANNING_SECONDS", 0)
    return LinkedLake(bucket)


@pytest.fixture(params=["disk", "s3"])
def lake_address(request, tmp_path):
    """The address of a new, empty lake."""
    if request.param == "s3":
        return f"s3://{request.getfixturevalue('bucket')}/lake"
    (tmp_path / "lake").mkdir()
    return str(tmp_path / "lake")


@pytest.fixture
def lake(tmp_path):
    """An empty lake on disk."""
    return TrialLake(tmp_path / "lake")


@pytest.fixture
def any_lake(lake_address):
    """An empty lake, on disk and on S3 in turn."""
    return TrialLake(lake_address)
