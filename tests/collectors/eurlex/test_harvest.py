import itertools
import threading
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest

from lakewright.collectors.eurlex.harvest import Harvester
from lakewright.errors import UsageError
from tests.faults import Crash, Faulty
from tests.servers.cellar import Work
from tests.servers.loopback import EVERY_FAULT, answering, cutting_unseen

DAY, NEXT_DAY = date(2026, 3, 2), date(2026, 3, 3)


@pytest.fixture
def harvester(lake, cellar):
    return Harvester(lake.storage, cellar.url)


def titles(lake):
    assert lake.run().ok
    return sorted(lake.column("title", "eurlex"))


def raw_files(lake):
    return [entry.path for entry in lake.storage.entries("raw")]


def test_every_notice_arrives_once_through_every_fault(any_lake, cellar):
    works = [cellar.publish(DAY) for _ in range(7)]
    for change in ("create", "update"):
        cellar.announce(works[0], change, DAY)
    cellar.inject("page=2", *EVERY_FAULT)
    cellar.inject("page=3", cutting_unseen)
    cellar.inject(f"{works[1].cellar_id}/xml", *EVERY_FAULT)
    cellar.inject(f"{works[2].cellar_id}/xml", cutting_unseen, answering(200, works[2].notice()[:-4]))
    harvester = Harvester(any_lake.storage, cellar.url)
    harvest = harvester.window(DAY, DAY)
    assert (harvest.stored, harvest.failures, cellar.unmet_faults) == (7, (), [])
    assert titles(any_lake) == [work.title for work in works]
    assert (harvester.window(DAY, DAY).held, cellar.downloads(works[0])) == (7, 1)


def test_works_without_a_celex_number_are_counted_and_can_be_kept(lake, cellar, harvester):
    cellar.publish(DAY), cellar.publish(DAY, celex=None)
    harvest = harvester.window(DAY, DAY)
    assert (harvest.stored, harvest.not_legal) == (1, 1)
    assert (harvester.window(DAY, DAY, keep_all=True).stored, len(titles(lake))) == (1, 2)


def test_an_update_replaces_the_row_even_after_the_file_has_expired(lake, cellar, harvester):
    work = cellar.publish(DAY)
    harvester.window(DAY, DAY)
    lake.run()
    lake.storage.clear("raw")
    lake.run()
    assert harvester.window(DAY, DAY).held == 1
    work.title = "Corrected"
    cellar.announce(work, "update", NEXT_DAY)
    assert harvester.window(NEXT_DAY, NEXT_DAY).stored == 1
    assert (titles(lake), harvester.window(DAY, NEXT_DAY).stored) == (["Corrected"], 0)
    assert harvester.window(DAY, DAY, again=True).stored == 1


def test_an_act_has_one_file_whichever_way_it_came(lake, cellar, harvester):
    work = cellar.publish(DAY, celex="C2099/351/06(01)")
    assert harvester.acts(["celex:c2099/351/06(01)", work.celex]).stored == 1
    assert harvester.window(DAY, DAY).held == 1
    harvester.window(DAY, DAY, again=True)
    work.title = "Corrected"
    harvest = harvester.acts([work.celex, "32099R9999"])
    assert (harvest.stored, "32099R9999" in harvest.failures[0]) == (1, True)
    assert (raw_files(lake), titles(lake)) == ([f"raw/eurlex/{work.cellar_id}.keyed.xml"], ["Corrected"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (answering(200, b"<!DOCTYPE html><html><body>Are you a robot?<br></body></html>"), "not a NOTICE"),
        (answering(202), "not a NOTICE"),
        (answering(200, b"<NOTICE/>"), "describes no work"),
        (answering(200, b"<NOTICE><WORK>"), "cut off"),
        (answering(200, Work("other", None, "").notice()), "another work"),
        (answering(300), "300"),
        (answering(500), "500"),
    ],
)
def test_a_bad_reply_is_never_stored_stops_no_other_and_is_tried_again(
    lake, cellar, harvester, fault, reason
):
    bad, good = cellar.publish(DAY), cellar.publish(DAY)
    cellar.inject(bad.cellar_id, *[fault] * 5)
    (failure,) = harvester.window(DAY, DAY).failures
    assert (reason in failure, bad.cellar_id in failure) == (True, True)
    assert raw_files(lake) == [f"raw/eurlex/{good.cellar_id}.keyed.xml"]
    cellar.mend()
    assert [harvester.window(NEXT_DAY, NEXT_DAY).stored for _ in range(2)] == [1, 0]


def test_a_work_that_cellar_deletes_is_no_longer_owed(cellar, harvester):
    work = cellar.works.pop(cellar.publish(DAY).cellar_id)
    assert harvester.window(DAY, DAY).failures
    cellar.announce(work, "delete", NEXT_DAY)
    harvest = harvester.window()
    assert (harvest.failures, harvest.deleted) == ((), 1)
    assert harvester.window().failures == ()


@pytest.mark.parametrize("cellar_id", ["../../curated/x", "a/b", "a?b", "@host", "a%2Fb", "..", "", "a" * 65])
def test_an_id_steers_no_path(lake, cellar, harvester, cellar_id):
    cellar.announce(Work(cellar_id, "32099R0001", ""), "create", DAY)
    assert "no usable Cellar id" in harvester.window(DAY, DAY).failures[0]
    assert (cellar.count("/resource"), raw_files(lake)) == (0, [])
    cellar.inject("/resource/celex", answering(200, Work(cellar_id, None, "").notice()))
    assert (len(harvester.acts(["32099R0001"]).failures), raw_files(lake)) == (1, [])


