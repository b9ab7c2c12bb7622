"""ExecuteStatement, and what it shares with PartiQL's batch and transaction."""

from minidyn.engine.context import Context
from minidyn.engine.reads import json_array
from minidyn.engine.writes import ResolvedWrite, perform
from minidyn.operations import members
from minidyn.operations.items import returned_attributes
from minidyn.operations.metrics import with_metrics
from minidyn.operations.operation import operation
from minidyn.operations.shapes import AttributeValue, Flag, Integer, ListOf, Text
from minidyn.partiql import next_tokens
from minidyn.partiql.literals import parameter_value
from minidyn.partiql.paging import select_page
from minidyn.partiql.selects import plan_select
from minidyn.partiql.statements import Statement, prepare
from minidyn.partiql.writes import checked_key, resolve_statement
from minidyn.storage.tables import Table
from minidyn.values import Item, Json, Value

STATEMENT = Text(1, 8192).required
PARAMETERS = ListOf(AttributeValue(), 1)

_RETURN_VALUES = {
    None: "NONE",
    "ALL OLD": "ALL_OLD",
    "ALL NEW": "ALL_NEW",
    "MODIFIED OLD": "UPDATED_OLD",
    "MODIFIED NEW": "UPDATED_NEW",
}


@operation(
    "ExecuteStatement",
    ReturnValuesOnConditionCheckFailure=members.RETURN_VALUES_ON_FAILURE,
    Limit=Integer(1),
    Statement=STATEMENT,
    ReturnConsumedCapacity=members.RETURN_CONSUMED_CAPACITY,
    Parameters=PARAMETERS,
    NextToken=Text(1, 32_768),
    ConsistentRead=Flag(),
)
def execute_statement(context: Context, request: Json) -> Json:
    statement = prepare(context, request["Statement"], parameters_of(request))
    table = context.table(statement.table_name)
    start = next_tokens.read(request)

    reply: Json
    if statement.verb == "SELECT":
        plan = plan_select(table, statement, consistent=request.get("ConsistentRead", False))
        items, bookmark = select_page(context, plan, start, request.get("Limit"))
        reply = {"Items": json_array(items)}
        if bookmark:
            reply["NextToken"] = next_tokens.write(request, bookmark)
    else:
        target = resolve_statement_write(
            table, statement, checked_key(table.key, statement), request
        )
        returned = run_write(context, statement, target)
        reply = {"Items": [returned] if returned else []}
    return with_metrics(reply, context, request)


def parameters_of(member: Json) -> list[Value]:
    """`member` is whatever holds one statement: a request, or an entry in one."""
    return [parameter_value(raw) for raw in member.get("Parameters", ())]


def resolve_statement_write(
    table: Table, statement: Statement, key: Item, member: Json
) -> ResolvedWrite:
    returns_item = member.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD"
    return resolve_statement(table, statement, key, returns_item=returns_item)


def run_write(context: Context, statement: Statement, target: ResolvedWrite) -> object:
    """Gives what RETURNING asks for; something false if that is nothing."""
    change = perform(context, target)
    return returned_attributes(_RETURN_VALUES[statement.returning], target.write, change)


def needs_whole_key(operation_name: str) -> str:
    return (
        f"Select statements within {operation_name} must specify the primary key "
        "in the where clause."
    )
