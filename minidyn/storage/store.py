"""All stored state, and the few ways to change it.

Each method journals what it does and tells the data file, if there is one. So a
feature that keeps its state in tables, change logs and metadata is rolled back by a
snapshot, and kept by the data file, with no code of its own.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from minidyn import limits
from minidyn.storage.definition import TableDefinition
from minidyn.storage.journal import Journal
from minidyn.storage.logs import ChangeLog, LogEntry
from minidyn.storage.serialisable import Serialisable
from minidyn.storage.tables import Change, Table

Stored = TypeVar("Stored", bound=Serialisable)


@dataclass(frozen=True)
class MetadataKind(Generic[Stored]):
    """One kind of record that a namespace keeps by name, such as streams or backups."""

    name: str
    """As the data file has it."""
    record: type[Stored]


class Namespace:
    """What one group of callers shares: a region, an access key, or everyone."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.tables: dict[str, Table] = {}
        self.logs: dict[str, ChangeLog] = {}
        self.metadata: defaultdict[str, OrderedDict[str, Any]] = defaultdict(OrderedDict)

    def all(self, kind: MetadataKind[Stored]) -> Mapping[str, Stored]:
        """The records of one kind by name, oldest first. It is a live view."""
        return self.metadata[kind.name]


class Persistence(Protocol):
    """A durable copy of the store. It hears of each change, then `commit` or `rollback`."""

    def add_namespace(self, name: str) -> None: ...
    def drop_namespace(self, name: str) -> None: ...
    def save_table(self, table: Table) -> None: ...
    def drop_table(self, table: Table) -> None: ...
    def save_item(self, change: Change) -> None: ...
    def save_metadata(
        self, namespace: str, kind: str, name: str, record: Serialisable | None
    ) -> None: ...
    def add_log(self, log: ChangeLog) -> None: ...
    def drop_log(self, log: ChangeLog) -> None: ...
    def save_newest_entry(self, log: ChangeLog) -> None: ...
    def drop_trimmed_entries(self, log: ChangeLog) -> None: ...
    def commit(self) -> None: ...
    def rollback(self) -> None: ...


class PersistenceError(Exception):
    """The data file could not take a change."""


class Store:
    def __init__(self, hash_seed: int) -> None:
        self.hash_seed = hash_seed
        self.journal = Journal()
        self.namespaces: dict[str, Namespace] = {}
        self.persistence: Persistence | None = None

    def add_namespace(self, name: str) -> Namespace:
        self.journal.put(self.namespaces, name, Namespace(name))
        if self.persistence:
            self.persistence.add_namespace(name)
        return self.namespaces[name]

    def drop_namespace(self, name: str) -> None:
        self.journal.put(self.namespaces, name, None)
        if self.persistence:
            self.persistence.drop_namespace(name)

    def add_table(self, namespace: Namespace, definition: TableDefinition) -> Table:
        table = Table(namespace.name, definition, self.hash_seed)
        self.journal.put(namespace.tables, table.name, table)
        if self.persistence:
            self.persistence.save_table(table)
        return table

    def redefine(self, table: Table, definition: TableDefinition) -> None:
        self.journal.remember(table.define, table.definition, table.indexes)
        table.define(definition, table.indexes_for(definition))
        if self.persistence:
            self.persistence.save_table(table)

    def drop_table(self, table: Table) -> None:
        self.journal.put(self.namespaces[table.namespace].tables, table.name, None)
        if self.persistence:
            self.persistence.drop_table(table)

    def apply(self, change: Change, time: float, by_service: bool) -> None:
        """Write an item, and add the change to each of its table's logs."""
        table = change.table
        table.apply(change, self.journal)
        if self.persistence:
            self.persistence.save_item(change)
        for name, seconds_kept in table.definition.logs.items():
            log = self.namespaces[table.namespace].logs[name]
            self.append(log, LogEntry(time, change.old, change.new, by_service))
            self.trim(log, time - seconds_kept)

    def put_metadata(
        self, namespace: Namespace, kind: MetadataKind[Stored], name: str, record: Stored | None
    ) -> None:
        """Store a record, or remove it if `record` is None."""
        self.journal.put(namespace.metadata[kind.name], name, record)
        if self.persistence:
            self.persistence.save_metadata(namespace.name, kind.name, name, record)

    def add_log(self, namespace: Namespace, name: str) -> ChangeLog:
        log = ChangeLog(namespace.name, name)
        self.journal.put(namespace.logs, name, log)
        if self.persistence:
            self.persistence.add_log(log)
        return log

    def drop_log(self, log: ChangeLog) -> None:
        self.journal.put(self.namespaces[log.namespace].logs, log.name, None)
        if self.persistence:
            self.persistence.drop_log(log)

    def append(self, log: ChangeLog, entry: LogEntry) -> None:
        log.append(entry)
        self.journal.remember(log.drop_newest)
        if self.persistence:
            self.persistence.save_newest_entry(log)

    def trim(self, log: ChangeLog, before: float) -> None:
        """Drop the entries written before a time, and the oldest of a log that is too long."""
        first = log.first
        while len(log) and (
            log[log.first].time < before
            or len(log) > limits.LOG_ENTRIES
            or log.size > limits.LOG_SIZE
        ):
            self.journal.remember(log.put_back_oldest, log[log.first], log.trimmed_until)
            log.drop_oldest()
        if self.persistence and log.first != first:
            self.persistence.drop_trimmed_entries(log)
