"""RestoreTableFromBackup and RestoreTableToPointInTime.

A restore is a CreateTable of its source, with the request's overrides laid over it.
"""

from collections.abc import Iterable
from dataclasses import replace

from minidyn.api import table_shapes
from minidyn.api.error_formats import shown_time
from minidyn.api.item_shapes import NAME
from minidyn.api.registry import operation
from minidyn.api.request_arns import arn_of_kind
from minidyn.api.shapes import Double, Flag, ListOf, Shape, Text
from minidyn.engine.backups import records_of
from minidyn.engine.context import Context
from minidyn.engine.history import Window, records_at, window_of
from minidyn.engine.tables import activate, add_table, created_table
from minidyn.errors import INVALID, INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.backups import check_not_restoring, existing_backup
from minidyn.operations.tables.create import new_definition
from minidyn.operations.tables.describe import describe
from minidyn.operations.tables.schemas import keyed_attributes
from minidyn.storage.definition import (
    INDEX_SCHEMA_MEMBERS,
    Capacity,
    IndexDefinition,
    IndexKind,
    TableDefinition,
)
from minidyn.storage.rows import Record
from minidyn.storage.settings import BillingMode, RestoreSummary
from minidyn.values import Json, members_of, without_empty
from minidyn.values.arns import parse_arn

_RESTORE_MEMBERS: dict[str, Shape] = {
    "TargetTableName": NAME.required,
    "BillingModeOverride": table_shapes.BILLING_MODE,
    "GlobalSecondaryIndexOverride": ListOf(table_shapes.GLOBAL_INDEX),
    "LocalSecondaryIndexOverride": ListOf(table_shapes.LOCAL_INDEX),
    "VectorIndexOverride": ListOf(table_shapes.VECTOR_INDEX),
    "ProvisionedThroughputOverride": table_shapes.PROVISIONED_THROUGHPUT,
    "OnDemandThroughputOverride": table_shapes.ON_DEMAND_THROUGHPUT,
    "SSESpecificationOverride": table_shapes.SSE_SPECIFICATION,
}
_INDEX_OVERRIDES = {
    IndexKind.GLOBAL: "GlobalSecondaryIndexOverride",
    IndexKind.LOCAL: "LocalSecondaryIndexOverride",
    IndexKind.VECTOR: "VectorIndexOverride",
}


@operation("RestoreTableFromBackup", **_RESTORE_MEMBERS, BackupArn=table_shapes.ARN.required)
def restore_table_from_backup(context: Context, request: Json) -> Json:
    arn = request["BackupArn"]
    there = _source_region(context, request, arn_of_kind(context, arn, "Backup").region)
    backup = existing_backup(there, arn)
    _check_target_is_free(context, request["TargetTableName"])
    check_not_restoring(context, arn, "another table")
    summary = RestoreSummary(backup.source.arn, backup.details.created_at, True, arn)
    return _restore(context, request, backup.source, records_of(there, backup), summary)


@operation(
    "RestoreTableToPointInTime",
    **_RESTORE_MEMBERS,
    SourceTableArn=Text(1, 1024),
    SourceTableName=NAME,
    UseLatestRestorableTime=Flag(),
    RestoreDateTime=Double(),
)
def restore_table_to_point_in_time(context: Context, request: Json) -> Json:
    there, name = _source_named(context, request)
    _check_one_time(request)
    table = created_table(there, name)
    window = window_of(there, table)
    time = _time_within(window, request.get("RestoreDateTime", window.latest))
    _check_target_is_free(context, request["TargetTableName"])
    records = records_at(table, window.history, time)
    summary = RestoreSummary(table.arn, time, True)
    return _restore(context, request, table.definition, records, summary)


def _restore(
    context: Context,
    request: Json,
    source: TableDefinition,
    records: Iterable[Record],
    summary: RestoreSummary,
) -> Json:
    definition = new_definition(context, _create_request(source, request))
    table = add_table(context, replace(definition, restore_summary=summary), records)
    description = describe(context, table)
    activate(context, table)
    return {"TableDescription": description}


def _source_region(context: Context, request: Json, region: str) -> Context:
    if not context.is_elsewhere(region):
        return context
    if "SSESpecificationOverride" not in request:
        raise validation_error(
            INVALID_REQUEST + "sseSpecificationOverride must be provided for cross-region restores"
        )
    return context.in_region(region)


def _source_named(context: Context, request: Json) -> tuple[Context, str]:
    if "SourceTableArn" not in request:
        if "SourceTableName" not in request:
            raise validation_error(
                "The parameter 'TableName' is required but was not present in the request"
            )
        return context, request["SourceTableName"]
    if "SourceTableName" in request:
        raise validation_error(
            INVALID_REQUEST + "Must provide exactly one of: sourceTableArn, sourceTableName"
        )
    arn = parse_arn(request["SourceTableArn"], "table")
    if arn is None:
        raise validation_error(INVALID + "sourceTableArn is not a valid ARN")
    if arn.account != context.database.options.account_id:
        raise validation_error(
            "This action is only supported by accounts that match the resource owner's account"
        )
    return _source_region(context, request, arn.region), arn.table


