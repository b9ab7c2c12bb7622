"""Failure details in words: why a call failed, or found nothing.

A false condition is told as it was. The nearest keys and the tables that exist
are looked up now, because looking on every miss would slow the tests that pass.
"""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

import orjson

from minidyn.dynamodb.engine.database import Database
from minidyn.dynamodb.expressions.display import describe
from minidyn.dynamodb.storage.indexes import Index
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Item
from minidyn.insight.advice.positions import partitions
from minidyn.insight.calls.failure_details import (
    AllFiltered,
    FailureDetail,
    FalseCondition,
    IndexesWithoutThroughput,
    Miss,
    MissingTable,
)
from minidyn.insight.calls.log import Summary
from minidyn.insight.calls.nearest import KeyFinder
from minidyn.insight.calls.rolled_back import Place, RolledBack
from minidyn.insight.text import (
    Source,
    clip,
    count,
    exact_part,
    show_item,
    show_key,
    show_source,
    some,
)

CALLS_SHOWN = 10
EARLIER_ERRORS_SHOWN = 2
SECTION_LENGTH = 6000
_LINE_LENGTH = 400
_ROWS_SEARCHED = 250_000
_ITEMS_DECODED = 2000
_THROUGHPUT_FIX = (
    "moto accepts this, but AWS does not: add "
    '"ProvisionedThroughput": {{"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}} to the GSI {}'
)
_EMPTY_THROUGHPUT_FIX = (
    "moto accepts this, but AWS needs a GSI's capacity units: in PynamoDB, add "
    "read_capacity_units = write_capacity_units = 1 to the index's Meta"
)
_SCAN_ORDER = (
    "the order of partitions is not defined, here or on AWS: sort a Scan's items before "
    "comparing them"
)


def failure_section(
    database: Database, rolled_back: RolledBack, calls: Sequence[Summary], total: int
) -> str:
    """List the last of a test's `total` calls, each with its explanation."""
    errors = [call for call in calls[:-CALLS_SHOWN] if call.went_wrong][-EARLIER_ERRORS_SHOWN:]
    explainer = Explainer(database, rolled_back, _ROWS_SEARCHED)
    last_scan = next(filter(explainer.spans_partitions, reversed(calls)), None)
    blocks: list[str] = []
    # Newest first, so that the oldest calls are the ones to go if room runs out.
    for call in reversed([*errors, *calls[-CALLS_SHOWN:]]):
        notes = [f"at {call.show_origin()}" if call.origin else "", call.error_text or ""]
        if call.invocation:
            notes.insert(0, f"in {call.invocation}")
        notes += explainer.explain(call)
        if call is last_scan:
            notes.append(_SCAN_ORDER)
        number = total - (calls[-1].number - call.number)
        lines = [f"{number}. {call}", *(f"     {clip(n, _LINE_LENGTH)}" for n in notes if n)]
        block = "\n".join(lines)[:SECTION_LENGTH]
        if blocks and sum(map(len, blocks)) + len(block) > SECTION_LENGTH:
            break
        blocks.append(block)
    if len(blocks) < total:
        blocks.append(f"Showing {len(blocks)} of {count(total, 'call')}.")
    return "\n".join(reversed(blocks))


