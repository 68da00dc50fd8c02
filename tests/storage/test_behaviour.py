"""What the disk and S3 both promise."""

import io
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lakewright.errors import HeldBackError, StorageError
from lakewright.storage.lakes import open_storage

AWKWARD_NAMES = ["a b.csv", "100%.csv", "a%2Fb.csv", "shop=x y/é+ü.csv", "東京/a&b<c>#1.csv"]


@pytest.fixture
def storage(lake_address):
    return open_storage(lake_address)


def paths(storage, folder=""):
    return [entry.path for entry in storage.entries(folder)]


def test_an_empty_lake_holds_nothing(storage, lake_address):
    assert storage.address == lake_address
    assert (storage.entries("raw"), storage.entry("a"), storage.read("a")) == ([], None, None)


def test_a_write_replaces_the_content_and_the_stamp(storage):
    storage.write("raw/a", b"one")
    before = storage.entry("raw/a")
    assert storage.entries("raw") == [before]
    storage.write("raw/a", b"two")
    assert storage.read("raw/a") == b"two"
    assert storage.entry("raw/a").stamp != before.stamp


def test_an_upload_stores_the_whole_file_wherever_it_was_left_off(storage):
    content = io.BytesIO()
    content.write(b"line\n" * 100_000)
    storage.write("raw/a", b"old")
    storage.upload("raw/a", content)
    assert (paths(storage), storage.read("raw/a")) == (["raw/a"], content.getvalue())


def test_a_listing_is_deep_sorted_and_confined_to_its_folder(storage):
    for path in ["raw/t/b", "raw/t/a/c", "raw/t/a.csv", "raw/t/.hidden", "raw/t2/a"]:
        storage.write(path, b"")
    assert paths(storage, "raw/t") == ["raw/t/.hidden", "raw/t/a.csv", "raw/t/a/c", "raw/t/b"]


def test_a_folder_is_no_file_and_a_file_no_folder(storage):
    storage.write("raw/a", b"x")
    assert (storage.entry("raw"), storage.read("raw"), storage.entries("raw/a")) == (None, None, [])


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_names_mean_the_same_to_tasks_and_to_the_driver(storage, name):
    staged, published = f"staging/{name}", f"curated/{name}"
    filesystem = pickle.loads(pickle.dumps(storage.filesystem))
    storage.prepare(staged.rpartition("/")[0])
    with filesystem.open_output_stream(storage.locate(staged)) as stream:
        stream.write(b"rows")
    storage.flush([staged])
    storage.move({staged: published})
    assert paths(storage) == [published]
    assert filesystem.open_input_file(storage.locate(published)).read() == storage.read(published) == b"rows"
    storage.delete([published])
    assert paths(storage) == []


def test_of_many_creators_one_wins(storage):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: storage.create("a/b", bytes([number])), range(8)))
    assert won.count(True) == 1
    assert storage.read("a/b") == bytes([won.index(True)])


def test_creating_the_same_content_again_is_still_refused(storage):
    assert [storage.create("a", b"same"), storage.create("a", b"same")] == [True, False]


def test_a_move_can_be_repeated_even_when_half_done(storage):
    storage.write("staging/a", b"rows")
    storage.write("curated/a", b"rows")
    storage.move({"staging/a": "curated/a"})
    storage.move({"staging/a": "curated/a"})
    storage.move({"curated/a": "curated/a"})
    assert paths(storage) == ["curated/a"]


def test_moving_many_files_can_be_repeated_after_one_failed(storage):
    targets = {f"staging/{number}": f"curated/k={number}/a" for number in range(3)}
    storage.write("staging/0", b"0")
    storage.write("staging/2", b"2")
    with pytest.raises(StorageError, match="staging/1"):
        storage.move(targets)
    storage.write("staging/1", b"1")
    storage.move(targets)
    assert paths(storage) == list(targets.values())
    assert b"".join(map(storage.read, targets.values())) == b"012"


def test_moving_a_file_that_is_nowhere_is_an_error(storage):
    with pytest.raises(StorageError, match="staging/a"):
        storage.move({"staging/a": "curated/a"})


def test_deleting_what_is_missing_is_fine(storage):
    storage.delete(["a/b"])
    storage.delete([])
    storage.clear("a")


def test_clearing_spares_a_folder_with_a_longer_name(storage):
    for path in ["t/a", "t/b/c", "t2/a"]:
        storage.write(path, b"")
    storage.clear("t")
    assert paths(storage) == ["t2/a"]


def test_a_second_run_is_told_who_has_the_hold(storage, lake_address):
    with storage.lease("holds/t", 0) as lease:
        refusal = pytest.raises(HeldBackError, match=rf"process {os.getpid()} on .+, since \d{{4}}-")
        with refusal, open_storage(lake_address).lease("holds/t", 0):
            pass
        with storage.lease("holds/other", 0):
            lease.confirm()


def test_a_hold_ends_with_a_failed_run(storage):
    with pytest.raises(ZeroDivisionError), storage.lease("holds/t", 0):
        raise ZeroDivisionError
    with storage.lease("holds/t", 0) as lease:
        lease.confirm()


def test_threads_that_wait_take_turns(storage):
    inside = threading.Lock()

    def count(_):
        with storage.lease("holds/t", 120):
            assert inside.acquire(blocking=False)
            storage.write("tally", (storage.read("tally") or b"") + b"|")
            inside.release()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert storage.read("tally") == b"|||"


def test_a_hold_that_was_removed_is_not_confirmed(storage):
    with storage.lease("holds/t", 0) as lease:
        storage.clear("holds")
        with pytest.raises(HeldBackError, match="lost its lease"):
            lease.confirm()
