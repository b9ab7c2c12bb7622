"""The section that a failed test's report gains."""

import json
import re
from contextlib import suppress

import pytest
from boto3.dynamodb.conditions import Attr, Key
from botocore.exceptions import ClientError
from pynamodb.attributes import UnicodeAttribute
from pynamodb.exceptions import TableError
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex
from pynamodb.models import Model

from conformance.support import S, definition, index, raises_aws
from minidyn.insight.calls import explanations
from tests.dynamodb.production import App
from tests.insight.support import KB, line_above, row


@pytest.fixture
def section(db):
    insight = db._assembly.insight
    since = insight.calls_made
    return lambda: insight.failure_section(since)


@pytest.fixture
def why(section):
    """The notes on the last call, after the line that says where it was made."""
    return lambda: [line.strip() for line in section().rpartition("     at ")[2].splitlines()[1:]]


def query_index(table, value):
    table.query(IndexName="gsi", KeyConditionExpression=Key("gpk").eq(value))


def test_a_test_that_made_no_call_has_no_section(section):
    assert section() == ""


def test_a_gsi_without_throughput_gets_a_fix_that_works_as_pasted(db, why):
    gsi, units = index("gsi", "gpk"), {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}
    request = definition(TableName="app", GlobalSecondaryIndexes=[gsi], ProvisionedThroughput=units)
    with raises_aws("ValidationException"):
        db.client().create_table(**request)
    fix = re.fullmatch("moto accepts this, but AWS does not: add (.*) to the GSI gsi", why()[-1])

    gsi |= json.loads(f"{{{fix[1]}}}")
    db.client().create_table(**request)
    with raises_aws("ResourceInUseException"):
        db.client().create_table(**request)
    assert "moto" not in why()[-1]


def test_so_does_a_gsi_of_pynamodbs(db, why):
    def create(**index_settings):
        class ByGroup(GlobalSecondaryIndex):
            Meta = type("Meta", (), {"projection": AllProjection(), **index_settings})
            group = UnicodeAttribute(hash_key=True)

        class User(Model):
            Meta = type("Meta", (), {"table_name": "users"})
            name = UnicodeAttribute(hash_key=True)
            by_group = ByGroup()

        with db.intercept():
            User.create_table(read_capacity_units=1, write_capacity_units=1)

    with pytest.raises(TableError):
        create()
    fix = re.search(r"in PynamoDB, add (\w+) = (\w+) = 1 to the index's Meta", why()[-1])

    create(**dict.fromkeys(fix.groups(), 1))
    assert db.items("users") == []


def test_a_table_with_no_throughput_of_its_own_is_not_blamed_on_its_gsi(db, why):
    request = definition(TableName="app", GlobalSecondaryIndexes=[index("gsi", "gpk")])
    with raises_aws("ValidationException"):
        db.client().create_table(**request | {"BillingMode": "PROVISIONED"})

    assert "moto" not in why()[-1]


def test_a_scan_of_several_partitions_says_once_that_their_order_is_not_defined(table, section):
    for sort_key in "12":
        table.put_item(Item=row("a", sort_key))
    table.scan()
    assert "order" not in section()

    table.put_item(Item=row("b"))
    table.scan()
    assert section().count("the order of partitions is not defined") == 1
    assert section().endswith("before comparing them")


def test_each_call_has_its_table_key_outcome_and_line(table, section):
    table.put_item(Item=row("a"))
    line = line_above()

    assert section().endswith(f'PutItem app pk="a", sk="META" -> ok\n     at {line}')


