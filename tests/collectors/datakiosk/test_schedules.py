import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lakewright.collectors.datakiosk.query import Query, Window
from lakewright.collectors.datakiosk.results import Request
from lakewright.collectors.datakiosk.schedules import Cadence, backfill, read_firing
from lakewright.errors import UsageError
from tests.servers.datakiosk import ACCOUNT, sales_query

NOW = datetime(2026, 3, 30, 10, 0, 30, tzinfo=UTC)


def query(*dates, **options):
    return Query.parse(sales_query(*dates, **options))


def forecast(*dates):
    return Query.parse(sales_query(*dates).replace("salesAndTrafficByAsin", "economicsPreview"))


def window(start, end):
    return Window(date.fromisoformat(start), date.fromisoformat(end))


def assert_seamless(windows):
    ordered = sorted(set(windows), key=lambda each: each.start)
    assert all(later.start - earlier.end == timedelta(days=1) for earlier, later in pairwise(ordered))


@given(
    st.dates(date(2025, 1, 1), date(2028, 12, 31)),
    st.integers(1, 27),
    st.integers(1, 7),
    st.integers(0, 30),
    st.integers(-59, 3600),
)
def test_windows_neither_overlap_nor_leave_a_gap_and_each_has_one_last_asking(
    start, days, steps, lookback, seconds_off
):
    own = query(start, start + timedelta(days=days * steps - 1))
    cadence = Cadence.of(own, f"{days} days", None, NOW, lookback)
    due = [cadence.first + timedelta(days=days * number) for number in range(40)]
    firings = [cadence.windows_at(own.window, each) for each in due]
    assert_seamless(each for firing in firings for each in firing)
    assert (len(firings[0]), list(firings[0])[-1].start) == (steps, start)
    for firing, following in pairwise(firings):
        assert {each for each, is_final in firing.items() if is_final} == firing.keys() - following.keys()
    assert [cadence.windows_at(own.window, each + timedelta(seconds=seconds_off)) for each in due] == firings


def test_by_default_a_day_is_asked_for_72_hours_after_it_ends_in_california_and_on_seven_more_days():
    own = query("2026-12-01")
    cadence = Cadence.of(own, None, None, NOW)
    assert cadence.first - datetime.fromisoformat("2026-12-02T00:00-08:00") == timedelta(hours=72)
    asked = Counter(
        each
        for day in range(20)
        for each in cadence.windows_at(own.window, cadence.first + timedelta(days=day))
    )
    assert (asked[own.window], asked[window("2026-12-05", "2026-12-05")]) == (8, 8)