class Explainer:
    """Explains calls, searching at most `reach` rows. Hold the lock for as long as it is used."""

    def __init__(self, database: Database, rolled_back: RolledBack, reach: int) -> None:
        self._database = database
        self._rolled_back = rolled_back
        self._reach = reach
        self._finders: dict[tuple[Source, int], KeyFinder] = {}

    def explain(self, call: Summary) -> list[str]:
        lines = list(call.authorisation.denials if call.authorisation else ())
        for detail in call.details:
            match detail:
                case FalseCondition():
                    told = list(_false_condition(detail))
                case Miss():
                    told = list(self._miss(detail))
                case AllFiltered(scanned, condition):
                    shown = clip(describe(condition.tree, condition.values), 200)
                    told = [
                        f"the filter rejected all of the {count(scanned, 'item')} read: {shown}"
                    ]
                case MissingTable():
                    told = list(self._missing_table(detail, call.namespace))
                case IndexesWithoutThroughput(names):
                    told = [_THROUGHPUT_FIX.format(names) if names else _EMPTY_THROUGHPUT_FIX]
            if cause := self._rollback_behind(detail, call):
                told.append(cause)
            has_several_parts = call.key_count > 1 or call.operation.endswith(("Items", "action"))
            if has_several_parts and isinstance(detail, FalseCondition | Miss):
                table = f"{detail.table} " if isinstance(detail, FalseCondition) else ""
                told = [f"for {table}{show_key(detail.key)}:", *(f"  {line}" for line in told)]
            lines += told
        return lines

    def spans_partitions(self, call: Summary) -> bool:
        """Whether a call scanned several items, from what may be several partitions."""
        if not call.scans or call.items_returned < 2:
            return False
        namespace = self._database.store.namespaces.get(call.namespace)
        table = namespace.tables.get(call.tables[0]) if namespace else None
        source = table.indexes.get(call.index) if table and call.index else table
        return source is None or len(list(islice(partitions(source.rows), 2))) != 1

    def _rollback_behind(self, detail: FailureDetail, call: Summary) -> str | None:
        """Say which rollback removed what the call looked for, if one did."""
        match detail:
            case MissingTable(name, None):
                missed, cause = (
                    "this table",
                    self._rolled_back.cause_of(Place(call.namespace, name)),
                )
            case FalseCondition(stored=None):
                place = Place(call.namespace, detail.table, None, detail.position)
                missed, cause = "this item", self._rolled_back.cause_of(place)
            case Miss(was_stale=False) if table := detail.table():
                place = Place(call.namespace, table.name, detail.index_name)
                missed = "a matching item"
                cause = self._rolled_back.cause_between(place, detail.low, detail.high)
            case _:
                return None
        return cause and f"{missed} was removed by {cause}"

    def _miss(self, miss: Miss) -> Iterator[str]:
        table = miss.table()
        source = table.indexes.get(miss.index_name) if table and miss.index_name else table
        if miss.was_stale:
            yield "a match was stored, but this eventually consistent read was stale"
        elif table is None or source is None:
            yield "nothing matched, and what it read has since been deleted"
        elif any(source.rows.positions(miss.low, miss.high)):
            yield "a match is stored now, but was written after this call"
        else:
            yield self._nearest(source, miss)
            if miss.key and isinstance(source, Index) and len(source.rows) < len(table.rows):
                yield from self._left_out(table, source, exact_part(miss.key))

    def _nearest(self, source: Source, miss: Miss) -> str:
        has_changed = source.rows.version != miss.version
        change = f"{show_source(source)} has changed since this call"
        if not source.rows:
            return (
                f"{change}, and now holds nothing"
                if has_changed
                else f"{show_source(source)} is empty"
            )
        search = source, len(miss.key)
        if search not in self._finders:
            self._finders[search] = KeyFinder(*search, self._reach)
        keys = self._finders[search].nearest(miss.low, 3, miss.key)
        nearest = f"nearest stored keys: {', '.join(f'({show_item(key)})' for key in keys)}"
        return f"{nearest}; but {change}" if has_changed else nearest

    def _left_out(self, table: Table, index: Index, wanted: Item) -> Iterator[str]:
        """Name an item that the index leaves out: if possible, one that holds the wanted value."""
        value = orjson.dumps(wanted[index.key.names[0]])
        likely = (record for record in islice(table.rows, self._reach) if value in record.json)
        for records in (likely, iter(table.rows)):
            for item in (record.item() for record in islice(records, _ITEMS_DECODED)):
                if lacking := [name for name in index.key.names if name not in item]:
                    yield (
                        f"the index leaves out {len(table.rows) - len(index.rows):,} of "
                        f"{count(len(table.rows), 'item')}: ({show_item(table.key.key_of(item))}) "
                        f"lacks its key attribute {lacking[0]}{_lookalike(lacking[0], item)}"
                    )
                    return

    def _missing_table(self, detail: MissingTable, namespace: str) -> Iterator[str]:
        name = clip(detail.name, 80)
        if detail.status:
            yield f"table {name} was still {detail.status}"
            return
        namespaces = {key: found.tables for key, found in self._database.store.namespaces.items()}
        here = namespaces.pop(namespace, {})
        place = self._place(namespace)
        if detail.name in here:
            yield f"table {name} exists now, but was created after this call"
        else:
            yield f"no table {name}{place}"
            if detail.was_in_moto:
                yield (
                    f"moto holds a table {name}, which minidyn cannot see: "
                    "create it through boto3, or load its template"
                )
            if here:
                yield f"tables{place}: {_table_list(detail.name, list(here))}"
        others = sorted(
            filter(namespaces.get, namespaces), key=lambda key: detail.name not in namespaces[key]
        )
        for other in others[:4]:
            yield f"tables{self._place(other)}: {_table_list(detail.name, list(namespaces[other]))}"

    def _place(self, namespace: str) -> str:
        isolate = self._database.options.isolate
        if isolate == "none":
            return ""
        return f" {'in' if isolate == 'region' else 'under access key'} {clip(namespace, 40)}"


def _false_condition(detail: FalseCondition) -> Iterator[str]:
    stored = detail.stored or {}
    if detail.condition is None:
        yield "an item with this key already exists"
    else:
        yield f"false clause: {clip(detail.condition.false_clause(stored), 200)}"
        # What the condition looked at goes first, where clipping cannot reach it.
        named = (str(path[0]) for path in detail.condition.paths)
        stored = {name: stored[name] for name in named if name in stored} | stored
    yield f"stored item: {show_item(stored)}" if stored else "no item was stored under this key"


def _lookalike(name: str, item: Item) -> str:
    twins = [other for other in item if other.lower() == name.lower()]
    return f" (it has {twins[0]})" if twins else ""


def _table_list(wanted: str, names: list[str]) -> str:
    ordered = dict.fromkeys([*get_close_matches(wanted, names), *sorted(names)])
    return some(ordered, len(ordered), 10)
