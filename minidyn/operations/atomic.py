"""All or nothing: the part of a transaction that the item API and PartiQL share."""

from collections.abc import Callable, Sequence

import orjson
from xxhash import xxh3_128_hexdigest

from minidyn import limits
from minidyn.engine import capacity
from minidyn.engine.capacity import Charge
from minidyn.engine.context import Context
from minidyn.engine.reads import Get, Lookup, fetch_charge
from minidyn.engine.throttling import Throttled
from minidyn.engine.writes import ResolvedWrite, check_collection_size, commit, plan
from minidyn.errors import DynamoError, validation_error
from minidyn.operations.wording import cancellation, cancellation_by
from minidyn.storage.tables import Change, size_of
from minidyn.values import Json


def check_one_action_per_item(resolved: Sequence[ResolvedWrite] | Sequence[Get]) -> None:
    if len({(action.table, action.position) for action in resolved}) < len(resolved):
        raise validation_error("Transaction request cannot include multiple operations on one item")


def write_all(context: Context, targets: Sequence[ResolvedWrite]) -> None:
    """Try every condition; commit all of the writes, or cancel with a reason for each."""
    changes: list[Change] = []
    errors: list[DynamoError | None] = []
    for target in targets:
        try:
            changes.append(plan(context, target))
            check_collection_size(context, changes)
            errors.append(None)
        except DynamoError as error:
            errors.append(error)
    if any(errors):
        raise cancellation(errors)
    _charge_all(context, [capacity.write_charges(c, transactional=True) for c in changes])
    commit(context, changes)


def read_all(context: Context, gets: Sequence[Get]) -> list[Json]:
    lookups = [Lookup(get, get.table.rows.get(get.position)) for get in gets]
    if sum(size_of(lookup.record) for lookup in lookups) > limits.TRANSACTION_SIZE:
        raise validation_error("Total size of the items in a transaction cannot exceed 4MB")
    _charge_all(context, [[fetch_charge(*lookup, consistent=True, times=2)] for lookup in lookups])
    context.lookups += lookups
    # An item of which the projection leaves nothing is reported as a missing one.
    items = (record and get.render(record) for get, record in lookups)
    return [{"Item": item} if item else {} for item in items]


def _charge_all(context: Context, by_action: Sequence[Sequence[Charge]]) -> None:
    try:
        context.charge([charge for charges in by_action for charge in charges])
    except Throttled as throttle:
        # Back-pressure from an index fails the call; the table's own limits cancel it.
        if throttle.charge.index:
            raise
        at = next(n for n, charges in enumerate(by_action) if charges[0] is throttle.charge)
        raise cancellation_by(throttle, at, len(by_action)) from None


def once_per_token(context: Context, request: Json, kind: str, write: Callable[[], None]) -> None:
    """Run `write`, unless this request's token says that it has run. `kind` keeps tokens apart."""
    token = request.get("ClientRequestToken")
    if token is None:
        return write()
    _forget_old_tokens(context, kind)
    compared = {name: member for name, member in request.items() if not name.startswith("Return")}
    digest = xxh3_128_hexdigest(orjson.dumps(compared, option=orjson.OPT_SORT_KEYS))
    earlier = context.namespace.metadata[kind].get(token)
    if earlier and earlier["ExpiresAt"] > context.now:
        return _replay(context, earlier, digest)
    write()
    sizes = [[change.table.name, capacity.written_size(change)] for change in context.changes]
    expires_at = context.now + limits.IDEMPOTENCY_SECONDS
    document = {"Digest": digest, "ExpiresAt": expires_at, "Sizes": sizes}
    return context.store.put_metadata(context.namespace, kind, token, document)


def _replay(context: Context, earlier: Json, digest: str) -> None:
    if earlier["Digest"] != digest:
        raise DynamoError(
            "IdempotentParameterMismatchException",
            "Specified idempotent token was used with different request parameters "
            "within the idempotency window",
        )
    # AWS reads the items back, to confirm the first call, and bills that.
    context.charge(
        [
            Charge(context.table(name), None, False, 2 * capacity.read_units(size, True), None)
            for name, size in earlier["Sizes"]
        ]
    )


def _forget_old_tokens(context: Context, kind: str) -> None:
    tokens = context.namespace.metadata[kind]
    while tokens:
        token, oldest = next(iter(tokens.items()))
        if oldest["ExpiresAt"] > context.now and len(tokens) < limits.IDEMPOTENCY_TOKENS:
            break
        context.store.put_metadata(context.namespace, kind, token, None)
