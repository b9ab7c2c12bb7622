"""Reading secondary indexes, and keeping them in step with their table."""

import pytest

from conformance.support import INVALID, N, S, eventually, index, refused

pytestmark = pytest.mark.measured

KEY = {"pk": S("p"), "sk": S("a")}
ITEM = KEY | {"g": S("x"), "r": S("1"), "kept": N(1), "extra": N(2)}


@pytest.fixture
def table(make_table):
    return make_table(
        GlobalSecondaryIndexes=[
            index("whole", "g", "r"),
            index("keys", "g", projection="KEYS_ONLY"),
            index("some", "g", projection=["kept"]),
        ],
        LocalSecondaryIndexes=[index("local", "pk", "r", projection="KEYS_ONLY")],
    )


def query(client, table, name, value="x", **members):
    return client.query(
        TableName=table,
        IndexName=name,
        KeyConditionExpression=f"{'pk' if name == 'local' else 'g'} = :v",
        ExpressionAttributeValues={":v": S(value)},
        **members,
    )


@pytest.mark.parametrize(
    ("name", "names"), [("whole", ITEM), ("keys", [*KEY, "g"]), ("some", [*KEY, "g", "kept"])]
)
def test_an_entry_holds_both_keys_and_the_projection(client, table, name, names):
    client.put_item(TableName=table, Item=ITEM)
    eventually(lambda: query(client, table, name)["Items"], [{n: ITEM[n] for n in names}])


def test_an_item_enters_moves_and_leaves(client, table):
    def counts():
        return [query(client, table, "whole", value)["Count"] for value in "xy"]

    steps = [
        ({"g": S("x")}, [0, 0]),
        ({"g": S("x"), "r": S("1")}, [1, 0]),
        ({"g": S("y"), "r": S("1")}, [0, 1]),
        ({"r": S("1")}, [0, 0]),
    ]
    for attributes, expected in steps:
        client.put_item(TableName=table, Item=KEY | attributes)
        eventually(counts, expected)


