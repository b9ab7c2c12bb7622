"""Turns the store's changes into SQL, and runs it when the request commits.

Until then a change is only a statement in a list. So a request that changes
nothing never reaches SQLite, and a full disk can fail a request at one point only.
"""

import sqlite3

import orjson

from minidyn.clock import Clock, offset_of
from minidyn.persistence.file_format import SCHEMA, TABLES_BY_SPACE, checksum
from minidyn.storage.keys import HASH_SIZE
from minidyn.storage.logs import ChangeLog
from minidyn.storage.rows import Record
from minidyn.storage.serialisable import Serialisable
from minidyn.storage.store import PersistenceError
from minidyn.storage.tables import Change, Table

CLOCK_ADVANCE = "clock_advance"

_SAVE_SETTING = "REPLACE INTO settings VALUES (?, ?)"
_SAVE_ITEM = """INSERT INTO items VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (space, table_name, key)
    DO UPDATE SET item = excluded.item, size = excluded.size, checksum = excluded.checksum"""
# An update keeps its rowid, and so its place: documents are read back oldest first.
_SAVE_DOCUMENT = """INSERT INTO documents VALUES (?, ?, ?, ?, ?) ON CONFLICT (space, kind, name)
    DO UPDATE SET document = excluded.document, checksum = excluded.checksum"""


class SqliteWriter:
    def __init__(self, connection: sqlite3.Connection, clock: Clock) -> None:
        self._connection = connection
        self._clock = clock
        self._saved_advance = offset_of(clock)
        self._waiting: list[tuple[str, tuple[object, ...]]] = []

    def create(self, settings: dict[str, str]) -> None:
        """Begin a new file. Like any change, that lasts only if it is committed."""
        for statement in SCHEMA:
            self._queue(statement)
        for name, value in {**settings, CLOCK_ADVANCE: 0.0}.items():
            self._queue(_SAVE_SETTING, name, value)

    def add_namespace(self, name: str) -> None:
        """A mere read makes a namespace, so one is saved only with its first table."""

    def drop_namespace(self, name: str) -> None:
        for table in TABLES_BY_SPACE:
            self._queue(f"DELETE FROM {table} WHERE space = ?", name)

    def save_table(self, table: Table) -> None:
        row = table.namespace, table.name, *_summed(table.definition)
        self._queue("INSERT OR IGNORE INTO spaces VALUES (?)", table.namespace)
        self._queue("REPLACE INTO tables VALUES (?, ?, ?, ?)", *row)

    def drop_table(self, table: Table) -> None:
        for part in ("tables", "items"):
            statement = f"DELETE FROM {part} WHERE space = ? AND table_name = ?"
            self._queue(statement, table.namespace, table.name)

    def save_item(self, change: Change) -> None:
        # Without its hash, a position is the same under every --hash-seed.
        key = change.table.namespace, change.table.name, change.position[HASH_SIZE:]
        if change.new is None:
            self._queue("DELETE FROM items WHERE space = ? AND table_name = ? AND key = ?", *key)
        else:
            self._queue(_SAVE_ITEM, *key, *_columns(change.new), checksum(change.new.json))

    def save_metadata(
        self, namespace: str, kind: str, name: str, record: Serialisable | None
    ) -> None:
        key = namespace, kind, name
        if record is None:
            self._queue("DELETE FROM documents WHERE space = ? AND kind = ? AND name = ?", *key)
        else:
            self._queue(_SAVE_DOCUMENT, *key, *_summed(record))

    def add_log(self, log: ChangeLog) -> None:
        self.drop_log(log)  # In memory, a new log replaces any of the same name.
        self._save_log(log)

    def drop_log(self, log: ChangeLog) -> None:
        for part in ("logs", "log_entries"):
            self._queue(f"DELETE FROM {part} WHERE space = ? AND log = ?", log.namespace, log.name)

    def save_newest_entry(self, log: ChangeLog) -> None:
        number = log.end - 1
        time, old, new, by_service = log[number]
        self._queue(
            "INSERT INTO log_entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(log.namespace, log.name, number, time, by_service),
            *_columns(old),
            *_columns(new),
            checksum(old.json if old else None, new.json if new else None),
        )

    def drop_trimmed_entries(self, log: ChangeLog) -> None:
        statement = "DELETE FROM log_entries WHERE space = ? AND log = ? AND number < ?"
        self._queue(statement, log.namespace, log.name, log.first)
        self._save_log(log)

    def commit(self) -> None:
        # Kept so that time never runs backwards over a restart: logs are in time order.
        if offset_of(self._clock) != self._saved_advance:
            self._queue(_SAVE_SETTING, CLOCK_ADVANCE, offset_of(self._clock))
        if not self._waiting:
            return
        waiting, self._waiting = self._waiting, []
        try:
            self._write(waiting)
        except sqlite3.Error as error:
            raise PersistenceError(f"minidyn could not write its data file: {error}") from error
        self._saved_advance = offset_of(self._clock)

    def rollback(self) -> None:
        self._waiting = []

    def _write(self, waiting: list[tuple[str, tuple[object, ...]]]) -> None:
        if len(waiting) == 1:
            self._connection.execute(*waiting[0])  # A statement is a transaction by itself.
            return
        with self._connection:
            self._connection.execute("BEGIN")
            for statement, values in waiting:
                self._connection.execute(statement, values)

    def _save_log(self, log: ChangeLog) -> None:
        row = log.namespace, log.name, log.first, log.trimmed_until
        self._queue("REPLACE INTO logs VALUES (?, ?, ?, ?)", *row)

    def _queue(self, statement: str, *values: object) -> None:
        self._waiting.append((statement, values))


def _summed(record: Serialisable) -> tuple[str, int]:
    text = orjson.dumps(record.to_json())
    return text.decode(), checksum(text)


def _columns(record: Record | None) -> tuple[str | None, int | None]:
    return (None, None) if record is None else (record.json.decode(), record.size)
