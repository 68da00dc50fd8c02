import itertools
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import pytest

from lakewright.collectors.datakiosk.api import DataKiosk
from lakewright.collectors.datakiosk.collector import Collector, poll
from lakewright.collectors.datakiosk.query import Query, Window
from lakewright.collectors.datakiosk.results import Request
from lakewright.collectors.datakiosk.schedules import backfill
from lakewright.errors import ServiceError, UsageError
from tests.faults import WRITES, Crash, Faulty
from tests.servers.datakiosk import ACCOUNT, rows, sales_query
from tests.servers.loopback import EVERY_FAULT, answering, cutting_unseen, dropping

DAY, NEXT_DAY = "2026-03-01", "2026-03-02"


def request(*dates, name="sales", **options):
    return Request.of(ACCOUNT, Query.parse(sales_query(*dates, **options)), "t", name)


def march(last_day):
    return backfill(request(), Window(date(2026, 3, 1), date(2026, 3, last_day)), None)


class Seller:
    def __init__(self, lake, amazon, session):
        self.lake, self.amazon = lake, amazon
        self.collector = Collector(lake.storage, DataKiosk(session), ACCOUNT)

    def submit(self, *pages, day=DAY):
        self.amazon.results[day] = pages
        return self.collector.submit(request(day))

    def fetch(self, *pages, seconds=600):
        return list(poll(self.collector, [page.query_id for page in pages], seconds))

    def collect(self, *pages, day=DAY):
        ((page, error),) = self.fetch(self.submit(*pages, day=day))
        assert error is None
        return page

    def skus(self):
        assert self.lake.run().ok
        return "".join(sorted(self.lake.column("sku")))

    def raw_skus(self):
        return [
            "".join(json.loads(line)["sku"] for line in each.splitlines()) for each in self.raw().values()
        ]

    def raw(self):
        return {path: content for path, content in self.lake.everything().items() if path.startswith("raw/")}


@pytest.fixture
def seller(lake, amazon, session):
    return Seller(lake, amazon, session)


def test_every_page_arrives_once_through_every_fault(any_lake, amazon, session):
    seller, amazon.polls_until_done = Seller(any_lake, amazon, session), 2
    for operation in ("/token", "POST /dataKiosk", "/queries/", "/documents/"):
        amazon.inject(operation, *EVERY_FAULT)
    amazon.documents.inject("/", *EVERY_FAULT)
    seller.collect(rows("a", "b"), rows("c"), rows("d"))
    assert (amazon.unmet_faults, amazon.documents.unmet_faults, seller.skus()) == ([], [], "abcd")
    path = f"raw/t/account={ACCOUNT}/sales_{DAY}_{DAY}_page1.keyed.jsonl"
    records = [(page.state, page.rows, page.path) for page in seller.collector.pages()]
    assert (list(seller.raw()), records) == ([path], [("stored", count, path) for count in (2, 1, 1)])
    total = any_lake.query("SELECT account, sum(sales.orderedproductsales.amount) AS sold FROM t GROUP BY 1")
    assert total.to_pylist() == [{"account": ACCOUNT, "sold": Decimal(50)}]


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_repeated_window_leaves_no_stale_row(seller, has_expired):
    seller.collect(rows("z"), day=NEXT_DAY)
    for pages in ["abc", "bc", ["x", "", "y"], ["x", ""]]:
        seller.collect(*(rows(*page) for page in pages))
        assert seller.skus() == "".join(pages) + "z"
        if has_expired:
            seller.lake.storage.clear("raw")
            seller.lake.run()


def test_two_windows_with_equal_answers_both_count(seller):
    seller.collect(rows("a")), seller.collect(rows("a"), day=NEXT_DAY)
    assert seller.skus() == "aa"


@pytest.mark.parametrize("pages", [(), (b"\n",)])
def test_no_data_is_recorded_and_makes_no_file(seller, pages):
    assert (seller.collect(*pages).state, seller.raw()) == ("no data", {})


def test_a_result_that_fails_halfway_replaces_nothing_and_keeps_its_error_outside_raw(seller):
    seller.collect(rows("a"), rows("b"))
    before = seller.raw()
    page = seller.collect(rows("x"), "The dataset is\ngone.")
    assert (page.state, page.error, seller.raw()) == ("failed", "The dataset is gone.", before)
    assert b"errorMessage" in seller.lake.storage.read(page.path)
    assert [path for path in seller.lake.everything() if "/staging/" in path] == []


