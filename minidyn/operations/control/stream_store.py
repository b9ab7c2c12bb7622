"""A stream's life: opened with a new label, closed, readable for another day, then gone.

A stream is a document and a log, both named by its ARN. While it is open, its
table's definition names the log, and so every commit appends to it.
"""

from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import uuid4

from minidyn import limits
from minidyn.engine.context import Context
from minidyn.operations.control.states import amend, timestamp, transition_period
from minidyn.storage.tables import Table
from minidyn.values import Json

RETENTION_SECONDS = 24 * 3600
CLOSED_STREAMS = 500
"""Ours, not AWS's: how many closed streams a namespace keeps, within one log's size in all."""

_KIND = "streams"
_EPOCH = datetime.fromtimestamp(0, UTC)


def open_stream(context: Context, table: Table, view_type: str) -> None:
    # Two streams may begin in one millisecond, as under a frozen clock.
    for milliseconds in count(int(context.now * 1000)):
        opened = _EPOCH + timedelta(milliseconds=milliseconds)
        label = opened.replace(tzinfo=None).isoformat(timespec="milliseconds")
        arn = f"{table.arn}/stream/{label}"
        if arn not in context.namespace.logs:
            break
    stream = {
        "StreamArn": arn,
        "StreamLabel": label,
        "StreamViewType": view_type,
        "CreationRequestDateTime": timestamp(context),
        "SettledAt": context.now + transition_period(context),
        "TableName": table.name,
        "TableId": table.id,
        "KeySchema": table.definition["KeySchema"],
        "ShardId": f"shardId-{milliseconds:020}-{uuid4().hex[:8]}",
    }
    save_stream(context, stream)
    context.store.add_log(context.namespace, arn)
    members = {
        "StreamSpecification": {"StreamEnabled": True, "StreamViewType": view_type},
        "LatestStreamLabel": label,
        "LatestStreamArn": arn,
        "Logs": table.definition.get("Logs", {}) | {arn: RETENTION_SECONDS},
    }
    amend(context, table, members)


def close_stream(context: Context, table: Table) -> None:
    arn = table.definition["LatestStreamArn"]
    _forget_old_streams(context)
    closing = {"ClosedAt": context.now, "SettledAt": context.now + transition_period(context)}
    save_stream(context, context.namespace.metadata[_KIND][arn] | closing)
    logs = {name: kept for name, kept in table.definition["Logs"].items() if name != arn}
    amend(context, table, {"StreamSpecification": None, "Logs": logs})


def stream_status(stream: Json, now: float) -> str:
    passing, settled = (
        ("DISABLING", "DISABLED") if "ClosedAt" in stream else ("ENABLING", "ENABLED")
    )
    return passing if now < stream["SettledAt"] else settled


def save_stream(context: Context, stream: Json) -> None:
    context.store.put_metadata(context.namespace, _KIND, stream["StreamArn"], stream)


def find_stream(context: Context, arn: str) -> Json | None:
    stream = context.namespace.metadata[_KIND].get(arn)
    return None if stream is None or _has_lapsed(stream, context.now) else stream


def all_streams(context: Context) -> list[Json]:
    """In the order of their ARNs: by table, then oldest first."""
    found = (find_stream(context, arn) for arn in sorted(context.namespace.metadata[_KIND]))
    return list(filter(None, found))


def _has_lapsed(stream: Json, now: float) -> bool:
    return "ClosedAt" in stream and now - stream["ClosedAt"] > RETENTION_SECONDS


def _forget_old_streams(context: Context) -> None:
    """Make room for one more closed stream."""
    closed = [
        stream for stream in context.namespace.metadata[_KIND].values() if "ClosedAt" in stream
    ]
    closed.sort(key=lambda stream: stream["ClosedAt"])
    size = 0
    for number, stream in enumerate(reversed(closed), 1):
        log = context.namespace.logs[stream["StreamArn"]]
        size += log.size
        if number >= CLOSED_STREAMS or size > limits.LOG_SIZE or _has_lapsed(stream, context.now):
            context.store.drop_log(log)
            context.store.put_metadata(context.namespace, _KIND, stream["StreamArn"], None)
