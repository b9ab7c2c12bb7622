"""TransactWriteItems and TransactGetItems."""

from uuid import uuid4

import pytest
from botocore.exceptions import ClientError

from conformance.support import INVALID, KEY_MISMATCH, N, S, index, raises_aws, refused

pytestmark = pytest.mark.measured

CANCELLED = "Transaction cancelled, please refer cancellation reasons for specific reasons"
TOKEN_MISMATCH = (
    "Specified idempotent token was used with different request parameters "
    "within the idempotency window"
)


def key(name):
    return {"pk": S("p"), "sk": S(name)}


def everything(client, table, **members):
    return client.scan(TableName=table, ConsistentRead=True, **members)["Items"]


def put(table, item):
    return {"Put": {"TableName": table, "Item": item}}


def increment(table, name):
    return update(table, name, "SET n = n + :one", one=N(1))


def update(table, name, expression, **values):
    members = {"TableName": table, "Key": key(name), "UpdateExpression": expression}
    if values:
        members["ExpressionAttributeValues"] = {f":{n}": value for n, value in values.items()}
    return {"Update": members}


def check(table, name, condition):
    members = {"ConditionExpression": condition, "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
    return {"ConditionCheck": {"TableName": table, "Key": key(name), **members}}


@pytest.fixture
def table(client, make_table):
    table = make_table(LocalSecondaryIndexes=[index("local", "pk", "r")])
    for name in "abc":
        client.put_item(TableName=table, Item=key(name) | {"n": N(0)})
    return table


def test_all_four_actions(client, table):
    client.transact_write_items(
        TransactItems=[
            increment(table, "a"),
            {"Delete": {"TableName": table, "Key": key("b")}},
            check(table, "c", "attribute_exists(n)"),
            put(table, key("d")),
        ]
    )
    assert everything(client, table) == [key("a") | {"n": N(1)}, key("c") | {"n": N(0)}, key("d")]


def test_a_cancellation_gives_every_reason_and_leaves_no_trace(client, table):
    before = everything(client, table)
    codes = "[None, ConditionalCheckFailed, ValidationError]"
    with raises_aws("TransactionCanceledException", f"{CANCELLED} {codes}") as caught:
        client.transact_write_items(
            TransactItems=[
                put(table, key("d") | {"r": S("indexed")}),
                check(table, "a", "attribute_not_exists(n)"),
                increment(table, "absent"),
            ]
        )
    untroubled, failed, _ = caught.value.response["CancellationReasons"]
    assert untroubled == {"Code": "None"}
    assert failed["Item"] == before[0]
    assert everything(client, table) == before
    assert everything(client, table, IndexName="local") == []


def test_a_mistyped_key_cancels_before_any_condition_runs(client, table):
    mistyped = {"Delete": {"TableName": table, "Key": {"pk": N(1), "sk": S("a")}}}
    with raises_aws("TransactionCanceledException") as caught:
        client.transact_write_items(
            TransactItems=[check(table, "a", "attribute_not_exists(n)"), mistyped]
        )
    assert caught.value.response["CancellationReasons"] == [
        {"Code": "None"},
        {"Code": "ValidationError", "Message": KEY_MISMATCH},
    ]


def outcome(client, *actions, **members):
    """The codes of a cancellation, the message of any other error, or None for success."""
    try:
        client.transact_write_items(TransactItems=list(actions), **members)
    except ClientError as error:
        reasons = error.response.get("CancellationReasons")
        return [r["Code"] for r in reasons] if reasons else error.response["Error"]["Message"]
    return None


def test_the_first_unfit_key_decides_and_outranks_a_repeated_item(client, table):
    mistyped, empty, twin = put(table, key("a") | {"r": N(1)}), put(table, key("")), key("b")
    assert outcome(client, mistyped, empty) == ["ValidationError", "None"]
    assert "cannot contain an empty string" in outcome(client, empty, mistyped)
    assert outcome(client, put(table, twin), put(table, twin), mistyped)[2] == "ValidationError"
    assert outcome(client, update(table, "", "REMOVE pk")) == ["ValidationError"]
    gets = [{"Get": {"TableName": table, "Key": each}} for each in (twin, twin, {"pk": N(1)})]
    with raises_aws("TransactionCanceledException", f"{CANCELLED} [None, None, ValidationError]"):
        client.transact_get_items(TransactItems=gets)


def test_an_update_that_empties_an_index_key_fails_the_call(client, table):
    client.put_item(TableName=table, Item=key("a") | {"blank": S("")})
    copied, sent = update(table, "a", "SET r = blank"), update(table, "a", "SET r = :r", r=S(""))
    for emptying in copied, sent:
        message = outcome(client, check(table, "b", "attribute_not_exists(n)"), emptying)
        assert "attempted to update a secondary index key" in message
        mistyped = update(table, "b", "SET r = :r", r=N(1))
        assert outcome(client, emptying, mistyped) == ["None", "ValidationError"]


MISTYPING = {
    "ADD r :v": (N(1), "N"),
    "DELETE r :v": ({"SS": ["a"]}, "SS"),
    "SET r = :v + :v": (N(1), "N"),
    "SET r = list_append(l, :v)": ({"L": [N(1)]}, "L"),
}


@pytest.mark.parametrize("expression", MISTYPING)
def test_an_operation_can_mistype_an_index_key_before_any_item_is_read(client, table, expression):
    value, kind = MISTYPING[expression]
    action = update(table, "absent", expression, v=value)
    text = f"{INVALID}Type mismatch for Index Key r Expected: S Actual: {kind} IndexName: local"
    with refused(text):
        client.update_item(**action["Update"], ConditionExpression="attribute_exists(pk)")
    failing = check(table, "a", "attribute_not_exists(n)")
    assert outcome(client, failing, action) == ["None", "ValidationError"]


def test_collection_metrics_are_empty_without_a_local_index(client, make_table):
    request = {"ReturnItemCollectionMetrics": "SIZE", "ClientRequestToken": str(uuid4())}
    actions = [put(make_table(), key("a"))]
    first, again = (client.transact_write_items(TransactItems=actions, **request) for _ in "12")
    assert first["ItemCollectionMetrics"] == {}
    assert "ItemCollectionMetrics" not in again


def test_one_action_per_item(client, table):
    message = "Transaction request cannot include multiple operations on one item"
    with refused(message):
        client.transact_write_items(TransactItems=[increment(table, "a"), put(table, key("a"))])
    with refused(message):
        client.transact_get_items(
            TransactItems=[{"Get": {"TableName": table, "Key": key("a")}}] * 2
        )


def test_the_payload_stops_at_four_megabytes(client, table):
    puts = [put(table, key(str(number)) | {"fat": S("x" * 400_000)}) for number in range(11)]
    with raises_aws("ValidationException") as caught:
        client.transact_write_items(TransactItems=puts)
    assert "size cannot exceed" in str(caught.value)
    with raises_aws("ResourceNotFoundException"):
        client.transact_write_items(TransactItems=[*puts, put(f"{table}-absent", key("a"))])


def test_a_token_makes_a_retry_harmless(client, table):
    request = {"ClientRequestToken": str(uuid4()), "ReturnConsumedCapacity": "TOTAL"}
    first, again = (
        client.transact_write_items(TransactItems=[increment(table, "a")], **request) for _ in "12"
    )
    assert everything(client, table)[0]["n"] == N(1)
    assert first["ConsumedCapacity"][0]["WriteCapacityUnits"] == 2
    assert again["ConsumedCapacity"][0]["ReadCapacityUnits"] == 2
    with raises_aws("IdempotentParameterMismatchException"):
        client.transact_write_items(TransactItems=[increment(table, "b")], **request)


def test_a_retry_must_ask_for_the_same_reply(client, table):
    action, token = increment(table, "a"), {"ClientRequestToken": str(uuid4())}
    assert outcome(client, action, **token) is None
    assert outcome(client, action, **token, ReturnConsumedCapacity="NONE") is None
    assert outcome(client, action, **token, ReturnConsumedCapacity="TOTAL") == TOKEN_MISMATCH
    assert outcome(client, action, **token, ReturnItemCollectionMetrics="SIZE") == TOKEN_MISMATCH


def test_a_cancelled_transaction_keeps_its_token_for_itself(client, table):
    action, token = increment(table, "late"), {"ClientRequestToken": str(uuid4())}
    assert outcome(client, action, **token) == ["ValidationError"]
    assert outcome(client, increment(table, "a"), **token) == TOKEN_MISMATCH
    assert outcome(client, action, **token) == ["ValidationError"]


def test_an_unfit_key_is_found_before_the_token_is_looked_at(client, table):
    mistyped, token = put(table, key("a") | {"r": N(1)}), {"ClientRequestToken": str(uuid4())}
    assert outcome(client, mistyped, **token) == ["ValidationError"]
    assert outcome(client, increment(table, "a"), **token) is None
    assert outcome(client, mistyped, **token) == ["ValidationError"]


def test_gets_answer_in_order(client, table):
    reply = client.transact_get_items(
        TransactItems=[
            {"Get": {"TableName": table, "Key": key(name), "ProjectionExpression": paths}}
            for name, paths in [("b", "sk"), ("absent", "sk"), ("a", "absent")]
        ],
        ReturnConsumedCapacity="TOTAL",
    )
    assert reply["Responses"] == [{"Item": {"sk": S("b")}}, {}, {}]
    assert reply["ConsumedCapacity"][0]["ReadCapacityUnits"] == 6


def test_placeholders_need_no_expression_but_must_be_used_beside_one(client, table):
    spare = {"TableName": table, "ExpressionAttributeNames": {"#n": "n"}}
    client.transact_write_items(
        TransactItems=[
            {"Put": spare | {"Item": key("a"), "ExpressionAttributeValues": {":n": N(1)}}},
            {"Delete": spare | {"Key": key("b")}},
        ]
    )
    get = spare | {"Key": key("a")}
    reply = client.transact_get_items(TransactItems=[{"Get": get}])
    assert reply["Responses"] == [{"Item": key("a")}]
    with refused("Value provided in ExpressionAttributeNames unused in expressions: keys: {#n}"):
        client.transact_get_items(TransactItems=[{"Get": get | {"ProjectionExpression": "pk"}}])
