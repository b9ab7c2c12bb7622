"""What an export holds: a moment or a period of a table's history, perhaps filtered."""

from collections.abc import Iterable, Iterator
from math import floor

from minidyn.engine import index_checks, key_checks
from minidyn.engine.context import Context
from minidyn.engine.history import net_changes, records_at
from minidyn.engine.key_ranges import key_range
from minidyn.engine.reads import Read
from minidyn.errors import INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.control.states import timestamp
from minidyn.operations.parameters import check_one_style, placeholders_of
from minidyn.operations.transfers.recovery import DAY, Window, window_of
from minidyn.operations.transfers.refusals import shown_time
from minidyn.storage.logs import LogEntry
from minidyn.storage.tables import Table
from minidyn.values import Item, Json

INCREMENTAL = "IncrementalExportSpecification"

_SHORTEST_PERIOD = 15 * 60
_BOTH_IMAGES = "NEW_AND_OLD_IMAGES"


def contents_of(context: Context, table: Table, request: Json) -> tuple[Json, Iterator[Json]]:
    """The members that say when the export is of, and its lines."""
    read = _selection(table, request.get("FilterSpecification"))
    if INCREMENTAL in request:
        period: Json = {"ExportToTime": timestamp(context), "ExportViewType": _BOTH_IMAGES}
        period |= request[INCREMENTAL]
        start, end = period["ExportFromTime"], request[INCREMENTAL].get("ExportToTime", context.now)
        window = _window_for_period(context, table, start, end)
        changes = net_changes(table, window.history, start, end, read.low, read.high)
        return {INCREMENTAL: period}, _change_lines(read, changes, period["ExportViewType"])

    window = window_of(context, table)
    time = request.get("ExportTime", context.now)
    if not _creation_second(table) <= time <= context.now:
        raise _bad_time("Export Time is invalid")
    _check_reaches(window, time)
    records = records_at(table, window.history, max(time, window.earliest), read.low, read.high)
    items = (record.item() for record in records)
    lines = ({"Item": _projected(read, item)} for item in items if _passes(read, item))
    return {"ExportTime": request.get("ExportTime", timestamp(context))}, lines


def _window_for_period(context: Context, table: Table, start: float, end: float) -> Window:
    if end > context.now:
        raise _bad_time(
            "Incremental export period to time cannot be greater than the current time : "
            + shown_time(end)
        )
    if start < _creation_second(table):
        raise _bad_time(
            "Incremental export period from time cannot be less than the table creation time : "
            + shown_time(start)
        )
    difference = "Difference between export period from time and export period to time is"
    if end - start < _SHORTEST_PERIOD:
        raise _bad_time(f"{difference} less than 15 minutes")
    if end - start > DAY:
        raise _bad_time(f"{difference} more than 24 hours")
    window = window_of(context, table)
    _check_reaches(window, start)
    return window


def _check_reaches(window: Window, time: float) -> None:
    if not window.reaches_back_to(time):
        raise _bad_time("Point in Time Recovery is not available for specified export time")


def _creation_second(table: Table) -> int:
    return floor(float(table.definition["CreationDateTime"]))


def _bad_time(text: str) -> DynamoError:
    return DynamoError("InvalidExportTimeException", text)


def _selection(table: Table, asked: Json | None) -> Read:
    """A filter specification means what it would in a Query or a Scan."""
    read = Read(table)
    if asked is None:
        return read
    if not asked:
        raise validation_error(
            INVALID_REQUEST + "Invalid FilterSpecification: The specification can not be empty"
        )
    check_one_style(asked)
    placeholders = placeholders_of(asked)
    if "KeyConditionExpression" in asked:
        read.key_tests = placeholders.key_condition(asked["KeyConditionExpression"])
        read.low, read.high = key_range(table.key, read.key_tests)
    if "FilterExpression" in asked:
        read.filter = placeholders.condition("FilterExpression", asked["FilterExpression"])
        key_checks.check_paths_stop_at_keys(table, read.filter.paths)
        if read.key_tests:
            index_checks.check_filter_spares_keys(read)
    if "ProjectionExpression" in asked:
        read.project = placeholders.projection(asked["ProjectionExpression"]).apply
    placeholders.check_all_used()
    return read


def _change_lines(read: Read, changes: Iterable[LogEntry], view: str) -> Iterator[Json]:
    for time, old, new, _ in changes:
        records = {"NewImage": new, "OldImage": old}
        images = {name: record.item() for name, record in records.items() if record}
        # An item that stops passing the filter is news to whoever holds the earlier export.
        if any(_passes(read, image) for image in images.values()):
            line = {
                "Metadata": {"WriteTimestampMicros": {"N": str(int(time * 1_000_000))}},
                "Keys": read.table.key.key_of(next(iter(images.values()))),
            }
            if view != _BOTH_IMAGES:
                images.pop("OldImage", None)
            yield line | {name: _projected(read, image) for name, image in images.items()}


def _passes(read: Read, item: Item) -> bool:
    return read.filter is None or read.filter.matches(item)


def _projected(read: Read, item: Item) -> Item:
    return read.project(item) if read.project else item
