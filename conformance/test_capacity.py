"""Consumed capacity."""

import pytest

from conformance.support import N, S, eventually, index

pytestmark = pytest.mark.measured

KEY = {"pk": S("p"), "sk": S("a")}


def of_size(size, name="a"):
    return {"pk": S("p"), "sk": S(name), "fat": S("x" * (size - 9))}


def units(call, **members):
    return call(**members, ReturnConsumedCapacity="TOTAL")["ConsumedCapacity"]["CapacityUnits"]


@pytest.mark.parametrize(("size", "writes", "reads"), [(1024, 1, 1), (1025, 2, 1), (4097, 5, 2)])
def test_one_item(client, table, size, writes, reads):
    assert units(client.put_item, TableName=table, Item=of_size(size)) == writes
    get = {"TableName": table, "Key": KEY, "ProjectionExpression": "pk"}
    assert units(client.get_item, **get, ConsistentRead=True) == reads
    eventually(lambda: units(client.get_item, **get), reads / 2)
    assert units(client.put_item, TableName=table, Item=KEY) == writes
    assert units(client.delete_item, TableName=table, Key=KEY) == 1


def test_a_page_is_rounded_once_and_a_filter_saves_nothing(client, table):
    for name in "abcde":
        client.put_item(TableName=table, Item=of_size(1000, name))
    cost = units(
        client.query,
        TableName=table,
        KeyConditionExpression="pk = :p",
        FilterExpression="fat = :p",
        ExpressionAttributeValues={":p": S("p")},
        ConsistentRead=True,
    )
    assert cost == 2


def test_an_index_is_charged_for_what_changes_in_it(client, make_table):
    table = make_table(GlobalSecondaryIndexes=[index("gsi", "g", projection=["kept"])])
    ladder = [
        ({}, 0),
        ({"g": S("x")}, 1),
        ({"g": S("x"), "extra": N(1)}, 0),
        ({"g": S("x"), "kept": N(1)}, 1),
        ({"g": S("y"), "kept": N(1)}, 2),
        ({}, 1),
    ]
    for attributes, cost in ladder:
        reply = client.put_item(
            TableName=table, Item=KEY | attributes, ReturnConsumedCapacity="INDEXES"
        )
        by_index = {"GlobalSecondaryIndexes": {"gsi": {"CapacityUnits": cost}}} if cost else {}
        assert reply["ConsumedCapacity"] == {
            "TableName": table,
            "CapacityUnits": 1 + cost,
            "Table": {"CapacityUnits": 1},
            **by_index,
        }


def test_a_transaction_lists_its_oldest_table_first(client, make_table):
    def created(table):
        return client.describe_table(TableName=table)["Table"]["CreationDateTime"]

    tables = sorted([make_table(), make_table()], key=created)
    gets = [{"Get": {"TableName": table, "Key": KEY}} for table in reversed(tables)]
    reply = client.transact_get_items(TransactItems=gets, ReturnConsumedCapacity="TOTAL")
    listed = [cost["TableName"] for cost in reply["ConsumedCapacity"]]
    assert list(map(created, listed)) == list(map(created, tables))


def test_a_transaction_doubles_the_table_and_not_the_index(client, make_table):
    table = make_table(GlobalSecondaryIndexes=[index("gsi", "g")])
    reply = client.transact_write_items(
        TransactItems=[{"Put": {"TableName": table, "Item": KEY | {"g": S("x")}}}],
        ReturnConsumedCapacity="INDEXES",
    )
    (cost,) = reply["ConsumedCapacity"]
    assert cost["Table"] == {"CapacityUnits": 2, "WriteCapacityUnits": 2}
    assert cost["CapacityUnits"] == 3


def test_a_table_named_by_its_arn_is_reported_by_it(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"]
    reply = client.get_item(TableName=arn, Key=KEY, ReturnConsumedCapacity="TOTAL")
    assert reply["ConsumedCapacity"]["TableName"] == arn