def test_tied_rows_come_in_one_order_and_page_without_loss(client, table):
    for letter in "abcdef":
        client.put_item(TableName=table, Item=ITEM | {"pk": S("tie"), "sk": S(f"row-{letter}")})

    def order(name, value, **members):
        letters, start = "", {}
        while True:
            page = query(client, table, name, value, Limit=4, **start, **members)
            letters += "".join(item["sk"]["S"][-1] for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                return letters
            start = {"ExclusiveStartKey": page["LastEvaluatedKey"]}

    eventually(lambda: order("whole", "x"), "afbedc")
    assert order("local", "tie", ConsistentRead=True) == "bacfde"
    assert order("local", "tie", ConsistentRead=True, ScanIndexForward=False) == "edfcab"


def test_a_local_index_fetches_what_it_lacks_and_pays_for_it(client, table):
    client.put_item(TableName=table, Item=ITEM)
    members = {"ConsistentRead": True, "ReturnConsumedCapacity": "INDEXES"}
    reply = query(client, table, "local", "p", ProjectionExpression="extra", **members)
    assert reply["Items"] == [{"extra": N(2)}]
    assert reply["ConsumedCapacity"]["Table"] == {"CapacityUnits": 1}
    assert reply["ConsumedCapacity"]["LocalSecondaryIndexes"] == {"local": {"CapacityUnits": 1}}
    assert query(client, table, "local", "p", Select="ALL_ATTRIBUTES", **members)["Items"] == [ITEM]


GLOBAL_REFUSALS = {
    "Consistent reads are not supported on global secondary indexes": {"ConsistentRead": True},
    f"{INVALID}Global secondary index some does not project [extra]": {
        "ProjectionExpression": "kept, extra"
    },
    f"{INVALID}Secondary index some does not project one or more filter attributes: [extra]": {
        "FilterExpression": "extra = :v"
    },
    f"{INVALID}Select type ALL_ATTRIBUTES is not supported for global secondary index some "
    "because its projection type is not ALL": {"Select": "ALL_ATTRIBUTES"},
    "The provided starting key is invalid": {"ExclusiveStartKey": KEY},
}


@pytest.mark.parametrize(("message", "members"), GLOBAL_REFUSALS.items())
def test_what_a_global_index_refuses(client, table, message, members):
    with refused(message):
        query(client, table, "some", **members)


def test_a_key_of_several_attributes(client, make_table):
    table = make_table(
        types={"b": "N"}, GlobalSecondaryIndexes=[index("multi", ["g", "h"], ["a", "b"])]
    )
    for number, (a, b) in enumerate([("x", 10), ("xx", 1), ("x", 9), ("w", 11)]):
        item = {"pk": S("p"), "sk": S(str(number)), "g": S("g"), "h": S("g"), "a": S(a), "b": N(b)}
        client.put_item(TableName=table, Item=item)

    def found(condition):
        values = {":g": S("g"), ":a": S("x"), ":b": N(9)}
        reply = client.query(
            TableName=table,
            IndexName="multi",
            KeyConditionExpression=condition,
            ExpressionAttributeValues={k: v for k, v in values.items() if k in condition},
        )
        return "".join(item["sk"]["S"] for item in reply["Items"])

    eventually(lambda: found("h = :g AND g = :g"), "3201")
    assert found("g = :g AND h = :g AND a = :a") == "20"
    assert found("b > :b AND g = :g AND h = :g AND a = :a") == "0"
    demand = "must have equality conditions specified in the query"
    with refused(f"HASH key attributes h {demand}"):
        found("g = :g")
    with refused(
        f"RANGE key attributes a {demand} because a condition is present on key attribute b"
    ):
        found("g = :g AND h = :g AND b = :b")


def test_a_query_adds_up_the_values_of_a_key_of_several_attributes(client, make_table):
    table = make_table(GlobalSecondaryIndexes=[index("multi", ["g", "h"], ["a", "b"])])

    def count(*sizes):
        names = [":g", ":h", ":a", ":low", ":high"]
        return client.query(
            TableName=table,
            IndexName="multi",
            KeyConditionExpression="g = :g AND h = :h AND a = :a AND b BETWEEN :low AND :high",
            ExpressionAttributeValues={n: S("x" * s) for n, s in zip(names, sizes, strict=True)},
        )["Count"]

    total = INVALID + "Aggregated size of all {} keys has exceeded the size limit of {} bytes"
    assert count(1024, 1024, 600, 424, 424) == 0
    with refused(total.format("range", 1024)):
        count(1024, 1024, 600, 1, 425)
    with refused(total.format("hash", 2048)):
        count(1025, 1024, 1025, 1, 1)
    with refused(f"{INVALID}Size of hashkey has exceeded the maximum size limit of2048 bytes"):
        count(2049, 1, 1025, 1, 1)


@pytest.mark.parametrize("keys", ["r <> '2'", "NOT pk = 'q'"])
def test_a_select_that_scans_an_index_may_filter_on_what_it_lacks(client, make_table, keys):
    table = make_table(LocalSecondaryIndexes=[index("bare", "pk", "r", "KEYS_ONLY")])
    client.put_item(TableName=table, Item=ITEM)
    select = f"""SELECT pk FROM "{table}".bare WHERE pk = 'p' AND {keys} AND extra = 2"""
    assert client.execute_statement(Statement=select)["Items"] == []


def test_a_mistyped_partition_value_outranks_a_missed_sort_key(client, make_table):
    table = make_table(GlobalSecondaryIndexes=[index("multi", ["g", "h"], "a")])
    with refused(f"{INVALID}Condition parameter type does not match schema type"):
        client.query(
            TableName=table,
            IndexName="multi",
            KeyConditionExpression="g = :s AND h = :n AND extra = :s",
            ExpressionAttributeValues={":s": S("x"), ":n": N(1)},
        )
