"""One page of a SELECT: the engine's pages of one read after another, under one limit.

Each read is paid for by itself, even if it finds nothing.
"""

from dataclasses import replace

from minidyn import limits
from minidyn.engine.capacity import Charge, read_units
from minidyn.engine.context import Context
from minidyn.engine.reads import Read, read_page
from minidyn.errors import DynamoError
from minidyn.partiql.next_tokens import Bookmark, invalid_token
from minidyn.partiql.selects import Plan
from minidyn.storage.settings import BillingMode
from minidyn.values import Item

_NEW_ON_DEMAND_PARTITIONS = 4


def select_page(
    context: Context, plan: Plan, start: Bookmark, limit: int | None
) -> tuple[list[bytes], Bookmark | None]:
    """The items as JSON, and where the next page starts if there is one."""
    if start.read >= plan.reads:
        raise invalid_token()
    items: list[bytes] = []
    size_limit = limits.PAGE_SIZE
    for number in range(start.read, plan.reads):
        if limit == 0 or size_limit <= 0:
            return items, Bookmark(number)
        try:
            read = plan.read(number)
            if number == start.read and start.after:
                _resume(read, start.after)
            read.limit, read.size_limit = limit, size_limit
            page = read_page(context, read)
        except DynamoError:
            # What has been read is delivered, and the error is the next page's.
            if number == start.read:
                raise
            return items, Bookmark(number)
        items += page.items
        if page.last_key and not _is_finished(context, read, page.last_key):
            return items, Bookmark(number, read.position_of(page.last_key))
        limit = limit and limit - page.scanned
        size_limit -= page.size
    if not plan.branches and not start.after:
        _pay_for_every_partition(context, plan.whole)
    return items, None


def _resume(read: Read, position: bytes) -> None:
    if position < read.low or (read.high is not None and position >= read.high):
        raise invalid_token()
    read.resume_after(position)


def _is_finished(context: Context, read: Read, last_key: Item) -> bool:
    """Whether a read that filled its page did so on the closed end of its range."""
    source = read.index or read.table
    if len(read.key_tests) < len(source.key.names):
        return False
    name, operator, values = read.key_tests[-1]
    closed = operator in ("=", "BETWEEN", "<=" if read.forward else ">=")
    if not closed or last_key[name] != values[-1 if read.forward else 0]:
        return False
    # Rows of an index can share that last key.
    rest = replace(read)
    rest.resume_after(read.position_of(last_key))
    rows = context.view(source.rows, read.consistent)
    return next(rows.between(rest.low, rest.high, rest.forward), None) is None


def _pay_for_every_partition(context: Context, scan: Read) -> None:
    """A whole scan visits each partition, and an on-demand table starts with four."""
    least = _NEW_ON_DEMAND_PARTITIONS * read_units(0, scan.consistent)
    owed = least - sum(charge.units for charge in context.charges if charge.index is scan.index)
    if owed > 0 and scan.table.definition.billing_mode is BillingMode.ON_DEMAND:
        context.charge([Charge(scan.table, scan.index, False, owed, None)])
