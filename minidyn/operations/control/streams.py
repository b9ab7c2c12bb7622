"""The Streams service: ListStreams, DescribeStream, GetShardIterator and GetRecords."""

import re

from minidyn import limits
from minidyn.engine.context import Context
from minidyn.errors import DynamoError, not_found, validation_error
from minidyn.operations.control import members, stream_records
from minidyn.operations.control.description import members_of
from minidyn.operations.control.shard_iterators import iterator_text, read_iterator
from minidyn.operations.control.stream_store import all_streams, find_stream, stream_status
from minidyn.operations.members import NAME
from minidyn.operations.operation import STREAMS, operation
from minidyn.operations.shapes import Choice, Double, Integer, Structure, Text
from minidyn.operations.wording import ErrorStyle
from minidyn.storage.logs import ChangeLog
from minidyn.values import Json

_PAGE_LENGTH = 100
_PAGE_RECORDS = 1000
_SHARD_ID = Text(28, 65)
_STREAM_ARN = re.compile(r"arn:aws[a-z-]*:dynamodb:[^:]+:[^:]+:table/[^/]+/stream/[^/]+")
_BY_SEQUENCE_NUMBER = ("AFTER_SEQUENCE_NUMBER", "AT_SEQUENCE_NUMBER")


@operation(
    "ListStreams",
    ErrorStyle.BARE,
    STREAMS,
    TableName=NAME,
    Limit=Integer(1, _PAGE_LENGTH),
    ExclusiveStartStreamArn=members.ARN,
)
def list_streams(context: Context, request: Json) -> Json:
    streams = all_streams(context)
    if name := request.get("TableName"):
        streams = [stream for stream in streams if stream["TableName"] == name]
        if not streams and context.find_table(name) is None:
            raise not_found(f"Table: {name} not found")
    if start := request.get("ExclusiveStartStreamArn"):
        _check_arn(start)
        streams = [stream for stream in streams if stream["StreamArn"] > start]
    limit = request.get("Limit", _PAGE_LENGTH)
    page = [members_of(s, "StreamArn", "TableName", "StreamLabel") for s in streams[:limit]]
    if len(page) < limit:
        return {"Streams": page}
    return {"Streams": page, "LastEvaluatedStreamArn": page[-1]["StreamArn"]}


@operation(
    "DescribeStream",
    ErrorStyle.BARE,
    STREAMS,
    StreamArn=members.ARN.required,
    Limit=Integer(1, _PAGE_LENGTH),
    ExclusiveStartShardId=_SHARD_ID,
    ShardFilter=Structure(
        "ShardFilter", Type=Choice("CHILD_SHARDS").required, ShardId=_SHARD_ID.required
    ),
)
def describe_stream(context: Context, request: Json) -> Json:
    stream, log = _existing_stream(context, request["StreamArn"])
    # The one shard never splits, so it has no children.
    is_listed = (
        "ShardFilter" not in request
        and request.get("ExclusiveStartShardId", "") < stream["ShardId"]
    )
    description = {
        **members_of(stream, "StreamArn", "StreamLabel", "StreamViewType", "TableName"),
        **members_of(stream, "CreationRequestDateTime", "KeySchema"),
        "StreamStatus": stream_status(stream, context.now),
        "Shards": [_shard(stream, log)] if is_listed else [],
    }
    return {"StreamDescription": description}


@operation(
    "GetShardIterator",
    ErrorStyle.BARE,
    STREAMS,
    StreamArn=members.ARN.required,
    ShardId=_SHARD_ID.required,
    ShardIteratorType=Choice(
        *_BY_SEQUENCE_NUMBER, "LATEST", "AT_TIMESTAMP", "TRIM_HORIZON"
    ).required,
    SequenceNumber=Text(21, 40),
    Timestamp=Double(),
)
def get_shard_iterator(context: Context, request: Json) -> Json:
    _check_iterator_request(request, context.now)
    stream, log = _existing_stream(context, request["StreamArn"])
    if request["ShardId"] != stream["ShardId"]:
        raise not_found("Shard does not exist")
    place = _starting_place(request, stream, log, context.now)
    return {"ShardIterator": iterator_text(stream["StreamArn"], place, context.now)}


