"""Faults on demand: how a user asks for one, and the hook that fires it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Literal

from minidyn.api.hooks import Exchange, Hook
from minidyn.api.registry import OPERATIONS
from minidyn.engine.database import Database
from minidyn.engine.throttling import ACCOUNT_TEXT, TABLE_TEXT, usual_throttle
from minidyn.engine.transactions import cancellation_by
from minidyn.errors import DynamoError
from minidyn.storage.tables import Table
from minidyn.values.arns import table_name

FaultKind = Literal["throttle", "unprocessed", "conflict", "error"]

MOST_WAITING = 1000

_BATCHES = ("BatchGetItem", "BatchWriteItem")
_SINGLE_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "ExecuteStatement")
_TRANSACTIONS = ("TransactWriteItems", "TransactGetItems", "ExecuteTransaction")
_READS = ("GetItem", "Query", "Scan", "BatchGetItem", "TransactGetItems", "SearchVectors")
_DATA_PLANE = {*_BATCHES, *_SINGLE_WRITES, *_TRANSACTIONS, *_READS, "BatchExecuteStatement"}

_ERROR_TEXTS = {
    "InternalServerError": "Internal server error",
    "ServiceUnavailable": "Service unavailable",
    "ConditionalCheckFailedException": "The conditional request failed",
    "ItemCollectionSizeLimitExceededException": "Collection size exceeded.",
    "ProvisionedThroughputExceededException": TABLE_TEXT,
    "RequestLimitExceeded": ACCOUNT_TEXT,
    "ResourceNotFoundException": "Requested resource not found",
    "ThrottlingException": "Rate exceeded",
    "TransactionConflictException": "Transaction is ongoing for the item",
}
_ERRORS = (
    *_ERROR_TEXTS,
    "InternalFailure",
    *(
        f"{name}Exception"
        for name in """
            AccessDenied BackupInUse BackupNotFound ContinuousBackupsUnavailable DuplicateItem
            ExpiredIterator ExpiredToken ExportConflict ExportNotFound GlobalTableAlreadyExists
            GlobalTableNotFound IdempotentParameterMismatch ImportConflict ImportNotFound
            IncompleteSignature IndexNotFound InvalidEndpoint InvalidExportTime InvalidRestoreTime
            InvalidSignature LimitExceeded MissingAuthenticationToken
            PointInTimeRecoveryUnavailable PolicyNotFound
            ReplicaAlreadyExists ReplicaNotFound ReplicatedWriteConflict ResourceInUse
            TableAlreadyExists TableInUse TableNotFound TransactionCanceled TransactionInProgress
            TrimmedDataAccess UnrecognizedClient Validation
        """.split()  # noqa: SIM905
    ),
)


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    operation: str
    table: str | None
    times: int
    count: int = 0
    """How many entries of a batch to leave unprocessed."""
    error: str = ""
    applied: bool = False
    has_fired: bool = False


class FaultInjector(Hook):
    """Holds the waiting faults. They fire one to a call, in the order in which they were added."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.waiting: tuple[Fault, ...] = ()
        self._after_handler: tuple[Exchange, Fault] | None = None

    def add(self, fault: Fault) -> None:
        with self._database.lock:
            if len(self.waiting) >= MOST_WAITING:
                raise ValueError(f"{MOST_WAITING:,} faults are waiting already; times= repeats one")
            self._set_waiting(*self.waiting, fault)

    def reset(self) -> None:
        self._set_waiting()

    def before_handler(self, exchange: Exchange) -> None:
        if not (self.waiting and exchange.caller.meets_faults):
            return
        fault = next((fault for fault in self.waiting if _matches(fault, exchange)), None)
        if fault is None or _lets_through(fault, exchange):
            return
        if fault.kind == "unprocessed":
            # The batch asks only once it knows that its entries are valid.
            exchange.context.withhold = partial(self._withhold, fault)
        elif fault.applied:
            self._after_handler = exchange, fault
        else:
            raise self._fire(fault, exchange)

    def after_commit(self, exchange: Exchange) -> None:
        if self._after_handler:
            (meant, fault), self._after_handler = self._after_handler, None
            if meant is exchange and exchange.error is None:
                exchange.error = self._fire(fault, exchange)

    def _fire(self, fault: Fault, exchange: Exchange) -> DynamoError:
        error = _error(fault, exchange)
        self._spend(fault)
        return error

    def _withhold(self, fault: Fault, tables: Sequence[Table]) -> list[int]:
        """The last entries of a batch that the fault applies to."""
        self._spend(fault)
        numbers = [n for n, table in enumerate(tables) if fault.table in (None, table.name)]
        return numbers[-fault.count :]

    def _spend(self, fault: Fault) -> None:
        at = self.waiting.index(fault)
        rest = [replace(fault, times=fault.times - 1, has_fired=True)] if fault.times > 1 else []
        self._set_waiting(*self.waiting[:at], *rest, *self.waiting[at + 1 :])

    def _set_waiting(self, *faults: Fault) -> None:
        self._database.journal.assign(self, "waiting", faults)


