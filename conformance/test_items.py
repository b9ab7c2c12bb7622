"""GetItem, PutItem, UpdateItem and DeleteItem."""

import pytest

from conformance.support import ENVELOPE, INVALID, KEY_MISMATCH, N, S, index, raises_aws, refused

KEY = {"pk": S("a"), "sk": S("b")}
EVERY_TYPE = {
    "text": S("é\0😀"),
    "number": N("-12345678901234567890123456789012345.678"),
    "binary": {"B": b"\0\xff"},
    "flag": {"BOOL": False},
    "nothing": {"NULL": True},
    "texts": {"SS": ["", "a"]},
    "numbers": {"NS": ["-1", "2", "10"]},
    "binaries": {"BS": [b"", b"\x01", b"\xff"]},
    "elements": {"L": [S(""), {"L": []}, {"B": b"x"}]},
    "members": {"M": {"B": S("not binary"), "empty": {"M": {}}}},
}


def stored(client, table):
    return client.get_item(TableName=table, Key=KEY, ConsistentRead=True).get("Item")


def update(client, table, expression, values=None, **members):
    if values:
        members["ExpressionAttributeValues"] = values
    return client.update_item(TableName=table, Key=KEY, UpdateExpression=expression, **members)


@pytest.mark.measured
def test_every_type_comes_back_as_it_went_in(client, table):
    client.put_item(TableName=table, Item=KEY | EVERY_TYPE)
    assert stored(client, table) == KEY | EVERY_TYPE


@pytest.mark.measured
def test_values_are_normalised(client, table):
    sent = {"a": N("0042.1200"), "b": N("1.5E2"), "c": N("-0"), "d": {"NS": ["10", "9.0"]}}
    client.put_item(TableName=table, Item=KEY | sent)
    expected = {"a": N("42.12"), "b": N(150), "c": N(0), "d": {"NS": ["9", "10"]}}
    assert stored(client, table) == KEY | expected


@pytest.mark.measured
@pytest.mark.parametrize(("number", "size"), [("1.5", 3), ("-42", 3), ("-1." + "1" * 37, 21)])
def test_a_number_counts_toward_the_item_limit_by_its_pairs_of_digits(client, table, number, size):
    # The key and the two other names cost 8 bytes.
    padding = "x" * (409_600 - 8 - size)
    client.put_item(TableName=table, Item=KEY | {"n": N(number), "p": S(padding)})
    with refused("Item size has exceeded the maximum allowed size"):
        client.put_item(TableName=table, Item=KEY | {"n": N(number), "p": S(padding + "x")})


@pytest.mark.measured
def test_number_keys_are_equal_by_value(client, make_table):
    table = make_table("pk", None, types={"pk": "N"})
    client.put_item(TableName=table, Item={"pk": N("1e3")})
    reply = client.get_item(TableName=table, Key={"pk": N("1000.0")}, ConsistentRead=True)
    assert reply["Item"] == {"pk": N(1000)}


