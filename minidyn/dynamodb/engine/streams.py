"""A stream: opened with a new label, read as records, closed, kept for a day, and then gone.

A stream is a `Stream` and a change log, both named by its ARN. While it is open, its table's
definition names the log, and so every commit appends to it.

It has one shard. A record's place in the log gives its sequence number, and the place before
the first gives the shard's `StartingSequenceNumber`.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from operator import attrgetter
from typing import Annotated, Self
from uuid import uuid4

from xxhash import xxh3_128_hexdigest

from minidyn.dynamodb import limits
from minidyn.dynamodb.engine import lifecycle
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.storage.definition import KeyElement, Resource
from minidyn.dynamodb.storage.logs import ChangeLog, LogEntry
from minidyn.dynamodb.storage.serialisable import Changing
from minidyn.dynamodb.storage.settings import Status, StreamSpecification
from minidyn.dynamodb.storage.store import MetadataKind, Namespace, Store
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Json
from minidyn.dynamodb.values.arns import region_of
from minidyn.dynamodb.values.sizes import item_size

BEFORE_FIRST = -1
CLOSED_STREAMS = 500
"""Ours, not AWS's: how many closed streams a namespace keeps, within one log's size in all."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_SERVICE = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
_IMAGES = {
    "KEYS_ONLY": (),
    "NEW_IMAGE": ("NewImage",),
    "OLD_IMAGE": ("OldImage",),
    "NEW_AND_OLD_IMAGES": ("NewImage", "OldImage"),
}


@dataclass(frozen=True, kw_only=True)
class Stream(Changing, Resource):
    arn: Annotated[str, "StreamArn"]
    label: Annotated[str, "StreamLabel"]
    view_type: Annotated[str, "StreamViewType"]
    status: Annotated[Status, "StreamStatus"]
    created_at: Annotated[float, "CreationRequestDateTime"]
    closed_at: float | None = None
    table_name: str
    table_id: str
    key_schema: tuple[KeyElement, ...]
    shard_id: str
    delivered_up_to: int = 0
    """Where in the log the next `lambda_event` starts."""
    seeds: tuple[tuple[int, int], ...] = ()
    """The runs of places that a load or a fixture wrote, each as a start and an end, in order."""

    def without_seeds(self, places: range) -> list[range]:
        starts = [places.start, *(max(end, places.start) for _, end in self.seeds)]
        ends = [*(min(start, places.stop) for start, _ in self.seeds), places.stop]
        return list(map(range, starts, ends))

    def sequence_number(self, place: int) -> int:
        """The number of the record at `place`: of a fixed width, and higher in a later stream."""
        milliseconds = int(self.shard_id.removeprefix("shardId-")[:20])
        return 10**27 + milliseconds * 10**12 + place + 1

    def has_lapsed(self, now: float) -> bool:
        return self.closed_at is not None and now - self.closed_at > limits.STREAM_RETENTION_SECONDS

    def to_json(self) -> Json:
        members = super().to_json()
        del members["StreamStatus"]
        return members | {"SettledAt": self.pending[-1].at if self.pending else 0}

    @classmethod
    def from_json(cls, members: Json) -> Self:
        passing, lasting = _CLOSING if "ClosedAt" in members else _OPENING
        pending = lifecycle.becoming(lasting, members["SettledAt"])
        return cls(**cls.fields_from_json(members), status=passing, pending=pending)


STREAMS = MetadataKind("streams", Stream)
_OPENING = Status.ENABLING, Status.ENABLED
_CLOSING = Status.DISABLING, Status.DISABLED


def open_stream(context: Context, table: Table, view_type: str) -> None:
    # Two streams may begin in one millisecond, as under a frozen clock.
    for milliseconds in count(int(context.now * 1000)):
        opened = _EPOCH + timedelta(milliseconds=milliseconds)
        label = opened.replace(tzinfo=None).isoformat(timespec="milliseconds")
        arn = f"{table.arn}/stream/{label}"
        if arn not in context.namespace.logs:
            break
    stream = Stream(
        arn=arn,
        label=label,
        view_type=view_type,
        status=Status.ENABLING,
        pending=lifecycle.becoming(Status.ENABLED, context.after_transitions()),
        created_at=context.timestamp,
        table_name=table.name,
        table_id=table.id,
        key_schema=table.definition.key_schema,
        shard_id=f"shardId-{milliseconds:020}-{uuid4().hex[:8]}",
    )
    save_stream(context, stream)
    context.store.add_log(context.namespace, arn)
    streaming = replace(
        table.definition,
        stream_specification=StreamSpecification(True, view_type),
        latest_stream_label=label,
        latest_stream_arn=arn,
    )
    context.store.redefine(table, streaming)


def close_stream(context: Context, table: Table) -> None:
    _forget_old_streams(context)
    closing = replace(
        context.namespace.all(STREAMS)[table.definition.latest_stream_arn or ""],
        closed_at=context.now,
        status=Status.DISABLING,
        pending=lifecycle.becoming(Status.DISABLED, context.after_transitions()),
    )
    save_stream(context, closing)
    context.store.redefine(table, replace(table.definition, stream_specification=None))


def save_stream(context: Context, stream: Stream) -> None:
    context.store.put_metadata(context.namespace, STREAMS, stream.arn, stream)


def mark_seeded(store: Store, namespace: Namespace, since: Mapping[str, int]) -> None:
    """Count as seeds the records of each stream from a place on: by default, from its start."""
    for arn, stream in list(namespace.all(STREAMS).items()):
        start, end = since.get(arn, 0), namespace.logs[arn].end
        if any(stream.without_seeds(range(start, end))):
            earlier = tuple(run for run in stream.seeds if run[0] < start)
            store.put_metadata(
                namespace, STREAMS, arn, replace(stream, seeds=(*earlier, (start, end)))
            )