class Faults:
    """Makes coming calls fail. Each fault is for one operation, and fires `times` times."""

    def __init__(self, injector: FaultInjector) -> None:
        self._injector = injector

    def throttle(self, operation: str, *, table: str | None = None, times: int = 1) -> None:
        """Throttle the call, as its table's billing mode would."""
        self._add(Fault("throttle", operation, table, times), OPERATIONS)

    def unprocessed(
        self, operation: str, *, count: int = 1, table: str | None = None, times: int = 1
    ) -> None:
        """Leave the last `count` entries of a batch unprocessed."""
        _check_positive("count", count)
        self._add(Fault("unprocessed", operation, table, times, count=count), _BATCHES)

    def conflict(self, operation: str, *, table: str | None = None, times: int = 1) -> None:
        """Fail the call as if another transaction held its item."""
        self._add(Fault("conflict", operation, table, times), (*_SINGLE_WRITES, *_TRANSACTIONS))

    def error(
        self,
        operation: str,
        error: str = "InternalServerError",
        *,
        applied: bool = False,
        table: str | None = None,
        times: int = 1,
    ) -> None:
        """Fail the call with the named error; with `applied`, only after it has taken effect."""
        _check_known("error", error, _ERRORS)
        if type(applied) is not bool:
            raise ValueError(f"applied must be True or False, not {applied!r}")
        fault = Fault("error", operation, table, times, error=error, applied=applied)
        self._add(fault, OPERATIONS)

    def _add(self, fault: Fault, operations: Collection[str]) -> None:
        _check_known("operation", fault.operation, OPERATIONS)
        if fault.operation not in operations:
            raise ValueError(
                f"{fault.kind} does not apply to {fault.operation}, only to {', '.join(operations)}"
            )
        _check_positive("times", fault.times)
        if fault.table is not None and table_name(str(fault.table)) != fault.table:
            raise ValueError(f"table must be a table's name, not {fault.table!r}")
        self._injector.add(fault)


def _check_known(noun: str, name: str, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        by_plain_name = {choice.lower(): choice for choice in known}
        nearest = get_close_matches(str(name).lower().replace("_", ""), by_plain_name, 1)
        hint = f"; did you mean {by_plain_name[nearest[0]]!r}?" if nearest else ""
        raise ValueError(f"unknown {noun} {name!r}{hint}")


def _check_positive(name: str, number: int) -> None:
    if type(number) is not int or number < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {number!r}")


def _matches(fault: Fault, exchange: Exchange) -> bool:
    is_named = fault.operation == exchange.operation
    return is_named and (fault.table is None or fault.table in exchange.tables())


def _lets_through(fault: Fault, exchange: Exchange) -> bool:
    """Whether the fault cannot happen to this request: a lone SELECT never conflicts."""
    is_lone = fault.operation == "ExecuteStatement"
    return fault.kind == "conflict" and is_lone and exchange.only_reads()


def _error(fault: Fault, exchange: Exchange) -> DynamoError:
    # Code that catches a cancellation reads its reasons, so it must have some.
    cancels = fault.error == "TransactionCanceledException" and fault.operation in _TRANSACTIONS
    if fault.kind == "error" and not cancels:
        return DynamoError(fault.error, _ERROR_TEXTS.get(fault.error, "Injected by minidyn"))
    named = exchange.subjects()
    if fault.operation not in _DATA_PLANE or not named:
        return DynamoError("ThrottlingException", _ERROR_TEXTS["ThrottlingException"])
    at = [subject.table for subject in named].index(fault.table) if fault.table else 0
    if fault.kind == "throttle":
        table = exchange.context.table(named[at].table)
        index = table.indexes.get(named[at].index or "")
        return usual_throttle(table, index, is_write=not exchange.only_reads())
    code = "TransactionConflictException"
    conflict = DynamoError(code, _ERROR_TEXTS[code])
    if fault.operation in _TRANSACTIONS:
        return cancellation_by(conflict, at, len(named))
    return conflict
