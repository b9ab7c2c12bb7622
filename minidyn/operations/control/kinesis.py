"""Kinesis streaming destinations, which are described but get no records."""

import re

from minidyn.engine.context import Context
from minidyn.errors import DynamoError, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.description import members_of
from minidyn.operations.control.states import amend, existing_table, is_live
from minidyn.operations.control.switches import status_of, switching
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, Shape, Structure
from minidyn.storage.tables import Table
from minidyn.values import Json

_LISTED_DESTINATIONS = 100
"""Ours, not AWS's: the oldest of a table's past destinations makes way for the next."""

_SETTING = "KinesisDestinations"
_PRECISION = "ApproximateCreationDateTimePrecision"
_ENABLE, _UPDATE = "EnableKinesisStreamingConfiguration", "UpdateKinesisStreamingConfiguration"
_STREAM_ARN = re.compile(r"arn:aws[a-z-]*:kinesis:([^:]+):[0-9]{12}:stream/[\w.-]+")


def _members(configuration: str) -> dict[str, Shape]:
    return {
        "TableName": members.TABLE_NAME.required,
        "StreamArn": members.ARN.required,
        configuration: Structure(
            configuration, **{_PRECISION: Choice("MILLISECOND", "MICROSECOND")}
        ),
    }


@operation("EnableKinesisStreamingDestination", **_members(_ENABLE))
def enable_kinesis_streaming_destination(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    statuses = {status_of(context, d) for d in table.definition.get(_SETTING, {}).values()}
    if not is_live(table):
        raise _wrong_state("TableStatus must be ACTIVE to perform ENABLE operation.")
    if statuses - {"DISABLED", "ENABLE_FAILED"}:
        raise _wrong_state(
            "EnableKinesisStreamingDestination must be DISABLED or ENABLE_FAILED "
            "to perform ENABLE operation."
        )
    failure = _why_unusable(context, request["StreamArn"])
    change = switching(context, "ENABLING", "ENABLE_FAILED" if failure else "ACTIVE")
    destination = change | request.get(_ENABLE, {}) | {"Failure": failure}
    return _save(context, table, request, destination) | {_ENABLE: request.get(_ENABLE, {})}


@operation("DisableKinesisStreamingDestination", **_members(_ENABLE))
def disable_kinesis_streaming_destination(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    if status_of(context, _destination(table, request)) != "ACTIVE":
        raise _wrong_state(
            "KinesisStreamingDestination must be ACTIVE to perform DISABLE operation."
        )
    return _save(context, table, request, switching(context, "DISABLING", "DISABLED"))


@operation("UpdateKinesisStreamingDestination", **_members(_UPDATE))
def update_kinesis_streaming_destination(context: Context, request: Json) -> Json:
    if not (configuration := request.get(_UPDATE)):
        raise validation_error(
            "Streaming destination cannot be updated with given parameters: "
            f"{_UPDATE} cannot be null or contain only null values"
        )
    table, arn = existing_table(context, request["TableName"]), request["StreamArn"]
    if not (destination := _destination(table, request)):
        raise _wrong_state(
            f"No streaming destination with streamArn: {arn} found for table with tableName: "
            f"{table.name}"
        )
    if status_of(context, destination) != "ACTIVE":
        raise _wrong_state(
            "Kinesis streaming is not in ACTIVE state. Updates are only allowed in ACTIVE state."
        )
    if (precision := configuration[_PRECISION]) == destination.get(_PRECISION, "MILLISECOND"):
        raise validation_error(
            f"Invalid Request: Precision is already set to the desired value of {precision} "
            f"for tableId: {table.id}, kdsArn: {arn}"
        )
    changed = switching(context, "UPDATING", "ACTIVE") | configuration
    return _save(context, table, request, changed) | {_UPDATE: configuration}


@operation("DescribeKinesisStreamingDestination", TableName=members.TABLE_NAME.required)
def describe_kinesis_streaming_destination(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    listed = [_shown(context, *entry) for entry in table.definition.get(_SETTING, {}).items()]
    return {"TableName": table.name, "KinesisDataStreamDestinations": listed}


def _shown(context: Context, arn: str, destination: Json) -> Json:
    status = status_of(context, destination)
    shown = {"StreamArn": arn, "DestinationStatus": status, **members_of(destination, _PRECISION)}
    if status == "ENABLE_FAILED":
        shown["DestinationStatusDescription"] = destination["Failure"]
    return shown


def _why_unusable(context: Context, arn: str) -> str | None:
    """AWS takes any ARN, and fails afterwards. Whether the stream exists is not known here."""
    match = _STREAM_ARN.fullmatch(arn)
    if match is None:
        return "User does not have a permission to use kinesis stream"
    if match[1] != context.caller.region:
        return (
            "The kinesis Arn used to enable kinesis replication belongs to a stream "
            "which is not in the current region"
        )
    return None


def _destination(table: Table, request: Json) -> Json:
    return dict(table.definition.get(_SETTING, {}).get(request["StreamArn"], {}))


def _save(context: Context, table: Table, request: Json, destination: Json) -> Json:
    arn = request["StreamArn"]
    others = [entry for entry in table.definition.get(_SETTING, {}).items() if entry[0] != arn]
    amend(context, table, {_SETTING: dict([*others, (arn, destination)][-_LISTED_DESTINATIONS:])})
    return {"TableName": table.name, "StreamArn": arn, "DestinationStatus": destination["Passing"]}


def _wrong_state(text: str) -> DynamoError:
    return validation_error(
        f"Table is not in a valid state to enable Kinesis Streaming Destination: {text}"
    )
