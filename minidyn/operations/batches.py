"""BatchGetItem and BatchWriteItem.

Any invalid entry refuses the whole batch. A valid entry that finds no capacity
comes back unprocessed, shaped to be sent again.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import orjson

from minidyn import limits
from minidyn.engine import capacity
from minidyn.engine.context import Context
from minidyn.engine.key_checks import KEY_MISMATCH, fits_exactly
from minidyn.engine.reads import Get, fetch
from minidyn.engine.throttling import Throttled
from minidyn.engine.writes import (
    ResolvedWrite,
    Verb,
    Write,
    check_collection_size,
    commit,
    plan,
    resolve_write,
)
from minidyn.errors import validation_error
from minidyn.operations import members
from minidyn.operations.metrics import with_metrics_by_table
from minidyn.operations.operation import operation
from minidyn.operations.parameters import check_one_style, projection_of, write_of
from minidyn.operations.shapes import Attributes, Flag, ListOf, MapOf, Structure, Violation
from minidyn.operations.wording import ErrorStyle
from minidyn.storage.tables import Change, Table, size_of
from minidyn.values import Json
from minidyn.values.arns import table_name
from minidyn.values.normalise import SEVERAL_TYPES, normalise_item

DUPLICATE_KEYS = "Provided list of item keys contains duplicates"


class _ByTable(MapOf):
    """`RequestItems`: a map whose keys name tables."""

    rank_of_bad_name = 0

    def read(self, raw: Any, violations: list[Violation]) -> Json:
        entries = super().read(raw, violations)
        if not all(members.is_valid_name(table_name(name)) for name in entries):
            constraint = (
                "Map keys must satisfy constraint: [Member must have length less than or equal "
                "to 255, Member must have length greater than or equal to 3, "
                f"Member must satisfy regular expression pattern: {members.NAME_PATTERN}]"
            )
            shown = f"'{orjson.dumps(entries).decode()}'"
            violations.append(Violation(constraint, shown, self.rank_of_bad_name))
        return entries


class _WritesByTable(_ByTable):
    rank_of_bad_name = -1

    def read(self, raw: Any, violations: list[Violation]) -> Json:
        entries = super().read(raw, violations)
        if not all(1 <= len(writes) <= limits.BATCH_WRITES for writes in entries.values()):
            constraint = (
                "Map value must satisfy constraint: [Member must have length less than or equal "
                "to 25, Member must have length greater than or equal to 1]"
            )
            violations.append(Violation(constraint, f"'{self.show(entries)}'"))
        return entries


_KEYS_AND_ATTRIBUTES = Structure(
    "KeysAndAttributes",
    Keys=ListOf(Attributes(), 1, limits.BATCH_GETS).hide_value.required,
    AttributesToGet=members.ATTRIBUTES_TO_GET,
    ConsistentRead=Flag(),
    **members.PROJECTION_MEMBERS,
)
_WRITE_REQUEST = Structure(
    "WriteRequest",
    PutRequest=Structure("PutRequest", Item=Attributes().required),
    DeleteRequest=Structure("DeleteRequest", Key=Attributes().required),
)


@operation(
    "BatchGetItem",
    RequestItems=_ByTable(_KEYS_AND_ATTRIBUTES, 1).hide_value.required,
    ReturnConsumedCapacity=members.RETURN_CONSUMED_CAPACITY,
)
def batch_get_item(context: Context, request: Json) -> Json:
    by_table: dict[str, Json] = request["RequestItems"]
    gets = _resolve_gets(context, by_table)
    withheld = _withheld(context, "BatchGetItem", [get.table for _, get in gets])

    responses: dict[str, list[object]] = {name: [] for name in by_table}
    unprocessed: Json = {}
    throttles = []
    size = 0
    for number, (name, get) in enumerate(gets):
        size += size_of(get.table.rows.get(get.position))
        if number not in withheld and size <= limits.BATCH_GET_SIZE:
            try:
                consistent = by_table[name].get("ConsistentRead", False)
                if record := fetch(context, get, consistent=consistent):
                    responses[name].append(get.render(record))
                continue
            except Throttled as throttle:
                throttles.append(throttle)
        unprocessed.setdefault(name, {**by_table[name], "Keys": []})["Keys"].append(get.key)
    if len(throttles) == len(gets):
        raise throttles[0]
    reply = {"Responses": responses, "UnprocessedKeys": unprocessed}
    return with_metrics_by_table(reply, context, request)


def _resolve_gets(context: Context, by_table: dict[str, Json]) -> list[tuple[str, Get]]:
    if sum(len(asked["Keys"]) for asked in by_table.values()) > limits.BATCH_GETS:
        raise validation_error("Too many items requested for the BatchGetItem call")
    for asked in by_table.values():
        check_one_style(asked)
    check_one_style({member: None for asked in by_table.values() for member in asked})
    checked = []
    for name, asked in by_table.items():
        keys = [normalise_item(key) for key in asked["Keys"]]
        # Keys are compared as sent, so `1000` and `1e3` both pass, and are then read once.
        check_no_duplicates([orjson.dumps(k, option=orjson.OPT_SORT_KEYS) for k in asked["Keys"]])
        checked.append((name, keys, projection_of(asked)))
    gets = {}
    for name, keys, projection in checked:
        table = context.table(name)
        for key in keys:
            get = Get.resolve(table, key, projection)
            gets[name, get.position] = name, get
    return list(gets.values())


@operation(
    "BatchWriteItem",
    ErrorStyle.OLD,
    RequestItems=_WritesByTable(ListOf(_WRITE_REQUEST)),
    ReturnConsumedCapacity=members.RETURN_CONSUMED_CAPACITY,
    ReturnItemCollectionMetrics=members.RETURN_ITEM_COLLECTION_METRICS,
)
def batch_write_item(context: Context, request: Json) -> Json:
    if not request.get("RequestItems"):
        raise validation_error("The requestItems parameter is required for BatchWriteItem")
    entries = [
        (name, entry) for name, listed in request["RequestItems"].items() for entry in listed
    ]
    if len(entries) > limits.BATCH_WRITES:
        raise validation_error("Too many items requested for the BatchWriteItem call")
    writes = [(name, _write_of(entry)) for name, entry in entries]

    targets = [_resolve_write(context.table(name), write) for name, write in writes]
    check_no_duplicates([(target.table, target.position) for target in targets])
    changes: list[Change] = []
    for target in targets:
        changes.append(plan(context, target))
        check_collection_size(context, changes)

    unprocessed: dict[str, list[Json]] = {}
    for number in _commit_what_fits(context, changes):
        name, entry = entries[number]
        unprocessed.setdefault(name, []).append(entry)
    return with_metrics_by_table({"UnprocessedItems": unprocessed}, context, request)


def _write_of(entry: Json) -> Write:
    if len(entry) != 1:
        raise validation_error(SEVERAL_TYPES)
    if "PutRequest" in entry:
        return write_of(Verb.PUT, entry["PutRequest"])
    return write_of(Verb.DELETE, entry["DeleteRequest"])


def _resolve_write(table: Table, write: Write) -> ResolvedWrite:
    # Unlike PutItem, a batch does not say what is wrong with a key.
    key = {name: write.attributes[name] for name in table.key.names if name in write.attributes}
    if not fits_exactly(key, table.key.attributes):
        raise validation_error(KEY_MISMATCH)
    return resolve_write(table, write)


def _commit_what_fits(context: Context, changes: Sequence[Change]) -> list[int]:
    """Returns the numbers of the changes that were left out."""
    withheld = _withheld(context, "BatchWriteItem", [change.table for change in changes])
    throttles = {}
    for number, change in enumerate(changes):
        if number not in withheld:
            try:
                context.charge(capacity.write_charges(change))
            except Throttled as throttle:
                throttles[number] = throttle
            else:
                commit(context, [change])
    if len(throttles) == len(changes):
        raise throttles[0]
    return sorted([*withheld, *throttles])


def _withheld(context: Context, name: str, tables: Sequence[Table]) -> Sequence[int]:
    """The entries that an `unprocessed` fault keeps back: the last ones that it applies to."""
    faults = context.database.faults
    if not faults.waiting or context.caller.internal:
        return ()
    fault = faults.first_for(name, [table.name for table in tables])
    if fault is None or fault.kind != "unprocessed":
        return ()
    faults.spend(fault)
    return [n for n, table in enumerate(tables) if fault.table in (None, table.name)][
        -fault.count :
    ]


def check_no_duplicates(keys: Sequence[Hashable]) -> None:
    if len(set(keys)) < len(keys):
        raise validation_error(DUPLICATE_KEYS)
