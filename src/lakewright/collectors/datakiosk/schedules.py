"""Repeat a query for one window after another: over a past range, or by EventBridge Scheduler.

A schedule's input holds all that a firing needs.
"""

import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime

from lakewright import aws
from lakewright.aws import asking_aws
from lakewright.collectors.datakiosk.deployment import IS_IT_DEPLOYED, Deployment
from lakewright.collectors.datakiosk.query import DAY, Query, Window
from lakewright.collectors.datakiosk.results import Request
from lakewright.collectors.records import Message, Record, parsed
from lakewright.errors import UsageError
from lakewright.words import counted

LOOKBACK_DAYS = 7

_SETTLING = timedelta(hours=8 + 72)
"""A day ends up to 8 hours after it does in UTC, and Amazon may take 72 more to complete its figures."""
_FIRINGS_CHECKED = 13
_BACKFILL_DAYS = 3660
_LEAD = timedelta(minutes=2)
_DAYS_IN_EVERY_MONTH = 28
_RATE = re.compile(r"([1-9]\d{0,3})? *(day|week|month)s?")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_SCHEDULED_TIME = "<aws.scheduler.scheduled-time>"


class Step(NamedTuple):
    """The length of a window."""

    length: int
    unit: Literal["day", "month"]

    @classmethod
    def of(cls, query: Query, text: str | None) -> Self:
        """Parse a length like '2 weeks'. The default is that of the query's own window."""
        window = query.required_window()
        if text is None:
            if window.is_whole_months and query.granularity != "WEEK":
                return cls(_month_of(window.end) - _month_of(window.start) + 1, "month")
            return cls(window.days, "day")
        found = _RATE.fullmatch(text.strip().lower())
        if found is None:
            raise UsageError("is not a rate", text, "Give whole days, weeks or months, as in '7 days'.")
        length = int(found[1] or 1) * (7 if found[2] == "week" else 1)
        return cls(length, "month" if found[2] == "month" else "day")

    def __str__(self) -> str:
        return counted(self.length, self.unit)

    def window(self, start: date, number: int) -> Window:
        """Return one of the windows that follow each other from `start`, counted from 0."""
        if self.unit == "day":
            first = start + number * self.length * DAY
            return Window(first, first + (self.length - 1) * DAY)
        month = _month_of(start) + number * self.length
        return Window(_first_day(month), _first_day(month + self.length) - DAY)

    def split(self, whole: Window) -> list[Window]:
        """Cut a range of days into windows, and refuse one that leaves a rest."""
        if self.unit == "day":
            count, rest = divmod(whole.days, self.length)
        else:
            count, rest = divmod(_month_of(whole.end) - _month_of(whole.start) + 1, self.length)
        if rest or (self.unit == "month" and not whole.is_whole_months):
            problem = (
                f"A range of {counted(whole.days, 'day')}, {whole}, cannot be cut into windows of {self}"
            )
            raise UsageError(problem, fix="Both dates count, and a monthly window is a calendar month.")
        return [self.window(whole.start, number) for number in range(count)]


def backfill(request: Request, days: Window, step: str | None) -> list[Request]:
    """Return a request for each window in a range of days, the newest first."""
    if days.start > days.end:
        raise UsageError(
            f"The range starts on {days.start}, after its end on {days.end}", fix="Swap the dates."
        )
    if days.days > _BACKFILL_DAYS:
        raise UsageError(f"A backfill covers {_BACKFILL_DAYS:,} days at most, and {days} has {days.days:,}")
    windows = Step.of(Query.parse(request.query), step).split(days)
    return [request.over(window) for window in reversed(windows)]


def is_settled(window: Window, now: datetime) -> bool:
    """Say whether Amazon should have all the figures of a window by now."""
    return window.end < (now - _SETTLING).date()


class Cadence(Message):
    """When a schedule fires, and for which windows.

    The query's own dates are cut into windows of one step, and move on by one step with each firing. So
    windows never overlap, and one that is asked for again replaces its rows.
    """

    first: AwareDatetime
    count: int
    unit: Literal["day", "month"]
    lookback_days: int = LOOKBACK_DAYS
    """The windows that hold so many days before the newest one are asked for again."""

    @classmethod
    def of(
        cls,
        query: Query,
        rate: str | None,
        first: datetime | None,
        now: datetime,
        lookback_days: int | None = None,
    ) -> Self:
        step, window = Step.of(query, rate), query.required_window()
        step.split(window)
        if step.unit == "month" and 12 % step.length:
            raise UsageError("A schedule can repeat every 1, 2, 3, 4, 6 or 12 months")
        for number in range(_FIRINGS_CHECKED):  # 31 days fit March, but not April.
            query.over(step.window(window.start, number)).check_window()
        if query.is_forecast and lookback_days:
            raise UsageError("Amazon gives no forecast for past days", fix="Leave out --lookback.")
        if lookback_days is None:
            lookback_days = 0 if query.is_forecast else LOOKBACK_DAYS
        first = _first_firing(query, step, first, now)
        return cls(first=first, count=step.length, unit=step.unit, lookback_days=lookback_days)

    @property
    def step(self) -> Step:
        return Step(self.count, self.unit)

    @property
    def expression(self) -> str:
        """The schedule expression. Months need cron, as EventBridge Scheduler has no rate in months."""
        if self.unit == "day":
            return f"rate({self.count} {'day' if self.count == 1 else 'days'})"
        first = self.first.astimezone(UTC)
        months = ",".join(str(month) for month in range(1, 13) if (month - first.month) % self.count == 0)
        return f"cron({first.minute} {first.hour} {first.day} {months} ? *)"

    @property
    def starts(self) -> datetime:
        """The schedule's start date. A rate counts from it, but cron is only sure to fire after it."""
        return self.first if self.unit == "day" else self.first - timedelta(minutes=1)

    def windows_at(self, own: Window, scheduled: datetime) -> dict[Window, bool]:
        """Return a firing's windows, the newest first, each with whether no later firing asks for it.

        They depend only on when the firing was due, so one that is late or repeated asks for the same.
        """
        if self.unit == "day":
            firing = round((scheduled - self.first) / (self.count * DAY))
        else:
            firing = (
                _month_of(scheduled.astimezone(UTC)) - _month_of(self.first.astimezone(UTC))
            ) // self.count
        days = self.count * (1 if self.unit == "day" else _DAYS_IN_EVERY_MONTH)
        newest = firing + len(self.step.split(own)) - 1
        oldest = min(firing, newest - math.ceil(self.lookback_days / days))
        numbers = range(newest, max(oldest, 0) - 1, -1)
        return {self.step.window(own.start, number): number == oldest for number in numbers}


