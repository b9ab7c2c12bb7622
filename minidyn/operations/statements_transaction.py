"""ExecuteTransaction. An invalid statement fails the call; an invalid table or key cancels it."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from minidyn import limits
from minidyn.engine.context import Context
from minidyn.engine.reads import Get
from minidyn.engine.writes import ResolvedWrite
from minidyn.errors import DynamoError, Stage, not_found, validation_error
from minidyn.operations import atomic, members, statements
from minidyn.operations.metrics import with_metrics_by_table
from minidyn.operations.operation import operation
from minidyn.operations.shapes import ListOf, Structure
from minidyn.operations.wording import cancellation
from minidyn.partiql.branches import Branches
from minidyn.partiql.selects import whole_key
from minidyn.partiql.statements import Statement, prepare
from minidyn.partiql.writes import deletes_nothing, has_condition, key_named
from minidyn.storage.tables import Table
from minidyn.values import Item, Json, Value
from minidyn.values.sizes import value_size

Aimed = TypeVar("Aimed", ResolvedWrite, Get)

_MEMBER = Structure(
    "ParameterizedStatement",
    ReturnValuesOnConditionCheckFailure=members.RETURN_VALUES_ON_FAILURE,
    Statement=statements.STATEMENT,
    Parameters=statements.PARAMETERS,
)


class _Action(NamedTuple):
    member: Json
    statement: Statement
    table: Table | None
    key: Item


@operation(
    "ExecuteTransaction",
    ClientRequestToken=members.CLIENT_REQUEST_TOKEN,
    ReturnConsumedCapacity=members.RETURN_CONSUMED_CAPACITY,
    TransactStatements=ListOf(_MEMBER, 1, limits.TRANSACTION_ACTIONS).required,
)
def execute_transaction(context: Context, request: Json) -> Json:
    actions = _read_actions(context, request["TransactStatements"])
    responses = []
    if actions[0].statement.verb == "SELECT":
        responses = atomic.read_all(context, _aim_all(actions, _resolve_get))
    else:
        atomic.once_per_token(
            context, request, "statement tokens", lambda: _write_all(context, actions)
        )
    return with_metrics_by_table({"Responses": responses}, context, request, transactional=True)


def _read_actions(context: Context, listed: Sequence[Json]) -> list[_Action]:
    parameters = [statements.parameters_of(member) for member in listed]
    actions: list[_Action] = []
    for number, member in enumerate(listed):
        try:
            actions.append(_read_action(context, member, parameters[number]))
        except DynamoError as error:
            text = f"Validation failed in TransactStatements[{number}]: {error.message}"
            raise validation_error(text) from None
        if (actions[0].statement.verb == "SELECT") != (actions[-1].statement.verb == "SELECT"):
            raise validation_error(
                "ExecuteTransaction API does not support both read and write operations "
                "in the same request."
            )
    # Literals cannot come near the limit: a hundred statements are under 1 MB of text.
    size = sum(value_size(value) for values in parameters for value in values)
    if size > limits.TRANSACTION_SIZE:
        raise validation_error(f"Transaction payload size cannot exceed 4MB. Payload Size: {size}")
    return actions


def _read_action(context: Context, member: Json, parameters: Sequence[Value]) -> _Action:
    statement = prepare(context, member["Statement"], parameters, in_transaction=True)
    if statement.index_name:
        raise validation_error("Reads on indices are not supported within transactions.")
    try:
        table = context.table(statement.table_name)
    except DynamoError:
        return _Action(member, statement, None, {})
    if statement.returning:
        raise validation_error("RETURNING clause is not supported in ExecuteTransaction.")
    if statement.verb == "SELECT":
        return _Action(member, statement, table, _key_selected(table, statement))
    key = key_named(table.key, statement)
    is_whole = len(key) == len(table.key.names)
    if statement.verb == "EXISTS" and not (is_whole and has_condition(table.key, statement)):
        raise validation_error("EXISTS() must contain a single item read with additional condition")
    return _Action(member, statement, table, key)


def _key_selected(table: Table, select: Statement) -> Item:
    if select.where:
        branches = Branches(table.key, select.where)
        if branches.are_all_keyed and (key := whole_key(table.key, list(islice(branches, 2)))):
            return key
    raise validation_error(statements.needs_whole_key("ExecuteTransaction"))


def _aim_all(actions: Sequence[_Action], aim: Callable[[Table, _Action], Aimed]) -> list[Aimed]:
    resolved = []
    errors: list[DynamoError | None] = []
    for action in actions:
        if action.table is None:
            errors.append(not_found())
            continue
        try:
            resolved.append(aim(action.table, action))
            errors.append(None)
        except DynamoError as error:
            if error.stage is not Stage.SCHEMA:
                raise
            errors.append(error)
    if any(errors):
        raise cancellation(errors)
    atomic.check_one_action_per_item(resolved)
    return resolved


def _resolve_get(table: Table, action: _Action) -> Get:
    columns = action.statement.columns
    return Get.resolve(table, action.key, columns.nested if columns else None)


def _resolve_write(table: Table, action: _Action) -> ResolvedWrite:
    return statements.resolve_statement_write(table, action.statement, action.key, action.member)


def _write_all(context: Context, actions: Sequence[_Action]) -> None:
    targets = _aim_all(actions, _resolve_write)
    try:
        atomic.write_all(context, targets)
    except DynamoError as error:
        if not context.failed_conditions or "CancellationReasons" not in error.extra:
            raise
        # A conditional DELETE of an absent item cancels nothing, yet shares the blame.
        reasons = error.extra["CancellationReasons"]
        raise cancellation(list(map(_blame, actions, targets, reasons))) from None


def _blame(action: _Action, target: ResolvedWrite, reason: Json) -> DynamoError | None:
    if deletes_nothing(target) and has_condition(target.table.key, action.statement):
        return DynamoError("ConditionalCheckFailedException", "The conditional request failed")
    if reason["Code"] == "None":
        return None
    return DynamoError(reason["Code"], reason["Message"], extra=reason)
