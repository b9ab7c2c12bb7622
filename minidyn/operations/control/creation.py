"""CreateTable, and the steps of it that imports, restores and replicas share."""

from collections.abc import Iterable
from uuid import uuid4

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import Step, amended, indexes_of
from minidyn.engine.writes import commit
from minidyn.errors import INVALID, DynamoError, validation_error
from minidyn.operations.control import schemas, throughput
from minidyn.operations.control.description import describe
from minidyn.operations.control.encryption import sse_description
from minidyn.operations.control.members import CREATE_TABLE_MEMBERS, table_operation
from minidyn.operations.control.policies import revised_policy
from minidyn.operations.control.resources import own_resource
from minidyn.operations.control.schemas import GLOBAL, LOCAL, VECTOR
from minidyn.operations.control.states import schedule, timestamp
from minidyn.operations.control.stream_store import open_stream
from minidyn.operations.control.tags import with_tags
from minidyn.storage.rows import Record
from minidyn.storage.tables import Table
from minidyn.values import Json
from minidyn.values.arns import TableArn, table_name

__all__ = ["CREATE_TABLE_MEMBERS", "define_table", "describe"]


@table_operation("CreateTable", **CREATE_TABLE_MEMBERS)
def create_table(context: Context, request: Json) -> Json:
    table = add_table(context, new_definition(context, request))
    description = describe(context, table)
    activate(context, table)

    # AWS fills these in only once the table exists.
    if "BillingModeSummary" in description:
        description["BillingModeSummary"] = {"BillingMode": throughput.ON_DEMAND}
    owners = [description, *description.get(GLOBAL, ())]
    for shown, asked in zip(owners, [request, *request.get(GLOBAL, ())], strict=True):
        if "WarmThroughput" not in asked:
            del shown["WarmThroughput"]
    return {"TableDescription": description}


def define_table(context: Context, request: Json) -> Table:
    """Check a CreateTable request that fits its shape, and add the table."""
    table = add_table(context, new_definition(context, request))
    activate(context, table)
    return table


def new_definition(context: Context, request: Json) -> Json:
    """The table that a CreateTable request asks for. Changes nothing."""
    if request["TableName"].startswith("arn:"):
        own_resource(context, request["TableName"])
    mode = request.get("BillingMode", throughput.PROVISIONED)
    _check_request(request, mode)
    now = timestamp(context)
    members = {
        "AttributeDefinitions": schemas.attribute_definitions(schemas.attribute_types(request)),
        "KeySchema": request["KeySchema"],
        **throughput.settled(request, {}, mode, now),
        LOCAL: [schemas.index_schema(index) for index in request.get(LOCAL, ())],
        GLOBAL: [new_index(index, mode, now) for index in request.get(GLOBAL, ())],
        VECTOR: [new_index(index, mode, now) for index in request.get(VECTOR, ())],
        "SSEDescription": sse_description(context, request.get("SSESpecification", {})),
        "DeletionProtectionEnabled": request.get("DeletionProtectionEnabled", False),
        "GlobalTableSettingsReplicationMode": request.get("GlobalTableSettingsReplicationMode"),
        "Tags": with_tags({}, request.get("Tags", [])),
    }
    if mode == throughput.ON_DEMAND:
        summary = {"BillingMode": mode, "LastUpdateToPayPerRequestDateTime": now}
        members["BillingModeSummary"] = summary
    if request.get("StreamSpecification", {}).get("StreamEnabled"):
        members["StreamSpecification"] = request["StreamSpecification"]
    if "TableClass" in request:
        members["TableClassSummary"] = {"TableClass": request["TableClass"]}
    if "ResourcePolicy" in request:
        members["ResourcePolicy"] = revised_policy(context, request["ResourcePolicy"], {})
    return amended(new_identity(context, table_name(request["TableName"])), members)


def new_identity(context: Context, name: str) -> Json:
    return {
        "TableName": name,
        "TableId": str(uuid4()),
        "TableArn": str(TableArn(context.caller.region, context.database.options.account_id, name)),
        "TableStatus": "CREATING",
        "CreationDateTime": timestamp(context),
    }


def new_index(asked: Json, mode: str, now: float) -> Json:
    """A global or vector index."""
    capacity = throughput.settled(asked, {}, mode, now) if "KeySchema" in asked else {}
    return amended(schemas.index_schema(asked), {"IndexStatus": "CREATING", **capacity})


def add_table(context: Context, definition: Json, records: Iterable[Record] = ()) -> Table:
    """Add a table that is still CREATING. Its first items are in no stream."""
    if context.find_table(name := definition["TableName"]):
        raise DynamoError("ResourceInUseException", f"Table already exists: {name}")
    table = context.store.add_table(context.namespace, definition)
    for record in records:
        # Unchecked: an item may be older than an index, and hold a key that is unfit for it.
        item = record.item()
        parts = table.parts_of(item)
        commit(
            context, [table.change(item, parts, table.key.place(parts), None, item, record.size)]
        )
    if stream := definition.get("StreamSpecification"):
        open_stream(context, table, stream["StreamViewType"])
    return table


def activate(context: Context, table: Table) -> None:
    """Have a new table and its indexes become ACTIVE together."""
    steps = [Step({"TableStatus": "ACTIVE", "RestoreSummary": None})]
    steps += [
        Step({"IndexStatus": "ACTIVE"}, index["IndexName"])
        for index in indexes_of(table.definition)
        if "IndexStatus" in index
    ]
    schedule(context, table, steps)


def check_new_index_throughput(index: Json, mode: str) -> None:
    if mode == throughput.PROVISIONED and "ProvisionedThroughput" not in index:
        raise validation_error(
            INVALID + f"ProvisionedThroughput is not specified for index: {index['IndexName']}"
        )
    throughput.check_index_throughput(index, mode)


def check_vectors_allowed(mode: str) -> None:
    if mode != throughput.ON_DEMAND:
        raise validation_error(
            INVALID + "Vector indexes are only supported for PAY_PER_REQUEST tables"
        )


def _check_request(request: Json, mode: str) -> None:
    if "GlobalTableSourceArn" in request:
        raise validation_error(
            "minidyn has one account, so it cannot make a replica from GlobalTableSourceArn; "
            "use UpdateTable with ReplicaUpdates"
        )
    if mode == throughput.PROVISIONED and "ProvisionedThroughput" not in request:
        raise validation_error(
            INVALID + "ReadCapacityUnits and WriteCapacityUnits must both be specified "
            "when BillingMode is PROVISIONED"
        )
    throughput.check_table_throughput(request, mode)
    schemas.check_schema(request)
    for index in request.get(GLOBAL, ()):
        check_new_index_throughput(index, mode)
    if VECTOR in request:
        check_vectors_allowed(mode)
    stream = request.get("StreamSpecification", {})
    if stream.get("StreamEnabled") and "StreamViewType" not in stream:
        raise validation_error(
            INVALID + "Table is being created with a stream enabled, UpdateViewType is required"
        )
    if not stream.get("StreamEnabled") and "StreamViewType" in stream:
        raise validation_error(
            INVALID + "Table is being created with a stream disabled, "
            "UpdateViewType should not be specified"
        )
