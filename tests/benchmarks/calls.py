"""CPU time of each kind of call, on orders with 5 and with 2,000 nested lines. Through boto3's
client and resource, the yardstick is moto. Over HTTP it is dynalite, and the time is the server's
own. A batch, a Query and a Scan take 25 small items or 2 large ones. Then come the shapes that
cost the others least. At most three rounds."""

import gc
import shutil
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import count
from random import Random

import boto3
from boto3.dynamodb.types import TypeDeserializer
from botocore import xform_name

import minidyn
from conformance.support import N, S, definition, index
from tests.benchmarks.bare_client import encode
from tests.benchmarks.measuring import Row, ratio_row, seconds_per_call, take_turns
from tests.benchmarks.processes import DYNALITE, MINIDYN, launched
from tests.benchmarks.suite_moto import route_to_moto
from tests.benchmarks.workload import NAME, TABLE, fill_over_http, key, order, updated

READS = ["GetItem", "BatchGetItem", "Query", "Scan"]
WRITES = ["PutItem", "UpdateItem", "BatchWriteItem"]


class NestedOrders:
    """Requests on a table of `size` orders, each of which lists `lines` maps."""

    def __init__(self, lines, size, calls):
        self.lines, self.size, self.calls = lines, size, calls
        self._versions = count(size)

    def label(self, operation):
        return operation if operation == "CreateTable" else f"{operation}, {self.lines:,} maps"

    def requests(self, operation, scale):
        # moto takes a third of a second to return one large item.
        calls = self.calls // 8 if operation in READS else self.calls
        return [getattr(self, xform_name(operation))() for _ in range(scale.count(calls))]

    def item(self, number):
        version = next(self._versions)
        lines = [
            {"M": {"sku": S(f"SKU-{n:05}"), "count": N(n + version), "gift": {"BOOL": n % 2 == 0}}}
            for n in range(self.lines)
        ]
        return order(number, version) | {"lines": {"L": lines}}

    def create_table(self):
        return TABLE | {"TableName": f"table-{next(self._versions)}"}

    def get_item(self):
        return {"TableName": NAME, "Key": key(0)}

    def put_item(self):
        return {"TableName": NAME, "Item": self.item(0)}

    def update_item(self):
        return self.get_item() | {
            "UpdateExpression": "SET updated = :now, #lines[0].gift = :gift ADD revision :one",
            "ExpressionAttributeNames": {"#lines": "lines"},
            "ExpressionAttributeValues": {
                ":now": updated(next(self._versions)),
                ":gift": {"BOOL": True},
                ":one": N(1),
            },
        }

    def query(self):
        values = {"ExpressionAttributeValues": {":pk": key(0)["pk"]}}
        return {"TableName": NAME, "KeyConditionExpression": "pk = :pk", **values}

    def scan(self):
        return {"TableName": NAME}

    def batch_get_item(self):
        return {"RequestItems": {NAME: {"Keys": [key(n) for n in range(self.size)]}}}

    def batch_write_item(self, start=0):
        numbers = range(start, min(start + 25, self.size))
        return {"RequestItems": {NAME: [{"PutRequest": {"Item": self.item(n)}} for n in numbers]}}

    def filling(self):
        return map(self.batch_write_item, range(0, self.size, 25))

    def transact_write_items(self):
        put = {"TableName": NAME, "Item": self.item(1)}
        return {"TransactItems": [{"Put": put}, {"Update": self.update_item()}]}


class OneShape(NestedOrders):
    """Requests of one operation that `make` gives for 0, 1 and so on, on a table of orders."""

    def __init__(self, label, operation, make, *, calls=16, lines=0, size=1):
        super().__init__(lines, size, calls)
        self._label, self.operation, self._make = label, operation, make

    def label(self, operation):
        return f"{operation}, {self._label}"

    def requests(self, operation, scale):
        return [self._make(self, number) for number in range(scale.count(self.calls))]


def with_attribute(value_of):
    return lambda shape, n: shape.put_item() | {"Item": shape.item(0) | {"more": value_of(n)}}


def new_lines(shape, _):
    return shape.get_item() | {
        "UpdateExpression": "SET #lines = :lines",
        "ExpressionAttributeNames": {"#lines": "lines"},
        "ExpressionAttributeValues": {":lines": shape.item(0)["lines"]},
    }


def delete(_, number):
    return {"TableName": NAME, "Key": key(number)}


def deletes(_, number):
    keys = map(key, range(25 * number, 25 * (number + 1)))
    return {"RequestItems": {NAME: [{"DeleteRequest": {"Key": each}} for each in keys]}}


def five_indexes(shape, _):
    indexes = [index(f"gsi{n}", f"pk{n}", f"sk{n}") for n in range(5)]
    return shape.create_table() | definition(GlobalSecondaryIndexes=indexes)