def test_an_earlier_answer_that_comes_late_does_not_replace_a_later_one(seller):
    earlier = seller.submit(rows("a"))
    seller.collect(rows("x"))
    assert (seller.fetch(earlier)[0].page.state, seller.skus()) == ("superseded", "x")


def test_an_expired_url_is_asked_for_again(seller, amazon):
    def expiring(asked, answer):
        amazon.documents.signatures.clear()
        return answer(asked)

    amazon.documents.inject("/", expiring, cutting_unseen, answering(200, b'{"sku": "a"}\n{"sk'))
    assert (seller.collect(rows("a")).rows, amazon.count("/documents/")) == (1, 2)


@pytest.mark.parametrize("content", [b"<html>", b'{"sku": "a"}\n[1]\n', b"[" * 100_000])
def test_what_is_not_json_lines_is_not_stored_and_stops_no_other_query(seller, content):
    seller.submit(content), seller.submit(rows("z"), day=NEXT_DAY)
    bad, good = seller.fetch()
    assert (bad.page.state, "not a JSON object" in str(bad.error)) == ("waiting", True)
    assert list(seller.raw()) == [good.page.path]


def test_a_query_that_amazon_does_not_know_stays_open_as_the_region_may_be_wrong(seller, amazon):
    seller.submit(rows("a"))
    amazon.inject("/queries/", answering(404))
    assert "Check the region" in str(seller.fetch()[0].error)
    assert seller.fetch()[0].page.state == "stored"


def test_a_query_that_is_finished_or_gone_at_amazon_can_still_be_given_up(seller, amazon):
    finished, gone = seller.submit(rows("a")).query_id, seller.submit(rows("a")).query_id
    amazon.notification(gone)
    del amazon.queries[gone]
    assert [seller.collector.cancel(each).state for each in (finished, gone)] == ["cancelled"] * 2
    assert (seller.fetch(), seller.raw()) == ([], {})


def test_a_result_that_is_in_raw_cannot_be_cancelled(seller, session, monkeypatch):
    first = seller.submit(rows("a"), rows("b"))
    monkeypatch.setattr("tests.faults.WRITES", ("upload",))
    with pytest.raises(Crash):
        list(poll(Collector(Faulty(seller.lake.storage, 1), DataKiosk(session), ACCOUNT), [], 600))
    with pytest.raises(UsageError, match="Run fetch"):
        seller.collector.cancel(first.query_id)
    assert (seller.fetch()[0].page.state, seller.skus()) == ("stored", "ab")


def test_a_query_past_its_retention_is_given_up(seller, amazon, monkeypatch):
    monkeypatch.setattr("lakewright.collectors.datakiosk.collector._RETENTION", timedelta(0))
    del amazon.queries[seller.submit(rows("a")).query_id]
    assert ("404" in seller.fetch()[0].page.error, seller.fetch()) == (True, [])


def test_waiting_ends_in_time_and_can_be_taken_up_again(seller, amazon, clock):
    amazon.polls_until_done = 12
    seller.submit(rows("a"))
    assert (seller.fetch(seconds=100)[0].page.state, sum(clock.pauses)) == ("waiting", 100)
    assert seller.fetch()[0].page.state == "stored"


def test_cancelling_finds_the_page_that_is_open(seller, amazon):
    first = seller.submit(rows("a"), rows("b"))
    second = seller.collector.advance(first).next_query_id
    assert [seller.collector.cancel(first.query_id).query_id for _ in range(2)] == [second, second]
    assert amazon.queries[second]["processingStatus"] == "CANCELLED"
    assert ([page.state for page in seller.collector.pages()], seller.raw()) == (["cancelled"] * 2, {})
    with pytest.raises(UsageError, match="too late"):
        seller.collector.cancel(seller.collect(rows("a")).query_id)


def test_two_at_work_on_one_page_download_it_and_ask_for_the_next_once(seller, amazon):
    page = seller.submit(rows("a"), rows("b"))
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(seller.collector.advance, [page, page])
    assert (one, len(amazon.queries), len(amazon.documents.asked)) == (other, 2, 1)


