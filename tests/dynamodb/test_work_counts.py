"""Speed, guarded by counting work: a slow machine cannot upset a count.

Calls alone would miss a loop that makes none, and all that C does, such as sorting a table. So
lines, comparisons of positions and the peak of memory are counted too.
"""

import sys
import tracemalloc
from base64 import b64encode
from functools import partial
from typing import NamedTuple

import orjson
import pytest

from conformance.support import N, S, definition, index
from minidyn.dynamodb.engine.database import Caller, Options
from minidyn.dynamodb.storage.keys import KeySchema
from minidyn.dynamodb.storage.rows import Rows
from minidyn.emulator.assembly import Assembly

CALLER = Caller("us-east-1")


def item(number, version=0):
    keys = {"pk": S(f"USER#{number // 100}"), "sk": S(f"ORDER#{number:06}")}
    return keys | {"g": S(f"G#{number % 7}"), "n": N(version), "note": S("x" * 200)}


def key(number):
    return {name: item(number)[name] for name in ("pk", "sk")}


class Position(bytes):
    """Counts its comparisons, even those that C makes."""

    comparisons = 0
    __hash__ = bytes.__hash__

    def __lt__(self, other):
        Position.comparisons += 1
        return bytes.__lt__(self, other)

    def __gt__(self, other):
        Position.comparisons += 1
        return bytes.__gt__(self, other)


class Work(NamedTuple):
    lines: int
    comparisons: int
    peak_bytes: int


def filled(count):
    parts = Assembly(Options(), CALLER.region)
    request = definition(TableName="orders", GlobalSecondaryIndexes=[index("gsi", "g", "sk")])
    parts.service.call("CreateTable", request, parts.caller())
    place = KeySchema.place
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KeySchema, "place", lambda *key: Position(place(*key)))
        for number in range(count):
            put = {"TableName": "orders", "Item": item(number)}
            parts.service.call("PutItem", put, parts.caller())
    return parts


@pytest.fixture(scope="module")
def small():
    return filled(200)


@pytest.fixture(scope="module")
def large():
    return filled(5000)


def python_calls(work):
    events = []
    sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_filename)))
    try:
        work()
    finally:
        sys.setprofile(None)
    return sum(event == "call" and file != __file__ for event, file in events)


def all_work(work):
    lines = 0

    def trace(*_):
        nonlocal lines
        lines += 1
        return trace

    Position.comparisons, tracer = 0, sys.gettrace()
    tracemalloc.start()
    sys.settrace(trace)
    try:
        work()
        return Work(lines, Position.comparisons, tracemalloc.get_traced_memory()[1])
    finally:
        sys.settrace(tracer)
        tracemalloc.stop()


def cost(parts, operation, request, count=python_calls):
    """What a request takes once caches are warm. It is undone afterwards."""
    journal, body = parts.database.journal, orjson.dumps(request)

    def work():
        assert parts.service.handle(f"DynamoDB_20120810.{operation}", body, CALLER).status == 200

    mark = journal.mark()
    work()
    journal.restore(mark)
    counted = count(work)
    journal.restore(mark)
    journal.release(mark)
    return counted


def query(limit):
    condition = {"KeyConditionExpression": "pk = :p"}
    values = {"ExpressionAttributeValues": {":p": S("USER#1")}}
    return {"TableName": "orders", "Limit": limit, **condition, **values}


PUT = {"TableName": "orders", "Item": item(5, version=1)}
UPDATE = {
    "TableName": "orders",
    "Key": key(6),
    "UpdateExpression": "SET n = n + :one",
    "ExpressionAttributeValues": {":one": N(1)},
}
SELECT = "SELECT * FROM orders WHERE pk = 'USER#1' AND sk > 'ORDER#000190'"

# Each request, and a ceiling about a third above what it takes.
REQUESTS = {
    "GetItem": ({"TableName": "orders", "Key": key(5)}, 90),
    "PutItem": (PUT, 200),
    "UpdateItem": (UPDATE, 260),
    "Query": (query(10), 155),
    "Scan": ({"TableName": "orders", "Limit": 10}, 110),
    "TransactWriteItems": ({"TransactItems": [{"Put": PUT}, {"Update": UPDATE}]}, 445),
    "ExecuteStatement": ({"Statement": SELECT}, 290),
}


@pytest.mark.parametrize("operation", REQUESTS)
def test_work_is_bounded_and_does_not_grow_with_the_table(small, large, operation):
    request, ceiling = REQUESTS[operation]
    calls = cost(small, operation, request)
    assert calls <= ceiling
    assert cost(large, operation, request) <= calls * 1.1


def grown(small, large, operation):
    """The kinds of work that a table 25 times as large makes greater, beyond a deeper search."""
    before, after = (
        cost(each, operation, REQUESTS[operation][0], all_work) for each in (small, large)
    )
    return {kind for kind, a, b in zip(Work._fields, before, after, strict=True) if b > 2 * a + 20}


