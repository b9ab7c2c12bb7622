"""On-demand backups, and the switch for PITR."""

from dataclasses import replace
from math import floor, inf

from minidyn import limits
from minidyn.api.error_formats import shown_time
from minidyn.api.item_shapes import NAME
from minidyn.api.paging import list_page
from minidyn.api.registry import operation
from minidyn.api.request_arns import arn_of_kind
from minidyn.api.shapes import Choice, Double, Flag, Integer, Structure
from minidyn.api.table_shapes import ARN, TABLE_NAME
from minidyn.engine import backups
from minidyn.engine.backups import Backup
from minidyn.engine.context import Context
from minidyn.engine.history import start_recovery, stop_recovery, window_of
from minidyn.engine.tables import created_table
from minidyn.errors import INVALID_REQUEST, DynamoError, validation_error
from minidyn.storage.tables import Table
from minidyn.values import Json, members_of
from minidyn.values.arns import id_of, table_name

_PAGE_LENGTH = 100
_SETUP_SECONDS = 3
_SPECIFICATION = Structure(
    "PointInTimeRecoverySpecification",
    PointInTimeRecoveryEnabled=Flag().required,
    RecoveryPeriodInDays=Integer(1, limits.RECOVERY_DAYS),
)


@operation("CreateBackup", TableName=TABLE_NAME.required, BackupName=NAME.required)
def create_backup(context: Context, request: Json) -> Json:
    table = created_table(context, request["TableName"])
    backup = backups.take_backup(context, table, request["BackupName"])
    return {"BackupDetails": replace(backup.details, status="CREATING").to_json()}


@operation("DescribeBackup", BackupArn=ARN.required)
def describe_backup(context: Context, request: Json) -> Json:
    return _describe_backup(existing_backup(context, request["BackupArn"]))


@operation("DeleteBackup", BackupArn=ARN.required)
def delete_backup(context: Context, request: Json) -> Json:
    backup = existing_backup(context, arn := request["BackupArn"])
    if backup.details.expires_at:
        raise validation_error(
            f"User is not allowed to delete the system backup with arn {arn}. "
            f"It will automatically expire on {shown_time(backup.details.expires_at)}"
        )
    check_not_restoring(context, arn, "table")
    backups.drop_backup(context, backup)
    return _describe_backup(replace(backup, details=replace(backup.details, status="DELETED")))


@operation(
    "ListBackups",
    TableName=TABLE_NAME,
    Limit=Integer(1, _PAGE_LENGTH),
    TimeRangeLowerBound=Double(),
    TimeRangeUpperBound=Double(),
    ExclusiveStartBackupArn=ARN,
    BackupType=Choice("USER", "SYSTEM", "AWS_BACKUP", "ALL"),
)
def list_backups(context: Context, request: Json) -> Json:
    lower, upper = request.get("TimeRangeLowerBound", -inf), request.get("TimeRangeUpperBound", inf)
    if lower > upper:
        raise validation_error(
            f"{INVALID_REQUEST}Time range lower bound must be less than or equal to upper bound"
        )
    if start := request.get("ExclusiveStartBackupArn", ""):
        arn_of_kind(context, start, "Backup")
    name, kind = table_name(request.get("TableName", "")), request.get("BackupType", "USER")
    found = {
        id_of(backup.details.arn): backup
        for backup in backups.all_backups(context)
        if name in ("", backup.source.name)
        and kind in ("ALL", backup.details.type)
        and lower <= backup.details.created_at < upper
    }
    page, last = list_page(found, id_of(start), request.get("Limit", _PAGE_LENGTH))
    reply = {"BackupSummaries": list(map(_summary, page))}
    return {**reply, "LastEvaluatedBackupArn": found[last].details.arn} if last else reply


def existing_backup(context: Context, arn: str) -> Backup:
    arn_of_kind(context, arn, "Backup")
    backup = backups.find_backup(context, arn)
    if backup is None:
        raise DynamoError("BackupNotFoundException", f"Backup not found: {arn}")
    return backup


def check_not_restoring(context: Context, arn: str, target: str) -> None:
    """Refuse to use or delete a backup while a table is being restored from it."""
    summaries = (table.definition.restore_summary for table in context.tables())
    if any(summary and summary.source_backup_arn == arn for summary in summaries):
        raise DynamoError(
            "BackupInUseException", f"Backup is being used to restore {target}: {arn}"
        )


def _summary(backup: Backup) -> Json:
    source = backup.source
    table = {"TableName": source.name, "TableId": source.id, "TableArn": source.arn}
    return table | backup.details.to_json()


def _describe_backup(backup: Backup) -> Json:
    shown = "BackupDetails", "SourceTableDetails", "SourceTableFeatureDetails"
    return {"BackupDescription": members_of(backup.to_json(), *shown)}


@operation("DescribeContinuousBackups", TableName=TABLE_NAME.required)
def describe_continuous_backups(context: Context, request: Json) -> Json:
    return _describe_recovery(context, created_table(context, request["TableName"]))


@operation(
    "UpdateContinuousBackups",
    TableName=TABLE_NAME.required,
    PointInTimeRecoverySpecification=_SPECIFICATION.required,
)
def update_continuous_backups(context: Context, request: Json) -> Json:
    asked = request["PointInTimeRecoverySpecification"]
    if "RecoveryPeriodInDays" in asked and not asked["PointInTimeRecoveryEnabled"]:
        raise validation_error(
            INVALID_REQUEST
            + "Cannot specify RecoveryPeriodInDays when disabling point-in-time recovery."
        )
    table = created_table(context, request["TableName"])
    if asked["PointInTimeRecoveryEnabled"]:
        start_recovery(context, table, asked.get("RecoveryPeriodInDays"))
    else:
        stop_recovery(context, table)
    return _describe_recovery(context, table)


def _describe_recovery(context: Context, table: Table) -> Json:
    definition = table.definition
    recovery: Json = {"PointInTimeRecoveryStatus": "DISABLED"}
    if definition.recovery:
        window = window_of(context, table)
        recovery = {
            "PointInTimeRecoveryStatus": "ENABLED",
            "RecoveryPeriodInDays": definition.recovery.days,
            "EarliestRestorableDateTime": floor(window.earliest),
            "LatestRestorableDateTime": floor(window.latest),
        }
    # This status is not the switch. AWS turns it on for good, soon after a table becomes ACTIVE.
    set_up_at = definition.created_at + context.transition_seconds + _SETUP_SECONDS
    is_set_up = definition.has_had_recovery or context.now >= set_up_at
    return {
        "ContinuousBackupsDescription": {
            "ContinuousBackupsStatus": "ENABLED" if is_set_up else "DISABLED",
            "PointInTimeRecoveryDescription": recovery,
        }
    }
