"""A stream's log, read as stream records.

A stream has one shard. A record's place in the log gives its sequence number,
and the place before the first gives the shard's `StartingSequenceNumber`.
"""

from bisect import bisect_left
from math import ceil

from xxhash import xxh3_128_hexdigest

from minidyn.operations.control.schemas import key_names
from minidyn.operations.control.stream_store import RETENTION_SECONDS
from minidyn.storage.logs import ChangeLog, LogEntry
from minidyn.values import Json
from minidyn.values.sizes import item_size

BEFORE_FIRST = -1

_SERVICE = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
_IMAGES = {
    "KEYS_ONLY": (),
    "NEW_IMAGE": ("NewImage",),
    "OLD_IMAGE": ("OldImage",),
    "NEW_AND_OLD_IMAGES": ("NewImage", "OldImage"),
}


def sequence_number(stream: Json, place: int) -> int:
    """Of a fixed width, and higher in a later stream."""
    milliseconds = int(stream["ShardId"].removeprefix("shardId-")[:20])
    return 10**27 + milliseconds * 10**12 + place + 1


def _first_since(log: ChangeLog, time: float) -> int:
    """The place of the first entry written at or after a time."""
    return log.first + bisect_left(range(log.first, log.end), time, key=lambda at: log[at].time)


def trim_horizon(log: ChangeLog, now: float) -> int:
    """Only a write trims a log, so an idle one may still hold entries that have lapsed."""
    return _first_since(log, now - RETENTION_SECONDS)


def first_created_since(log: ChangeLog, time: float) -> int:
    """By `ApproximateCreationDateTime`, which is rounded down to the second."""
    return _first_since(log, ceil(time))


def stream_record(stream: Json, log: ChangeLog, place: int) -> Json:
    entry = log[place]
    stored = {"NewImage": entry.new, "OldImage": entry.old}
    images = {n: image for n in _IMAGES[stream["StreamViewType"]] if (image := stored[n])}
    either = entry.new or entry.old
    assert either is not None
    item = either.item()
    keys = {name: item[name] for name in key_names(stream)}
    record: Json = {
        "eventID": xxh3_128_hexdigest(f"{stream['ShardId']}/{place}".encode()),
        "eventName": _event_name(entry),
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": stream["StreamArn"].split(":")[3],
        "dynamodb": {
            "ApproximateCreationDateTime": int(entry.time),
            "Keys": keys,
            **{name: image.item() for name, image in images.items()},
            "SequenceNumber": str(sequence_number(stream, place)),
            "SizeBytes": item_size(keys) + sum(image.size for image in images.values()),
            "StreamViewType": stream["StreamViewType"],
        },
    }
    return record | {"userIdentity": _SERVICE} if entry.by_service else record


def _event_name(entry: LogEntry) -> str:
    if entry.new is None:
        return "REMOVE"
    return "INSERT" if entry.old is None else "MODIFY"
