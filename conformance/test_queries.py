"""Query and Scan on a table: order, key conditions, pages and segments."""

import pytest

from conformance.support import INVALID, N, S, refused

pytestmark = pytest.mark.measured

ORDERS = {
    "S": ["A", "a", "a\0", "a\0b", "ab", "\uffff", "😀"],
    "N": ["-100", "-1.5", "-1", "-0.001", "0", "0.001", "1", "1.5", "9", "10", "1" + "0" * 125],
    "B": [b"\0", b"\0\0", b"\0\xff", b"\x01", b"\x7f", b"\xff", b"\xff\xff"],
}


def fill(client, table, sort_keys, partition="p", **attributes):
    for sort_key in sort_keys:
        client.put_item(TableName=table, Item={"pk": S(partition), "sk": sort_key, **attributes})


def query(client, table, condition="", values=None, **members):
    return client.query(
        TableName=table,
        KeyConditionExpression=f"pk = :p {condition}",
        ExpressionAttributeValues={":p": S("p"), **(values or {})},
        ConsistentRead=True,
        **members,
    )


def sort_keys(reply):
    return [content for item in reply["Items"] for content in item["sk"].values()]


@pytest.mark.parametrize(("kind", "keys"), ORDERS.items(), ids=ORDERS)
def test_order_and_every_comparison(client, make_table, kind, keys):
    table = make_table(types={"sk": kind})
    fill(client, table, [{kind: key} for key in reversed(keys)])
    fill(client, table, [{kind: keys[2]}], partition="p\0")
    assert sort_keys(query(client, table)) == keys
    assert sort_keys(query(client, table, ScanIndexForward=False)) == keys[::-1]
    slices = {"=": keys[2:3], "<": keys[:2], "<=": keys[:3], ">": keys[3:], ">=": keys[2:]}
    for operator, expected in slices.items():
        reply = query(client, table, f"AND sk {operator} :v", {":v": {kind: keys[2]}})
        assert sort_keys(reply) == expected
    bounds = {":a": {kind: keys[1]}, ":b": {kind: keys[4]}}
    assert sort_keys(query(client, table, "AND sk BETWEEN :a AND :b", bounds)) == keys[1:5]


@pytest.mark.parametrize(
    ("kind", "prefix"), [("S", "a"), ("S", "a\0"), ("B", b"\0"), ("B", b"\xff")]
)
def test_begins_with(client, make_table, kind, prefix):
    table = make_table(types={"sk": kind})
    fill(client, table, [{kind: key} for key in ORDERS[kind]])
    reply = query(client, table, "AND begins_with(sk, :v)", {":v": {kind: prefix}})
    assert sort_keys(reply) == [key for key in ORDERS[kind] if key.startswith(prefix)]


def test_a_full_page_has_a_last_key(client, table):
    fill(client, table, map(S, "abc"))
    assert "LastEvaluatedKey" not in query(client, table, Limit=4)
    last_key = query(client, table, Limit=2)["LastEvaluatedKey"]
    assert last_key == {"pk": S("p"), "sk": S("b")}
    assert sort_keys(query(client, table, ExclusiveStartKey=last_key)) == ["c"]


def test_a_start_key_need_not_name_an_item(client, table):
    fill(client, table, map(S, "ace"))
    start = {"ExclusiveStartKey": {"pk": S("p"), "sk": S("d")}}
    assert sort_keys(query(client, table, **start)) == ["e"]
    assert sort_keys(query(client, table, **start, ScanIndexForward=False)) == ["c", "a"]


def test_a_limit_counts_items_before_the_filter(client, table):
    fill(client, table, map(S, "abc"))
    reply = query(client, table, FilterExpression="attribute_exists(absent)", Limit=2)
    assert (reply["Count"], reply["ScannedCount"]) == (0, 2)
    assert reply["LastEvaluatedKey"]["sk"] == S("b")


def test_a_page_ends_with_the_item_that_passes_a_megabyte(client, table):
    fill(client, table, map(S, "abcde"), fat=S("x" * 300_000))
    reply = query(client, table, Select="COUNT")
    assert "Items" not in reply
    assert (reply["Count"], reply["LastEvaluatedKey"]["sk"]) == (4, S("d"))


