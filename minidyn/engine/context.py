"""One request's view of the database, and the record of what that request did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from minidyn.engine import lifecycle
from minidyn.engine.capacity import Charge
from minidyn.engine.database import Caller, Database
from minidyn.errors import not_found
from minidyn.storage.rows import Readable, Rows
from minidyn.storage.tables import Change, Table
from minidyn.values.arns import parse_table_arn

if TYPE_CHECKING:
    from minidyn.engine.reads import Lookup, Page
    from minidyn.engine.writes import FailedCondition


class Context:
    """Make and use one inside `Database.atomically`."""

    __slots__ = (
        "caller",
        "changes",
        "charges",
        "database",
        "failed_conditions",
        "lookups",
        "namespace",
        "now",
        "pages",
        "store",
    )

    def __init__(self, database: Database, caller: Caller) -> None:
        self.database = database
        self.caller = caller
        self.store = database.store
        self.namespace = database.namespace_of(caller)
        self.now = database.clock.now()
        self.charges: list[Charge] = []
        self.changes: list[Change] = []
        self.lookups: list[Lookup] = []
        self.pages: list[Page] = []
        self.failed_conditions: list[FailedCondition] = []

    def find_table(self, name_or_arn: str) -> Table | None:
        """The table in whatever state it is, or None."""
        table = self.namespace.tables.get(name_or_arn) or self._table_by_arn(name_or_arn)
        if table is not None and lifecycle.NEXT_CHANGE in table.definition:
            return lifecycle.settle(self.store, table, self.now)
        return table

    def table(self, name_or_arn: str) -> Table:
        """The table, if items can be read from it and written to it."""
        table = self.find_table(name_or_arn)
        if table is None or table.definition["TableStatus"] in ("CREATING", "DELETING"):
            raise not_found()
        return table

    def tables(self) -> list[Table]:
        """All of the caller's tables, by name."""
        return list(filter(None, map(self.find_table, sorted(self.namespace.tables))))

    def in_region(self, region: str) -> "Context":
        return Context(self.database, self.caller._replace(region=region))

    def view(self, rows: Rows, consistent: bool) -> Readable:
        """`rows` as this read should see them."""
        stale_view = self.database.stale_view
        if stale_view is None or consistent or self.caller.internal:
            return rows
        return stale_view.of(rows, self.now)

    def charge(self, charges: Sequence[Charge]) -> None:
        """Bill the request, or throttle it."""
        rate_limiter = self.database.rate_limiter
        if rate_limiter is not None and not self.caller.internal:
            rate_limiter.acquire(charges, self.now)
        self.charges += charges

    def _table_by_arn(self, text: str) -> Table | None:
        arn = parse_table_arn(text)
        options = self.database.options
        if arn is None or arn.account != options.account_id:
            return None
        if options.isolate == "region" and arn.region != self.caller.region:
            return None
        return self.namespace.tables.get(arn.table)