def other_shapes(scale):
    lines, random = scale.count(2000), Random(0)
    embedding = with_attribute(
        lambda _: {"L": [N(f"{random.uniform(-1, 1):.8f}") for _ in range(scale.count(1536))]}
    )
    text = with_attribute(lambda n: S(f"é{n}" + "x" * scale.count(200_000)))
    return [
        OneShape("1,536 fractions", "PutItem", embedding),
        OneShape("200 KB of text", "PutItem", text),
        OneShape("2,000 new maps", "UpdateItem", new_lines, lines=lines),
        OneShape("2,000 maps", "DeleteItem", delete, lines=lines, size=scale.count(16)),
        OneShape("25 deletes", "BatchWriteItem", deletes, size=scale.count(400)),
        OneShape("five GSIs", "CreateTable", five_indexes),
    ]


def rows(scale):
    small = NestedOrders(lines=5, size=scale.count(25, least=2), calls=32)
    large = NestedOrders(lines=scale.count(2000, least=6), size=2, calls=16)
    turns = partial(take_turns, min(scale.rounds, 3))
    if find_spec("moto"):
        yield from against_moto(scale, turns, small, large)
    else:
        yield Row("Calls / moto", "moto is missing: `pip install moto`")
    if shutil.which(DYNALITE[0]):
        yield from against_dynalite(scale, turns, small, large)
    else:
        yield Row("Calls / dynalite", "dynalite is not on PATH: `npm install -g dynalite`")


def against_moto(scale, turns, small, large):
    from moto import mock_aws

    ours, theirs = boto3.Session(), boto3.Session()
    route_to_moto(theirs)
    contenders = [partial(filled, minidyn.mock, ours), partial(filled, mock_aws, theirs)]
    operations = [*READS, *WRITES, "TransactWriteItems"]
    cases = [(orders, operation) for orders in (small, large) for operation in operations]
    cases += [(shape, shape.operation) for shape in other_shapes(scale)]

    def one_round(through, contender, orders, operation):
        with contender(orders) as ways:
            return through(*ways, operation, orders.requests(operation, scale))

    for way, through, target in ("Client", through_client, 0.25), ("Resource", through_table, 0.3):
        for orders, operation in [(small, "CreateTable"), *cases]:
            seconds = turns(
                *(partial(one_round, through, c, orders, operation) for c in contenders)
            )
            yield ratio_row(f"{way}: {orders.label(operation)} / moto", *seconds, target)


@contextmanager
def filled(mock, session, orders):
    with mock():
        client, resource = session.client("dynamodb"), session.resource("dynamodb")
        client.create_table(**TABLE)
        for batch in orders.filling():
            client.batch_write_item(**batch)
        yield client, resource


def through_client(client, _, operation, requests):
    method = getattr(client, xform_name(operation))
    return seconds_through(method, requests)


def through_table(_, resource, operation, requests):
    """Each operation as a resource's users call it: BatchWriteItem is `batch_writer`."""
    table, name = resource.Table(NAME), xform_name(operation)

    def write_batch(RequestItems):
        with table.batch_writer() as writer:
            for entry in RequestItems[NAME]:
                if "PutRequest" in entry:
                    writer.put_item(**entry["PutRequest"])
                else:
                    writer.delete_item(**entry["DeleteRequest"])

    owner = next(each for each in (table, resource, resource.meta.client) if hasattr(each, name))
    method = write_batch if operation == "BatchWriteItem" else getattr(owner, name)
    return seconds_through(method, untyped(requests))


def seconds_through(method, requests):
    # Or the call pays for a collection that building its request has brought near.
    gc.collect()
    return seconds_per_call(lambda request: method(**request), requests)


def untyped(part, name=None):
    """A request with plain Python values in its items, as a resource takes it."""
    if name in ("Item", "Key", "Keys", "ExpressionAttributeValues") and isinstance(part, dict):
        return TypeDeserializer().deserialize({"M": part})
    if isinstance(part, dict):
        return {inner: untyped(member, inner) for inner, member in part.items()}
    return [untyped(each, name) for each in part] if isinstance(part, list) else part


def against_dynalite(scale, turns, small, large):
    def one_round(server, orders, operation):
        seconds = 0
        # A server's call is too short to time in as few as moto's.
        for _ in range(3):
            server.client.reconnect()
            for batch in orders.filling():
                server.client.call("BatchWriteItem", batch)
            requests = [encode(operation, body) for body in orders.requests(operation, scale)]
            seconds += seconds_per_call(server.client.exchange, requests, server.cpu_seconds) / 3
        return seconds

    groups = [[(orders, each) for each in READS + WRITES] for orders in (small, large)]
    groups.append([(shape, shape.operation) for shape in other_shapes(scale)])
    for cases in groups:
        with launched(MINIDYN) as ours, launched(DYNALITE) as theirs:
            for server in ours, theirs:
                fill_over_http(server.client, 0)
            for orders, operation in cases:
                seconds = turns(*(partial(one_round, s, orders, operation) for s in (ours, theirs)))
                yield ratio_row(f"HTTP: {orders.label(operation)} / dynalite", *seconds, 0.7)
