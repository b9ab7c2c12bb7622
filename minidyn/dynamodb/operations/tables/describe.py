"""DescribeTable, ListTables, DescribeLimits and DescribeEndpoints."""

from minidyn.dynamodb.api.item_shapes import NAME
from minidyn.dynamodb.api.paging import list_page
from minidyn.dynamodb.api.registry import operation
from minidyn.dynamodb.api.shapes import Integer
from minidyn.dynamodb.api.table_shapes import TABLE_NAME
from minidyn.dynamodb.engine.capacity import table_size
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.engine.tables import existing_table
from minidyn.dynamodb.operations.global_tables.members import describe_replica
from minidyn.dynamodb.storage.definition import (
    INDEX_SCHEMA_MEMBERS,
    Capacity,
    IndexDefinition,
)
from minidyn.dynamodb.storage.settings import Status
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Json, without_empty

_PAGE_LENGTH = 100
_TABLE_UNITS = 40_000
_ACCOUNT_UNITS = 80_000
_CACHE_MINUTES = 1440
_TABLE_MEMBERS = (
    *("AttributeDefinitions", "TableName", "KeySchema", "TableStatus", "CreationDateTime"),
    *("TableArn", "TableId", "BillingModeSummary", "DeletionProtectionEnabled"),
    *("StreamSpecification", "LatestStreamLabel", "LatestStreamArn"),
    *("RestoreSummary", "SSEDescription", "TableClassSummary"),
    *("GlobalTableVersion", "GlobalTableWitnesses", "GlobalTableSettingsReplicationMode"),
    *("MultiRegionConsistency", "DisassociationProtectionEnabled"),
)


@operation("DescribeTable", TableName=TABLE_NAME.required)
def describe_table(context: Context, request: Json) -> Json:
    return {"Table": describe(context, existing_table(context, request["TableName"]))}


@operation("ListTables", Limit=Integer(1, _PAGE_LENGTH), ExclusiveStartTableName=NAME)
def list_tables(context: Context, request: Json) -> Json:
    start, limit = request.get("ExclusiveStartTableName"), request.get("Limit", _PAGE_LENGTH)
    names, last = list_page({table.name: table.name for table in context.tables()}, start, limit)
    return {"TableNames": names, "LastEvaluatedTableName": last} if last else {"TableNames": names}


@operation("DescribeLimits")
def describe_limits(context: Context, request: Json) -> Json:
    """Give a new account's quotas. AWS raises them on request, so no table is held to one."""
    return {
        "AccountMaxReadCapacityUnits": _ACCOUNT_UNITS,
        "AccountMaxWriteCapacityUnits": _ACCOUNT_UNITS,
        "TableMaxReadCapacityUnits": _TABLE_UNITS,
        "TableMaxWriteCapacityUnits": _TABLE_UNITS,
    }


@operation("DescribeEndpoints")
def describe_endpoints(context: Context, request: Json) -> Json:
    return {
        "Endpoints": [{"Address": context.caller.address, "CachePeriodInMinutes": _CACHE_MINUTES}]
    }


def describe(context: Context, table: Table) -> Json:
    """A table as DescribeTable shows it: part of its definition, and its live figures."""
    definition = table.definition
    indexes: dict[str, list[Json]] = {}
    for index in definition.indexes:
        indexes.setdefault(index.kind.value, []).append(_index(context, table, index))
    return without_empty(
        {
            **definition.members_json(_TABLE_MEMBERS),
            **_throughput(definition, definition.status, context.now),
            "TableSizeBytes": table_size(table),
            "ItemCount": len(table.rows),
            **indexes,
            "Replicas": [describe_replica(context, table, each) for each in definition.replicas],
        }
    )


def _index(context: Context, table: Table, index: IndexDefinition) -> Json:
    rows, now = table.indexes[index.name].rows, context.now
    return without_empty(
        {
            **index.members_json((*INDEX_SCHEMA_MEMBERS, "IndexStatus", "Backfilling")),
            **(_throughput(index, index.status, now) if isinstance(index, Capacity) else {}),
            "IndexSizeBytes": rows.size,
            "ItemCount": len(rows),
            "IndexArn": f"{table.arn}/index/{index.name}",
        }
    )


def _throughput(owner: Capacity, status: Status | None, now: float) -> Json:
    # Until its owner exists, warm throughput shows only if it was asked for.
    shows_warm = status is not Status.CREATING or owner.warm.status is Status.UPDATING
    decreases = {"NumberOfDecreasesToday": owner.provisioned.decreases_today(now)}
    return {
        "ProvisionedThroughput": owner.provisioned.to_json() | decreases,
        "OnDemandThroughput": owner.on_demand.to_json(),
        "WarmThroughput": owner.warm.describe() if shows_warm else None,
    }
