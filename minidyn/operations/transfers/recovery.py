"""DescribeContinuousBackups and UpdateContinuousBackups, and the window that can be restored."""

from math import floor
from typing import NamedTuple

from minidyn.engine.context import Context
from minidyn.engine.history import history_log_name
from minidyn.errors import INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.states import amend, source_table, transition_period
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Flag, Integer, Structure
from minidyn.storage.logs import ChangeLog
from minidyn.storage.tables import Table
from minidyn.values import Json

RECOVERY = "PointInTimeRecovery"
LONGEST_DAYS = 35
DAY = 24 * 3600

_LAG_SECONDS = 300
_SETUP_SECONDS = 3
_SPECIFICATION = Structure(
    "PointInTimeRecoverySpecification",
    PointInTimeRecoveryEnabled=Flag().required,
    RecoveryPeriodInDays=Integer(1, LONGEST_DAYS),
)


class Window(NamedTuple):
    history: ChangeLog
    earliest: float
    latest: float

    def reaches_back_to(self, time: float) -> bool:
        """AWS shows the window in whole seconds, and SDKs send times that way."""
        return time >= floor(self.earliest)


@operation("DescribeContinuousBackups", TableName=members.TABLE_NAME.required)
def describe_continuous_backups(context: Context, request: Json) -> Json:
    return _description(context, created_table(context, request["TableName"]))


@operation(
    "UpdateContinuousBackups",
    TableName=members.TABLE_NAME.required,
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
        _start_recovery(context, table, asked.get("RecoveryPeriodInDays"))
    else:
        stop_recovery(context, table)
    return _description(context, table)


def created_table(context: Context, name_or_arn: str) -> Table:
    """To backups, a table that is still CREATING does not exist."""
    table = source_table(context, name_or_arn)
    if table.definition["TableStatus"] == "CREATING":
        raise DynamoError("TableNotFoundException", f"Table not found: {table.name}")
    return table


def window_of(context: Context, table: Table) -> Window:
    if RECOVERY not in table.definition:
        raise DynamoError(
            "PointInTimeRecoveryUnavailableException",
            f"Point in time recovery is not enabled for table '{table.name}'",
        )
    recovery = table.definition[RECOVERY]
    history = context.namespace.logs[history_log_name(table)]
    period_start = context.now - recovery["RecoveryPeriodInDays"] * DAY
    earliest = max(recovery["EnabledAt"], period_start, history.trimmed_until)
    return Window(history, earliest, max(earliest, context.now - _LAG_SECONDS))


def stop_recovery(context: Context, table: Table) -> None:
    if RECOVERY in table.definition:
        name = history_log_name(table)
        logs = {log: kept for log, kept in table.definition["Logs"].items() if log != name}
        amend(context, table, {RECOVERY: None, "Logs": logs})
        context.store.drop_log(context.namespace.logs[name])


def _start_recovery(context: Context, table: Table, days: int | None) -> None:
    name = history_log_name(table)
    if current := table.definition.get(RECOVERY):
        # A longer period does not bring back what the shorter one has let go.
        since, days = window_of(context, table).earliest, days or current["RecoveryPeriodInDays"]
    else:
        since, days = context.now, days or LONGEST_DAYS
        context.store.add_log(context.namespace, name)
    members = {
        RECOVERY: {"EnabledAt": since, "RecoveryPeriodInDays": days},
        "Logs": table.definition.get("Logs", {}) | {name: days * DAY},
        "HasHadRecovery": True,
    }
    amend(context, table, members)


def _description(context: Context, table: Table) -> Json:
    definition = table.definition
    recovery: Json = {"PointInTimeRecoveryStatus": "DISABLED"}
    if RECOVERY in definition:
        window = window_of(context, table)
        recovery = {
            "PointInTimeRecoveryStatus": "ENABLED",
            "RecoveryPeriodInDays": definition[RECOVERY]["RecoveryPeriodInDays"],
            "EarliestRestorableDateTime": floor(window.earliest),
            "LatestRestorableDateTime": floor(window.latest),
        }
    # This status is not the switch. AWS turns it on for good, soon after a table becomes ACTIVE.
    set_up_at = definition["CreationDateTime"] + transition_period(context) + _SETUP_SECONDS
    is_set_up = "HasHadRecovery" in definition or context.now >= set_up_at
    return {
        "ContinuousBackupsDescription": {
            "ContinuousBackupsStatus": "ENABLED" if is_set_up else "DISABLED",
            "PointInTimeRecoveryDescription": recovery,
        }
    }
