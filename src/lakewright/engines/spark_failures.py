"""Find the one line that matters in the stack traces of a failed Spark job."""

import re

from lakewright.errors import HeldBackError

_PYTHON_ERROR = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)*(.+)")
_LAST_ATTEMPT = re.compile(r"most recent failure: Lost task .*?\): (.+)")
_PY4J_OPENING = re.compile(r"\AAn error occurred while calling .*\n: ")
_JAVA_CLASS = re.compile(r"\A(?:[a-z]\w*\.)+\w+Exception: ")

_FIXES = {
    "No module named": "Install Lakewright and its dependencies on every executor.",
    "exited unexpectedly": "It may have run out of memory. Spark's log has the details.",
}


def explain(message: str) -> HeldBackError:
    cause = cause_in(message)
    fix = next((fix for sign, fix in _FIXES.items() if sign in cause), "Spark's log has the details.")
    return HeldBackError(f"a Spark task failed: {cause}", fix=fix)


def cause_in(message: str) -> str:
    """Prefer the last of a chain of Python errors, then the last attempt's fate, then Java's first line."""
    first_trace = message.partition("\n\tat ")[0]
    found: list[str] = _PYTHON_ERROR.findall(first_trace) or _LAST_ATTEMPT.findall(first_trace)
    line = found[-1] if found else _PY4J_OPENING.sub("", first_trace).partition("\n")[0]
    return _JAVA_CLASS.sub("", line).strip()
