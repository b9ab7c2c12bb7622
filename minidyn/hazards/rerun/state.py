"""Puts back what a re-run changed, so that the tests after it meet what they would have met."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import is_
from types import ModuleType
from typing import Any
from unittest.mock import NonCallableMock

from minidyn.dynamodb.engine.database import Database
from minidyn.dynamodb.storage.tables import Change
from minidyn.hazards.rerun.sources import Sources

_MOST_CONTAINERS = 20_000
_MOST_MEMBERS_FOLLOWED = 1000
_FOLLOWED = (list, set, deque, dict, ModuleType, type, NonCallableMock)


@contextmanager
def rewound(database: Database, changes: Sequence[Change]) -> Iterator[None]:
    """Inside, items are as they were before `changes`. Afterwards, all is as it is now."""

    def rewind() -> None:
        firsts = {(each.table, each.position): each for each in reversed(changes)}
        for (table, at), first in firsts.items():
            if table.rows.get(at) is not first.old:
                parts = table.parts_of(first.key)
                undo = table.change(first.key, parts, at, first.old_item, first.old)
                table.apply(undo, database.journal)

    mark = database.mark()
    try:
        database.atomically(rewind)
        yield
    finally:
        # A test may have restored an earlier snapshot, which takes this mark with it.
        if mark.ended_because is None:
            database.restore(mark)
            database.release(mark)


class Memory:
    """What the user's modules, classes and objects hold at one moment.

    It follows references from the modules and from `roots`, through containers and through
    instances of the user's classes, and keeps a shallow copy of each. Libraries' objects are
    left alone, as their state may stand for a thread or a connection.
    """

    def __init__(self, sources: Sources, roots: Iterable[object] = ()) -> None:
        self._sources = sources
        self._modules = self._users_modules()
        self._module_count = len(sys.modules)
        self._copies: list[tuple[Any, Any]] = []
        self.shortfall: str | None = None
        """What was too much to keep, if anything was."""
        seen = {id(sys.modules), id(sys.path)}
        waiting = deque([*roots, *self._modules.values()])
        while waiting and len(self._copies) < _MOST_CONTAINERS:
            if id(value := waiting.popleft()) not in seen:
                seen.add(id(value))
                members = self._keep(value)
                if len(members) <= _MOST_MEMBERS_FOLLOWED:
                    waiting += members
                elif any(map(self._follows, set(map(type, members)))):
                    self.shortfall = (
                        f"the members of a container of over {_MOST_MEMBERS_FOLLOWED:,}"
                    )
        if waiting:
            self.shortfall = f"objects past the first {_MOST_CONTAINERS:,}"

    def restore(self) -> None:
        # What an import has registered must stay, as no module is imported twice.
        has_imported = len(sys.modules) != self._module_count
        if has_imported and self._users_modules().keys() - self._modules.keys():
            return
        for holder, kept in self._copies:
            if isinstance(kept, dict):
                _restore_members(holder, kept)
            elif not _are_same(holder, kept):
                holder.clear()
                (holder.update if isinstance(holder, set) else holder.extend)(kept)

    def _users_modules(self) -> dict[str, ModuleType]:
        return {n: each for n, each in sys.modules.copy().items() if self._sources.is_users(each)}

    def _follows(self, kind: type) -> bool:
        return kind is tuple or issubclass(kind, _FOLLOWED) or kind.__module__ in self._modules

    def _keep(self, value: Any) -> Sequence[object]:
        """Copy a value's members, if it is a kind that is followed, and return them."""
        kind = type(value)  # Not `isinstance`, which wakes a lazy proxy.
        if not self._follows(kind):
            return []
        if kind is tuple:
            return tuple(value)
        if issubclass(kind, list | set | deque):
            self._copies.append((value, members := list(value)))
            return members
        if issubclass(kind, dict):
            self._copies.append((value, kept := dict(value)))
            return [each for name, each in kept.items() if not _is_special(name)]
        if issubclass(kind, ModuleType):
            return [vars(value)] if value.__name__ in self._modules else []
        if issubclass(kind, type):
            if value.__module__ not in self._modules:
                return []
            self._copies.append((value, kept := dict(vars(value))))
            return [each for name, each in kept.items() if not _is_special(name)]
        return [attributes_of(value)]


def attributes_of(value: object) -> dict[str, Any]:
    """An instance's own `__dict__`, asked of no code of its class. A new one if it has none."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes


def _is_special(name: object) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


def _are_same(now: Any, kept: Any) -> bool:
    return len(now) == len(kept) and all(map(is_, now, kept))


def _restore_members(holder: Any, kept: dict[Any, Any]) -> None:
    is_class = issubclass(type(holder), type)
    now = vars(holder) if is_class else holder
    if _are_same(now.values(), kept.values()) and _are_same(now, kept):
        return
    for name in [name for name in now if name not in kept and not _is_special(name)]:
        if is_class:
            type.__delattr__(holder, name)
        else:
            del holder[name]
    for name, value in kept.items():
        if name not in now or now[name] is not value:
            if is_class:
                type.__setattr__(holder, name, value)
            else:
                holder[name] = value
