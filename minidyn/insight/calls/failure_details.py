"""Records the details of a call that failed or found nothing.

Taking a detail is cheap, and `explanations` turns it into words only on demand.
A detail holds its table weakly, so that the log keeps no dropped table alive.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from weakref import ref

import orjson

from minidyn.app import beside_moto
from minidyn.dynamodb.api.hooks import Exchange
from minidyn.dynamodb.api.request_tables import subjects
from minidyn.dynamodb.engine.accesses import Page
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.expressions import Condition
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Item, Json
from minidyn.insight.text import Key, clip, count, some

DETAILS_PER_CALL = 3


UNPROCESSED = {"BatchWriteItem": "UnprocessedItems", "BatchGetItem": "UnprocessedKeys"}
"""The member in which each batch's reply gives entries back."""

_REASONS_KEPT = 3
_EMPTY_INDEX_THROUGHPUT = re.compile(
    r"null at 'globalSecondaryIndexes\.\d+\.member\.provisionedThroughput\."
)


class FalseCondition(NamedTuple):
    table: str
    key: Item
    position: bytes
    condition: Condition | None
    """None for an INSERT, whose condition goes without saying."""
    stored: Item | None


class Miss(NamedTuple):
    """No row lay between two positions."""

    table: ref[Table]
    index_name: str | None
    key: Key
    low: bytes
    high: bytes | None
    was_stale: bool
    version: int
    """`Rows.version` of what it read, at the time."""


class AllFiltered(NamedTuple):
    scanned: int
    condition: Condition


class MissingTable(NamedTuple):
    name: str
    status: str | None
    """Set if the table was there, but not ready."""
    was_in_moto: bool


class IndexesWithoutThroughput(NamedTuple):
    """GSIs of a new provisioned table, which moto takes and AWS refuses."""

    names: str | None
    """None if the member was there but empty, as PynamoDB sends it."""


FailureDetail = FalseCondition | Miss | AllFiltered | MissingTable | IndexesWithoutThroughput


def details_of(exchange: Exchange) -> tuple[FailureDetail, ...]:
    return tuple(islice(_all_details(exchange), DETAILS_PER_CALL))


def weight_of(detail: FailureDetail) -> int:
    """The JSON length of the parts that can be large. Keys and names cannot."""
    if isinstance(detail, Miss | MissingTable | IndexesWithoutThroughput):
        return 0
    stored = detail.stored if isinstance(detail, FalseCondition) else None
    return len(orjson.dumps([stored, detail.condition and dict(detail.condition.values)]))


def _all_details(exchange: Exchange) -> Iterator[FailureDetail]:
    context, error = exchange.context, exchange.error
    for failed in context.failed_conditions:
        table, write, _, position = failed.resolved
        key = table.key.key_of(write.attributes)
        yield FalseCondition(table.name, key, position, write.condition, failed.stored)
    for (table, key, position, _), record in context.lookups:
        if record is None:
            was_stale = table.rows.get(position) is not None
            yield Miss(
                ref(table), None, key, position, position + b"\0", was_stale, table.rows.version
            )
    for page in context.pages:
        if not page.items:
            yield from _empty_page(page)
    if error and error.code in ("ResourceNotFoundException", "TableNotFoundException"):
        yield from _missing_tables(context, exchange.tables())
    if error and exchange.operation == "CreateTable":
        yield from _indexes_without_throughput(exchange.request, error.message or "")


def _indexes_without_throughput(request: Json, refusal: str) -> Iterator[FailureDetail]:
    # A request that did not fit its shape is not kept, so only the refusal can tell.
    if _EMPTY_INDEX_THROUGHPUT.search(refusal):
        yield IndexesWithoutThroughput(None)
    elif "ProvisionedThroughput" in request and request.get("BillingMode") != "PAY_PER_REQUEST":
        indexes = request.get("GlobalSecondaryIndexes", ())
        if names := [each["IndexName"] for each in indexes if "ProvisionedThroughput" not in each]:
            yield IndexesWithoutThroughput(some(names, len(names), DETAILS_PER_CALL))


def _empty_page(page: Page) -> Iterator[FailureDetail]:
    read = page.read
    if read.filter and page.scanned:
        yield AllFiltered(page.scanned, read.filter)
    # The page after the last full one is often empty, and so is a segment of a parallel Scan.
    elif read.resumed_after is None and (read.key_tests or not (read.index or read.table).rows):
        rows = (read.index or read.table).rows
        was_stale = any(rows.positions(read.low, read.high))
        name = read.index.name if read.index else None
        yield Miss(
            ref(read.table), name, read.key_tests, read.low, read.high, was_stale, rows.version
        )


def _missing_tables(context: Context, names: list[str]) -> Iterator[FailureDetail]:
    for name in names:
        table = context.namespace.tables.get(name)
        if table is None or not table.definition.is_live:
            status = table.definition.status if table else None
            yield MissingTable(name, status, beside_moto.has_table(name))


class Shortfall(NamedTuple):
    outcome: str
    reason: str


def shortfall_of(exchange: Exchange) -> Shortfall | None:
    operation, reply = exchange.operation, exchange.reply
    if exchange.error or not reply:
        return None
    if operation == "BatchExecuteStatement":
        responses = reply["Responses"]
        errors = {n: each["Error"] for n, each in enumerate(responses, 1) if "Error" in each}
        if errors:
            reasons = (
                clip(f"statement {number}: {error['Code']}: {error['Message']}", 160)
                for number, error in errors.items()
            )
            outcome = f"{len(errors)} of {count(len(responses), 'statement')} failed"
            return Shortfall(outcome, some(reasons, len(errors), _REASONS_KEPT))
    elif operation in UNPROCESSED and (given_back := reply[UNPROCESSED[operation]]):
        left = subjects(operation, {"RequestItems": given_back})
        outcome = f"{len(left)} of {len(exchange.subjects())} unprocessed"
        reason = f"{_cause(exchange)}, so {UNPROCESSED[operation]} must be sent again"
        return Shortfall(outcome, reason)
    return None


def _cause(exchange: Exchange) -> str:
    if exchange.context.withhold:
        return "an injected fault held entries back"
    if exchange.operation == "BatchGetItem":
        return "entries were throttled, or the reply reached 16 MB"
    return "entries were throttled"
