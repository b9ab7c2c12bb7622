"""The write path. Every write, however it was asked for, takes the same three steps:

    target = resolve_write(table, write)        the schema's checks; reads nothing
    change = plan(context, target)    the condition and the new item; changes nothing
    commit(context, [change])         cannot be refused, once paid for

A transaction plans all of its writes before it commits any, so it needs no rollback.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from minidyn import limits
from minidyn.engine import capacity, key_checks
from minidyn.engine.context import Context
from minidyn.errors import INVALID, DynamoError, Stage, validation_error
from minidyn.expressions import Condition, Update
from minidyn.expressions.updates import UPDATE_TOO_LARGE
from minidyn.storage.keys import HASH_SIZE
from minidyn.storage.tables import Change, Table, size_of
from minidyn.values import Item
from minidyn.values.sizes import item_size


class Verb(Enum):
    PUT = auto()
    INSERT = auto()
    """A put that refuses to replace an item."""
    UPDATE = auto()
    DELETE = auto()
    CHECK = auto()


_PUTS = (Verb.PUT, Verb.INSERT)


@dataclass(slots=True)
class Write:
    """What is asked for, before any table is looked at."""

    verb: Verb
    attributes: Item
    """Canonical: the whole item for a put, otherwise its key."""
    size: int = 0
    condition: Condition | None = None
    update: Update | None = None
    returns_item_on_failure: bool = False

    @classmethod
    def put(cls, item: Item, verb: Verb = Verb.PUT, size: int | None = None) -> "Write":
        size = size or item_size(item)
        if size > limits.ITEM_SIZE:
            raise validation_error("Item size has exceeded the maximum allowed size")
        return cls(verb, item, size)


class ResolvedWrite(NamedTuple):
    table: Table
    write: Write
    parts: list[bytes]
    position: bytes


class FailedCondition(NamedTuple):
    target: ResolvedWrite
    stored: Item | None


def resolve_write(table: Table, write: Write) -> ResolvedWrite:
    if write.verb in _PUTS:
        parts = key_checks.item_key_parts(table, write.attributes)
        key_checks.check_index_values(table, write.attributes, by_update=False)
    else:
        parts = key_checks.key_parts(table, write.attributes)
    if write.update:
        _check_update(table, write.update)
    if write.condition:
        key_checks.check_paths_stop_at_keys(table, write.condition.paths)
    return ResolvedWrite(table, write, parts, table.key.place(parts))


def _check_update(table: Table, update: Update) -> None:
    for path in update.targets:
        if path[0] in table.key.names:
            raise validation_error(
                f"{INVALID}Cannot update attribute {path[0]}. This attribute is part of the key",
                Stage.SCHEMA,
            )
    key_checks.check_paths_stop_at_keys(table, update.paths)
    if table.indexes:
        key_checks.check_index_values(table, update.literal_assignments(), by_update=True)


def plan(context: Context, target: ResolvedWrite) -> Change:
    table, write, parts, position = target
    stored = table.rows.get(position)
    old = None if stored is None else stored.item()
    if write.update and write.update.written_size() > limits.ITEM_SIZE:
        raise validation_error(UPDATE_TOO_LARGE, Stage.ITEM)
    if write.condition and not write.condition.matches(old or {}):
        raise _condition_failure(context, target, old)
    if old and write.verb is Verb.INSERT:
        raise _condition_failure(context, target, old)

    new: Item | None
    if write.verb in _PUTS:
        new, size = write.attributes, write.size
    elif write.verb is Verb.UPDATE:
        new, size = _updated(table, write, old)
    else:
        new, size = (None, 0) if write.verb is Verb.DELETE else (old, size_of(stored))
    change = table.change(write.attributes, parts, position, old, new, size)
    if table.has_local_index:
        check_collection_size(context, [change])
    return change


def _updated(table: Table, write: Write, old: Item | None) -> tuple[Item | None, int]:
    update = write.update
    if old is None and update and update.only_removes:
        return None, 0
    before = old or write.attributes
    new = update.apply(before) if update else before
    if update and table.indexes:
        # Only what changed: an item that predates an index may hold a key unfit for it.
        names = {str(path[0]) for path in update.targets}
        written = {n: new[n] for n in names if n in new and new[n] != before.get(n)}
        key_checks.check_computed_index_types(table, written)
        key_checks.check_index_values(table, written, by_update=True)
    size = item_size(new)
    if size > limits.ITEM_SIZE:
        raise validation_error(UPDATE_TOO_LARGE, Stage.ITEM)
    return new, size


def _condition_failure(context: Context, target: ResolvedWrite, stored: Item | None) -> DynamoError:
    table, write, _, position = target
    # AWS bills a failed condition, by the size of the item that it looked at.
    units = capacity.write_units(capacity.billed_size(table, table.rows.get(position)))
    context.charge([capacity.Charge(table, None, True, units, position[:HASH_SIZE])])
    context.failed_conditions.append(FailedCondition(target, stored))
    if write.verb is Verb.INSERT:
        text = "Duplicate primary key exists in table"
        return DynamoError("DuplicateItemException", text, Stage.ITEM)
    return DynamoError(
        "ConditionalCheckFailedException",
        "The conditional request failed",
        Stage.ITEM,
        extra={"Item": stored} if stored and write.returns_item_on_failure else None,
    )


def check_collection_size(context: Context, changes: Sequence[Change]) -> None:
    """Refuse the last of `changes` if, with the others, it overfills its item collection."""
    table, partition = changes[-1].table, changes[-1].position[:HASH_SIZE]
    if not table.has_local_index or changes[-1].collection_growth <= 0:
        return
    size = table.collection_sizes.get(partition, 0) + sum(
        change.collection_growth
        for change in changes
        if change.table is table and change.position.startswith(partition)
    )
    if size > context.database.options.item_collection_limit:
        raise DynamoError(
            "ItemCollectionSizeLimitExceededException", "Collection size exceeded.", Stage.ITEM
        )


def perform(context: Context, target: ResolvedWrite) -> Change:
    """Plan, pay for and commit one write."""
    change = plan(context, target)
    context.charge(capacity.write_charges(change))
    commit(context, [change])
    return change


def commit(context: Context, changes: Sequence[Change], *, by_service: bool = False) -> None:
    for change in changes:
        # AWS streams changes, not requests: rewriting an identical item succeeds,
        # but no consumer hears of it.
        if change.alters:
            _apply(context, change, by_service)
            if "Replicas" in change.table.definition:
                _replicate(context, change)
    context.changes += changes


def _apply(context: Context, change: Change, by_service: bool) -> None:
    if context.database.stale_view is not None:
        context.database.stale_view.hide(change, context.now)
    context.store.apply(change, context.now, by_service)


def _replicate(context: Context, change: Change) -> None:
    source = change.table
    parts = source.parts_of(change.key)
    for replica in source.definition["Replicas"]:
        table = context.in_region(replica["RegionName"]).find_table(source.name)
        # Unless regions are isolated, every region finds this very table.
        if table is not None and table is not source:
            stored = table.rows.get(change.position)
            old = None if stored is None else stored.item()
            new, size = change.new_item, size_of(change.new)
            copy = table.change(change.key, parts, change.position, old, new, size)
            _apply(context, copy, by_service=False)
