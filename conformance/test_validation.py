"""What AWS says of a request before it looks for the table, and how each operation words it."""

import pytest

from conformance.support import ENVELOPE, INVALID, N, S, raises_aws, refused

ABSENT = "minidyn-conformance-absent"
KEY = {"pk": S("a")}
MUST = "failed to satisfy constraint: Member must"
NOT_A_NUMBER = "The parameter cannot be converted to a numeric value"
NO_TYPE = "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes"
UNDEFINED_VALUE = (
    "An expression attribute value used in expression is not defined; attribute value: "
)
TOO_DEEP = (
    "Nesting Levels have exceeded supported limits: "
    "Attributes in the item have nested levels beyond supported limit"
)


def nested(wrappers):
    return {"M": {"n": nested(wrappers - 1)}} if wrappers else S("leaf")


# Each value, with the words of the newer validator and then of the older one if they differ.
BAD_VALUES = {
    "not a number": (N("1_0"), f"{NOT_A_NUMBER}: 1_0", None),
    "empty number": (N(""), f"{NOT_A_NUMBER}: ", NOT_A_NUMBER),
    "39 digits": (
        N("1" * 39),
        "Attempting to store more than 38 significant digits in a Number",
        None,
    ),
    "false null": (
        {"NULL": False},
        f"{INVALID}Null attribute value types must have the value of true",
        None,
    ),
    "empty set": ({"SS": []}, f"{INVALID}An string set  may not be empty", None),
    "repeated string": (
        {"SS": ["b", "a", "b"]},
        f'{INVALID}Input collection ["a", "b", "b"] contains duplicates.',
        f"{INVALID}Input collection [b, a, b] contains duplicates.",
    ),
    "repeated number": (
        {"NS": ["1", "1.0"]},
        f"{INVALID}Input collection contains duplicates.",
        "Input collection contains duplicates",
    ),
    "too deep": (nested(40), TOO_DEEP, None),
}


@pytest.mark.inferred
@pytest.mark.parametrize(("value", "new", "old"), BAD_VALUES.values(), ids=BAD_VALUES)
def test_each_operation_words_a_bad_value_its_own_way(client, value, new, old):
    with refused(ENVELOPE + new):
        client.put_item(TableName=ABSENT, Item=KEY | {"v": value})
    with refused(new):
        client.get_item(TableName=ABSENT, Key={"pk": value})
    with refused(old or new):
        client.batch_write_item(RequestItems={ABSENT: [{"PutRequest": {"Item": {"v": value}}}]})
    with refused(new):
        client.scan(TableName=ABSENT, ExclusiveStartKey={"pk": value})
    with refused(new):
        client.scan(
            TableName=ABSENT, FilterExpression="a = :v", ExpressionAttributeValues={":v": value}
        )


