"""The write path. Every write, however it was asked for, takes the same three steps:

    resolved = resolve_write(table, write)    the schema's checks; reads nothing
    change = plan(context, resolved)          the condition and the new item; changes nothing
    commit(context, [change])                 pays, or is throttled; then cannot fail

A batch or a transaction plans all of its writes before it commits any, so it needs no rollback.
"""

from collections.abc import Sequence

from minidyn.dynamodb import limits
from minidyn.dynamodb.engine import capacity, key_checks
from minidyn.dynamodb.engine.accesses import FailedCondition, ResolvedWrite, Verb, Write
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.errors import INVALID, DynamoError, Stage, validation_error
from minidyn.dynamodb.expressions import Update
from minidyn.dynamodb.expressions.updates import UPDATE_TOO_LARGE
from minidyn.dynamodb.storage.keys import HASH_SIZE
from minidyn.dynamodb.storage.rows import Record
from minidyn.dynamodb.storage.tables import Change, Table, size_of
from minidyn.dynamodb.values import Item
from minidyn.dynamodb.values.normalise import check_depth
from minidyn.dynamodb.values.sizes import item_size

_PUTS = (Verb.PUT, Verb.INSERT)


def resolve_write(table: Table, write: Write) -> ResolvedWrite:
    if write.update:
        _check_key_is_spared(table, write.attributes, write.update)
    if write.verb in _PUTS:
        parts = key_checks.item_key_parts(table, write.attributes)
        key_checks.check_index_values(table, write.attributes)
        key_checks.check_no_empty_index_key(table, write.attributes, by_update=False)
    else:
        parts = key_checks.key_parts(table, write.attributes)
    if write.update:
        _check_update(table, write.update)
    if write.condition:
        key_checks.check_paths_stop_at_keys(table, write.condition.paths)
    return ResolvedWrite(table, write, parts, table.key.place(parts))


def _check_key_is_spared(table: Table, key: Item, update: Update) -> None:
    """This outranks an empty key, but not one that does not fit the schema."""
    for path in update.targets:
        if path[0] in table.key.names and key_checks.fits_exactly(key, table.key.attributes):
            raise validation_error(
                f"{INVALID}Cannot update attribute {path[0]}. This attribute is part of the key",
                Stage.SCHEMA,
            )


def _check_update(table: Table, update: Update) -> None:
    key_checks.check_paths_stop_at_keys(table, update.paths)
    if table.indexes:
        key_checks.check_index_values(table, update.literal_assignments())
        key_checks.check_index_types(table, update.result_types())


def plan(context: Context, resolved: ResolvedWrite) -> Change:
    table, write, parts, position = resolved
    stored = table.rows.get(position)
    is_blind = write.verb in (Verb.PUT, Verb.DELETE) and not write.condition
    old = None if stored is None or is_blind else stored.item()
    if write.update:
        _check_assigned_values(table, write.update)
    if write.condition and not write.condition.matches(old or {}):
        raise _condition_failure(context, resolved, old)
    if write.verb is Verb.INSERT:
        # A statement's value, like an expression's, may be one level too deep to store.
        for value in write.attributes.values():
            check_depth(value)
        if old:
            raise _condition_failure(context, resolved, old)

    new: Item | None
    if write.verb in _PUTS:
        new, size = write.attributes, write.size
    elif write.verb is Verb.UPDATE:
        new, size = _updated(table, write, old, size_of(stored))
    else:
        new, size = (None, 0) if write.verb is Verb.DELETE else (old, size_of(stored))
    record = None if new is None else Record.of(new, size)
    change = table.change(write.attributes, parts, position, new, record, old)
    if table.has_local_index:
        _check_collection_size(context, [change])
    return change


def _check_assigned_values(table: Table, update: Update) -> None:
    """What AWS finds after all of a transaction's writes are resolved, yet before a condition."""
    if table.indexes:
        key_checks.check_no_empty_index_key(table, update.literal_assignments(), by_update=True)
    if update.written_size() > limits.ITEM_SIZE:
        raise validation_error(UPDATE_TOO_LARGE, Stage.ITEM)


def _updated(
    table: Table, write: Write, old: Item | None, old_size: int
) -> tuple[Item | None, int]:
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
        key_checks.check_index_values(table, written)
        key_checks.check_no_empty_index_key(table, written, by_update=True)
    size = update.size_after(old or {}, old_size, new) if update else old_size or item_size(new)
    if size > limits.ITEM_SIZE:
        raise validation_error(UPDATE_TOO_LARGE, Stage.ITEM)
    return new, size


def _condition_failure(
    context: Context, resolved: ResolvedWrite, stored: Item | None
) -> DynamoError:
    table, write, _, position = resolved
    # AWS bills a failed condition, by the size of the item that it looked at.
    record = table.rows.get(position)
    units = capacity.write_units(capacity.billed_size(table, record))
    context.charge([capacity.Charge(table, None, True, units, position[:HASH_SIZE])])
    context.failed_conditions.append(FailedCondition(resolved, record))
    if write.verb is Verb.INSERT:
        text = "Duplicate primary key exists in table"
        return DynamoError("DuplicateItemException", text, Stage.ITEM)
    return DynamoError(
        "ConditionalCheckFailedException",
        "The conditional request failed",
        Stage.ITEM,
        extra={"Item": stored} if stored and write.returns_item_on_failure else None,
    )


def _check_collection_size(context: Context, changes: Sequence[Change]) -> None:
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


def plan_all(
    context: Context, writes: Sequence[ResolvedWrite]
) -> tuple[list[Change], list[DynamoError | None]]:
    """Plan writes that go together. Gives their changes, and for each write its error, if any."""
    changes: list[Change] = []
    errors: list[DynamoError | None] = []
    for resolved in writes:
        try:
            changes.append(plan(context, resolved))
            changes[-1].decoded = None
            _check_collection_size(context, changes)
            errors.append(None)
        except DynamoError as error:
            # Its traceback would keep the decoded item alive.
            errors.append(error.with_traceback(None))
    return changes, errors


def commit(context: Context, changes: Sequence[Change], *, transactional: bool = False) -> None:
    """Pay for the changes and apply them: all, or if they are throttled none."""
    charges = []
    for change in changes:
        charges += capacity.write_charges(change, transactional=transactional)
    context.charge(charges)
    for change in changes:
        apply_change(context, change)
    context.changes += changes


def perform(context: Context, resolved: ResolvedWrite) -> Change:
    """Plan and commit one write."""
    change = plan(context, resolved)
    commit(context, [change])
    return change


def apply_change(context: Context, change: Change, *, by_service: bool = False) -> None:
    """Store a change in its table and replicas, unbilled, as loads, restores and TTL do."""
    # AWS streams changes, not requests: rewriting an identical item succeeds,
    # but no consumer hears of it.
    if change.alters:
        _store(context, change, by_service)
        if change.table.definition.replicas:
            _replicate(context, change)


def _store(context: Context, change: Change, by_service: bool) -> None:
    if context.database.stale_view is not None:
        context.database.stale_view.hide(change, context.now)
    context.store.apply(change, context.now, by_service)


def _replicate(context: Context, change: Change) -> None:
    source = change.table
    parts = source.parts_of(change.key)
    for replica in source.definition.replicas:
        table = context.in_region(replica.region).find_table(source.name)
        # Unless regions are isolated, every region finds this very table.
        if table is not None and table is not source:
            copy = table.change(change.key, parts, change.position, change.new_item, change.new)
            _store(context, copy, by_service=False)
