import bz2
import gzip
import io
import lzma
import random

import pytest

from lakewright import limits
from lakewright.errors import SourceError
from lakewright.read import unpack
from lakewright.read.formats import byte_ranges, format_of, read_sheets
from lakewright.settings.model import TableSettings
from tests.read.archives import tarred, zipped, zstd
from tests.read.reading import read, source_of

CSV = b"id,name\n1,ann\n2,bo\n"
TABLE = [["id", "name"], ["1", "ann"], ["2", "bo"]]


PACKERS = [
    gzip.compress,
    bz2.compress,
    lzma.compress,
    lambda content: zipped({"a.csv": content}),
    lambda content: gzip.compress(tarred(("a.csv", content))),
    zstd,
]


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        (
            "json",
            ['{"a": 1}\n{"a": 2}', '[\n {"a": 1}]', "[]", "[1, 2]", '{"a": oops', '[{"a', '{"a": 1},\n'],
        ),
        (
            "xml",
            [
                '<?xml version="1.0"?><a/>',
                "<a><b>1</b></a>",
                '<a x="1">',
                "<a>\n <b>1",
                "<a>text</a>",
                "<table><tr><a>1",
            ],
        ),
        (
            "csv",
            [
                "[id],[n]\n1,2",
                "[1],[2]\n3,4",
                "{a},b",
                "<id>,<n>\n1,2",
                "<a>\t<b>\n1\t2",
                "<5,5-9",
                "BZh,a",
                "id,html\n1,<table><td>x",
            ],
        ),
    ],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_formats_go_by_content(name, starts, codec):
    assert [format_of(start.encode(codec), TableSettings()) for start in starts] == [name] * len(starts)


def test_the_format_setting_overrides_the_content():
    assert read('["a"]\nx\n', format="csv").table == [['["a"]'], ["x"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.7\n", "PDF"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"<!DOCTYPE html>\n<html>", "HTML"),
        (b"SQLite format 3\0", "SQLite.* Export each table"),
        (random.Random(1).randbytes(3000), "binary"),
        (bytes(3000), "binary"),
        (zipped({"word/document.xml": "<a/>"}), "Word"),
        (zipped({"a.csv": CSV, "b.pdf": "%PDF-1.7"}), "b.pdf: is a PDF"),
    ],
    ids=range(9),
)
def test_other_content_is_refused_with_the_cause(content, cause):
    with pytest.raises(SourceError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "content", [b"", b"\n \n", b"\xef\xbb\xbf", b"id,name\n", gzip.compress(b"", mtime=0)]
)
def test_empty_and_header_only_files_give_no_rows(content):
    assert read(content).rows == []


@pytest.mark.parametrize("kept_in_memory", [0, 1000])
@pytest.mark.parametrize("pack", PACKERS)
def test_packed_files_are_read_but_not_split(monkeypatch, pack, kept_in_memory):
    monkeypatch.setattr(unpack, "_KEPT_IN_MEMORY", kept_in_memory)
    assert read(pack(CSV)).table == TABLE
    assert byte_ranges(source_of(pack(CSV)), 2) == []


def test_each_member_that_is_a_source_gives_a_sheet():
    skipped = dict.fromkeys(["__MACOSX/a.csv", "x/.DS_Store", "~$a.xlsx", "x/", "x/read me.pdf"], "%PDF-")
    content = zipped({"a.csv": CSV, **skipped, "x/b.zip": zipped({"c.gz": gzip.compress(CSV)})})
    assert [sheet.member for sheet in read(content, exclude=["*.pdf"]).sheets] == ["a.csv", "x/b.zip/c.gz"]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_off_archive_is_refused(pack):
    with pytest.raises(SourceError, match="cut-off"):
        read(pack(CSV)[:-8])


@pytest.mark.parametrize("pack", PACKERS[:-1])  # Arrow writes zstd without its checksum.
def test_a_damaged_archive_is_read_right_or_refused(pack):
    packed = pack(CSV)
    for position in range(12, len(packed)):
        damaged = bytearray(packed)
        damaged[position] ^= 0x55
        try:
            assert read(bytes(damaged)).table in (TABLE, [[]])
        except SourceError:
            continue


@pytest.mark.parametrize("pack", [bytes, zstd, lzma.compress])
def test_a_tars_members_are_read_as_a_zips_are(pack):
    members = [("./a.csv", CSV), ("._a.csv", b"\0\5"), ("x/b.pdf", b"%PDF-"), ("x/b.zip", zipped({"c": CSV}))]
    sheets = read(pack(tarred(*members)), exclude=["*.pdf"]).sheets
    assert [sheet.member for sheet in sheets] == ["a.csv", "x/b.zip/c"]


@pytest.mark.parametrize("end", [520, 1024, 1100, 2048])
def test_a_tar_that_is_cut_anywhere_is_refused(end):
    with pytest.raises(SourceError, match="cut-off tar"):
        read(tarred(("a.csv", CSV), ("b.csv", CSV))[:end])


def test_a_damaged_header_does_not_pass_for_the_end_of_a_tar():
    with pytest.raises(SourceError, match="damaged"):
        read(tarred(("a.csv", CSV), ("b.csv", CSV)).replace(b"b.csv", b"c.csv"))


def test_a_tar_with_two_versions_of_a_file_is_refused():
    with pytest.raises(SourceError, match="two versions of a"):
        read(tarred(("a.csv", CSV), ("./a.csv", CSV + b"3,cy\n")))


def test_an_encrypted_archive_is_refused():
    content = bytearray(zipped({"a.csv": CSV}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    with pytest.raises(SourceError, match="encrypted"):
        read(bytes(content))


@pytest.mark.parametrize("pack", PACKERS)
def test_a_bomb_is_refused_before_its_first_row(monkeypatch, pack):
    monkeypatch.setattr(limits, "UNPACKED_BYTES_ALWAYS_ALLOWED", 1000)
    with pytest.raises(SourceError, match="unpacks to more than"):
        next(read_sheets(source_of(pack(b"a,b\n" + b"1,2\n" * 200_000))))


def test_nesting_and_members_are_bounded(monkeypatch):
    nested = CSV
    for _ in range(5):
        nested = gzip.compress(nested)
    with pytest.raises(SourceError, match="nested too deeply"):
        read(nested)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 1)
    with pytest.raises(SourceError, match="more than 1 files"):
        read(zipped({"a.csv": CSV, "b.csv": CSV}))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_compressed_file_is_fetched_in_large_pieces(compress):
    content, fetches = random.Random(1).randbytes(200_000), []

    class Stored(io.BytesIO):
        def readinto(self, buffer):
            fetches.append(len(buffer))
            return super().readinto(buffer)

    stored = Stored(packed := compress(content))
    with unpack.decompressed(lambda: stored, unpack.packing_of(packed)) as stream:
        assert stream.read() == content
    assert min(fetches) > len(content)
    assert stored.closed