REQUESTS = {
    "short name": (
        "get_item",
        {"TableName": "é!", "Key": KEY, "ReturnConsumedCapacity": "BOGUS"},
        f"{ENVELOPE}Value 'é!' at 'tableName' {MUST} have length greater than or equal to 3",
    ),
    "an update lists both faults of a name": (
        "update_item",
        {"TableName": "é!", "Key": KEY},
        f"2 validation errors detected: Value 'é!' at 'tableName' {MUST} satisfy regular "
        f"expression pattern: [a-zA-Z0-9_.-]+; Value 'é!' at 'tableName' {MUST} have length "
        "greater than or equal to 3",
    ),
    "an update without a key joins everything": (
        "update_item",
        {"TableName": ""},
        f"2 validation errors detected: Value '' at 'tableName' {MUST} have length greater than "
        f"or equal to 1; Value null at 'key' {MUST} not be null",
    ),
    "a path counts from one": (
        "transact_get_items",
        {"TransactItems": [{"Get": {"TableName": "bad!", "Key": KEY}}]},
        f"{ENVELOPE}Value 'bad!' at 'transactItems.1.member.get.tableName' {MUST} satisfy "
        "regular expression pattern: [a-zA-Z0-9_.-]+",
    ),
    "a limit of zero": (
        "query",
        {"TableName": ABSENT, "Limit": 0},
        f"{ENVELOPE}Value at 'Limit' {MUST} have value greater than or equal to 1",
    ),
    "a scan's constraints": (
        "scan",
        {"TableName": ABSENT, "TotalSegments": 0, "Limit": 0, "AttributesToGet": []},
        f"3 validation errors detected: Value at 'AttributesToGet' {MUST} have length greater "
        f"than or equal to 1; Value at 'Limit' {MUST} have value greater than or equal to 1; "
        f"Value at 'TotalSegments' {MUST} have value greater than or equal to 1",
    ),
    "a scan's Select before its segment": (
        "scan",
        {"TableName": ABSENT, "Select": "COUNT", "AttributesToGet": ["a"], "Segment": 0},
        "Cannot specify the AttributesToGet when choosing to get only the Count",
    ),
    "the depth of a transaction's item before its condition": (
        "transact_write_items",
        {
            "TransactItems": [
                {
                    "Put": {
                        "TableName": ABSENT,
                        "Item": KEY | {"deep": nested(33)},
                        "ConditionExpression": "a = :first",
                    }
                }
            ]
        },
        TOO_DEEP,
    ),
    "a transaction's condition before the size of its item": (
        "transact_write_items",
        {
            "TransactItems": [
                {
                    "Put": {
                        "TableName": ABSENT,
                        "Item": KEY | {"fat": S("x" * 410_000)},
                        "ConditionExpression": "a = :first",
                    }
                }
            ]
        },
        f"Invalid ConditionExpression: {UNDEFINED_VALUE}:first",
    ),
    "a segment past the total": (
        "scan",
        {"TableName": ABSENT, "Segment": 5, "TotalSegments": 5},
        "The Segment parameter is zero-based and must be less than parameter TotalSegments",
    ),
    "an empty table name": (
        "put_item",
        {"TableName": "", "Item": KEY},
        f"{ENVELOPE}Value at 'TableName' {MUST} have length greater than or equal to 1",
    ),
    "an update stops at its ReturnValues": (
        "update_item",
        {"TableName": ABSENT, "Key": KEY, "ReturnValues": "X", "ReturnConsumedCapacity": "X"},
        f"{ENVELOPE}Failed to satisfy constraint: Member must satisfy enum value set: "
        "[ALL_OLD, UPDATED_OLD, ALL_NEW, UPDATED_NEW, NONE]",
    ),
    "a start key of no type": (
        "scan",
        {"TableName": ABSENT, "ExclusiveStartKey": {"pk": {}}},
        f"The provided starting key is invalid: {NO_TYPE}",
    ),
    "a placeholder of no type": (
        "scan",
        {
            "TableName": ABSENT,
            "FilterExpression": "a = :v",
            "ExpressionAttributeValues": {":v": {}},
        },
        f"ExpressionAttributeValues contains invalid value: {NO_TYPE} for key :v",
    ),
    "a null in a set": (
        "put_item",
        {"TableName": ABSENT, "Item": KEY | {"s": {"SS": ["a", None]}}},
        f"{INVALID}An string set may not have a null string as a member",
    ),
    "a conditional operator with nothing to join": (
        "scan",
        {"TableName": ABSENT, "ConditionalOperator": "OR"},
        "ConditionalOperator cannot be used without Filter or Expected",
    ),
    "an unknown conditional operator": (
        "query",
        {"TableName": ABSENT, "ConditionalOperator": "XOR", "Select": "BOGUS"},
        f"Value 'XOR' at 'conditionalOperator' {MUST} satisfy enum value set: [AND, OR]",
    ),
    "an unknown conditional operator in a write": (
        "delete_item",
        {"TableName": ABSENT, "Key": KEY, "ConditionalOperator": "or"},
        f"{ENVELOPE}Value 'or' at 'conditionalOperator' {MUST} satisfy enum value set: [AND, OR]",
    ),
    "a limit hides a page's enums": (
        "query",
        {"TableName": ABSENT, "Limit": 0, "Select": "X", "ReturnConsumedCapacity": "X"},
        f"{ENVELOPE}Value at 'Limit' {MUST} have value greater than or equal to 1",
    ),
    "ReturnConsumedCapacity hides Select": (
        "scan",
        {"TableName": ABSENT, "Select": "X", "ReturnConsumedCapacity": "X"},
        f"{ENVELOPE}Value 'X' at 'returnConsumedCapacity' {MUST} satisfy enum value set: "
        "[INDEXES, TOTAL, NONE]",
    ),
    "an expression before Select": (
        "query",
        {"TableName": ABSENT, "Select": "X", "KeyConditionExpression": "pk = :k"},
        "Invalid KeyConditionExpression: An expression attribute value used in expression is not "
        "defined; attribute value: :k",
    ),
    "an unknown Select": (
        "scan",
        {"TableName": ABSENT, "Select": "X"},
        f"{ENVELOPE}Value 'X' at 'select' {MUST} satisfy enum value set: "
        "[SPECIFIC_ATTRIBUTES, COUNT, ALL_ATTRIBUTES, ALL_PROJECTED_ATTRIBUTES]",
    ),
    "projected attributes without an index": (
        "scan",
        {"TableName": ABSENT, "Select": "ALL_PROJECTED_ATTRIBUTES"},
        f"{ENVELOPE}ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName",
    ),
    "a null among the attributes to get": (
        "scan",
        {"TableName": ABSENT, "AttributesToGet": [None]},
        "Empty attribute name",
    ),
    "a bad value before its want of an expression": (
        "update_item",
        {"TableName": ABSENT, "Key": KEY, "ExpressionAttributeValues": {":v": N("x")}},
        f"{ENVELOPE}{NOT_A_NUMBER}: x",
    ),
    "a query's values without an expression": (
        "query",
        {
            "TableName": ABSENT,
            "KeyConditions": {"pk": {"ComparisonOperator": "EQ", "AttributeValueList": [S("a")]}},
            "ExpressionAttributeValues": {":v": S("a")},
        },
        "ExpressionAttributeValues can only be specified when using expressions",
    ),
    "a placeholder's bytes before its syntax": (
        "put_item",
        {
            "TableName": ABSENT,
            "Item": KEY,
            "ConditionExpression": "a = b",
            "ExpressionAttributeNames": {"#" + "é" * 128: "a"},
        },
        f"{ENVELOPE}ExpressionAttributeNames contains invalid key: The expression attribute map "
        "contains a key that is too long; size of key: 257",
    ),
    "a batch write's enum hides its table name": (
        "batch_write_item",
        {
            "RequestItems": {"bad!": [{"PutRequest": {"Item": KEY}}]},
            "ReturnConsumedCapacity": "BOGUS",
        },
        f"{ENVELOPE}Value 'BOGUS' at 'returnConsumedCapacity' {MUST} satisfy enum value set: "
        "[INDEXES, TOTAL, NONE]",
    ),
    "two types": (
        "put_item",
        {"TableName": ABSENT, "Item": {"pk": {"S": "a", "N": "1"}}},
        "Supplied AttributeValue has more than one datatypes set, "
        "must contain exactly one of the supported datatypes",
    ),
    "both styles": (
        "get_item",
        {"TableName": ABSENT, "Key": KEY, "AttributesToGet": ["a"], "ProjectionExpression": "a"},
        "Can not use both expression and non-expression parameters in the same request: "
        "Non-expression parameters: {AttributesToGet} "
        "Expression parameters: {ProjectionExpression}",
    ),
    "values without an expression": (
        "put_item",
        {"TableName": ABSENT, "Item": KEY, "ExpressionAttributeValues": {":v": S("a")}},
        f"{ENVELOPE}ExpressionAttributeValues can only be specified when using expressions",
    ),
    "an unused name": (
        "scan",
        {"TableName": ABSENT, "ProjectionExpression": "a", "ExpressionAttributeNames": {"#b": "b"}},
        "Value provided in ExpressionAttributeNames unused in expressions: keys: {#b}",
    ),
    "a syntax error": (
        "delete_item",
        {"TableName": ABSENT, "Key": KEY, "ConditionExpression": "a = = b"},
        f'{ENVELOPE}Invalid ConditionExpression: Syntax error; token: "=", near: "= = b"',
    ),
    "a segment without a total": (
        "scan",
        {"TableName": ABSENT, "Segment": 0},
        "The TotalSegments parameter is required but was not present in the request "
        "when Segment parameter is present",
    ),
    "depth before a nested name": (
        "transact_write_items",
        {
            "TransactItems": [
                {"Put": {"TableName": ABSENT, "Item": {"m": {"M": {"": S("a")}}, "d": nested(40)}}}
            ]
        },
        TOO_DEEP,
    ),
    "a transaction names a deep placeholder": (
        "transact_write_items",
        {
            "TransactItems": [
                {
                    "Update": {
                        "TableName": ABSENT,
                        "Key": KEY,
                        "UpdateExpression": "SET d = :v",
                        "ExpressionAttributeValues": {":v": nested(33)},
                    }
                }
            ]
        },
        f"ExpressionAttributeValues contains invalid value: {TOO_DEEP} for key :v",
    ),
    "an expression before a deep key": (
        "transact_write_items",
        {
            "TransactItems": [
                {
                    "Delete": {
                        "TableName": ABSENT,
                        "Key": {"pk": nested(40)},
                        "ConditionExpression": "",
                    }
                }
            ]
        },
        "Invalid ConditionExpression: The expression can not be empty;",
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("call", "members", "message"), REQUESTS.values(), ids=REQUESTS)
def test_a_bad_request_is_refused_before_its_table_is_missed(client, call, members, message):
    with refused(message):
        getattr(client, call)(**members)


@pytest.mark.measured
def test_a_good_request_misses_its_table(client):
    with raises_aws("ResourceNotFoundException", "Requested resource not found"):
        client.put_item(TableName=ABSENT, Item=KEY | {"deepest": nested(31)})


@pytest.mark.measured
def test_no_more_than_ten_violations_are_listed(client):
    with raises_aws("ValidationException") as caught:
        client.batch_execute_statement(Statements=[{"Statement": "", "Parameters": []}] * 25)
    message = caught.value.response["Error"]["Message"]
    assert message.startswith("10 validation errors detected: ")
    assert message.count(MUST) == 10


@pytest.mark.measured
def test_the_arn_of_another_service_is_echoed_whole(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"].replace("dynamodb", "s3", 1)
    with refused(
        f"{ENVELOPE}Value '{arn}' at 'tableName' failed to satisfy constraint: Invalid vendor code"
    ):
        client.get_item(TableName=arn, Key=KEY)