@operation(
    "GetRecords",
    ErrorStyle.BARE,
    STREAMS,
    ShardIterator=Text(1, 2048).required,
    Limit=Integer(1, _PAGE_RECORDS),
)
def get_records(context: Context, request: Json) -> Json:
    arn, start = read_iterator(request["ShardIterator"], context.now)
    stream, log = _existing_stream(context, arn)
    # Only restoring a snapshot leaves an iterator beyond the end.
    if start > log.end:
        raise validation_error("Invalid ShardIterator")
    _check_untrimmed(log, start, context.now)
    records: list[Json] = []
    size = 0
    for place in range(start, min(start + request.get("Limit", _PAGE_RECORDS), log.end)):
        record = stream_records.stream_record(stream, log, place)
        size += record["dynamodb"]["SizeBytes"]
        if size > limits.PAGE_SIZE:
            break
        records.append(record)
    following = start + len(records)
    if "ClosedAt" in stream and following == log.end:
        return {"Records": records}
    return {"Records": records, "NextShardIterator": iterator_text(arn, following, context.now)}


def _check_arn(arn: str) -> None:
    if not _STREAM_ARN.fullmatch(arn):
        raise validation_error("Invalid StreamArn")


def _existing_stream(context: Context, arn: str) -> tuple[Json, ChangeLog]:
    _check_arn(arn)
    stream = find_stream(context, arn)
    if stream is None:
        raise not_found(f"Stream: {arn} not found")
    return stream, context.namespace.logs[arn]


def _shard(stream: Json, log: ChangeLog) -> Json:
    ends = {"StartingSequenceNumber": stream_records.BEFORE_FIRST}
    if "ClosedAt" in stream:
        ends["EndingSequenceNumber"] = log.end - 1
    numbers = {name: str(stream_records.sequence_number(stream, at)) for name, at in ends.items()}
    return {"ShardId": stream["ShardId"], "SequenceNumberRange": numbers}


def _check_iterator_request(request: Json, now: float) -> None:
    kind = request["ShardIteratorType"]
    for name, kinds in (("SequenceNumber", _BY_SEQUENCE_NUMBER), ("Timestamp", ("AT_TIMESTAMP",))):
        if kind in kinds and name not in request:
            raise validation_error(f"Must specify a {name} when the ShardIteratorType is {kind}")
        if kind not in kinds and name in request:
            raise validation_error(
                f"Must not specify a {name} when the ShardIteratorType is {kind}"
            )
    if not re.fullmatch("[0-9]+", request.get("SequenceNumber", "0")):
        raise validation_error("Invalid SequenceNumber")
    if request.get("Timestamp", now) > now:
        raise validation_error("The Timestamp cannot be in the future")


def _starting_place(request: Json, stream: Json, log: ChangeLog, now: float) -> int:
    kind = request["ShardIteratorType"]
    if kind == "LATEST":
        return log.end
    if kind not in _BY_SEQUENCE_NUMBER:
        since = stream_records.first_created_since(log, request.get("Timestamp", 0))
        return max(since, stream_records.trim_horizon(log, now))
    named = int(request["SequenceNumber"]) - stream_records.sequence_number(stream, 0)
    if not stream_records.BEFORE_FIRST <= named < log.end:
        raise validation_error("Invalid SequenceNumber for the shard")
    place = named + 1 if kind == "AFTER_SEQUENCE_NUMBER" else max(named, 0)
    _check_untrimmed(log, place, now)
    return place


def _check_untrimmed(log: ChangeLog, place: int, now: float) -> None:
    if place < stream_records.trim_horizon(log, now):
        text = "The data you are trying to access has been trimmed."
        raise DynamoError("TrimmedDataAccessException", text)
