import hmac
import json

import boto3
import pytest

from lakewright import inspect
from lakewright.errors import SettingsError, UsageError
from tests.lakes import said

KEY = "a key for these tests alone"
PEOPLE = "id,E-Mail,phone,qty\n1,ann@example.org,5550101,1\n2,bo@example.org,,2\n"
MASK = {"e_mail": "hash", "phone": "redact"}
SECRETS = ("@example.org", "5550101", KEY)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", KEY)


def hashed(text, key=KEY):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


HASHES = [hashed("ann@example.org"), hashed("bo@example.org")]


def test_values_are_masked_before_anything_is_stored(lake):
    lake.configure(mask=MASK, types={"qty": "int"})
    report = lake.load({"t/a.csv": PEOPLE + "3,cy@example.org,5550101,lots\n4,di@example.org,1,2,3\n"})
    assert (lake.column("e_mail"), lake.column("phone")) == (HASHES, ["***", None])
    assert [row["row_text"] for row in lake.quarantined()] == ["3,lots", None]
    shown = repr(inspect(f"{lake.address}/raw/t/a.csv")) + report.model_dump_json()
    assert lake.traces(*SECRETS, elsewhere=shown) == []


@pytest.mark.parametrize("settings", [{}, {"key": ["id"], "order_by": "qty", "history": True}])
@pytest.mark.parametrize("table_format", ["folders", "iceberg"])
def test_stored_rows_are_masked_once_also_when_their_file_is_gone(lake, settings, table_format):
    settings = settings | {"table_format": table_format}
    lake.configure(partition_by=["e_mail"], **settings)
    lake.model(emails="SELECT e_mail FROM t ORDER BY id")
    lake.load({"t/a.csv": PEOPLE + "4,di@example.org,1,2,3\n"})
    lake.remove("t/a.csv")
    lake.configure(partition_by=["e_mail"], mask=MASK, **settings)
    assert "column phone is masked (redact)" in said(lake.run())
    assert lake.traces(*SECRETS) == []
    assert lake.load({"t/b.csv": "id,E-Mail,phone,qty\n3,ann@example.org,1,1\n"}, rebuild=True).ok
    assert lake.column("e_mail", "emails") == [*HASHES, HASHES[0]]


def test_nested_fields_and_whole_structs_are_masked(lake):
    lake.configure(mask={"to.email": "hash", "card": "redact"})
    row = {"to": [{"email": "ann@example.org", "n": 1}], "card": {"number": 5550101, "tags": ["a"]}}
    lake.load({"t/a.jsonl": json.dumps(row)})
    (stored,) = lake.rows()
    assert (stored["to"], stored["card"]) == (
        [{"email": HASHES[0], "n": 1}],
        {"number": "***", "tags": ["***"]},
    )


def test_a_missing_or_changed_key_is_an_error_until_a_rebuild_can_change_it(lake, monkeypatch):
    lake.configure(mask=MASK)
    lake.load({"t/a.csv": PEOPLE})
    for other, words in (("", "needs a key"), ("short", "needs a key"), (KEY * 2, "another mask key")):
        monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", other)
        with pytest.raises(UsageError, match=words):
            lake.run()
    assert lake.run(rebuild=True).ok
    assert lake.column("e_mail")[0] == hashed("ann@example.org", KEY * 2)
    lake.remove("t/a.csv")
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY", KEY)
    assert [each.code for each in lake.run(rebuild=True).refusals] == ["mask_cannot_change"]


def test_a_mask_comes_off_only_while_the_files_are_there(lake):
    lake.configure(mask=MASK)
    lake.load({"t/a.csv": PEOPLE})
    lake.configure(mask={"e_mail": "hash"})
    assert (lake.run().ok, lake.column("phone")) == (True, [5550101, None])
    lake.remove("t/a.csv")
    lake.configure()
    assert [each.code for each in lake.run().refusals] == ["mask_cannot_change"]


def test_mistakes_that_would_let_values_through_or_merge_keys_are_refused(lake):
    lake.configure(mask={"emial": "hash"})
    with pytest.raises(SettingsError, match="never had a column emial"):
        lake.load({"t/a.csv": PEOPLE})
    lake.configure(mask={"e_mail": "redact"}, key=["e_mail"])
    assert [each.code for each in lake.run().refusals] == ["mask_on_key"]
    lake.configure(mask=MASK, key=["e_mail"])
    report = lake.run(), lake.load({"t/b.csv": "id,contact,phone,qty\n3,cy@example.org,1,1\n"})
    assert [each.code for each in report[1].refusals] == ["may_hold_masked_column"]
    assert lake.traces(*SECRETS) == []


def test_the_key_comes_from_secrets_manager(lake, moto_endpoint, monkeypatch, tmp_path):
    arn = boto3.client("secretsmanager").create_secret(Name=tmp_path.name, SecretString=f"{KEY}\n")["ARN"]
    monkeypatch.delenv("LAKEWRIGHT_MASK_KEY")
    monkeypatch.setenv("LAKEWRIGHT_MASK_KEY_SECRET", arn)
    lake.configure(mask=MASK)
    lake.load({"t/a.csv": PEOPLE})
    assert lake.column("e_mail") == HASHES


@pytest.mark.parametrize(
    ("spelt", "other"),
    [("10.5", "2.25"), ("03.02.2001", "25.02.2001"), ("2026-01-02T10:00:00", "2026-01-03")],
)
def test_a_key_that_is_hashed_after_its_files_have_gone_still_meets_its_newer_rows(lake, spelt, other):
    lake.configure(key=["k"])
    lake.load({"t/a.csv": f"k,v\n{spelt},1\n{other},1\n"})
    lake.remove("t/a.csv")
    lake.configure(key=["k"], mask={"k": "hash"})
    assert lake.run().ok
    for rebuild in (False, True):
        assert lake.load({"t/b.csv": f"k,v\n{spelt},2\nnone,3\n"}, rebuild=rebuild).ok
        assert sorted(lake.column("v")) == [1, 2, 3]
    assert hashed("none") in lake.column("k")
    assert lake.erase("t", "k", spelt).rows == 1


def test_a_key_whose_files_are_all_there_is_hashed_as_they_spell_it(lake):
    lake.configure(key=["k"])
    lake.load({"t/a.csv": "k,v\n10.5,1\n"})
    lake.configure(key=["k"], mask={"k": "hash"})
    assert (lake.run().ok, lake.column("k")) == (True, [hashed("10.5")])


@pytest.mark.parametrize("good", ["3,bo,1\n", ""])
def test_a_masked_value_in_the_wrong_cell_reaches_neither_quarantine_nor_a_refusal(lake, good):
    lake.configure(mask={"email": "redact"})
    lake.load({"t/a.csv": "id,email,qty\n1,al,1\n"})
    report = lake.load({"t/b.csv": f"id,email,qty\n{good}2,7,eve@example.org\n"})
    assert len(report.refusals) + len(lake.quarantined()) == 1
    assert lake.traces("eve@example.org") == []
