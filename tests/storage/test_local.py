import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lakewright.errors import HeldBackError, StorageError
from lakewright.storage import local
from lakewright.storage.local import LocalStorage

HOLDER = """
import sys
from lakewright.storage.lakes import open_storage
with open_storage(sys.argv[1]).lease("holds/t", 0):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def lake(tmp_path):
    (tmp_path / "lake/raw/t").mkdir(parents=True)
    return tmp_path / "lake"


@pytest.fixture
def storage(lake):
    return LocalStorage(lake)


def paths(storage, folder="raw"):
    return [entry.path for entry in storage.entries(folder)]


def failing(number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_rewrite_of_the_same_size_and_time_changes_the_stamp(storage, lake):
    file = lake / "raw/t/a.csv"
    stamps = set()
    for digit in "12345":
        file.write_text(digit)
        os.utime(file, ns=(0, 0))
        stamps.add(storage.entries("raw")[0].stamp)
    assert len(stamps) == 5


def test_links_are_followed_but_never_in_a_circle(storage, lake, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/a.csv").touch()
    storage.write("curated/t/a.parquet", b"")
    links = {"in": tmp_path / "elsewhere", "up": lake / "raw", "lake": lake, "self": "self", "broken": "gone"}
    for name, target in links.items():
        (lake / "raw/t" / name).symlink_to(target)
    assert paths(storage) == ["raw/t/in/a.csv"]


def test_a_zone_linked_to_a_missing_disk_is_not_empty(storage, lake):
    (lake / "curated").symlink_to("unmounted")
    with pytest.raises(StorageError, match="curated"):
        storage.entries("curated")


def test_a_pipe_is_not_a_file(storage, lake):
    os.mkfifo(lake / "raw/t/pipe")
    assert (paths(storage), storage.entry("raw/t/pipe"), storage.read("raw/t/pipe")) == ([], None, None)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_listed_and_read(storage, lake):
    (lake / "raw/t" / os.fsdecode(b"caf\xe9.csv")).write_bytes(b"x")
    assert [storage.read(path) for path in paths(storage)] == [b"x"]


def test_an_unreadable_folder_is_an_error_that_names_it(storage, monkeypatch):
    scandir = os.scandir

    def refuse_the_table(folder):  # Real permissions would not stop root.
        if folder.endswith("raw/t"):
            raise PermissionError(errno.EACCES, "Permission denied", folder)
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse_the_table)
        with pytest.raises(StorageError, match="raw/t: Cannot list: Permission denied"):
            storage.entries("raw")


def test_a_full_disk_leaves_the_old_content_and_no_litter(storage, lake, monkeypatch):
    storage.write("ledger/t", b"old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(StorageError, match="disk is full"):
        storage.write("ledger/t", b"new")
    assert [file.read_bytes() for file in (lake / "ledger").iterdir()] == [b"old"]


def test_a_file_in_place_of_a_folder_is_an_error(storage):
    storage.write("curated", b"")
    with pytest.raises(StorageError):
        storage.write("curated/a", b"")


def test_files_are_created_on_a_disk_without_hard_links(storage, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))
    assert [storage.create("a/b", b"1"), storage.create("a/b", b"2")] == [True, False]
    assert (paths(storage, "a"), storage.read("a/b")) == (["a/b"], b"1")


def test_a_file_moves_to_another_disk(storage, monkeypatch):
    storage.write("staging/a", b"rows")
    replace, refuse = Path.replace, failing(errno.EXDEV)
    monkeypatch.setattr(
        Path, "replace", lambda old, new: (replace if old.parent == new.parent else refuse)(old, new)
    )
    storage.move({"staging/a": "curated/a"})
    assert (paths(storage, ""), storage.read("curated/a")) == (["curated/a"], b"rows")


def test_a_move_syncs_each_changed_folder_once_and_the_targets_first(storage, lake, monkeypatch):
    targets = {f"staging/run/{number}": f"curated/t/k={number}/a" for number in range(20)}
    for source in targets:
        storage.write(source, b"")
    synced = []
    monkeypatch.setattr(
        local, "sync_folder", lambda folder: synced.append(folder.relative_to(lake.resolve()))
    )
    storage.move(targets)
    assert sorted(synced[:-3]) == sorted(
        {folder for path in targets.values() for folder in Path(path).parents}
    )
    assert synced[-3:] == [Path("staging/run"), Path("staging"), Path()]


def test_emptied_folders_go_but_the_lake_stays(tmp_path):
    storage = LocalStorage(tmp_path)
    storage.write("curated/t/shop=a/x", b"")
    storage.delete(["curated/t/shop=a/x"])
    assert list(tmp_path.iterdir()) == []


def test_a_prepared_folder_stays_until_it_is_cleared(storage, lake):
    storage.prepare("staging/run")
    storage.write("staging/run/a", b"")
    storage.delete(["staging/run/a"])
    assert (lake / "staging/run").is_dir()
    storage.clear("staging/run")
    assert not (lake / "staging").exists()


def test_removing_emptied_folders_does_not_disturb_a_neighbour(lake):
    def churn(name):
        storage = LocalStorage(lake)
        for _ in range(100):
            storage.write(f"staging/run/{name}/a", b"")
            storage.move({f"staging/run/{name}/a": f"curated/t/{name}"})
            storage.delete([f"curated/t/{name}"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, "abcd"))


def test_the_hold_of_a_killed_process_ends_with_it(storage, lake):
    command = [sys.executable, "-c", HOLDER, lake]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(HeldBackError, match=f"process {holder.pid} "), storage.lease("holds/t", 0):
            pass
        holder.kill()
    with storage.lease("holds/t", 0) as lease:
        lease.confirm()