def test_without_dates_it_goes_on_from_the_last_complete_window(cellar, harvester):
    for _ in range(4):
        cellar.publish(NEXT_DAY)
    harvester.window(DAY, DAY)
    cellar.inject("page=2", answering(200, b"<html/>"))
    harvest = harvester.window()
    assert (harvest.start, harvest.stored, "not page 2" in harvest.failures[0]) == (DAY, 3, True)
    harvest = harvester.window()
    assert (harvest.start, harvest.stored) == (DAY, 1)
    harvester.window(DAY, DAY)
    assert harvester.window().start == harvest.end


def test_a_backfill_of_a_deleted_work_fails_once_and_the_work_is_given_up_in_time(
    cellar, harvester, monkeypatch
):
    work = cellar.works.pop(cellar.publish(DAY).cellar_id)
    cellar.announce(work, "delete", "2026-04-01")
    harvester.window()
    assert "404" in harvester.window(DAY, DAY).failures[0]
    for days, missing in [(30, 1), (30, 1), (0, 1), (0, 0)]:
        monkeypatch.setattr("lakewright.collectors.eurlex.notices.MISSING_DAYS", days)
        harvest = harvester.window()
        assert (harvest.failures, harvest.missing) == ((), missing)


def test_a_notice_that_is_only_late_is_still_collected(lake, cellar, harvester):
    cellar.inject(cellar.publish(DAY).cellar_id, *[answering(404)] * 3)
    harvester.window(DAY, DAY)
    assert [harvester.window(NEXT_DAY, NEXT_DAY).stored for _ in range(4)] == [0, 0, 1, 0]
    assert titles(lake) == ["Act 1"]


def test_a_work_that_0_2_0_left_owed_stops_failing(lake, harvester):
    lake.storage.write("_lakewright/collectors/eurlex/owed/gone.json", b'{"version": 1, "reason": "404"}')
    assert [len(harvester.window().failures) for _ in range(2)] == [1, 0]


def test_the_first_window_is_from_yesterday_and_days_to_come_are_not_complete(harvester):
    first = harvester.window()
    assert first.end - first.start == timedelta(days=1)
    harvester.window(DAY, date(2999, 1, 1))
    assert first.end <= harvester.window().start <= datetime.now(UTC).date()


def test_a_feed_that_ignores_the_page_number_is_not_read_for_ever(cellar, harvester):
    for _ in range(4):
        cellar.publish(DAY)

    def first_page(asked, answer):
        asked.target = asked.target.replace("page=2", "page=1")
        return answer(asked)

    cellar.inject("page=2", first_page)
    assert "another page" in harvester.window(DAY, DAY).failures[0]


def test_downloads_run_side_by_side_within_the_bound(lake, cellar):
    together = threading.Barrier(3, timeout=30)

    def in_threes(asked, answer):
        together.wait()
        return answer(asked)

    for _ in range(9):
        cellar.inject(f"{cellar.publish(DAY).cellar_id}/xml", in_threes)
    assert Harvester(lake.storage, cellar.url, workers=3).window(DAY, DAY).stored == 9
    assert cellar.most_at_once == 3


def test_a_crash_at_any_write_loses_no_notice(lake, cellar, harvester, monkeypatch):
    monkeypatch.setattr("tests.faults.WRITES", ("write", "upload"))
    wanted = {work.notice() for work in (cellar.publish(DAY), cellar.publish(DAY))}
    for moment in itertools.count(1):
        lake.storage.clear("raw"), lake.storage.clear("_lakewright")
        storage = Faulty(lake.storage, moment)
        with suppress(Crash):
            Harvester(storage, cellar.url, workers=1).window(DAY, DAY)
        harvester.window()
        assert sorted(map(lake.storage.read, raw_files(lake))) == sorted(wanted)
        if not storage.has_failed:
            break
    assert moment >= 10


def test_a_wrong_call_touches_nothing(lake, cellar, harvester):
    with pytest.raises(UsageError, match=r"after its end.*Swap"):
        harvester.window(NEXT_DAY, DAY)
    with pytest.raises(UsageError, match="not a CELEX number"):
        harvester.acts(["32099R0001", "../cellar/x"])
    assert (lake.everything(), cellar.asked) == ({}, [])


def test_a_window_given_by_hand_makes_no_gap_in_a_lake_that_follows_the_feed(cellar, harvester):
    harvester.window(DAY, DAY)
    harvester.window(end=NEXT_DAY)
    cellar.publish("2026-03-04")
    harvester.window(date(2026, 3, 9), date(2026, 3, 9))
    harvest = harvester.window()
    assert (harvest.start, harvest.stored) == (NEXT_DAY, 1)


def test_a_mistyped_year_skips_no_day(harvester):
    harvester.window(DAY, DAY)
    harvester.window(NEXT_DAY, NEXT_DAY)
    harvester.window(date(2926, 3, 4), date(2926, 3, 4))
    assert harvester.window().start == NEXT_DAY


@pytest.mark.parametrize("ends_at_midnight", [False, True])
def test_the_last_day_is_included_however_cellar_takes_a_date(cellar, harvester, ends_at_midnight):
    cellar.ends_at_midnight = ends_at_midnight
    for day in [DAY] * 4 + [NEXT_DAY]:
        cellar.publish(day)
    assert (harvester.window(DAY, DAY).stored, cellar.count("/webapi")) == (4, 2)


def test_a_notice_that_comes_another_way_is_no_longer_owed(cellar, harvester):
    work = cellar.publish(DAY)
    cellar.inject(work.cellar_id, answering(404))
    assert harvester.window(DAY, DAY).failures
    harvester.acts([work.celex])
    assert (harvester.window(DAY, DAY).held, cellar.downloads(work)) == (1, 1)
