"""Run tasks on Spark's executors.

Python in Spark tasks is usually a cost, as each row must cross over from the JVM. Here no row does:
a task is handed file names, reads and writes through Arrow, and hands back only counts. Each attempt
writes files under names of its own, so those of a retried or speculative one are simply never used.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any
from uuid import uuid4

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext

from lakewright.engines.base import Result, Task
from lakewright.errors import HeldBackError, LakewrightError, UsageError


class SparkEngine:
    """Uses the process's Spark context if it has one. Otherwise one is started, once there is work."""

    def __init__(self) -> None:
        self._context: SparkContext | None = SparkContext._active_spark_context
        self._is_ours = self._context is None
        self._is_stopped = False
        self._lock = Lock()
        self._tag = f"lakewright-{uuid4().hex}"
        if self._is_ours and not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise UsageError("the Spark engine needs Java", fix="Install Java 17, or use the local engine.")

    @property
    def workers(self) -> int:
        """Executors that were asked for count even before they have reported in."""
        context = self._started()
        setting = context.getConf().get
        asked = setting("spark.executor.instances") or setting("spark.dynamicAllocation.maxExecutors") or "0"
        return max(
            context.defaultParallelism, min(int(asked), 1_000) * int(setting("spark.executor.cores") or "1")
        )

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        if not tasks:
            return
        context = self._started()
        context.addJobTag(self._tag)
        try:
            outcomes = context.parallelize(tasks, len(tasks)).map(partial(_attempt, function)).collect()
        except Py4JError as error:
            raise HeldBackError(
                f"a Spark task failed: {_cause(error)}", fix="Spark's log has the details."
            ) from None
        finally:
            context.removeJobTag(self._tag)
        for outcome in outcomes:
            if isinstance(outcome, LakewrightError):
                raise outcome
            yield outcome

    def stop(self) -> None:
        with self._lock:
            if self._context and not self._is_stopped:
                self._context.cancelJobsWithTag(self._tag)
                if self._is_ours:
                    self._context.stop()
            self._is_stopped = True

    def _started(self) -> SparkContext:
        with self._lock:
            if self._is_stopped:
                raise HeldBackError("the run was stopped")
            if self._context is None:
                self._context = _start()
            return self._context


def _start() -> SparkContext:
    """What spark-submit or spark-defaults.conf has set stays. Alone, Spark listens on loopback only."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    SparkContext._ensure_initialized()
    conf = SparkConf().set("spark.ui.showConsoleProgress", "false")
    defaults = {"spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    if (conf.get("spark.master") or "local").startswith("local"):
        defaults |= {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    return SparkContext(appName="lakewright", conf=conf)


def _attempt(function: Callable[[Task], Result], task: Task) -> Result | LakewrightError:
    """Our own errors would only recur, so they go back to the driver. Spark retries the others."""
    try:
        return function(task)
    except LakewrightError as error:
        return error


def _cause(error: Any) -> str:
    """Pick the Python error's last line, or else Spark's first, out of both stack traces."""
    lines = [line for line in str(error).splitlines()[1:] if line and not line[0].isspace()]
    python = (line for line in lines if line.partition(":")[0].endswith("Error"))
    return next(python, lines[0] if lines else str(error)).strip(": ")
