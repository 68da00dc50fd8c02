"""What the collectors rely on in a run."""

from lakewright.collectors.records import raw_path

A, B = (raw_path("t", key, "jsonl").removeprefix("raw/") for key in "ab")


def test_equal_content_loads_under_two_keys_but_not_as_a_copy(lake):
    lake.load(dict.fromkeys([A, B, A.replace(".jsonl", " (1).jsonl")], '{"n": 1}\n'))
    assert sorted(lake.column("_source_file")) == [A, B]


def test_a_name_that_has_expired_still_replaces_its_rows(lake):
    lake.load({A: '{"n": 1}\n', B: '{"n": 2}\n'})
    lake.remove(A, B)
    lake.run()
    assert lake.load({A: '{"n": 2}\n'}).ok
    assert lake.column("n") == [2, 2]


def test_an_empty_file_takes_its_rows_away_even_the_last(lake):
    lake.load({A: '{"n": 1}\n'})
    assert (lake.load({A: ""}).ok, lake.rows()) == (True, [])
    assert (lake.load({A: '{"n": 1}\n'}).ok, lake.column("n")) == (True, [1])
