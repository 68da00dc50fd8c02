import pytest

from lakewright.adapter.store.catalog import load_table
from lakewright.adapter.store.items import run_jobs
from tests.adapter.tables import TrialTable, definitions, index, key_schema, refused, table_request, typed


def add_index(table):
    creation = [{"Create": index("by_g", "g")}]
    table.call("update_table", AttributeDefinitions=definitions(g="S"), GlobalSecondaryIndexUpdates=creation)


def test_a_table_is_described_as_it_was_created(client):
    table = TrialTable(client, {"p": "S", "s": "N", "g": "B"}, GlobalSecondaryIndexes=[index("by_g", "g")])
    table.put()
    client.get_waiter("table_exists").wait(TableName=table.name)
    described = table.call("describe_table")["Table"]
    assert described["KeySchema"] == key_schema("p", "s")
    assert described["AttributeDefinitions"] == definitions(p="S", s="N", g="B")
    assert (described["ItemCount"], described["TableSizeBytes"]) == (1, 5)
    assert (index("by_g", "g") | {"ItemCount": 0}).items() <= described["GlobalSecondaryIndexes"][0].items()
    with pytest.raises(client.exceptions.ResourceInUseException):
        TrialTable(client, name=table.name)


def test_tables_are_listed_in_pages_and_case_tells_them_apart(client):
    tables = [TrialTable(client, name=name) for name in ("zz.b", "zz-b", "zz.B")]
    tables[0].put()
    assert [len(table.scan()) for table in tables] == [1, 0, 0]
    first = client.list_tables(ExclusiveStartTableName="zz-", Limit=2)
    second = client.list_tables(ExclusiveStartTableName=first["LastEvaluatedTableName"], Limit=2)
    assert (first["TableNames"], second["TableNames"]) == (["zz-b", "zz.B"], ["zz.b"])
    assert "LastEvaluatedTableName" not in second


def test_a_definition_that_dynamodb_refuses_is_refused(client):
    for change in (
        {"TableName": "no spaces"},
        {"AttributeDefinitions": definitions(p="S")},
        {"AttributeDefinitions": definitions(p="S", s="N", unused="S")},
        {"KeySchema": key_schema("p", "s")[::-1]},
        {"BillingMode": "PROVISIONED"},
        {"GlobalSecondaryIndexes": [index("twin", "s")] * 2},
        {"GlobalSecondaryIndexes": [index(f"index{n}", "s") for n in range(21)]},
        {"LocalSecondaryIndexes": [index("local", "s", "p")]},
        {"GlobalSecondaryIndexes": [index("unlisted", "s", projection="INCLUDE")]},
        {"StreamSpecification": {"StreamEnabled": True}},
    ):
        with refused():
            client.create_table(**table_request("refused") | change)


def test_a_deleted_table_leaves_nothing_behind(context, client, table):
    table.put(g="g")
    add_index(table)
    database = context.databases.default
    stored = database.read(lambda reading: load_table(reading, table.name))
    assert table.call("delete_table")["TableDescription"]["TableStatus"] == "DELETING"
    with refused("ResourceNotFoundException"):
        table.get()
    for each in (stored, *stored.indexes):
        assert database.read(lambda reading, space=each.space: reading.count_and_size(space)) == (0, 0)
    assert not database.has(f"{table.name}_view")
    assert TrialTable(client, name=table.name).scan() == []


def test_a_table_that_is_made_anew_with_other_keys_goes_by_those(client, table):
    table.put()
    table.call("delete_table")
    TrialTable(client, {"id": "N"}, ["id"], table.name)
    table.call("put_item", Item=typed({"id": 1}))
    assert table.scan() == [{"id": 1}]
    with refused(match="does not match"):
        table.get()


def test_a_protected_table_cannot_be_deleted(client):
    table = TrialTable(client, DeletionProtectionEnabled=True)
    with refused(match="protected"):
        table.call("delete_table")
    table.call("update_table", DeletionProtectionEnabled=False)
    table.call("delete_table")
    with refused("ResourceNotFoundException"):
        table.call("describe_table")


def test_a_new_index_takes_in_the_items_that_fit_it(table):
    table.fill([{"p": "a", "s": 1, "g": 7}, {"p": "a", "s": 2, "g": "g"}, {"p": "a", "s": 3, "g": ""}])
    add_index(table)
    assert table.update("SET x = :x", x=1) == {"g": 7, "x": 1}
    assert table.scan(IndexName="by_g") == [{"p": "a", "s": 2, "g": "g"}]
    table.call("update_table", GlobalSecondaryIndexUpdates=[{"Delete": {"IndexName": "by_g"}}])
    with refused(match="specified index"):
        table.scan(IndexName="by_g")


def test_an_index_cannot_be_read_until_it_is_filled_and_misses_no_write(context, table, monkeypatch):
    monkeypatch.setattr(context, "wait_seconds", 0)
    monkeypatch.setattr("lakewright.adapter.store.items._STEP_ENTRIES", 2)
    table.fill({"p": "a", "s": s, "g": "old"} for s in range(1, 8))
    add_index(table)
    assert not run_jobs(context.databases.default, 0)
    assert table.call("describe_table")["Table"]["GlobalSecondaryIndexes"][0]["IndexStatus"] == "CREATING"
    with refused(match="backfilling"):
        table.scan(IndexName="by_g")
    table.update("SET g = :g", g="new")
    table.call("delete_item", Key=table.key(s=7))
    assert run_jobs(context.databases.default)
    assert sorted(table.scan(IndexName="by_g"), key=lambda item: item["s"]) == table.scan()


def test_tags_are_kept_by_key_and_found_by_the_tables_arn(client):
    def tags(**pairs):
        return [{"Key": key, "Value": value} for key, value in pairs.items()]

    table = TrialTable(client, Tags=tags(team="a", stage="test"))
    arn = table.call("describe_table")["Table"]["TableArn"]
    client.tag_resource(ResourceArn=arn, Tags=tags(team="b", cost=""))
    client.untag_resource(ResourceArn=arn, TagKeys=["stage", "absent"])
    with refused(match="at most 50"):
        client.tag_resource(ResourceArn=arn, Tags=tags(**{f"k{n}": "" for n in range(49)}))
    assert client.list_tags_of_resource(ResourceArn=arn)["Tags"] == tags(cost="", team="b")
    with refused():
        client.tag_resource(ResourceArn=table.name, Tags=tags(team="c"))
    for unknown in (f"{arn}x", arn.replace(":000", ":111")):
        with refused("AccessDeniedException"):
            client.list_tags_of_resource(ResourceArn=unknown)
