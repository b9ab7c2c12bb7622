"""What every format is read into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from minidyn.engine.writes import Write
from minidyn.files.definitions import Definition
from minidyn.files.errors import WayIn
from minidyn.files.templates.stacks import Installer, Stack


class Keys(NamedTuple):
    primary: tuple[str, ...]
    types: dict[str, str]
    """The declared types of the table's keys and of its indexes' keys."""


@dataclass
class Batch:
    """Items for one table. They stay as the file has them, which is compact, until written."""

    place: str
    unit: str
    """What a row's number counts: "line" or "item"."""
    length: int
    rows: Callable[[Keys], Iterable[tuple[int, Any]]]
    """Each row with its number. A CSV file cannot be read until the keys are known."""
    decode: Callable[[Any], Write]
    table: str | None = None
    """None until it is known which tables exist, as the file may be named after one."""
    file: Path | None = None
    is_exported: bool = False
    may_be_no_item: bool = False
    """A lone object is taken for an item only because it is nothing else that we know."""


Part = Definition | Batch | Stack


@dataclass
class Seed:
    definitions: list[Definition]
    """One for each table."""
    batches: list[Batch]
    """In the order of the files."""
    way_in: WayIn
    table: str | None = None
    key: Keys | None = None
    """For a table that is missing. Its types are only those that the caller spelt out."""
    installers: list[Installer] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What the reading passed over or assumed."""
