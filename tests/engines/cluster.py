"""A Spark cluster on this computer, with separate executor processes."""

import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from pyspark import SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

_LOGGING = """\
rootLogger.level = info
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {file}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %p %c: %m%n%ex
"""


@dataclass(frozen=True)
class Cluster:
    session: SparkSession
    home: Path

    def logs(self):
        """All that the driver's JVM, the executors and their Python workers have logged."""
        files = [self.home / "spark.log", *self.home.glob("work/*/*/std*")]
        return "".join(file.read_text(errors="replace") for file in files)


@contextmanager
def running_cluster(home):
    # Executors work inside Spark's home, so it gets one that may be written to.
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(_find_spark_home(), name))
    (home / "conf").mkdir()
    (home / "conf/log4j2.properties").write_text(_LOGGING.format(file=home / "spark.log"))
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(
        map={
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": quick_start,
            "spark.executor.extraJavaOptions": quick_start,
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
            "spark.sql.shuffle.partitions": "2",
            "spark.task.maxFailures": "2",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_CONF_DIR", str(home / "conf"))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        session = builder.getOrCreate()
    session.sparkContext.setLogLevel("INFO")
    jvm = SparkContext._gateway.proc
    try:
        yield Cluster(session, home)
    finally:
        session.stop()
        jvm.stdin.close()  # which it takes as the sign to end
        jvm.wait()
