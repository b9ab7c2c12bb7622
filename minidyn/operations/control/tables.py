"""DescribeTable, ListTables and DeleteTable."""

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import Step, indexes_of
from minidyn.errors import validation_error
from minidyn.operations.control.description import describe
from minidyn.operations.control.members import table_operation
from minidyn.operations.control.refusals import in_use
from minidyn.operations.control.replicas.membership import check_may_leave_alone, leave_group
from minidyn.operations.control.states import (
    amend,
    changeable_table,
    existing_table,
    replica_group,
    schedule,
)
from minidyn.operations.control.stream_store import close_stream
from minidyn.operations.control.transitions import Job, check_idle
from minidyn.operations.members import NAME
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Integer
from minidyn.operations.transfers.backup_store import back_up_deleted_table
from minidyn.storage.indexes import IndexKind
from minidyn.storage.tables import Table
from minidyn.values import Json

_PAGE_LENGTH = 100
_GONE_AT_ONCE = (
    *("KeySchema", "AttributeDefinitions", "CreationDateTime"),
    *(kind.value for kind in IndexKind),
)


@table_operation("DescribeTable")
def describe_table(context: Context, request: Json) -> Json:
    return {"Table": describe(context, existing_table(context, request["TableName"]))}


@operation("ListTables", Limit=Integer(1, _PAGE_LENGTH), ExclusiveStartTableName=NAME)
def list_tables(context: Context, request: Json) -> Json:
    start, limit = request.get("ExclusiveStartTableName", ""), request.get("Limit", _PAGE_LENGTH)
    names = [table.name for table in context.tables() if table.name > start]
    if len(names) <= limit:
        return {"TableNames": names}
    return {"TableNames": names[:limit], "LastEvaluatedTableName": names[limit - 1]}


@table_operation("DeleteTable")
def delete_table(context: Context, request: Json) -> Json:
    table = changeable_table(context, request["TableName"])
    check_deletable(table)
    for _, member in replica_group(context, table):
        check_idle(member, Job.TABLE_DELETION)
    description = describe(context, table) | {"TableStatus": "DELETING"}
    leave_group(context, table)
    retire(context, table)
    return {"TableDescription": {n: v for n, v in description.items() if n not in _GONE_AT_ONCE}}


def check_deletable(table: Table) -> None:
    check_unprotected(table)
    check_may_leave_alone(table)
    statuses = (index.get("IndexStatus", "ACTIVE") for index in indexes_of(table.definition))
    if any(status != "ACTIVE" for status in statuses):
        raise in_use("Cannot delete table while indexes are being created, updated, or deleted.")


def check_unprotected(table: Table) -> None:
    if table.definition["DeletionProtectionEnabled"]:
        raise validation_error(
            "Resource cannot be deleted as it is currently protected against deletion. "
            "Disable deletion protection first."
        )


def retire(context: Context, table: Table) -> None:
    """Let go of all that hangs on a table, and have the table itself go."""
    if "StreamSpecification" in table.definition:
        close_stream(context, table)
    back_up_deleted_table(context, table)
    amend(context, table, {"TableStatus": "DELETING"})
    schedule(context, table, [Step(None)])
