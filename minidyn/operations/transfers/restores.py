"""RestoreTableFromBackup and RestoreTableToPointInTime."""

from collections.abc import Iterable

from minidyn.engine.context import Context
from minidyn.engine.history import records_at
from minidyn.errors import INVALID, INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.creation import activate, add_table, new_definition
from minidyn.operations.control.description import describe
from minidyn.operations.members import NAME
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Double, Flag, Text
from minidyn.operations.transfers.backup_store import records_of, source_of
from minidyn.operations.transfers.backups import check_not_restoring, existing_backup
from minidyn.operations.transfers.identifiers import is_elsewhere, region_of
from minidyn.operations.transfers.overrides import RESTORE_MEMBERS, create_request
from minidyn.operations.transfers.recovery import Window, created_table, window_of
from minidyn.operations.transfers.refusals import shown_time
from minidyn.storage.rows import Record
from minidyn.values import Json
from minidyn.values.arns import parse_table_arn


@operation("RestoreTableFromBackup", **RESTORE_MEMBERS, BackupArn=members.ARN.required)
def restore_table_from_backup(context: Context, request: Json) -> Json:
    arn = request["BackupArn"]
    there = _source_region(context, request, region_of(context, arn, "Backup"))
    backup = existing_backup(there, arn)
    _check_target_is_free(context, request["TargetTableName"])
    check_not_restoring(context, arn, "another table")
    taken_at = backup["BackupDetails"]["BackupCreationDateTime"]
    summary = {"SourceBackupArn": arn, "RestoreDateTime": taken_at}
    return _restore(context, request, backup, records_of(there, backup), summary)


@operation(
    "RestoreTableToPointInTime",
    **RESTORE_MEMBERS,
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
    return _restore(context, request, source_of(table), records, {"RestoreDateTime": time})


def _restore(
    context: Context, request: Json, source: Json, records: Iterable[Record], summary: Json
) -> Json:
    definition = new_definition(context, create_request(source, request))
    origin = {"SourceTableArn": source["SourceTableDetails"]["TableArn"], "RestoreInProgress": True}
    table = add_table(context, definition | {"RestoreSummary": summary | origin}, records)
    # The service wrote the items: they are no part of what the caller's request did or cost.
    context.changes.clear()
    description = describe(context, table)
    activate(context, table)
    return {"TableDescription": description}


def _source_region(context: Context, request: Json, region: str) -> Context:
    if not is_elsewhere(context, region):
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
    arn = parse_table_arn(request["SourceTableArn"])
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
    if summary := target.definition.get("RestoreSummary"):
        backup = summary.get("SourceBackupArn")
        origin = f"backup: {backup}" if backup else f"table: {summary['SourceTableArn']}"
        text = f"Table: {name} is already being restored from {origin}"
        raise DynamoError("TableInUseException", text)
    raise DynamoError("TableAlreadyExistsException", f"Table already exists: {name}")
