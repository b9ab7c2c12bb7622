"""Frozen records that convert to and from AWS's JSON, for replies and for the data file.

    @dataclass(frozen=True)
    class Replica(Serialisable):
        region: Annotated[str, "RegionName"]
        overrides: Json | None = None

    Replica("eu-west-1").to_json()      # {"RegionName": "eu-west-1"}

A field's member is named by its annotation, or else is the field's own name in PascalCase.
A field that holds its default is left out.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, Self, get_args, get_origin

from minidyn.dynamodb.values import Json

_PLAIN = frozenset({str, int, float, bool})


class _Member(NamedTuple):
    name: str
    decode: Callable[[Any], Any]
    default: object


@dataclass(frozen=True)
class Serialisable:
    def to_json(self) -> Json:
        return self.members_json(None)

    def members_json(self, wanted: tuple[str, ...] | None) -> Json:
        """The JSON of the fields whose members are `wanted`, or with None of all."""
        state = vars(self)
        return {
            member: value if type(value) in _PLAIN else _encode(value)
            for name, member, default in type(self)._fields_for(wanted)
            if (value := state[name]) is not default and (default is MISSING or value != default)
        }

    def updated(self, members: Json) -> Self:
        """The record with some members given anew. A null stands for the field's default."""
        return self.replace(**self.fields_from_json(members)) if members else self

    def replace(self, **changes: Any) -> Self:
        """`dataclasses.replace` without a call of `__init__`, which is slow for a frozen record."""
        names, state = type(self)._field_names(), vars(self) | changes
        if len(state) > len(names):
            if unknown := changes.keys() - names:
                raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
            state = {name: state[name] for name in names}  # Without what was cached.
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", state)
        return copy

    @classmethod
    def from_json(cls, members: Json) -> Self:
        """Build a record from the members that it knows, and skip the others."""
        return cls(**cls.fields_from_json(members))

    @classmethod
    def fields_to_json(cls, values: Mapping[str, Any]) -> Json:
        """`to_json` for some of a record's fields, given by name."""
        return {cls._members()[name].name: _encode(value) for name, value in values.items()}

    @classmethod
    def fields_from_json(cls, members: Json) -> dict[str, Any]:
        """The reverse of `fields_to_json`. A null stands for the field's default."""
        return {
            name: default if members[member] is None else decode(members[member])
            for name, (member, decode, default) in cls._members().items()
            if member in members
        }

    @classmethod
    @cache
    def _field_names(cls) -> tuple[str, ...]:
        return tuple(each.name for each in fields(cls))

    @classmethod
    @cache
    def _fields_for(cls, wanted: tuple[str, ...] | None) -> list[tuple[str, str, object]]:
        return [
            (name, member, default)
            for name, (member, _, default) in cls._members().items()
            if wanted is None or member in wanted
        ]

    @classmethod
    @cache
    def _members(cls) -> dict[str, _Member]:
        members = {}
        for each in fields(cls):
            kind, name = each.type, each.name.title().replace("_", "")
            if get_origin(kind) is Annotated:
                kind, name = get_args(kind)
            default = each.default if each.default_factory is MISSING else each.default_factory()
            if each.metadata.get("serialised", True):
                members[each.name] = _Member(name, _decoder(kind), default)
        return members


@dataclass(frozen=True)
class TimedChange:
    """A change that takes effect at a set time."""

    at: float
    changes: Mapping[str, Any] | None
    """New values, by field. None removes the table or the index itself."""
    index: str | None = None


@dataclass(frozen=True, kw_only=True)
class Changing(Serialisable):
    """A record that lists what will become of it. `engine.lifecycle` takes the steps.

    The data file spells the steps differently for each kind of record, so each converts its own.
    """

    pending: tuple[TimedChange, ...] = field(default=(), metadata={"serialised": False})
    """Earliest first."""

    def after(self, step: TimedChange) -> Self:
        return self.replace(**step.changes or {})


def _encode(value: object) -> Any:
    if isinstance(value, Serialisable):
        return value.to_json()
    if isinstance(value, tuple):
        return list(map(_encode, value))
    if isinstance(value, dict):
        return {key: _encode(entry) for key, entry in value.items()}
    return value.value if isinstance(value, Enum) else value


def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _decoder(arguments[0])
    if origin is tuple:
        element = _decoder(arguments[0])
        return lambda raw: tuple(map(element, raw))
    if origin in (Mapping, dict):
        entry = _decoder(arguments[1])
        return lambda raw: {key: entry(each) for key, each in raw.items()}
    if issubclass(kind, Serialisable):
        decode: Callable[[Any], Any] = kind.from_json
        return decode
    return kind if issubclass(kind, Enum) else lambda raw: raw