class TestConditions:
    @pytest.fixture
    def table(self, make_table):
        return make_table([row("a", state="open", version=2)])

    def test_the_false_clause_and_the_item_as_they_were(self, table, why):
        condition = Attr("state").eq("open") & Attr("version").eq(1)
        with raises_aws("ConditionalCheckFailedException", "The conditional request failed"):
            table.delete_item(Key=row("a"), ConditionExpression=condition)

        assert why()[1:] == [
            "false clause: version = 1",
            'stored item: state="open", version=2, pk="a", sk="META"',
        ]

    def test_a_later_write_does_not_change_the_story(self, table, section):
        with suppress(ClientError):
            table.delete_item(Key=row("a"), ConditionExpression=Attr("version").eq(1))
        table.put_item(Item=row("a", version=1))

        assert "stored item: version=2" in section()

    def test_no_item(self, table, why):
        with suppress(ClientError):
            table.delete_item(Key=row("b"), ConditionExpression=Attr("pk").exists())

        assert why()[-1] == "no item was stored under this key"

    def test_a_transaction_says_which_action(self, table, why):
        check = {
            "TableName": "app",
            "Key": row("a"),
            "ConditionExpression": "attribute_exists(lease)",
        }
        actions = [{"Put": {"TableName": "app", "Item": row("b")}}, {"ConditionCheck": check}]
        with suppress(ClientError):
            table.meta.client.transact_write_items(TransactItems=actions)

        assert why()[1:3] == ['for app pk="a", sk="META":', "false clause: attribute_exists(lease)"]

    @pytest.mark.parametrize(
        ("statement", "note"),
        [
            ("INSERT INTO app VALUE {'pk': 'a', 'sk': 'META'}", "this key already exists"),
            ("DELETE FROM app WHERE pk = 'a' AND sk = 'META' AND version = 1", "version = 1"),
        ],
    )
    def test_partiql(self, client, table, why, statement, note):
        with suppress(ClientError):
            client.execute_statement(Statement=statement)

        assert why()[1].endswith(note)


class TestMisses:
    @pytest.mark.parametrize(
        "asked",
        [
            row("user#123", "PROFILE"),
            row("123", "PROFILE"),
            row("USER#123 ", "PROFILE"),
            row("USER#123", "PROFIL"),
        ],
        ids=["case", "prefix forgotten", "stray space", "sort key"],
    )
    def test_the_nearest_key_comes_first(self, make_table, why, asked):
        make_table(row(f"USER#{n}", "PROFILE") for n in range(100, 300)).get_item(Key=asked)

        assert why()[0].startswith('nearest stored keys: (pk="USER#123", sk="PROFILE")')

    def test_an_empty_query_shows_what_its_partition_holds(self, make_table, why):
        table = make_table([row("a", "order#1"), row("b", "ORDER#1")])
        table.query(KeyConditionExpression=Key("pk").eq("a") & Key("sk").begins_with("ORDER#"))

        assert why()[0].startswith('nearest stored keys: (pk="a", sk="order#1")')

    @pytest.mark.parametrize(("stored", "asked"), [("04", ""), ("", "06")])
    def test_a_number_padded_otherwise_is_found_beyond_the_rows_searched(
        self, make_table, why, monkeypatch, stored, asked
    ):
        monkeypatch.setattr(explanations, "_ROWS_SEARCHED", 5)
        make_table(row("a", f"O#{n:{stored}}") for n in range(90)).get_item(
            Key=row("a", f"O#{57:{asked}}")
        )

        assert why()[0].startswith(f'nearest stored keys: (pk="a", sk="O#{57:{stored}}")')

    @pytest.mark.parametrize(
        ("test", "nearest"),
        [(Key("sk").gt(5000), 4900), (Key("sk").lt(50), 100), (Key("sk").eq(4999), 4900)],
    )
    def test_the_nearest_number_is_the_next_in_order(self, make_table, why, test, nearest):
        table = make_table((row("a", n) for n in range(100, 5000, 100)), types={"sk": "N"})
        table.query(KeyConditionExpression=Key("pk").eq("a") & test)

        assert why()[0].startswith(f'nearest stored keys: (pk="a", sk={nearest})')

    def test_a_table_that_has_changed_since_the_miss(self, make_table, section):
        table = make_table([row("A")])
        table.get_item(Key=row("a"))
        table.delete_item(Key=row("A"))
        table.put_item(Item=row("B"))

        assert '(pk="B", sk="META"); but table app has changed since this call' in section()

    def test_keys_of_other_types_are_shown(self, make_table, why):
        table = make_table([row(b"\0a", 10)], types={"pk": "B", "sk": "N"})
        table.get_item(Key=row(b"\0a", 1))

        assert why() == [r"nearest stored keys: (pk=b'\x00a', sk=10)"]

    def test_an_item_that_lacks_the_indexs_key(self, indexed, why):
        others = (row(f"other{n}") for n in range(5))
        query_index(indexed([*others, row("a", gpk="red", GSK="1")]), "red")

        assert why() == [
            "index gsi is empty",
            'the index leaves out 6 of 6 items: (pk="a", sk="META") lacks its key attribute gsk '
            "(it has GSK)",
        ]

    def test_a_filter_that_rejects_everything(self, make_table, why):
        make_table([row("a", age=7), row("b")]).scan(FilterExpression=Attr("age").eq("7"))

        assert why() == ['the filter rejected all of the 2 items read: age = "7"']

    def test_a_stale_read(self, db, indexed, why):
        table = indexed()
        with db.stale_reads():
            table.put_item(Item=row("a", gpk="red", gsk="1"))
            query_index(table, "red")

        assert why() == ["a match was stored, but this eventually consistent read was stale"]

    def test_a_read_that_came_too_early(self, table, section):
        table.get_item(Key=row("a"))
        table.put_item(Item=row("a"))

        assert "a match is stored now, but was written after this call" in section()

    def test_a_batch_says_which_key(self, make_table, why):
        table = make_table([row("a")])
        table.meta.client.batch_get_item(RequestItems={"app": {"Keys": [row("a"), row("A")]}})

        assert why() == ['for pk="A", sk="META":', 'nearest stored keys: (pk="a", sk="META")']

    def test_nothing_is_searched_until_the_section_is_asked_for(self, table, monkeypatch, why):
        searches = []
        monkeypatch.setattr(explanations.Explainer, "_nearest", lambda *_: searches.append(1) or "")
        table.get_item(Key=row("a"))
        assert searches == []

        why()
        assert searches == [1]