@pytest.mark.parametrize("operation", REQUESTS)
def test_no_kind_of_work_grows_with_the_table(small, large, operation):
    assert grown(small, large, operation) == set()


def walk(rows):
    for _ in rows:
        pass


@pytest.mark.parametrize(
    ("waste", "kind"),
    [
        (lambda rows: sorted(rows.positions(b"", None)), "comparisons"),
        (lambda rows: max(rows.positions(b"", None)), "comparisons"),
        (list, "peak_bytes"),
        (walk, "lines"),
    ],
)
def test_the_guard_sees_a_get_item_that_goes_through_the_table(
    small, large, monkeypatch, waste, kind
):
    get = Rows.get
    monkeypatch.setattr(Rows, "get", lambda rows, at: (waste(rows), get(rows, at))[1])

    assert kind in grown(small, large, "GetItem")


def test_a_query_does_not_decode_its_items(small):
    assert cost(small, "Query", query(99)) <= cost(small, "Query", query(10)) * 1.1


BULK = {"lines": {"L": [{"M": {"sku": S(f"SKU-{n}")}} for n in range(3000)]}}
DELETE = {"TableName": "orders", "Key": key(5)}
BLIND_WRITES = {
    "PutItem": PUT,
    "DeleteItem": DELETE,
    "BatchWriteItem": {"RequestItems": {"orders": [{"DeleteRequest": {"Key": key(5)}}]}},
    "TransactWriteItems": {"TransactItems": [{"Delete": DELETE}]},
}


@pytest.mark.parametrize("operation", BLIND_WRITES)
def test_a_write_with_no_condition_does_not_decode_the_documents_that_it_replaces(operation):
    parts = filled(10)
    parts.service.call("PutItem", {"TableName": "orders", "Item": item(5) | BULK}, CALLER)
    work = cost(parts, operation, BLIND_WRITES[operation], all_work)

    assert work.peak_bytes < len(orjson.dumps(BULK))


@pytest.mark.parametrize(
    ("rewritten", "alters"),
    [
        (dict(reversed((item(5) | BULK).items())), False),
        (item(5, version=1) | BULK, True),
        (item(5) | {"lines": {"L": BULK["lines"]["L"][::-1]}}, True),
    ],
    ids=["reordered", "a scalar", "a list"],
)
def test_a_bulky_item_is_altered_only_by_a_different_one(rewritten, alters):
    parts = filled(0)
    rows = parts.insight.tables()[0].rows
    parts.service.call("PutItem", {"TableName": "orders", "Item": item(5) | BULK}, CALLER)
    (before,) = rows
    parts.service.call("PutItem", {"TableName": "orders", "Item": rewritten}, CALLER)
    (after,) = rows

    assert (after is not before, after.item()) == (alters, rewritten)


def test_an_update_walks_the_value_that_it_assigns_once_as_a_put_does():
    parts = filled(0)
    put = {"TableName": "orders", "Item": item(6) | BULK}
    parts.service.call("PutItem", put, CALLER)
    update = UPDATE | {
        "UpdateExpression": "SET #lines = :lines, n = n + :one",
        "ExpressionAttributeNames": {"#lines": "lines"},
        "ExpressionAttributeValues": {":lines": {"L": BULK["lines"]["L"][1:]}, ":one": N(1)},
    }

    assert cost(parts, "UpdateItem", update) < 1.2 * cost(parts, "PutItem", put)
    parts.service.call("UpdateItem", update, CALLER)
    parts.insight.tables()[0].check()


@pytest.mark.parametrize("projection", ["ALL", "KEYS_ONLY", ["lines"]])
@pytest.mark.parametrize(
    ("kind", "content"), [("S", "é" * 1024), ("N", "-1.5"), ("B", b64encode(bytes(2048)).decode())]
)
def test_a_bulky_item_leaves_an_index_that_came_after_it(projection, kind, content):
    parts = filled(0)
    call, table = partial(parts.service.call, caller=CALLER), parts.insight.tables()[0]
    for number in range(3):
        late = item(number) | BULK | {"late": {kind: content}}
        call("PutItem", {"TableName": "orders", "Item": late})
    addition = {
        "AttributeDefinitions": [{"AttributeName": "late", "AttributeType": kind}],
        "GlobalSecondaryIndexUpdates": [{"Create": index("late", "late", None, projection)}],
    }
    call("UpdateTable", {"TableName": "orders", **addition})
    call("DeleteItem", {"TableName": "orders", "Key": key(0)})
    call("PutItem", {"TableName": "orders", "Item": item(1)})

    table.check()
    assert len(table.indexes["late"].rows) == 1


def test_undoing_costs_what_was_written(small, large):
    def undo_cost(parts):
        mark = parts.database.journal.mark()
        parts.service.call("PutItem", PUT, CALLER)
        parts.service.call("DeleteTable", {"TableName": "orders"}, CALLER)
        return python_calls(lambda: parts.database.journal.restore(mark))

    assert undo_cost(large) == undo_cost(small)
