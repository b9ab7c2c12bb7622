"""`unprocessed-items` and `repeated-get`."""

import pytest

from conformance.support import S
from tests.insight.support import line_above, message, row, rules

KEYS = [{"pk": S(f"USER#{n}"), "sk": S("META")} for n in range(8)]
BATCHES = {
    "UnprocessedItems": ("batch_write_item", [{"PutRequest": {"Item": key}} for key in KEYS]),
    "UnprocessedKeys": ("batch_get_item", {"Keys": KEYS}),
}


@pytest.fixture(params=BATCHES)
def send(request, db, client, table):
    """Sends a batch, of which the first three tries each leave some, and gives what is left."""
    method, entries = BATCHES[request.param]
    db.faults.unprocessed(method.title().replace("_", ""), times=3)
    return lambda left=None: getattr(client, method)(RequestItems=left or {"app": entries})[
        request.param
    ]


def test_entries_that_are_never_sent_again_are_found(db, send):
    assert send()

    assert "were never sent again" in message(db, "unprocessed-items")


def test_a_loop_until_nothing_is_left_is_sound(db, send):
    left = send()
    while left:
        left = send(left)

    assert rules(db) == []


def test_giving_up_after_a_retry_is_sound(db, send):
    assert send(send())

    assert rules(db) == []


def test_boto3s_batch_writer_and_single_writes_send_entries_again(db, client, make_table):
    db.faults.unprocessed("BatchWriteItem", times=2)
    make_table(row(f"USER#{n}") for n in range(30))
    db.faults.unprocessed("BatchWriteItem")
    left = client.batch_write_item(RequestItems={"app": BATCHES["UnprocessedItems"][1]})
    for key in KEYS:
        client.get_item(TableName="app", Key=key)
    assert rules(db) == ["unprocessed-items"]

    for entry in left["UnprocessedItems"]["app"]:
        client.put_item(TableName="app", **entry["PutRequest"])
    assert rules(db) == []


def test_a_rollback_forgets_unprocessed_entries(db, send):
    with db.snapshot():
        assert send()

    assert rules(db) == []


def test_many_gets_from_one_line_could_be_a_batch(db, make_table):
    table = make_table(row(f"USER#{n}") for n in range(25))
    for n in range(25):
        table.get_item(Key=row(f"USER#{n}"))
    line = line_above()

    assert message(db, "repeated-get") == (
        f"25 GetItems in a row read table app at {line}, each a round trip. "
        "One BatchGetItem takes 100 keys."
    )


def test_a_long_loop_is_not_counted_to_its_end(db, table):
    for n in range(250):
        table.get_item(Key=row(f"USER#{n}"))

    assert message(db, "repeated-get").startswith("At least 200 GetItems in a row")


def test_many_gets_from_one_partition_could_be_a_query(db, table):
    for n in range(20):
        table.get_item(Key=row("ORDER#1", f"LINE#{n:02}"))

    assert "one Query would do" in message(db, "repeated-get")


def test_each_line_of_a_loop_is_found(db, table):
    for n in range(20):
        table.get_item(Key=row(f"USER#{n}"))
        table.get_item(Key=row(f"PRODUCT#{n}"))

    assert rules(db) == ["repeated-get"] * 2


def poll(table, n):
    table.get_item(Key=row(f"JOB#{n % 3}"))


def read_then_write(table, n):
    table.get_item(Key=row(f"USER#{n}"))
    table.put_item(Item=row(f"USER#{n}"))


def follow_a_link(table, n):
    table.get_item(Key=row(f"NODE#{n}"))


@pytest.mark.parametrize("step", [poll, read_then_write, follow_a_link])
def test_loops_that_no_batch_could_replace_are_left_alone(db, make_table, step):
    table = make_table(row(f"NODE#{n}", next=n + 1) for n in range(30))
    for n in range(30):
        step(table, n)

    assert rules(db) == []


def test_gets_of_separate_tests_or_of_separate_lines_of_one_are_no_loop(db, table):
    def get(n):
        table.get_item(Key=row(f"USER#{n}"))

    for n in range(30):
        with db.snapshot():
            get(n)
            assert rules(db) == []
    for n in range(15):
        get(n)
    for n in range(15, 30):
        get(n)

    assert rules(db) == []
