"""A relation's copy in DuckDB, which follows the relation at the cost of what has changed."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson

from minidyn.data.sql.columns import Column, Spelling, quoted, values_of
from minidyn.data.sql.process import DuckDB, SqlError
from minidyn.data.sql.relations import Relation, chunks, is_worth_patching
from minidyn.dynamodb.storage.rows import Record

_MOST_CELLS = 50_000_000
_BYTES_PER_BATCH = 500_000
_NULL = b"null,"


class Selection(NamedTuple):
    """Which of a relation's columns a copy has, and what they are called there."""

    spelling: Spelling
    names: frozenset[str] | None
    """In lower case, the columns that it has besides the key. None for all."""


class RelationCopy:
    def __init__(self, duckdb: DuckDB, name: str, relation: Relation, selection: Selection) -> None:
        self.name = name
        """In DuckDB."""
        self.selection = selection
        self._duckdb = duckdb
        self._relation = relation
        self._version: int | None = None
        """That of the relation when it was copied. None while the copy is not whole."""
        self._records: set[Record] = set()
        self._columns: dict[str, Column] = {}

    def catch_up(self) -> None:
        relation, wanted = self._relation, self.selection.names
        if self._version == relation.version:
            return
        columns = {
            name: column
            for name, column in relation.columns.items()
            if wanted is None or name.lower() in wanted or name in relation.key_names
        }
        if len(relation.records) * len(columns) > _MOST_CELLS:
            raise SqlError(f"its rows and columns pass the limit of {_MOST_CELLS:,} cells")
        was_whole, self._version = self._version is not None, None
        if not (was_whole and self._patch(columns)):
            self._create(columns)
        self._records, self._columns = set(relation.records), columns
        self._version = relation.version

    def drop(self) -> None:
        self._duckdb.execute(f"DROP TABLE IF EXISTS {quoted(self.name)}")

    def _create(self, columns: dict[str, Column]) -> None:
        declared = ", ".join(f"{self._column(name)} {each.type}" for name, each in columns.items())
        self._duckdb.execute(f"CREATE OR REPLACE TABLE {quoted(self.name)} ({declared})")
        self._insert(self._relation.records, columns)

    def _patch(self, columns: dict[str, Column]) -> bool:
        """Send only the rows that differ. False if the copy has to be made anew."""
        records, old = self._relation.records, self._columns
        added = [record for record in records if record not in self._records]
        removed = self._records.difference(records)
        if not is_worth_patching(len(added) + len(removed), len(records)):
            return False
        if not all(old[name].casts_to(columns[name]) for name in old.keys() & columns):
            return False
        self._delete(removed)
        if _types(old) != _types(columns):
            # The rows that stay are in both the old shape and the new, so these casts are exact.
            casts = ", ".join(
                f"{self._column(name) if name in old else 'NULL'}::{each.type} {self._column(name)}"
                for name, each in columns.items()
            )
            table = quoted(self.name)
            self._duckdb.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT {casts} FROM {table}")
        self._insert(added, columns)
        return True

    def _insert(self, records: Collection[Record], columns: dict[str, Column]) -> None:
        self._duckdb.execute_many(
            (f"INSERT INTO {quoted(self.name)} ({names}) {select}", parameters)
            for names, select, parameters in self._batches(records, columns)
        )

    def _delete(self, records: Collection[Record]) -> None:
        key = {name: self._columns[name] for name in self._relation.key_names}
        self._duckdb.execute_many(
            (f"DELETE FROM {quoted(self.name)} WHERE ({names}) IN ({select})", parameters)
            for names, select, parameters in self._batches(records, key)
        )

    def _batches(
        self, records: Collection[Record], columns: dict[str, Column]
    ) -> Iterator[tuple[str, str, list[str]]]:
        """The names of some columns, a SELECT of some rows of them, and its parameters."""
        for arrays in _arrays(records, columns):
            unpacked = ", ".join(f"unnest(?::JSON::{columns[name].type}[])" for name in arrays)
            yield ", ".join(map(self._column, arrays)), f"SELECT {unpacked}", list(arrays.values())

    def _column(self, name: str) -> str:
        return quoted(self.selection.spelling.of(name))


def _types(columns: dict[str, Column]) -> dict[str, str]:
    return {name: column.type for name, column in columns.items()}


def _arrays(records: Collection[Record], columns: dict[str, Column]) -> Iterator[dict[str, str]]:
    """The rows, some at a time, as a JSON array for each column that any of those rows has."""
    arrays: dict[str, bytearray] = {}
    rows, left = 0, len(records)
    for chunk in chunks(records):
        items = list(map(Record.item, chunk))
        present = columns.keys() & set().union(*items)
        arrays |= {name: bytearray(_NULL * rows) for name in present - arrays.keys()}
        for name, array in arrays.items():
            values = columns[name].convert(values_of(name, items))
            array += orjson.dumps(values)[1:-1] + b","
        rows, left = rows + len(items), left - len(items)
        if not left or sum(map(len, arrays.values())) > _BYTES_PER_BATCH:
            yield {name: f"[{array[:-1].decode()}]" for name, array in arrays.items()}
            arrays, rows = {}, 0
