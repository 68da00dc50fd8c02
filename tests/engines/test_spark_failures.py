import pytest

from lakewright.engines.spark_failures import cause_in, explain

CALL = "An error occurred while calling z:org.apache.spark.api.python.PythonRDD.collectAndServe.\n: "
ABORTED = (
    f"{CALL}org.apache.spark.SparkException: Job aborted due to stage failure: Task 0 in stage 1.0 failed "
    "4 times, most recent failure: Lost task 0.3 in stage 1.0 (TID 7) (10.0.0.1 executor 1): "
)
PYTHON = f'{ABORTED}PythonException: Traceback (most recent call last):\n  File "worker.py"\n    process()\n'
STACK = "\n\tat org.apache.spark.Somewhere(Somewhere.scala:1)\n"


@pytest.mark.parametrize(
    ("opening", "cause"),
    [
        (PYTHON, "pyarrow.lib.ArrowInvalid: bad magic bytes"),
        (PYTHON, "MemoryError"),
        (ABORTED, "ExecutorLostFailure (executor 1 exited) Reason: heartbeat timed out"),
        (f"{CALL}org.apache.spark.SparkException: ", "Job 3 cancelled"),
        ("", "[Errno 111] Connection refused"),
    ],
)
def test_the_cause_is_picked_out_of_the_stack_traces(opening, cause):
    assert cause_in(opening + cause + STACK) == cause


def test_executors_that_lack_the_package_are_told_to_install_it():
    error = explain(f"{PYTHON}ModuleNotFoundError: No module named 'lakewright'\n{STACK}")
    assert "on every executor" in error.fix