def test_a_crash_at_any_write_shows_all_pages_or_none_and_is_finished_by_the_next_fetch(
    seller, session, monkeypatch
):
    monkeypatch.setattr("tests.faults.WRITES", (*WRITES, "upload"))
    seller.collect(rows("x"), rows("y"), rows("z"))
    before = seller.lake.everything()
    for moment in itertools.count():
        seller.lake.storage.clear("_lakewright")
        for path, content in before.items():
            seller.lake.storage.write(path, content)
        seller.submit(rows("a"), rows("b"))
        storage = Faulty(seller.lake.storage, moment)
        with suppress(Crash):
            list(poll(Collector(storage, DataKiosk(session), ACCOUNT), [], 600))
        assert seller.raw_skus() in (["xyz"], ["ab"])
        seller.fetch()
        assert seller.raw_skus() == ["ab"]
        assert [page.state for page in seller.collector.pages()] == ["stored"] * 5
        if not storage.has_failed:
            break
    assert moment >= 20


def test_no_secret_reaches_a_log_the_lake_or_the_host_of_the_documents(seller, amazon, caplog):
    caplog.set_level(logging.DEBUG)
    amazon.documents.inject("/", *[answering(403)] * 3)
    seller.submit(rows("a"))
    error = str(seller.fetch()[0].error)
    seller.fetch()
    heard = [str(asked.headers) for asked in amazon.documents.asked]
    assert ("403" in error, "HTTP Request" in caplog.text) == (True, True)
    assert "hush" not in f"{error} {caplog.text} {heard} {seller.lake.everything()}"


def test_an_empty_answer_removes_no_rows_and_outranks_no_earlier_answer(seller):
    seller.collect(rows("a", "b"))
    assert (seller.collect().state, seller.skus()) == ("no data", "ab")
    earlier = seller.submit(rows("c"))
    seller.collect([], [])
    assert (seller.fetch(earlier)[0].page.state, seller.skus()) == ("stored", "c")


def test_pages_are_joined_by_line_whatever_their_chunks_and_last_byte(seller, monkeypatch):
    monkeypatch.setattr("lakewright.collectors.datakiosk.results._CHUNK_BYTES", 5)
    seller.collect(b'{"sku": "a"}', [], rows("b", "c"))
    assert seller.raw_skus() == ["abc"]


def test_a_result_that_is_too_large_for_one_file_fails_and_replaces_nothing(seller, monkeypatch):
    seller.collect(rows("x"))
    monkeypatch.setattr("lakewright.collectors.datakiosk.results.RESULT_BYTES", 150)
    page = seller.collect(rows("a"), rows("b"))
    assert (page.state, "shorter windows" in page.error, seller.raw_skus()) == ("failed", True, ["x"])


def test_a_backfill_sends_one_query_at_a_time_and_gives_each_its_own_time(seller, amazon):
    amazon.results = {f"2026-03-0{day}": [rows(str(day)), rows("x")] for day in range(1, 6)}
    amazon.polls_until_done = 3
    seller.collector.submit(*march(5))
    assert (len(amazon.queries), seller.collector.submit(*march(2))) == (1, None)
    assert [outcome.page.state for outcome in seller.fetch(seconds=60)] == ["stored"] * 5
    assert (seller.skus(), len(amazon.queries), amazon.refused_while_open) == ("12345xxxxx", 10, 0)


def test_a_query_whose_id_was_lost_on_the_way_only_delays_its_window(seller, amazon):
    amazon.polls_until_done = 20
    amazon.inject("POST /dataKiosk", dropping)
    assert (seller.submit(rows("a")), len(seller.collector.queue().requests)) == (None, 1)
    amazon.polls_until_done = 0
    assert (seller.fetch()[0].page.state, seller.skus()) == ("stored", "a")


def test_a_page_waits_while_another_tool_has_a_query_open(seller, amazon):
    first = seller.submit(rows("a"), rows("b"))
    amazon.notification(first.query_id)
    amazon.polls_until_done = 12
    seller.collector.api.create_query("{other}")
    amazon.polls_until_done = 0
    assert (seller.fetch()[0].page.state, seller.skus(), len(amazon.documents.asked)) == ("stored", "ab", 2)