@pytest.mark.documented
def test_a_table_arn_stands_for_its_name(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"]
    client.put_item(TableName=arn, Item=KEY)
    assert stored(client, arn) == stored(client, table) == KEY


BAD_KEYS = {
    "sort key missing": {"pk": S("a")},
    "sort key of the wrong type": {"pk": S("a"), "sk": N(1)},
    "an attribute too many": KEY | {"other": S("c")},
}


@pytest.mark.measured
@pytest.mark.parametrize("call", ["get_item", "delete_item", "update_item"])
@pytest.mark.parametrize("key", BAD_KEYS.values(), ids=BAD_KEYS)
def test_a_key_must_match_the_schema(client, table, call, key):
    with refused(KEY_MISMATCH):
        getattr(client, call)(TableName=table, Key=key)


@pytest.mark.measured
def test_a_put_says_what_is_wrong_with_its_key(client, table):
    with refused(f"{INVALID}Missing the key sk in the item"):
        client.put_item(TableName=table, Item={"pk": S("a")})
    with refused(f"{INVALID}Type mismatch for key pk expected: S actual: N"):
        client.put_item(TableName=table, Item=KEY | {"pk": N(1)})


BEFORE = {"n": N(1), "m": {"M": {"x": N(1), "y": N(2)}}, "l": {"L": [N(0), N(1), N(2)]}}
UPDATES = {
    "arithmetic is exact": ("SET n = n + :v", N("1e-37"), {"n": N("1." + "0" * 36 + "1")}),
    "operands see the old item": ("SET n = :v, o = n", N(5), {"n": N(5), "o": N(1)}),
    "past the end appends": ("SET l[9] = :v", N(9), {"l": {"L": [N(0), N(1), N(2), N(9)]}}),
    "indexes are the old ones": ("REMOVE l[0] SET l[2] = :v", N(9), {"l": {"L": [N(1), N(9)]}}),
    "ADD starts from nothing": ("ADD o :v", {"SS": ["a"]}, {"o": {"SS": ["a"]}}),
    "if_not_exists keeps": ("SET n = if_not_exists(n, :v)", N(7), {}),
}


@pytest.mark.measured
@pytest.mark.parametrize(("expression", "value", "changed"), UPDATES.values(), ids=UPDATES)
def test_updates(client, table, expression, value, changed):
    client.put_item(TableName=table, Item=KEY | BEFORE)
    update(client, table, expression, {":v": value})
    assert stored(client, table) == KEY | BEFORE | changed


FAILED_UPDATES = {
    "SET pk = :v": f"{INVALID}Cannot update attribute pk. This attribute is part of the key",
    "SET o = :v, p = absent": (
        "The provided expression refers to an attribute that does not exist in the item"
    ),
    "SET o = m + :v": "An operand in the update expression has an incorrect data type",
    "SET o = :v, p = m + absent": "An operand in the update expression has an incorrect data type",
    "SET o = :v, p = absent + m": (
        "The provided expression refers to an attribute that does not exist in the item"
    ),
    "SET absent.x = :v": (
        "The document path provided in the update expression is invalid for update"
    ),
    "SET n = n + :v": (
        "Number overflow. Attempting to store a number with magnitude larger than supported range"
    ),
    "SET name = :v": (
        f"{ENVELOPE}Invalid UpdateExpression: "
        "Attribute name is a reserved keyword; reserved keyword: name"
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("expression", "message"), FAILED_UPDATES.items(), ids=FAILED_UPDATES)
def test_a_failed_update_changes_nothing(client, table, expression, message):
    client.put_item(TableName=table, Item=KEY | BEFORE)
    with refused(message):
        update(client, table, expression, {":v": N("1e50")})
    assert stored(client, table) == KEY | BEFORE


@pytest.mark.measured
def test_an_update_creates_its_item_unless_it_only_removes(client, table):
    update(client, table, "REMOVE x.y")
    assert stored(client, table) is None
    client.update_item(TableName=table, Key=KEY)
    assert stored(client, table) == KEY


RETURNED = {
    "NONE": None,
    "ALL_OLD": KEY | BEFORE,
    "ALL_NEW": KEY | BEFORE | {"m": {"M": {"x": N(9), "y": N(2)}}},
    "UPDATED_OLD": {"m": {"M": {"x": N(1)}}},
    "UPDATED_NEW": {"m": {"M": {"x": N(9)}}},
}


@pytest.mark.measured
@pytest.mark.parametrize(("choice", "expected"), RETURNED.items(), ids=RETURNED)
def test_return_values(client, table, choice, expected):
    client.put_item(TableName=table, Item=KEY | BEFORE)
    reply = update(client, table, "SET m.x = :v", {":v": N(9)}, ReturnValues=choice)
    assert reply.get("Attributes") == expected


@pytest.mark.measured
def test_put_and_delete_return_only_the_old_item(client, table):
    assert "Attributes" not in client.put_item(TableName=table, Item=KEY, ReturnValues="ALL_OLD")
    with refused(f"{ENVELOPE}ReturnValues can only be ALL_OLD or NONE"):
        client.delete_item(TableName=table, Key=KEY, ReturnValues="ALL_NEW")
    assert client.delete_item(TableName=table, Key=KEY, ReturnValues="ALL_OLD")["Attributes"] == KEY
    assert stored(client, table) is None


@pytest.mark.measured
def test_a_failed_condition_can_return_the_stored_item(client, table):
    client.put_item(TableName=table, Item=KEY | EVERY_TYPE)
    with raises_aws("ConditionalCheckFailedException", "The conditional request failed") as caught:
        client.put_item(
            TableName=table,
            Item=KEY,
            ConditionExpression="attribute_not_exists(pk)",
            ReturnValuesOnConditionCheckFailure="ALL_OLD",
        )
    assert caught.value.response["Item"] == stored(client, table) == KEY | EVERY_TYPE


@pytest.mark.measured
def test_a_projection_keeps_structure_and_adds_no_keys(client, table):
    client.put_item(TableName=table, Item=KEY | BEFORE)

    def projected(paths):
        request = {"TableName": table, "Key": KEY, "ConsistentRead": True}
        return client.get_item(**request, ProjectionExpression=paths)["Item"]

    assert projected("l[2], l[0], m.y") == {"l": {"L": [N(0), N(2)]}, "m": {"M": {"y": N(2)}}}
    assert projected("m.absent") == {}


@pytest.mark.measured
def test_legacy_members(client, table):
    client.put_item(TableName=table, Item=KEY | BEFORE, Expected={"pk": {"Exists": False}})
    client.update_item(
        TableName=table,
        Key=KEY,
        Expected={"n": {"Value": N(2)}, "l": {"ComparisonOperator": "NOT_NULL"}},
        ConditionalOperator="OR",
        AttributeUpdates={"n": {"Action": "ADD", "Value": N(4)}, "m": {"Action": "DELETE"}},
    )
    reply = client.get_item(
        TableName=table, Key=KEY, AttributesToGet=["n", "m"], ConsistentRead=True
    )
    assert reply["Item"] == {"n": N(5)}


@pytest.mark.measured
def test_an_expected_value_may_be_one_level_too_deep_to_store(client, table):
    deep = S("leaf")
    for _ in range(32):
        deep = {"M": {"m": deep}}
    with raises_aws("ConditionalCheckFailedException"):
        client.update_item(TableName=table, Key=KEY, Expected={"m": {"Value": deep}})


@pytest.mark.measured
def test_collection_metrics_need_a_local_index(client, make_table):
    plain, indexed = make_table(), make_table(LocalSecondaryIndexes=[index("lsi", "pk", "other")])
    request = {"Item": KEY, "ReturnItemCollectionMetrics": "SIZE"}
    assert "ItemCollectionMetrics" not in client.put_item(TableName=plain, **request)
    assert client.put_item(TableName=indexed, **request)["ItemCollectionMetrics"] == {
        "ItemCollectionKey": {"pk": S("a")},
        "SizeEstimateRangeGB": [0.0, 1.0],
    }