@pytest.mark.parametrize(
    ("end", "months", "expression"),
    [
        ("2025-12-31", 1, "cron(0 0 1 1,2,3,4,5,6,7,8,9,10,11,12 ? *)"),
        ("2026-02-28", 3, "cron(0 0 1 1,4,7,10 ? *)"),
    ],
)
def test_monthly_windows_are_calendar_months_and_are_asked_for_twice(end, months, expression):
    own = query("2025-12-01", end, by="MONTH")
    cadence = Cadence.of(own, None, None, NOW)
    due = [datetime(2026 + month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in range(3, 40, months)]
    windows = [each for moment in due for each in cadence.windows_at(own.window, moment)]
    assert (cadence.expression, cadence.first, windows[0]) == (expression, due[0], own.window)
    assert_seamless(windows)
    assert [each.end for each in windows].count(date(2028, 2, 29)) == 2


@pytest.mark.parametrize(
    ("own", "rate", "expression"),
    [
        (query("2026-02-01"), "day", "rate(1 day)"),
        (query("2026-02-01", "2026-02-07"), "1 Week", "rate(7 days)"),
        (query("2026-02-01", "2026-02-28"), "4 weeks", "rate(28 days)"),
        (query("2026-02-01", "2026-02-28", by="WEEK"), None, "rate(28 days)"),
    ],
)
def test_a_rate_is_spelt_as_scheduler_wants_it(own, rate, expression):
    assert Cadence.of(own, rate, None, NOW).expression == expression


def test_a_forecast_is_asked_for_as_its_window_begins_and_never_for_past_days():
    own = forecast("2026-04-01", "2026-04-07")
    cadence = Cadence.of(own, "1 day", None, NOW)
    for day in range(5):
        due = cadence.first + timedelta(days=day)
        assert min(each.start for each in cadence.windows_at(own.window, due)) == due.date()


@pytest.mark.parametrize(
    ("own", "rate", "first", "reason"),
    [
        (query("2026-03-01", "2026-03-03"), "2 days", None, "range of 3 days"),
        (query("2026-03-01"), "7 days", None, "range of 1 day"),
        (query("2026-01-15", "2026-02-14"), "1 month", None, "calendar month"),
        (query("2025-01-01", "2025-05-31"), None, None, "every 1, 2, 3"),
        (query("2026-03-01"), "5 minutes", None, "not a rate"),
        (query("2026-04-05"), None, datetime(2026, 4, 5, 23, tzinfo=UTC), "before that is over"),
        (query("2026-03-01"), None, datetime(2026, 3, 9, tzinfo=UTC), "in the past"),
        (query("2026-03-01", "2026-03-31"), None, datetime(2026, 5, 31, tzinfo=UTC), "first 28 days"),
        (query("2026-03-02", "2026-03-08", by="WEEK"), None, None, "Start on a Sunday"),
        (query("2026-03-01", "2026-03-07", by="WEEK"), "1 day", None, "Start on a Sunday"),
        (query("2026-03-01", "2026-03-30", by="MONTH"), "30 days", None, "first day of a month"),
        (query("2026-03-01", "2026-03-31", by="MONTH"), "31 days", None, "2026-04-01 to 2026-05-01"),
        (forecast("2026-03-29"), None, None, "after that has begun"),
        (Query.parse("{a}"), None, None, "needs a startDate"),
    ],
)
def test_a_schedule_that_would_overlap_or_miss_data_is_refused(own, rate, first, reason):
    with pytest.raises(UsageError, match=reason):
        Cadence.of(own, rate, first, NOW)


def test_a_schedule_of_0_2_0_goes_on_and_looks_back():
    schedule = {
        "version": 1,
        "name": "weekly",
        "request": {
            "accountId": ACCOUNT,
            "table": "t",
            "name": "s",
            "query": sales_query("2026-03-01", "2026-03-07"),
        },
        "cadence": {"first": "2026-03-09T00:00:00Z", "count": 7, "unit": "day"},
    }
    requests = read_firing(json.dumps({"scheduledTime": "2026-03-23T00:00:00Z", "schedule": schedule}))
    assert [each.stem for each in requests] == ["s_2026-03-15_2026-03-21", "s_2026-03-08_2026-03-14"]


@pytest.mark.parametrize(
    ("own", "step", "count"),
    [(query(), None, 59), (query(), "month", 2), (query("2025-01-01", "2025-01-31"), None, 2)],
)
def test_a_backfill_covers_its_range_exactly(own, step, count):
    days = window("2026-01-01", "2026-02-28")
    windows = [Query.parse(each.query).window for each in backfill(Request.of(ACCOUNT, own), days, step)]
    assert_seamless(windows)
    assert (len(windows), windows[-1].start, windows[0].end) == (count, days.start, days.end)


@pytest.mark.parametrize(
    ("dates", "reason"),
    [
        (("2026-03-02", "2026-03-01"), "Swap"),
        (("2026-03-01", "2026-03-10"), "cannot be cut"),
        (("0206-03-01", "2026-03-01"), "days at most"),
    ],
)
def test_a_wrong_range_is_refused(dates, reason):
    with pytest.raises(UsageError, match=reason):
        backfill(Request.of(ACCOUNT, query()), window(*dates), "1 week")