def _first_firing(query: Query, step: Step, wanted: datetime | None, now: datetime) -> datetime:
    window = query.required_window()
    due = _midnight(window.start) if query.is_forecast else _midnight(window.end + DAY) + _SETTLING
    first = (wanted or max(now + _LEAD, due)).astimezone(UTC).replace(second=0, microsecond=0)
    if first <= now:
        raise UsageError(f"The first firing, {first:%Y-%m-%d %H:%M} UTC, is in the past")
    if step.unit == "month" and first.day > _DAYS_IN_EVERY_MONTH:
        if wanted:
            raise UsageError(f"A monthly schedule must fire on one of the first {_DAYS_IN_EVERY_MONTH} days")
        first = _midnight(_first_day(_month_of(first) + 1))
    if query.is_forecast and first.date() > window.start:
        problem = f"The first firing would ask for a forecast of {window} after that has begun"
        raise UsageError(problem, fix="Give an earlier --first, or later dates.")
    if not query.is_forecast and first.date() <= window.end:
        problem = f"The first firing would ask for {window} before that is over, and so would every later one"
        raise UsageError(problem, fix="Give a later --first, or earlier dates.")
    return first


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _month_of(day: date) -> int:
    return 12 * day.year + day.month - 1


def _first_day(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


class Schedule(Record):
    name: str
    request: Request
    cadence: Cadence

    @classmethod
    def of(cls, name: str, request: Request, cadence: Cadence) -> Self:
        if not _NAME.fullmatch(name):
            raise UsageError("is not a schedule's name", name, "Use up to 64 letters, digits, -, _ and dots.")
        return cls(name=name, request=request, cadence=cadence)

    @property
    def first_window(self) -> Window:
        return Query.parse(self.request.query).required_window()


def read_firing(message: str) -> list[Request]:
    """Return the requests of the firing that Scheduler sent this message for."""
    firing = json.loads(message)
    schedule = parsed(Schedule, firing["schedule"], "a schedule's input")
    scheduled = datetime.fromisoformat(firing["scheduledTime"])
    windows = schedule.cadence.windows_at(schedule.first_window, scheduled)
    return [schedule.request.over(window, is_final) for window, is_final in windows.items()]


class Schedules:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._group = deployment, deployment.schedule_group
        with asking_aws("connect to EventBridge Scheduler", self._group):
            self._client = aws.scheduler()

    def add(self, schedule: Schedule) -> None:
        deployment = self._deployment
        # Scheduler fills in <keywords> wherever it finds them, also within a query.
        stored = json.dumps(schedule.as_json()).replace("<", "\\u003c")
        with asking_aws("add the schedule", schedule.name, IS_IT_DEPLOYED):
            try:
                self._client.create_schedule(
                    GroupName=self._group,
                    Name=schedule.name,
                    ScheduleExpression=schedule.cadence.expression,
                    ScheduleExpressionTimezone="UTC",
                    StartDate=schedule.cadence.starts,
                    FlexibleTimeWindow={"Mode": "OFF"},
                    Target={
                        "Arn": deployment.queue_arn(deployment.firing_queue),
                        "RoleArn": deployment.tag("scheduler-role"),
                        "Input": f'{{"scheduledTime": "{_SCHEDULED_TIME}", "schedule": {stored}}}',
                    },
                )
            except self._client.exceptions.ConflictException:
                raise UsageError(
                    "There is such a schedule already", schedule.name, "Remove it first."
                ) from None

    def all(self) -> list[Schedule]:
        with asking_aws("list the schedules", self._group, IS_IT_DEPLOYED):
            pages = self._client.get_paginator("list_schedules").paginate(GroupName=self._group)
            names = sorted(each["Name"] for page in pages for each in page["Schedules"])
            found = [self._client.get_schedule(GroupName=self._group, Name=name) for name in names]
        return [
            parsed(Schedule, json.loads(each["Target"]["Input"])["schedule"], each["Name"]) for each in found
        ]

    def remove(self, name: str) -> None:
        with asking_aws("remove the schedule", name, IS_IT_DEPLOYED):
            try:
                self._client.delete_schedule(GroupName=self._group, Name=name)
            except self._client.exceptions.ResourceNotFoundException:
                raise UsageError(f"There is no such schedule in the group {self._group}", name) from None