REFUSALS = {
    "a condition on another attribute": (
        {"condition": "AND extra = :p"},
        "Query condition missed key schema element: sk",
    ),
    "a value of the wrong type": (
        {"condition": "AND sk = :n", "values": {":n": N(1)}},
        f"{INVALID}Condition parameter type does not match schema type",
    ),
    "a wrong type before an empty partition key": (
        {"condition": "AND sk = :n", "values": {":p": S(""), ":n": N(1)}},
        f"{INVALID}Condition parameter type does not match schema type",
    ),
    "a filter on a key": (
        {"FilterExpression": "sk = :p"},
        "Filter Expression can only contain non-primary key attributes: Primary key attribute: sk",
    ),
    "an operator that no key takes": (
        {"condition": "OR sk = :p"},
        "Invalid KeyConditionExpression: Invalid operator used in KeyConditionExpression",
    ),
    "a second condition on a key, whatever its operator": (
        {"condition": "AND sk <> :p AND sk = :p"},
        "Invalid KeyConditionExpression: "
        "KeyConditionExpressions must only contain one condition per key",
    ),
    "three conditions": (
        {"condition": "AND sk = :p AND third = :p"},
        "The number of query conditions (3) exceeds the number of key attributes defined in the "
        "schema (2)",
    ),
    "an unknown index": (
        {"IndexName": "absent"},
        "The table does not have the specified index: absent",
    ),
}


@pytest.mark.parametrize(("members", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refusals(client, table, members, message):
    with refused(message):
        query(client, table, **members)


def test_segments_share_out_the_table_and_keep_collections_whole(client, table):
    for partition in "abcdefghijkl":
        fill(client, table, map(S, "12"), partition)
    seen = []
    for segment in range(3):
        pages = client.get_paginator("scan").paginate(
            TableName=table, Segment=segment, TotalSegments=3, Limit=3, ConsistentRead=True
        )
        items = [item for page in pages for item in page["Items"]]
        assert [item["sk"]["S"] for item in items] == ["1", "2"] * (len(items) // 2)
        seen += [item["pk"]["S"] for item in items[::2]]
    assert sorted(seen) == list("abcdefghijkl")


def test_legacy_conditions(client, table):
    fill(client, table, map(S, "ab"), n=N(1))
    fill(client, table, map(S, "cd"), n=N(2))
    reply = client.query(
        TableName=table,
        KeyConditions={
            "pk": {"ComparisonOperator": "EQ", "AttributeValueList": [S("p")]},
            "sk": {"ComparisonOperator": "LT", "AttributeValueList": [S("d")]},
        },
        QueryFilter={"n": {"ComparisonOperator": "GT", "AttributeValueList": [N(1)]}},
        ConsistentRead=True,
    )
    assert sort_keys(reply) == ["c"]


def test_a_legacy_filter_on_both_keys_names_the_first_and_outranks_a_start_key(client, table):
    equal = {"ComparisonOperator": "EQ", "AttributeValueList": [S("p")]}
    text = "QueryFilter can only contain non-primary key attributes: Primary key attribute: pk"
    with refused(text):
        client.query(
            TableName=table,
            KeyConditions={"pk": equal},
            QueryFilter={"sk": equal, "pk": equal},
            ExclusiveStartKey={"other": S("x")},
        )


def test_three_legacy_conditions_have_their_own_wording(client, table):
    equal = {"ComparisonOperator": "EQ", "AttributeValueList": [S("p")]}
    with refused("Conditions can be of length 1 or 2 only"):
        client.query(TableName=table, KeyConditions=dict.fromkeys(["pk", "sk", "third"], equal))


LEGACY_SORT_CONDITIONS = {
    "NE": ([S("a")], "Attempted conditional constraint is not an indexable operation"),
    "BETWEEN": (
        [S("b"), S("a")],
        "The BETWEEN condition was provided a range "
        "where the lower bound is greater than the upper bound",
    ),
}


@pytest.mark.parametrize("operator", LEGACY_SORT_CONDITIONS)
def test_a_legacy_key_condition_is_checked_before_the_table_is_found(client, operator):
    values, text = LEGACY_SORT_CONDITIONS[operator]
    conditions = {
        "pk": {"ComparisonOperator": "EQ", "AttributeValueList": [S("p")]},
        "sk": {"ComparisonOperator": operator, "AttributeValueList": values},
    }
    with refused(INVALID + text):
        client.query(TableName="minidyn-conformance-absent", KeyConditions=conditions)


LEGACY_FILTERS = {
    "an unknown operator": ("eq", [S("a")], "Invalid comparison operator"),
    "the first value's type": (
        "BETWEEN",
        [{"L": []}, N(1)],
        "ComparisonOperator BETWEEN is not valid for L AttributeValue type",
    ),
    "a later value's type": (
        "BETWEEN",
        [N(1), {"L": []}],
        "AttributeValues inside AttributeValueList must be of same type",
    ),
}


@pytest.mark.parametrize(
    ("operator", "values", "text"), LEGACY_FILTERS.values(), ids=LEGACY_FILTERS
)
def test_a_legacy_filter_is_refused(client, table, operator, values, text):
    condition = {"ComparisonOperator": operator, "AttributeValueList": values}
    with refused(INVALID + text):
        client.scan(TableName=table, ScanFilter={"a": condition})
