"""Start an environment's workflow and follow it to its end: python -m infra.trigger ENVIRONMENT"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError

from infra.deployment import Names
from infra.settings import Environment, read_environment
from lakewright import aws
from lakewright.errors import LakewrightError
from lakewright.glue.sweep import Workflow, is_running
from lakewright.zones import CURATED, RAW

if TYPE_CHECKING:
    from mypy_boto3_glue.type_defs import WorkflowRunTypeDef

PAUSE_SECONDS = 10.0
_FAILURES = ("FailedActions", "TimeoutActions", "StoppedActions", "ErroredActions")

Say = Callable[[str], None]


class Runner:
    """Starts and follows a deployment's workflow, and says what happens."""

    def __init__(self, name: str, say: Say) -> None:
        self._names, self._say, self._glue = Names(name), say, aws.glue()
        self.workflow = Workflow(self._glue, self._names.workflow, self._names.crawler(CURATED))

    def wait_until_idle(self) -> None:
        if self.workflow.is_busy(self.workflow.runs()):
            self._say("Waiting for the run that is under way.")
            while self.workflow.is_busy(self.workflow.runs()):
                time.sleep(PAUSE_SECONDS)

    def start(self) -> str:
        """A run that is under way may have listed raw/ already, so it is waited for and not joined."""
        while True:
            self.wait_until_idle()
            if run_id := self.workflow.start({"lakewright:by": "hand"}):
                return run_id
            time.sleep(PAUSE_SECONDS)

    def follow(self, run_id: str) -> list[str]:
        """Wait for a run and its crawls, and return what failed."""
        said: list[str] = []
        while True:
            run = self._glue.get_workflow_run(Name=self.workflow.name, RunId=run_id, IncludeGraph=True)["Run"]
            for line in _progress(run):
                if line not in said:
                    self._say(line)
                    said.append(line)
            if not is_running(run):
                break
            time.sleep(PAUSE_SECONDS)
        crawls = [
            self._follow_crawler(self._names.crawler(zone), run["StartedOn"]) for zone in (RAW, CURATED)
        ]
        return [failure for failure in (_failure(run), *crawls) if failure]

    def _follow_crawler(self, name: str, since: datetime) -> str | None:
        """The job starts a crawler outside the workflow. Return its failure, if it had one since then."""
        crawler = self._glue.get_crawler(Name=name)["Crawler"]
        if crawler["State"] != "READY":
            self._say(f"{name}: crawling")
        while crawler["State"] != "READY":
            time.sleep(PAUSE_SECONDS)
            crawler = self._glue.get_crawler(Name=name)["Crawler"]
        crawl = crawler.get("LastCrawl")
        if crawl and crawl["StartTime"] >= since and crawl["Status"] != "SUCCEEDED":
            return _line(name, crawl["Status"], crawl.get("ErrorMessage"))
        return None


def _failure(run: "WorkflowRunTypeDef") -> str | None:
    """Glue calls a run COMPLETED even if its jobs failed."""
    statistics: dict[str, object] = dict(run.get("Statistics", {}))
    if run["Status"] == "COMPLETED" and not any(map(statistics.get, _FAILURES)):
        return None
    causes = [_line(*step) for step in _steps(run) if step[1] != "SUCCEEDED"]
    return "; ".join(causes) or _line("the workflow", run["Status"], run.get("ErrorMessage"))


def _progress(run: "WorkflowRunTypeDef") -> list[str]:
    return [_line(name, state) for name, state, _ in _steps(run)]


def _steps(run: "WorkflowRunTypeDef") -> Iterator[tuple[str, str, str | None]]:
    """Give the name, state and error of each job run and crawl."""
    for node in run.get("Graph", {}).get("Nodes", ()):
        for job in node.get("JobDetails", {}).get("JobRuns", ()):
            yield node["Name"], job["JobRunState"], job.get("ErrorMessage")
        for crawl in node.get("CrawlerDetails", {}).get("Crawls", ()):
            yield node["Name"], crawl["State"], crawl.get("ErrorMessage")


def _line(name: str, state: str, error: str | None = None) -> str:
    return f"{name}: {state.lower()}" + (f": {error}" if error else "")


def trigger(environment: Environment, say: Say) -> list[str]:
    runner = Runner(environment.name, say)
    return runner.follow(runner.start())


def run_command(command: Callable[[Environment, Say], list[str]], name: str) -> None:
    """Run a command on the named environment, and exit with the failures that it returns."""
    try:
        environment = read_environment(name)
        if environment.region:
            os.environ["AWS_REGION"] = environment.region
        failures = command(environment, lambda line: print(line, flush=True))
    except LakewrightError as error:
        sys.exit(f"Error: {error}")
    except (BotoCoreError, ClientError) as error:
        sys.exit(
            f"Error: {aws.Fault.of(error)}. Check the credentials and region, and that {name} is deployed."
        )
    if failures:
        sys.exit("\n".join(f"FAILED: {failure}" for failure in failures))
    print("All succeeded.")


if __name__ == "__main__":
    run_command(trigger, *sys.argv[1:])