class TestMissingTables:
    def test_the_tables_here_and_elsewhere(self, db, make_table, why):
        for name in ("alpha", "orders-dev"):
            make_table(name=name)
        elsewhere = db.client(region_name="eu-west-1")
        elsewhere.create_table(TableName="orders", **definition())
        with raises_aws("ResourceNotFoundException", "Requested resource not found"):
            db.client().scan(TableName="orders")

        assert why()[1:] == [
            "no table orders in us-east-1",
            "tables in us-east-1: orders-dev, alpha",
            "tables in eu-west-1: orders",
        ]

    def test_a_table_that_was_not_ready(self):
        app = App({"transition_seconds": 5})
        with suppress(ClientError):
            app.put()

        assert "table app was still CREATING" in app.db._assembly.insight.failure_section(0)


class TestBounds:
    def test_only_the_last_calls_are_shown_and_an_earlier_error(self, client, table, section):
        with suppress(ClientError):
            client.get_item(TableName="app", Key={"pk": S("half")})
        for _ in range(50):
            table.scan()

        assert section().startswith("Showing 11 of 51 calls.\n1. GetItem")

    def test_huge_and_unprintable_values_stay_short_lines(self, make_table, section):
        key = row("\x1b[2J\n" + "k" * 2000, "s" * 1000)
        table = make_table([key | {f"field{n}": "x" * KB for n in range(300)}])
        for _ in range(20):
            with suppress(ClientError):
                table.delete_item(Key=key, ConditionExpression=Attr("field1").eq("y" * 9 * KB))

        assert len(section()) < explanations.SECTION_LENGTH + 100
        assert all(len(line) < 450 and line.isprintable() for line in section().split("\n"))
