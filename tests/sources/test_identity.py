"""Each identity rule on its own, for a loose file and for a member of an archive."""

import pytest

from lakewright.settings.model import TableSettings
from lakewright.sources import identity
from lakewright.sources.identity import Match, identify
from lakewright.sources.rules import History
from lakewright.tables.contracts import ContractFile
from lakewright.tables.ledger import FileRecord, Ledger, Load, Member, Part, State, TableRecord

JAN, ZIPPED_JAN = {"t/jan.csv": "A"}, {"t/all.zip": {"jan.csv": "A"}}
loose_or_zipped = pytest.mark.parametrize("content", ["A", {"jan.csv": "A"}])
zipped_or_unpacked = pytest.mark.parametrize(("old", "new"), [(JAN, ZIPPED_JAN), (ZIPPED_JAN, JAN)])


def file(content, state=State.LOADED):
    """A text stands for a loose file's digest, and a dict for an archive's members."""
    names = content if isinstance(content, dict) else {}
    members = {name: Member(digest=digest, state=state) for name, digest in names.items()}
    return FileRecord(size=1, stamp="s", digest=str(content), state=state, members=members or None)


def history(loaded, now, duplicates=(), **settings):
    files = {path: file(content) for path, content in loaded.items()}
    loads = {
        path: Load(digest=each.digest, arrival=arrival, members=each.held)
        for arrival, (path, each) in enumerate(files.items(), 1)
    }
    files |= {path: file(content, State.DUPLICATE) for path, content in dict(duplicates).items()}
    part = Part(zone="curated", path="p", order=0, rows=dict.fromkeys(loaded, 1), size=1)
    table = TableRecord(contract=ContractFile(folder="t", columns=()), parts=(part,))
    ledger = Ledger(folder="t", files=files, loads=loads, tables={"t": table})
    return History(ledger, {path: file(content) for path, content in now.items()}, TableSettings(**settings))


def apply(rule, known):
    """Apply one rule, after only the first."""
    return rule(identity.unchanged(Match(known, known.files)))


@loose_or_zipped
def test_a_file_is_unchanged_only_with_its_loaded_content(content):
    known = history({"t/a": content, "t/v10": "B"}, {"t/a": content, "t/v10": "C", "t/v9": "D"})
    match = identity.unchanged(Match(known, known.files))
    assert (match.places, match.new) == ({"t/a": "t/a"}, ["t/v9", "t/v10"])


@loose_or_zipped
def test_lost_content_has_moved_to_the_shortest_of_its_new_names(content):
    match = apply(identity.moved, history({"t/a": content}, {"t/a copy": content, "t/b": content}))
    assert (match.places, match.new, match.due) == ({"t/a": "t/b"}, ["t/a copy"], set())


@loose_or_zipped
def test_a_move_that_gives_other_columns_is_read_again(content):
    match = apply(identity.moved, history({"t/a": content}, {"t/year=2024/a": content}))
    assert (match.places, match.due) == ({"t/a": "t/year=2024/a"}, {"t/a"})


@loose_or_zipped
def test_equal_content_of_another_date_has_not_moved(content):
    match = apply(identity.moved, history({"t/2024-01-01": content}, {"t/2024-01-02": content}))
    assert (match.places, match.new) == ({}, ["t/2024-01-02"])


@zipped_or_unpacked
def test_a_source_is_taken_over_by_what_it_was_repacked_into(old, new):
    assert apply(identity.repacked, history(old, new)).repacked == old.keys()
    assert not apply(identity.repacked, history(old, old | new)).repacked
    assert not apply(identity.repacked, history(old, new, mode="latest")).repacked


def test_an_archive_that_is_only_partly_unpacked_keeps_its_rows():
    match = apply(identity.repacked, history({"t/all.zip": {"jan.csv": "A", "feb.csv": "B"}}, JAN))
    assert match.keeps("t/all.zip")


@zipped_or_unpacked
def test_a_repacked_source_of_a_keyed_table_keeps_its_arrival(old, new):
    later = {"t/feb.csv": "B"}
    match = apply(identity.repacked, history(old | later, new | later, key=["id"]))
    assert match.inherited == dict.fromkeys(new, 1)


def test_repacking_does_not_make_old_rows_of_a_keyed_table_its_newest():
    loaded, now = JAN | {"t/feb.csv": "B"}, {"t/feb.csv": "B", "t/all.zip": {"jan.csv": "A", "mar.csv": "C"}}
    assert apply(identity.repacked, history(loaded, now)).repacked == {"t/jan.csv"}
    assert not apply(identity.repacked, history(loaded, now, key=["id"])).repacked


@pytest.mark.parametrize(("old", "new"), [("t/a.csv", "t/a.csv.gz"), ("t/a.csv.gz", "t/a.csv")])
def test_a_file_that_changed_as_it_was_compressed_is_a_correction(old, new):
    rule = identity.corrected_when_compressed
    assert apply(rule, history({old: "A"}, {new: "B"})).corrections == {new: old}
    assert not apply(rule, history({old: "A"}, {old: "A", new: "B"})).corrections
    assert not apply(rule, history({old: "A"}, {new: "B"}, on_overwrite="add")).corrections


@pytest.mark.parametrize(
    ("loaded", "copy", "edited", "outdated"),
    [
        (ZIPPED_JAN, JAN, {"t/jan.csv": "B"}, "t/all.zip/jan.csv"),
        (JAN, ZIPPED_JAN, {"t/all.zip": {"jan.csv": "B"}}, "t/jan.csv"),
    ],
)
def test_an_edit_to_a_repacked_copy_corrects_the_loaded_source(loaded, copy, edited, outdated):
    known = history(loaded, loaded | edited, duplicates=copy)
    match = apply(identity.corrected_when_unpacked, known)
    assert (match.corrections, match.outdated) == (dict(zip(edited, loaded, strict=True)), {outdated})
    assert known.files == {path: file(content) for path, content in (loaded | edited).items()}


def test_an_edit_to_a_loose_copy_in_another_folder_corrects_nothing():
    known = history(JAN, JAN | {"t/north/jan.csv": "B"}, duplicates={"t/north/jan.csv": "A"})
    assert not apply(identity.corrected_when_unpacked, known).corrections


@zipped_or_unpacked
def test_new_content_that_a_loaded_source_holds_is_skipped(old, new):
    known = history(old, old | new)
    (record,) = map(apply(identity.skipped, known).files.get, new)
    assert (record.state, record.original) == (State.DUPLICATE, *old)
    assert all(each.state == State.LOADED for each in known.files.values())


def test_of_equal_new_contents_the_loose_one_is_the_original():
    match = apply(
        identity.skipped, history({}, {"t/a.zip": {"x.csv": "A", "y.csv": "B"}, "t/long name.csv": "A"})
    )
    assert match.is_loadable("t/long name.csv")
    assert match.files["t/a.zip"].left_out == {"x.csv"}


def test_a_file_that_is_overwritten_by_a_duplicate_is_refused_and_keeps_its_rows():
    match = apply(identity.skipped, history({"t/a": "A", "t/b": "B"}, {"t/a": "B", "t/b": "B"}))
    assert match.files["t/a"].refusal.code == "overwritten_by_duplicate"
    assert match.keeps("t/a")


def test_a_move_is_found_before_the_new_name_is_taken_for_a_duplicate():
    match = identify(history({"t/a": "A"}, {"t/b": "A"}))
    assert (match.places, match.is_loadable("t/b")) == ({"t/a": "t/b"}, True)
