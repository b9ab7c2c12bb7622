"""Read files into one seed, and settle which table each batch of items goes to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from minidyn.files.loading.errors import LoadError
from minidyn.files.loading.formats import read_path
from minidyn.files.loading.seed import Batch, Definition, Keys, Seed, Stack

_TYPED_KEY = re.compile(r"(.+):([SNB])")


def read_seed(
    paths: Iterable[str | PathLike[str]],
    *,
    table: str | None = None,
    key: str | Sequence[str] | None = None,
    parameters: Mapping[str, Any] | None = None,
    region: str,
    account_id: str,
) -> Seed:
    keys = None if key is None else _keys(key)
    given = {name: _parameter(value) for name, value in (parameters or {}).items()}
    stack = Stack(region, account_id, given)
    files = [Path(path) for path in paths]
    found = [part for path in files for part in read_path(path, stack)]
    if files and not found:
        raise LoadError(f"{', '.join(map(str, files))}: there is no DynamoDB table or item to load")
    _check_parameters(files, stack)

    definitions = [part for part in found if isinstance(part, Definition)]
    batches = [part for part in found if isinstance(part, Batch)]
    if table:
        _redirect_export(definitions, batches, table)
    by_table: dict[str, list[Batch]] = {}
    for batch in batches:
        name = batch.table or table or _only_table(batch, definitions)
        by_table.setdefault(name, []).append(batch)
    # An export's definition is a last resort, whatever the order of the files.
    definitions.sort(key=lambda definition: definition.is_exported)
    return Seed(definitions, by_table, table, keys)


def _keys(key: str | Sequence[str]) -> Keys:
    names, types = [], {}
    for part in map(str.strip, key.split(",") if isinstance(key, str) else key):
        if typed := _TYPED_KEY.fullmatch(part):
            types[typed[1]] = typed[2]
        names.append(typed[1] if typed else part)
    if not 1 <= len(set(names)) == len(names) <= 2 or not all(names):
        raise LoadError(f"the key {key!r} must be one name or two, such as PK,SK or id:N")
    return Keys(tuple(names), types)


def _parameter(value: Any) -> str:
    """As it would be typed on a command line."""
    if isinstance(value, list | tuple):
        return ",".join(map(_parameter, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_parameters(files: list[Path], stack: Stack) -> None:
    """A misspelt parameter would leave its default in force, and so name another table."""
    unknown = sorted(stack.parameters.keys() - stack.declared - {"stage"})
    if unknown and stack.declared:
        known = ", ".join(sorted(name for name in stack.declared if "::" not in name)) or "none"
        raise LoadError(
            f"{', '.join(map(str, files))}: there is no parameter {unknown[0]}; declared: {known}"
        )


def _redirect_export(definitions: list[Definition], batches: list[Batch], table: str) -> None:
    """An export names the table that it came from, which need not be the one that it goes to."""
    if len({batch.table for batch in batches if batch.is_exported}) != 1:
        return
    for batch in batches:
        if batch.is_exported:
            batch.table = table
    for definition in definitions:
        if definition.is_exported:
            definition.request["TableName"] = table


def _only_table(batch: Batch, definitions: list[Definition]) -> str:
    names = sorted({definition.name for definition in definitions})
    if len(names) != 1:
        choices = f", such as one of {', '.join(names)}" if names else ""
        raise LoadError(
            f"{batch.place}: its items name no table; give one with table= or --table{choices}"
        )
    return names[0]
