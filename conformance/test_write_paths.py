"""A rule that holds for PutItem holds on every way to write an item."""

from uuid import uuid4

import pytest
from botocore.exceptions import ClientError

from conformance.support import N, S, index, raises_aws

pytestmark = pytest.mark.inferred

# So long that it outweighs what UpdateItem counts for its expression.
KEY = {"pk": S("a" * 101), "sk": S("b")}
LARGEST_ITEM = 409_600


def as_update(table, item):
    others = [name for name in item if name not in KEY]
    return {
        "TableName": table,
        "Key": {name: item[name] for name in KEY},
        "UpdateExpression": "SET " + ", ".join(f"{name} = :{name}" for name in others),
        "ExpressionAttributeValues": {f":{name}": item[name] for name in others},
    }


def as_insert(table, item):
    members = ", ".join(f"'{name}': ?" for name in item)
    return {
        "Statement": f'INSERT INTO "{table}" VALUE {{{members}}}',
        "Parameters": [*item.values()],
    }


def insert_in_batch(client, table, item):
    (response,) = client.batch_execute_statement(Statements=[as_insert(table, item)])["Responses"]
    if "Error" in response:
        raise ClientError(response, "BatchExecuteStatement")


WAYS = {
    "PutItem": lambda client, table, item: client.put_item(TableName=table, Item=item),
    "UpdateItem": lambda client, table, item: client.update_item(**as_update(table, item)),
    "BatchWriteItem": lambda client, table, item: client.batch_write_item(
        RequestItems={table: [{"PutRequest": {"Item": item}}]}
    ),
    "transaction Put": lambda client, table, item: client.transact_write_items(
        TransactItems=[{"Put": {"TableName": table, "Item": item}}]
    ),
    "transaction Update": lambda client, table, item: client.transact_write_items(
        TransactItems=[{"Update": as_update(table, item)}]
    ),
    "INSERT": lambda client, table, item: client.execute_statement(**as_insert(table, item)),
    "INSERT in a batch": insert_in_batch,
    "INSERT in a transaction": lambda client, table, item: client.execute_transaction(
        TransactStatements=[as_insert(table, item)]
    ),
}


@pytest.fixture(params=WAYS.values(), ids=WAYS)
def write(request, client, table):
    return lambda item: request.param(client, table, item)


@pytest.fixture
def table(make_table):
    return make_table(LocalSecondaryIndexes=[index("by_rank", "pk", "ranked")])


def everything(client, table, **members):
    return client.scan(TableName=table, ConsistentRead=True, **members)["Items"]


def of_size(size):
    # The key costs 106 bytes, `n` 1 + 3, and the name `fat` 3.
    return KEY | {"n": N("1.5"), "fat": S("é" + "x" * (size - 115))}


def test_the_largest_item_is_stored(client, table, write):
    write(of_size(LARGEST_ITEM))
    assert everything(client, table) == [of_size(LARGEST_ITEM)]


def test_indexes_follow(client, table, write):
    write(KEY | {"ranked": S("first"), "n": N("1.50")})
    expected = KEY | {"ranked": S("first"), "n": N("1.5")}
    assert everything(client, table, IndexName="by_rank") == [expected]


REFUSED = {
    "one byte too large": (of_size(LARGEST_ITEM + 1), "exceeded the maximum allowed size"),
    "empty key": (KEY | {"sk": S(""), "n": N(1)}, "cannot contain an empty string value"),
    "long key": (KEY | {"sk": S("x" * 1025), "n": N(1)}, "size limit of 1024 bytes"),
    "mistyped index key": (KEY | {"ranked": N(1)}, "Type mismatch for Index Key ranked"),
    "empty index key": (KEY | {"ranked": S("")}, "secondary index key"),
    "number out of range": (KEY | {"n": N("1e126")}, "Number overflow"),
    "empty set": (KEY | {"n": {"NS": []}}, "set  may not be empty"),
}


@pytest.mark.parametrize(("item", "complaint"), REFUSED.values(), ids=REFUSED)
def test_a_bad_item_is_refused_and_not_stored(client, table, write, item, complaint):
    with pytest.raises(ClientError) as caught:
        write(item)
    reply = caught.value.response
    (error,) = reply.get("CancellationReasons", [reply["Error"]])
    assert error["Code"].startswith("Validation")
    assert complaint in error["Message"]
    assert everything(client, table) == []


def as_increment(operation, table, amount):
    if operation == "execute_transaction":
        statement = f'UPDATE "{table}" SET n = n + {amount} WHERE pk = ? AND sk = ?'
        return {"TransactStatements": [{"Statement": statement, "Parameters": [*KEY.values()]}]}
    update = as_update(table, KEY | {"n": N(amount)}) | {"UpdateExpression": "SET n = n + :n"}
    return {"TransactItems": [{"Update": update}]}


@pytest.mark.parametrize("operation", ["transact_write_items", "execute_transaction"])
def test_a_cancelled_transaction_can_succeed_later_with_its_token_but_once(
    client, table, operation
):
    token = str(uuid4())

    def increment(amount):
        request = as_increment(operation, table, amount)
        getattr(client, operation)(**request, ClientRequestToken=token)

    with raises_aws("TransactionCanceledException"):
        increment(1)
    client.put_item(TableName=table, Item=KEY | {"n": N(0)})
    with raises_aws("IdempotentParameterMismatchException"):
        increment(2)
    increment(1)
    increment(1)
    assert everything(client, table) == [KEY | {"n": N(1)}]
