"""A backup is a document and a log, both named by its ARN.

The document is DescribeBackup's reply, with the table's `AttributeDefinitions` beside it.
The log holds the table's own records, which are immutable, so no item is copied.
"""

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import amended
from minidyn.operations.control import throughput
from minidyn.operations.control.description import members_of, table_size
from minidyn.operations.control.refusals import over_limit
from minidyn.operations.control.schemas import index_schema
from minidyn.operations.control.states import timestamp
from minidyn.operations.control.time_to_live import time_to_live_of
from minidyn.operations.transfers import recovery
from minidyn.operations.transfers.identifiers import id_of, timed_id
from minidyn.storage.indexes import IndexKind
from minidyn.storage.logs import LogEntry
from minidyn.storage.rows import Record
from minidyn.storage.tables import Table
from minidyn.values import Json

USER_BACKUPS = 1000
SYSTEM_BACKUPS = 100
"""Ours, not AWS's: how many a namespace keeps. The oldest system backup makes way for the next."""

_KIND = "backups"


def take_backup(context: Context, table: Table, name: str) -> Json:
    if len(_of_type(context, "USER")) >= USER_BACKUPS:
        raise over_limit(f"minidyn keeps at most {USER_BACKUPS} backups; delete one first")
    return _save(context, table, _next_id(context), {"BackupName": name, "BackupType": "USER"})


def back_up_deleted_table(context: Context, table: Table) -> None:
    """A table with point-in-time recovery leaves a backup behind."""
    if recovery.RECOVERY not in table.definition:
        return
    for number, backup in enumerate(reversed(_of_type(context, "SYSTEM")), 1):
        if number >= SYSTEM_BACKUPS or _has_expired(context, backup):
            drop_backup(context, backup)
    details = {
        "BackupName": f"{table.name}$DeletedTableBackup",
        "BackupType": "SYSTEM",
        "BackupExpiryDateTime": timestamp(context) + recovery.LONGEST_DAYS * recovery.DAY,
    }
    _save(context, table, _next_id(context)[:-8] + "0" * 8, details)
    recovery.stop_recovery(context, table)


def drop_backup(context: Context, backup: Json) -> None:
    context.store.drop_log(context.namespace.logs[arn_of(backup)])
    context.store.put_metadata(context.namespace, _KIND, arn_of(backup), None)


def find_backup(context: Context, arn: str) -> Json | None:
    backup = context.namespace.metadata[_KIND].get(arn)
    return None if backup is None or _has_expired(context, backup) else backup


def all_backups(context: Context) -> list[Json]:
    """Oldest first."""
    return [backup for backup in _stored(context) if not _has_expired(context, backup)]


def records_of(context: Context, backup: Json) -> list[Record]:
    return [entry.new for entry in context.namespace.logs[arn_of(backup)] if entry.new]


def arn_of(backup: Json) -> str:
    return str(backup["BackupDetails"]["BackupArn"])


def source_of(table: Table) -> Json:
    """All that a restore knows of a table, apart from its items."""
    definition = table.definition
    time_to_live = time_to_live_of(definition)
    features = {
        **{kind.value: list(map(_index, definition.get(kind.value, ()))) for kind in IndexKind},
        "StreamDescription": definition.get("StreamSpecification"),
        "TimeToLiveDescription": time_to_live if "AttributeName" in time_to_live else None,
        "SSEDescription": definition.get("SSEDescription"),
    }
    return {
        "SourceTableDetails": {
            **members_of(definition, "TableName", "TableId", "TableArn", "KeySchema"),
            **_throughput(definition),
            "BillingMode": throughput.billing_mode(definition),
            "TableCreationDateTime": definition["CreationDateTime"],
            "TableSizeBytes": table_size(table),
            "ItemCount": len(table.rows),
        },
        "SourceTableFeatureDetails": amended({}, features),
        "AttributeDefinitions": definition["AttributeDefinitions"],
    }


def _index(index: Json) -> Json:
    return index_schema(index) | _throughput(index)


def _throughput(owner: Json) -> Json:
    if "ProvisionedThroughput" not in owner:
        return {}
    units = throughput.units_of(owner)
    return {"ProvisionedThroughput": units, **members_of(owner, "OnDemandThroughput")}


def _save(context: Context, table: Table, backup_id: str, details: Json) -> Json:
    source = source_of(table)
    arn = f"{table.arn}/backup/{backup_id}"
    details = details | {
        "BackupArn": arn,
        "BackupStatus": "AVAILABLE",
        "BackupCreationDateTime": timestamp(context),
        "BackupSizeBytes": source["SourceTableDetails"]["TableSizeBytes"],
    }
    backup = {"BackupDetails": details, **source}
    context.store.put_metadata(context.namespace, _KIND, arn, backup)
    log = context.store.add_log(context.namespace, arn)
    for record in table.rows:
        context.store.append(log, LogEntry(context.now, None, record))
    return backup


def _next_id(context: Context) -> str:
    return timed_id(context.now, context.namespace.metadata[_KIND])


def _stored(context: Context) -> list[Json]:
    backups = context.namespace.metadata[_KIND]
    return [backups[arn] for arn in sorted(backups, key=id_of)]


def _of_type(context: Context, kind: str) -> list[Json]:
    return [backup for backup in _stored(context) if backup["BackupDetails"]["BackupType"] == kind]


def _has_expired(context: Context, backup: Json) -> bool:
    expiry = backup["BackupDetails"].get("BackupExpiryDateTime")
    return expiry is not None and context.now >= expiry