def test_an_invalid_window_fails_alone_but_an_invalid_query_queues_nothing(seller, amazon):
    amazon.results = {DAY: [rows("a")], NEXT_DAY: None, "2026-03-03": [rows("c")]}
    with pytest.raises(ServiceError, match="not valid"):
        seller.collector.submit(*march(2))
    assert seller.fetch() == []
    seller.collector.submit(*march(3))
    assert ([outcome.page.state for outcome in seller.fetch()], seller.skus()) == (
        ["stored", "failed", "stored"],
        "ac",
    )


def test_a_crash_while_the_queue_moves_on_loses_no_window(seller, amazon, session):
    amazon.results = {DAY: [rows("a")], NEXT_DAY: [rows("b")]}
    for moment in itertools.count():
        seller.lake.storage.clear("raw"), seller.lake.storage.clear("_lakewright")
        seller.fetch(seller.collector.submit(*march(2)))
        storage = Faulty(seller.lake.storage, moment)
        with suppress(Crash):
            Collector(storage, DataKiosk(session), ACCOUNT).send_next()
        seller.fetch()
        assert seller.raw_skus() == ["a", "b"]
        if not storage.has_failed:
            break
    assert moment == 4


@pytest.mark.parametrize("other", ["stored", "waiting", "queued"])
def test_a_window_that_would_count_days_twice_is_refused(seller, amazon, other):
    amazon.results[DAY], amazon.polls_until_done = [rows("a")], 9
    if other == "queued":
        seller.submit(day="2026-02-01")
    seller.collector.submit(request(DAY, "2026-03-07"))
    if other == "stored":
        seller.fetch()
    with pytest.raises(UsageError, match="overlaps this query's window 2026-03-01 to 2026-03-07"):
        seller.collector.submit(request("2026-03-07", "2026-03-13"))
    for allowed in (request(DAY, "2026-03-07"), request("2026-03-08"), request(NEXT_DAY, name="sales_2")):
        seller.collector.submit(allowed)


@pytest.mark.parametrize(
    ("dates", "by"),
    [
        (("2026-03-02", "2026-03-08"), "WEEK"),
        (("2026-03-02", "2026-03-15"), "{date: WEEK, productId: MSKU}"),
        (("2026-03-01", "2026-03-30"), "MONTH"),
    ],
)
def test_a_window_that_amazon_would_shrink_is_refused(seller, amazon, dates, by):
    with pytest.raises(UsageError, match="would leave out some days"):
        seller.collector.submit(request(*dates, by=by))
    assert amazon.asked == []
    assert seller.collector.submit(request("2026-02-01", "2026-02-28", by=by))


def test_the_records_and_pages_of_0_2_0_are_taken_over(seller, amazon):
    state, stem = "_lakewright/collectors/datakiosk", f"sales_{DAY}_{DAY}"
    amazon.results[DAY] = [rows("a"), rows("b")]
    first = seller.collector.api.create_query(text := request(DAY).query)
    document = amazon.notification(first)["payload"]["dataDocumentId"]
    second = seller.collector.api.create_query(text, f"after-{first}")
    shared = {"accountId": ACCOUNT, "query": text, "table": "t", "stem": stem, "firstQueryId": first}
    shared |= {"submitted": "2026-03-04T00:00:00Z"}
    stored = {
        f"windows/{ACCOUNT}/t/{stem}": {"submitted": "2026-03-03T00:00:00Z", "pages": 3},
        f"queries/{ACCOUNT}/{first}": shared
        | {
            "queryId": first,
            "number": 1,
            "state": "staged",
            "rows": 1,
            "documentId": document,
            "nextQueryId": second,
        },
        f"queries/{ACCOUNT}/{second}": shared
        | {"queryId": second, "number": 2, "state": "waiting", "rows": 0, "previousQueryId": first},
    }
    for key, record in stored.items():
        seller.lake.storage.write(f"{state}/{key}.json", json.dumps({"version": 1} | record).encode())
    seller.lake.storage.write(
        f"{state}/staging/{ACCOUNT}/{first}/1.jsonl", amazon.documents.contents[document]
    )
    for number, sku in enumerate("xyz", 1):
        line = json.dumps(rows(sku)[0]).encode()
        seller.lake.storage.write(f"raw/t/account={ACCOUNT}/{stem}_page{number}.keyed.jsonl", line)
    assert seller.skus() == "xyz"
    assert (seller.fetch()[0].page.state, seller.skus()) == ("stored", "ab")
