"""A table's stream as AWS Lambda would hand it to a function."""

from minidyn.engine.context import Context
from minidyn.operations.control.stream_records import stream_record, trim_horizon
from minidyn.operations.control.stream_store import all_streams, save_stream
from minidyn.storage.tables import Table
from minidyn.values import Json

_CURSOR = "DeliveredUpTo"


def lambda_event(context: Context, table: Table) -> Json:
    """The records that no earlier call has given, including the last of a disabled stream."""
    streams = [stream for stream in all_streams(context) if stream["TableId"] == table.id]
    if not streams:
        raise ValueError(
            f"table {table.name!r} has no stream; give it a StreamSpecification "
            "in create_table or update_table"
        )
    records = []
    for stream in streams:
        log = context.namespace.logs[stream["StreamArn"]]
        places = range(max(stream.get(_CURSOR, 0), trim_horizon(log, context.now)), log.end)
        records += [_for_lambda(stream_record(stream, log, place), stream) for place in places]
        if places:
            save_stream(context, stream | {_CURSOR: log.end})
    return {"Records": records}


def _for_lambda(record: Json, stream: Json) -> Json:
    if identity := record.get("userIdentity"):
        record["userIdentity"] = {"type": identity["Type"], "principalId": identity["PrincipalId"]}
    return record | {"eventSourceARN": stream["StreamArn"]}
