"""Faults on demand: how a user asks for one, and what happens when it fires."""

from collections.abc import Collection
from difflib import get_close_matches

from minidyn.engine.context import Context
from minidyn.engine.database import Database
from minidyn.engine.faults import Fault
from minidyn.engine.throttling import ACCOUNT_TEXT, TABLE_TEXT, usual_throttle
from minidyn.errors import DynamoError
from minidyn.operations.catalogue import OPERATION_NAMES
from minidyn.operations.naming import only_selects, tables_named
from minidyn.operations.operation import Operation
from minidyn.operations.wording import cancellation_by
from minidyn.values import Json
from minidyn.values.arns import table_name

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


class Faults:
    """Makes coming calls fail. Each fault is for one operation, and fires `times` times."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def throttle(self, operation: str, *, table: str | None = None, times: int = 1) -> None:
        """Throttle the call, as its table's billing mode would."""
        self._add(Fault("throttle", operation, table, times), OPERATION_NAMES)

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
        self._add(fault, OPERATION_NAMES)

    def _add(self, fault: Fault, operations: Collection[str]) -> None:
        _check_known("operation", fault.operation, OPERATION_NAMES)
        if fault.operation not in operations:
            raise ValueError(
                f"{fault.kind} does not apply to {fault.operation}, only to {', '.join(operations)}"
            )
        _check_positive("times", fault.times)
        if fault.table is not None and table_name(str(fault.table)) != fault.table:
            raise ValueError(f"table must be a table's name, not {fault.table!r}")
        with self._database.lock:
            self._database.faults.add(fault)


def _check_known(noun: str, name: str, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        by_plain_name = {choice.lower(): choice for choice in known}
        nearest = get_close_matches(str(name).lower().replace("_", ""), by_plain_name, 1)
        hint = f"; did you mean {by_plain_name[nearest[0]]!r}?" if nearest else ""
        raise ValueError(f"unknown {noun} {name!r}{hint}")


def _check_positive(name: str, number: int) -> None:
    if type(number) is not int or number < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {number!r}")


def run_with_faults(context: Context, operation: Operation, request: Json) -> Json | None:
    plan = context.database.faults
    tables = tables_named(request)
    fault = plan.first_for(operation.name, tables)
    if fault is None or _lets_through(fault, request):
        return operation.handler(context, request)
    if fault.applied:
        operation.handler(context, request)
    error = _error(context, fault, request, tables)
    plan.spend(fault)
    raise error


def _lets_through(fault: Fault, request: Json) -> bool:
    if fault.kind == "conflict":
        # Outside a transaction, a read never conflicts.
        return fault.operation == "ExecuteStatement" and only_selects(request)
    # A batch spends an `unprocessed` fault itself, once it knows that its entries are valid.
    return fault.kind == "unprocessed"


def _error(context: Context, fault: Fault, request: Json, tables: list[str]) -> DynamoError:
    # Code that catches a cancellation reads its reasons, so it must have some.
    cancels = fault.error == "TransactionCanceledException" and fault.operation in _TRANSACTIONS
    if fault.kind == "error" and not cancels:
        return DynamoError(fault.error, _ERROR_TEXTS.get(fault.error, "Injected by minidyn"))
    if fault.operation not in _DATA_PLANE or not tables:
        return DynamoError("ThrottlingException", _ERROR_TEXTS["ThrottlingException"])
    at = tables.index(fault.table) if fault.table else 0
    if fault.kind == "throttle":
        table = context.table(tables[at])
        index = table.indexes.get(request.get("IndexName", ""))
        is_read = fault.operation in _READS or only_selects(request)
        return usual_throttle(table, index, is_write=not is_read)
    code = "TransactionConflictException"
    conflict = DynamoError(code, _ERROR_TEXTS[code])
    if fault.operation in _TRANSACTIONS:
        return cancellation_by(conflict, at, len(tables))
    return conflict
