"""Small files are read and surveyed together. Each must come out as it would on its own."""

import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakewright.convert import batches, splits
from lakewright.read.delimited import small_files
from tests.lakes import TrialLake

HEADER = "id;day;amount;note\n"
ODD_ROWS = [
    "Total;;{total};\n",
    ";;{total};\n",
    "Account:;;5;\n",
    "7;2024-01-01;{total};Subtotal\n",
    "Source: a survey\n",
    "7;03/04/2024;1.500;x\n",
    "7;25/04/2024;1,5;x\n",
    "7;04/25/2024;2.5;x\n",
    '7;2024-01-01;1;"two\nlines"\n',
    "7;2024-01-01;lots;x\n" * 7,
    "7;2024-01-01\n" * 2,
    "7;2024-01-01;1;'quoted'\n",
    "7;2024-01-01;0.125;café\n",
    ";;EUR;\n",
    HEADER,
    "\n",
]


def plain(number):
    return f"{number};2024-01-{number % 28 + 1:02};{number};note {number}\n" * 2


def outcome(files, has_contract):
    with tempfile.TemporaryDirectory() as folder:
        lake = TrialLake(folder)
        if has_contract:
            lake.load({"t/first.csv": HEADER + plain(99)})
        report = lake.load(files)
        return (
            lake.types(),
            sorted(map(str, lake.rows())),
            sorted(map(str, lake.quarantined())),
            report.refusals,
        )


@settings(max_examples=60)
@given(
    st.dictionaries(st.integers(0, 19), st.tuples(st.sampled_from(ODD_ROWS), st.booleans()), max_size=3),
    st.booleans(),
)
def test_files_come_out_the_same_together_and_apart(oddities, has_contract):
    files = {}
    for number in range(20):
        odd, is_first = oddities.get(number, ("", False))
        rows = [plain(number), odd.format(total=2 * number)]
        files[f"t/shop={number % 3}/{number:02}.csv"] = HEADER + "".join(reversed(rows) if is_first else rows)
    together = outcome(files, has_contract)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splits, "_SMALL_FILE_BYTES", 0)
        assert together == outcome(files, has_contract)


def test_the_layout_of_plain_files_is_detected_once(lake, monkeypatch):
    detections, surveys = [], []
    survey, stack = small_files.detect_layout, batches.Batch
    monkeypatch.setattr(small_files, "detect_layout", lambda source: detections.append(1) or survey(source))
    monkeypatch.setattr(batches, "Batch", lambda *arguments: surveys.append(1) or stack(*arguments))
    monkeypatch.setattr(splits, "read_sheets", None)
    assert lake.load({f"t/{number}.csv": HEADER + plain(number) for number in range(30)}).ok
    assert (len(detections), len(surveys), len(lake.rows())) == (1, 1, 60)


def test_null_values_leave_the_other_text_alone_in_a_file_cut_from_a_larger_block(lake):
    lake.configure(null_values=["note 3"])
    files = {f"t/{number:02}.csv": HEADER + plain(number) for number in range(10)}
    lake.load(files | {"t/10.csv": HEADER + "1;03/04/2024;1;note 10\n"})
    assert lake.column("note")[::2] == [None if number == 3 else f"note {number}" for number in range(11)]
