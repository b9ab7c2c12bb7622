"""TransactWriteItems and TransactGetItems."""

from uuid import uuid4

import pytest

from conformance.support import KEY_MISMATCH, N, S, index, raises_aws, refused

pytestmark = pytest.mark.measured

CANCELLED = "Transaction cancelled, please refer cancellation reasons for specific reasons"


def key(name):
    return {"pk": S("p"), "sk": S(name)}


def everything(client, table, **members):
    return client.scan(TableName=table, ConsistentRead=True, **members)["Items"]


def put(table, item):
    return {"Put": {"TableName": table, "Item": item}}


def increment(table, name):
    update = {"UpdateExpression": "SET n = n + :one", "ExpressionAttributeValues": {":one": N(1)}}
    return {"Update": {"TableName": table, "Key": key(name), **update}}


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
