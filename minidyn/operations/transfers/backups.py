"""CreateBackup, DescribeBackup, ListBackups and DeleteBackup."""

from math import inf

from minidyn.engine.context import Context
from minidyn.errors import INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.description import members_of
from minidyn.operations.members import NAME
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, Double, Integer
from minidyn.operations.transfers import backup_store
from minidyn.operations.transfers.identifiers import id_of, region_of
from minidyn.operations.transfers.recovery import created_table
from minidyn.operations.transfers.refusals import shown_time
from minidyn.values import Json
from minidyn.values.arns import table_name

_PAGE_LENGTH = 100


@operation("CreateBackup", TableName=members.TABLE_NAME.required, BackupName=NAME.required)
def create_backup(context: Context, request: Json) -> Json:
    table = created_table(context, request["TableName"])
    backup = backup_store.take_backup(context, table, request["BackupName"])
    return {"BackupDetails": backup["BackupDetails"] | {"BackupStatus": "CREATING"}}


@operation("DescribeBackup", BackupArn=members.ARN.required)
def describe_backup(context: Context, request: Json) -> Json:
    return _description(existing_backup(context, request["BackupArn"]), "AVAILABLE")


@operation("DeleteBackup", BackupArn=members.ARN.required)
def delete_backup(context: Context, request: Json) -> Json:
    backup = existing_backup(context, arn := request["BackupArn"])
    if expiry := backup["BackupDetails"].get("BackupExpiryDateTime"):
        raise validation_error(
            f"User is not allowed to delete the system backup with arn {arn}. "
            f"It will automatically expire on {shown_time(expiry)}"
        )
    check_not_restoring(context, arn, "table")
    backup_store.drop_backup(context, backup)
    return _description(backup, "DELETED")


@operation(
    "ListBackups",
    TableName=members.TABLE_NAME,
    Limit=Integer(1, _PAGE_LENGTH),
    TimeRangeLowerBound=Double(),
    TimeRangeUpperBound=Double(),
    ExclusiveStartBackupArn=members.ARN,
    BackupType=Choice("USER", "SYSTEM", "AWS_BACKUP", "ALL"),
)
def list_backups(context: Context, request: Json) -> Json:
    lower, upper = request.get("TimeRangeLowerBound", -inf), request.get("TimeRangeUpperBound", inf)
    if lower > upper:
        raise validation_error(
            INVALID_REQUEST + "Time range lower bound must be less than or equal to upper bound"
        )
    if start := request.get("ExclusiveStartBackupArn", ""):
        region_of(context, start, "Backup")
    name, kind = table_name(request.get("TableName", "")), request.get("BackupType", "USER")
    found = [
        summary
        for summary in map(_summary, backup_store.all_backups(context))
        if name in ("", summary["TableName"])
        and kind in ("ALL", summary["BackupType"])
        and lower <= summary["BackupCreationDateTime"] < upper
        and id_of(summary["BackupArn"]) > id_of(start)
    ]
    page = found[: request.get("Limit", _PAGE_LENGTH)]
    if len(page) == len(found):
        return {"BackupSummaries": page}
    return {"BackupSummaries": page, "LastEvaluatedBackupArn": page[-1]["BackupArn"]}


def existing_backup(context: Context, arn: str) -> Json:
    region_of(context, arn, "Backup")
    backup = backup_store.find_backup(context, arn)
    if backup is None:
        raise DynamoError("BackupNotFoundException", f"Backup not found: {arn}")
    return backup


def check_not_restoring(context: Context, arn: str, target: str) -> None:
    """A backup feeds one restore at a time, and cannot be deleted meanwhile."""
    summaries = (table.definition.get("RestoreSummary", {}) for table in context.tables())
    if any(summary.get("SourceBackupArn") == arn for summary in summaries):
        raise DynamoError(
            "BackupInUseException", f"Backup is being used to restore {target}: {arn}"
        )


def _summary(backup: Json) -> Json:
    table = members_of(backup["SourceTableDetails"], "TableName", "TableId", "TableArn")
    return table | dict(backup["BackupDetails"])


def _description(backup: Json, status: str) -> Json:
    details = {"BackupDetails": backup["BackupDetails"] | {"BackupStatus": status}}
    source = members_of(backup, "SourceTableDetails", "SourceTableFeatureDetails")
    return {"BackupDescription": details | source}
