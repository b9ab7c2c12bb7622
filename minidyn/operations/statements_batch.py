"""BatchExecuteStatement: each statement succeeds or fails by itself.

A statement is translated, then resolved at its item, then run. How far it gets
decides whether its error names the table, and whether it can spoil the whole
batch by being a write among reads or by repeating a key.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from minidyn import limits
from minidyn.engine import capacity
from minidyn.engine.context import Context
from minidyn.engine.reads import Get, fetch
from minidyn.engine.writes import ResolvedWrite
from minidyn.errors import DynamoError, Stage, validation_error
from minidyn.operations import members, statements
from minidyn.operations.batches import check_no_duplicates
from minidyn.operations.metrics import consumed_capacity, wants_capacity
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Flag, ListOf, Structure
from minidyn.operations.wording import reason
from minidyn.partiql.selects import plan_select, whole_key
from minidyn.partiql.statements import Statement, prepare
from minidyn.partiql.writes import checked_key
from minidyn.storage.tables import Table
from minidyn.values import Item, Json

_MEMBER = Structure(
    "BatchStatementRequest",
    ReturnValuesOnConditionCheckFailure=members.RETURN_VALUES_ON_FAILURE,
    Statement=statements.STATEMENT,
    Parameters=statements.PARAMETERS,
    ConsistentRead=Flag(),
)


@dataclass(slots=True)
class _Translated:
    member: Json
    response: Json
    statement: Statement
    table: Table
    key: Item | None
    """None for a SELECT that is not of one whole key."""


@operation(
    "BatchExecuteStatement",
    ReturnConsumedCapacity=members.RETURN_CONSUMED_CAPACITY,
    Statements=ListOf(_MEMBER, 1, limits.BATCH_WRITES).required,
)
def batch_execute_statement(context: Context, request: Json) -> Json:
    responses: list[Json] = [{} for _ in request["Statements"]]
    translated = []
    for member, response in zip(request["Statements"], responses, strict=True):
        with _failing_alone(response):
            translated.append(_translate(context, member, response))
    if len({entry.statement.verb == "SELECT" for entry in translated}) > 1:
        raise validation_error(
            "Read and write requests together in the same batch is not supported."
        )

    resolved = []
    for entry in translated:
        with _failing_alone(entry.response):
            resolved.append((entry, _resolve(entry)))
    check_no_duplicates([(target.table, target.position) for _, target in resolved])

    bill = _Bill()
    for entry, target in resolved:
        with _failing_alone(entry.response), bill.metering(context, target):
            if item := _run(context, entry, target):
                entry.response["Item"] = item
    reply: Json = {"Responses": responses}
    if wants_capacity(request) and bill.successes:
        reply["ConsumedCapacity"] = bill.report(request)
    return reply


@contextmanager
def _failing_alone(response: Json) -> Iterator[None]:
    try:
        yield
    except DynamoError as error:
        response["Error"] = reason(error)


def _translate(context: Context, member: Json, response: Json) -> _Translated:
    statement = prepare(context, member["Statement"], statements.parameters_of(member))
    table = context.table(statement.table_name)
    if statement.verb != "SELECT":
        return _Translated(member, response, statement, table, checked_key(table.key, statement))
    plan = plan_select(table, statement, consistent=False)
    key = None if statement.index_name else whole_key(table.key, plan.branches)
    return _Translated(member, response, statement, table, key)


def _resolve(entry: _Translated) -> Get | ResolvedWrite:
    if entry.key is None:
        raise validation_error(statements.needs_whole_key("BatchExecuteStatement"))
    entry.response["TableName"] = entry.table.name
    if entry.statement.verb == "SELECT":
        return Get.resolve(entry.table, entry.key)
    return statements.resolve_statement_write(entry.table, entry.statement, entry.key, entry.member)


def _run(context: Context, entry: _Translated, target: Get | ResolvedWrite) -> object:
    if isinstance(target, ResolvedWrite):
        return statements.run_write(context, entry.statement, target)
    record = fetch(context, target, consistent=entry.member.get("ConsistentRead", False))
    if record and entry.statement.columns:
        return entry.statement.columns.flatten(record.item())
    return record and target.render(record)


class _Bill:
    """A write that fails at its item counts in its table's total, but in none of the parts."""

    def __init__(self) -> None:
        self.successes: list[capacity.Charge] = []
        self._wasted: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def metering(self, context: Context, target: Get | ResolvedWrite) -> Iterator[None]:
        known = len(context.charges)
        try:
            yield
        except DynamoError as error:
            if error.stage is Stage.ITEM:
                size = capacity.billed_size(target.table, target.table.rows.get(target.position))
                self._wasted[target.table.name] += capacity.write_units(size)
            raise
        self.successes += context.charges[known:]

    def report(self, request: Json) -> list[Json]:
        entries = consumed_capacity(self.successes, request)
        for entry in entries:
            entry["CapacityUnits"] += self._wasted[entry["TableName"]]
        return entries