def log_ends(namespace: Namespace) -> dict[str, int]:
    """Where each stream's next record will go."""
    return {arn: namespace.logs[arn].end for arn in namespace.all(STREAMS)}


@contextmanager
def seeding(context: Context) -> Iterator[None]:
    """Count as seeds the records that the block adds to the caller's streams."""
    ends = log_ends(context.namespace)
    yield
    mark_seeded(context.store, context.namespace, ends)


def find_stream(context: Context, arn: str) -> Stream | None:
    stream = context.namespace.all(STREAMS).get(arn)
    return None if stream is None or stream.has_lapsed(context.now) else stream


def all_streams(context: Context) -> list[Stream]:
    """Every stream that can be read, in the order of their ARNs: by table, then oldest first."""
    found = (find_stream(context, arn) for arn in sorted(context.namespace.all(STREAMS)))
    return list(filter(None, found))


def _forget_old_streams(context: Context) -> None:
    """Make room for one more closed stream."""
    closed = [s for s in context.namespace.all(STREAMS).values() if s.closed_at is not None]
    size = 0
    for number, stream in enumerate(sorted(closed, key=attrgetter("closed_at"))[::-1], 1):
        log = context.namespace.logs[stream.arn]
        size += log.size
        is_surplus = number >= CLOSED_STREAMS or size > limits.LOG_SIZE
        if context.store.first_unread(log) < log.end:
            # Emptied and not forgotten, so that its reader finds out what it has missed.
            if is_surplus:
                context.store.empty(log)
        elif is_surplus or stream.has_lapsed(context.now):
            context.store.drop_log(log)
            context.store.put_metadata(context.namespace, STREAMS, stream.arn, None)


def first_since(log: ChangeLog, time: float) -> int:
    """The place of the first entry written at or after a time."""
    return log.first + bisect_left(range(log.first, log.end), time, key=lambda at: log[at].time)


def trim_horizon(log: ChangeLog, now: float) -> int:
    """The first place that can be read. Only a write trims a log, so it may hold older ones."""
    return first_since(log, now - limits.STREAM_RETENTION_SECONDS)


def stream_record(stream: Stream, log: ChangeLog, place: int) -> Json:
    entry = log[place]
    stored = {"NewImage": entry.new, "OldImage": entry.old}
    images = {n: image for n in _IMAGES[stream.view_type] if (image := stored[n])}
    decoded = {name: image.item() for name, image in images.items()}
    either = entry.new or entry.old
    assert either is not None
    item = decoded.get("NewImage") or decoded.get("OldImage") or either.item()
    keys = {element.name: item[element.name].copy() for element in stream.key_schema}
    record: Json = {
        "eventID": xxh3_128_hexdigest(f"{stream.shard_id}/{place}".encode()),
        "eventName": _event_name(entry),
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": region_of(stream.arn),
        "dynamodb": {
            "ApproximateCreationDateTime": int(entry.written_at),
            "Keys": keys,
            **decoded,
            "SequenceNumber": str(stream.sequence_number(place)),
            "SizeBytes": item_size(keys) + sum(image.size for image in images.values()),
            "StreamViewType": stream.view_type,
        },
    }
    return record | {"userIdentity": _SERVICE} if entry.by_service else record


def _event_name(entry: LogEntry) -> str:
    if entry.new is None:
        return "REMOVE"
    return "INSERT" if entry.old is None else "MODIFY"


def lambda_event(context: Context, table: Table) -> Json:
    """The records that no earlier call has given, as Lambda would hand them to a function."""
    streams = [stream for stream in all_streams(context) if stream.table_id == table.id]
    if not streams:
        raise ValueError(
            f"table {table.name!r} has no stream; give it a StreamSpecification "
            "in create_table or update_table"
        )
    records = []
    for stream in streams:
        log = context.namespace.logs[stream.arn]
        places = range(max(stream.delivered_up_to, trim_horizon(log, context.now)), log.end)
        records += [lambda_record(stream, log, place) for place in places]
        if places:
            save_stream(context, replace(stream, delivered_up_to=log.end))
    return {"Records": records}


def skip_overflow(context: Context, table: Table) -> int:
    """Pass over what `lambda_event` has missed for lack of room, and return how many that is."""
    missed = 0
    for stream in all_streams(context):
        log = context.namespace.logs[stream.arn]
        is_recent = log.trimmed_until >= context.now - limits.STREAM_RETENTION_SECONDS
        if stream.table_id == table.id and is_recent and stream.delivered_up_to < log.first:
            missed += log.first - stream.delivered_up_to
            save_stream(context, replace(stream, delivered_up_to=log.first))
    return missed


def overflow_message(records: int, table: str) -> str:
    return (
        f"{records:,} records of {table} were dropped unread, as a stream keeps at most "
        f"{limits.LOG_ENTRIES:,} records and {limits.LOG_SIZE // limits.MB} MB; read it more often"
    )


def lambda_record(stream: Stream, log: ChangeLog, place: int) -> Json:
    """`stream_record`, in Lambda's spelling."""
    record = stream_record(stream, log, place)
    change = record["dynamodb"]
    change["ApproximateCreationDateTime"] = float(change["ApproximateCreationDateTime"])
    if identity := record.get("userIdentity"):
        record["userIdentity"] = {"type": identity["Type"], "principalId": identity["PrincipalId"]}
    return record | {"eventSourceARN": stream.arn}
