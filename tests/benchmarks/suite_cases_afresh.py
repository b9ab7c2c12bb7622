"""Tests as open-source suites write them: each has its own mock, session, client and table."""

import os

import boto3
import pytest
from boto3.dynamodb.conditions import Attr, Key

from conformance.support import definition
from tests.benchmarks.suite_moto import route_to_moto


@pytest.fixture
def session():
    if os.environ["SUITE_WAY"] == "moto":
        from moto import mock_aws

        with mock_aws():
            session = boto3.Session()
            route_to_moto(session)
            yield session
    else:
        import minidyn

        with minidyn.mock():
            yield boto3.Session()


@pytest.fixture
def table(session):
    client = session.client("dynamodb")
    client.create_table(TableName="app", **definition("pk", "sk"))
    client.get_waiter("table_exists").wait(TableName="app")
    return session.resource("dynamodb").Table("app")


@pytest.mark.parametrize("case", range(int(os.environ["SUITE_TESTS"])))
def test_an_item_is_saved_changed_and_found(table, case):
    key = {"pk": f"USER#{case}", "sk": "PROFILE"}
    table.put_item(Item=key | {"visits": 1}, ConditionExpression=Attr("pk").not_exists())
    table.update_item(
        Key=key, UpdateExpression="ADD visits :one", ExpressionAttributeValues={":one": 1}
    )

    assert table.get_item(Key=key)["Item"]["visits"] == 2
    assert table.query(KeyConditionExpression=Key("pk").eq(key["pk"]))["Count"] == 1