def _check_one_time(request: Json) -> None:
    wants_latest = request.get("UseLatestRestorableTime", False)
    if wants_latest and "RestoreDateTime" in request:
        raise validation_error(
            INVALID_REQUEST
            + "Both RestoreDateTime and UseLatestRestorableTime cannot be set for point-in-time "
            "restore request. Please specify either RestoreDateTime time or UseLatestRestorableTime"
        )
    if not wants_latest and "RestoreDateTime" not in request:
        raise validation_error(
            INVALID_REQUEST
            + "Either one of RestoreDateTime or UseLatestRestorableTime must be specified, "
            "but not both"
        )


def _time_within(window: Window, time: float) -> float:
    if time > window.latest or not window.reaches_back_to(time):
        raise DynamoError(
            "InvalidRestoreTimeException",
            f"RestoreDateTime '{shown_time(time)}' must be within EarliestRestorableDateTime "
            f"'{shown_time(window.earliest)}' and LatestRestorableDateTime "
            f"'{shown_time(window.latest)}'",
        )
    return max(time, window.earliest)


def _check_target_is_free(context: Context, name: str) -> None:
    target = context.find_table(name)
    if target is None:
        return
    if summary := target.definition.restore_summary:
        backup = summary.source_backup_arn
        origin = f"backup: {backup}" if backup else f"table: {summary.source_table_arn}"
        text = f"Table: {name} is already being restored from {origin}"
        raise DynamoError("TableInUseException", text)
    raise DynamoError("TableAlreadyExistsException", f"Table already exists: {name}")


def _create_request(source: TableDefinition, request: Json) -> Json:
    mode = BillingMode(request.get("BillingModeOverride", source.billing_mode))
    _check_throughput(request, mode)
    member = "OnDemandThroughput" if mode is BillingMode.ON_DEMAND else "ProvisionedThroughput"

    def capacity(owner: object) -> Json:
        if not isinstance(owner, Capacity):
            return {}
        is_on_demand = mode is BillingMode.ON_DEMAND
        return owner.on_demand.to_json() if is_on_demand else owner.provisioned.units_json()

    table: Json = {
        "TableName": request["TargetTableName"],
        "KeySchema": [element.to_json() for element in source.key_schema],
        "BillingMode": mode,
        member: request.get(f"{member}Override", capacity(source)),
        "SSESpecification": request.get("SSESpecificationOverride", _encryption(source)),
    }
    for kind, override in _INDEX_OVERRIDES.items():
        recorded = [index for index in source.indexes if index.kind is kind]
        for asked in request.get(override, ()):
            _check_existed(asked, recorded)
        kept = [without_empty(i.schema_json() | {member: capacity(i)}) for i in recorded]
        table[kind.value] = request.get(override, kept)
    for asked in table[IndexKind.GLOBAL.value]:
        _check_index_throughput(asked, mode)
    used = keyed_attributes(table)
    defined = [each.to_json() for each in source.attribute_definitions if each.name in used]
    return without_empty(table | {"AttributeDefinitions": defined})


def _encryption(source: TableDefinition) -> Json | None:
    if source.encryption is None or source.encryption.key_arn is None:
        return None
    return {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": source.encryption.key_arn}


def _check_throughput(request: Json, mode: BillingMode) -> None:
    has_units = "ProvisionedThroughputOverride" in request
    if has_units and mode == BillingMode.ON_DEMAND:
        raise validation_error(
            INVALID_REQUEST
            + "Cannot override ProvisionedThroughput unless BillingMode is PROVISIONED"
        )
    if not has_units and request.get("BillingModeOverride") == BillingMode.PROVISIONED:
        raise validation_error(
            INVALID_REQUEST
            + "Must override ProvisionedThroughput if BillingMode is overridden to PROVISIONED"
        )
    for name in request.get("OnDemandThroughputOverride", ()):
        if mode == BillingMode.PROVISIONED:
            raise validation_error(
                INVALID_REQUEST + f"Cannot override {name} for OnDemandThroughput "
                "unless BillingModeOverride is PAY_PER_REQUEST"
            )


def _check_index_throughput(index: Json, mode: BillingMode) -> None:
    name = index["IndexName"]
    has_units = any(index.get("ProvisionedThroughput", {}).values())
    if mode == BillingMode.PROVISIONED and not has_units:
        raise validation_error(
            f"{INVALID_REQUEST}Must specify provisioned throughput for index {name}"
        )
    if mode == BillingMode.ON_DEMAND and has_units:
        raise validation_error(
            INVALID_REQUEST
            + "Cannot override ProvisionedThroughput if BillingMode is overridden to "
            f"PAY_PER_REQUEST for index {name}"
        )


def _check_existed(asked: Json, recorded: list[IndexDefinition]) -> None:
    """Refuse an override that reshapes an index. It may rename one."""
    name = asked["IndexName"]
    included = sorted(asked["Projection"].get("NonKeyAttributes", ()))
    projection = without_empty(asked["Projection"] | {"NonKeyAttributes": included})
    schema = members_of(asked, *INDEX_SCHEMA_MEMBERS) | {"Projection": projection}
    if schema not in [replace(index, name=name).schema_json() for index in recorded]:
        raise validation_error(
            f"{INVALID_REQUEST}Index {name} does not match a secondary index that existed in the "
            "source table and cannot be created during the restore operation"
        )
