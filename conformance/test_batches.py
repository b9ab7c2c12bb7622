"""BatchGetItem and BatchWriteItem."""

import pytest

from conformance.support import ENVELOPE, KEY_MISMATCH, N, S, raises_aws, refused

DUPLICATES = "Provided list of item keys contains duplicates"


def key(name):
    return {"pk": S("p"), "sk": S(str(name))}


def put(item):
    return {"PutRequest": {"Item": item}}


@pytest.mark.measured
def test_writes_and_reads_across_tables(client, make_table):
    first, second = make_table(), make_table()
    client.put_item(TableName=second, Item=key("gone"))
    reply = client.batch_write_item(
        RequestItems={
            first: [put(key("a") | {"n": N(1)})],
            second: [{"DeleteRequest": {"Key": key("gone")}}],
        }
    )
    assert reply["UnprocessedItems"] == {}
    asked = {"Keys": [key("a"), key("gone")], "ProjectionExpression": "n", "ConsistentRead": True}
    reply = client.batch_get_item(RequestItems={first: asked, second: asked})
    assert reply["Responses"] == {first: [{"n": N(1)}], second: []}
    assert reply["UnprocessedKeys"] == {}


BAD_ENTRIES = {
    KEY_MISMATCH: put({"pk": S("p")}),
    DUPLICATES: {"DeleteRequest": {"Key": key("a")}},
}


@pytest.mark.measured
@pytest.mark.parametrize(("message", "entry"), BAD_ENTRIES.items())
def test_one_bad_entry_refuses_the_batch(client, table, message, entry):
    with refused(message):
        client.batch_write_item(RequestItems={table: [put(key("a")), entry]})
    assert client.scan(TableName=table, ConsistentRead=True)["Count"] == 0


@pytest.mark.measured
def test_limits_hold_for_one_table_and_across_tables(client, make_table):
    first, second = make_table(), make_table()
    keys = [key(number) for number in range(101)]
    with refused(
        f"{ENVELOPE}Value at 'RequestItems.{first}.member.Keys' failed to satisfy constraint: "
        "Member must have length less than or equal to 100"
    ):
        client.batch_get_item(RequestItems={first: {"Keys": keys}})
    with refused("Too many items requested for the BatchGetItem call"):
        client.batch_get_item(RequestItems={first: {"Keys": keys[1:]}, second: {"Keys": keys[:1]}})
    with refused(DUPLICATES):
        client.batch_get_item(RequestItems={first: {"Keys": keys[:1] * 2}})


@pytest.mark.documented
def test_keys_past_sixteen_megabytes_come_back_ready_to_resend(client, table):
    keys = [key(number) for number in range(45)]
    for each in keys:
        client.put_item(TableName=table, Item=each | {"fat": S("x" * 400_000)})
    pending = {table: {"Keys": keys, "ProjectionExpression": "pk, sk", "ConsistentRead": True}}
    pages = []
    while pending:
        reply = client.batch_get_item(RequestItems=pending)
        pages.append(reply["Responses"][table])
        pending = reply["UnprocessedKeys"]
    assert len(pages) > 1
    assert sorted((item for page in pages for item in page), key=keys.index) == keys


@pytest.mark.inferred
def test_the_limit_on_writes_holds_across_tables(client, make_table):
    puts = [put(key(number)) for number in range(13)]
    with refused("Too many items requested for the BatchWriteItem call"):
        client.batch_write_item(RequestItems={make_table(): puts, make_table(): puts})


@pytest.mark.measured
def test_collection_metrics_are_empty_without_a_local_index(client, table):
    request = {"RequestItems": {table: [put(key("a"))]}}
    assert "ItemCollectionMetrics" not in client.batch_write_item(**request)
    reply = client.batch_write_item(**request, ReturnItemCollectionMetrics="SIZE")
    assert reply["ItemCollectionMetrics"] == {}


@pytest.mark.measured
def test_a_bad_table_name_is_echoed_with_its_writes(client):
    with raises_aws("ValidationException") as caught:
        client.batch_write_item(RequestItems={"bad!": [put(key("a"))]})
    assert f"{ENVELOPE}Value '{{bad!=[WriteRequest(" in str(caught.value)


@pytest.mark.inferred
def test_a_batch_and_a_transaction_report_capacity_by_the_arn_sent(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"]
    total = {"ReturnConsumedCapacity": "TOTAL"}
    get = {"Get": {"TableName": arn, "Key": key("a")}}
    replies = [
        client.batch_write_item(RequestItems={arn: [put(key("a"))]}, **total),
        client.transact_get_items(TransactItems=[get], **total),
    ]
    assert [reply["ConsumedCapacity"][0]["TableName"] for reply in replies] == [arn, arn]


@pytest.mark.measured
def test_a_table_asked_for_by_name_and_by_arn_answers_once(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"]
    client.put_item(TableName=table, Item=key("a"))
    asked = {"Keys": [key("a")], "ConsistentRead": True}
    reply = client.batch_get_item(RequestItems={arn: asked, table: asked})
    assert list(reply["Responses"].values()) == [[key("a")]]


SEVERAL_ACCOUNTS = "Invalid request! All tables in the request must be from a single account."


def with_a_namesake_elsewhere(client, table):
    arn = client.describe_table(TableName=table)["Table"]["TableArn"]
    return table, arn.replace(arn.split(":")[4], "9" * 12)


@pytest.mark.measured
def test_a_read_of_tables_in_several_accounts_is_refused(client, table):
    names = with_a_namesake_elsewhere(client, table)
    with refused(SEVERAL_ACCOUNTS):
        client.batch_get_item(RequestItems={name: {"Keys": [key("a")]} for name in names})
    gets = [{"Get": {"TableName": name, "Key": key("a")}} for name in reversed(names)]
    with refused(SEVERAL_ACCOUNTS):
        client.transact_get_items(TransactItems=gets)


@pytest.mark.inferred
def test_a_write_to_tables_in_several_accounts_is_refused(client, table):
    names = with_a_namesake_elsewhere(client, table)
    with refused(SEVERAL_ACCOUNTS):
        client.batch_write_item(RequestItems={name: [put(key("a"))] for name in names})
    puts = [{"Put": {"TableName": name, "Item": key("a")}} for name in names]
    with refused(SEVERAL_ACCOUNTS):
        client.transact_write_items(TransactItems=puts)
