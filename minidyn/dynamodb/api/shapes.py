"""Request shapes, declared as data.

    Structure("ListTablesInput", Limit=Integer(1, 100), ExclusiveStartTableName=NAME)

Reading a request against its shape does AWS's first two stages in one walk. A
wrong JSON type raises at once. Broken constraints are gathered, and reported
together at the end in the order that members are declared. What comes out has
no nulls and no unknown members, so a handler can trust every type.
"""

import re
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from minidyn.dynamodb.errors import DynamoError, validation_error
from minidyn.dynamodb.values import Json, wire
from minidyn.dynamodb.values.normalise import Walk, read_item, read_values

_MOST_REPORTED = 10
_SPELT_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


@dataclass
class Violation:
    constraint: str
    shown: str | None
    """The value as the message echoes it. The newer validator echoes nothing."""
    rank: int = 0
    """Only the violations of the highest rank are reported."""
    replacement: DynamoError | None = None
    """What the newer validator says instead, when this violation is the only one reported."""
    joins_all: bool = False
    """True if it sends the request to the older validator, which ignores rank."""
    path: list[tuple[str, str]] = field(default_factory=list)
    """Innermost first; each step as the newer and as the older validator spell it."""

    def __str__(self) -> str:
        echo = "" if self.shown is None else f" {self.shown}"
        path = ".".join(step[self.shown is not None] for step in reversed(self.path))
        return f"Value{echo} at '{path}' failed to satisfy constraint: {self.constraint}"


def _report(violations: list[Violation]) -> DynamoError:
    listed = violations
    if not any(violation.joins_all for violation in violations):
        top = max(violation.rank for violation in violations)
        listed = [violation for violation in violations if violation.rank == top]
        if len(listed) == 1 and listed[0].replacement:
            return listed[0].replacement
    listed = listed[:_MOST_REPORTED]
    noun = "error" if len(listed) == 1 else "errors"
    return validation_error(
        f"{len(listed)} validation {noun} detected: {'; '.join(map(str, listed))}"
    )


class Shape:
    is_required = False
    echoes = True
    rank = 0
    reads_null = False
    """True if a map keeps an entry of this shape that is null."""
    java_class = "java.lang.String"

    @property
    def required(self) -> Self:
        shape = copy(self)
        shape.is_required = True
        return shape

    @property
    def hide_value(self) -> Self:
        """The same shape, worded as by the newer validator: `Value at 'Limit' failed ...`."""
        shape = copy(self)
        shape.echoes = False
        return shape

    def ranked(self, rank: int) -> Self:
        """The same shape, whose violations hide those of lower ranks and are hidden by higher."""
        shape = copy(self)
        shape.rank = rank
        return shape

    def read(self, raw: Any, violations: list[Violation]) -> Any:
        raise NotImplementedError

    def read_element(self, raw: Any, violations: list[Violation]) -> Any:
        """`read`, for a value that sits in a list or a map."""
        return self.read(raw, violations)

    def absence(self) -> Violation:
        return Violation("Member must not be null", "null")

    def show(self, value: Any) -> str:
        return str(value)

    def violation(self, value: Any, rule: str) -> Violation:
        shown = f"'{self.show(value)}'" if self.echoes else None
        return Violation(f"Member must {rule}", shown, self.rank)


class _Bounded(Shape):
    def __init__(self, least: int | None = None, most: int | None = None) -> None:
        self.least, self.most = least, most

    def broken_bounds(self, amount: float, noun: str = "length") -> list[str]:
        if self.least is not None and amount < self.least:
            return [f"have {noun} greater than or equal to {self.least}"]
        if self.most is not None and amount > self.most:
            return [f"have {noun} less than or equal to {self.most}"]
        return []


class Text(_Bounded):
    def __init__(
        self, least: int | None = None, most: int | None = None, pattern: str | None = None
    ) -> None:
        super().__init__(least, most)
        self.pattern = pattern and re.compile(pattern)

    def read(self, raw: Any, violations: list[Violation]) -> str:
        if type(raw) is not str:
            raise wire.not_a_scalar(raw, "String")
        for rule in self.broken_rules(raw):
            violations.append(self.violation(raw, rule))
        return raw

    def broken_rules(self, text: str) -> list[str]:
        rules = self.broken_bounds(len(text))
        if self.pattern and not self.pattern.fullmatch(text):
            rules.insert(0, f"satisfy regular expression pattern: {self.pattern.pattern}")
        return rules


class Choice(Shape):
    """An enum. Give its values in the order that AWS's message lists them."""

    def __init__(self, *values: str) -> None:
        self.values = values

    def read(self, raw: Any, violations: list[Violation]) -> str:
        if type(raw) is not str:
            raise wire.not_a_scalar(raw, "String")
        if raw not in self.values:
            rule = f"satisfy enum value set: [{', '.join(self.values)}]"
            violations.append(self.violation(raw, rule))
        return raw


class Integer(_Bounded):
    """A whole number. AWS drops a fraction, and takes numbers too wide for the type."""

    bound = 2**31

    def read(self, raw: Any, violations: list[Violation]) -> int:
        if type(raw) not in (int, float):
            raise wire.not_a_scalar(raw, type(self).__name__)
        number = max(-self.bound, min(int(raw), self.bound - 1))
        violations += [self.violation(number, r) for r in self.broken_bounds(number, "value")]
        return number


class Long(Integer):
    bound = 2**63


class Double(Shape):
    """A number, or a timestamp, which is sent as seconds since the epoch."""

    def read(self, raw: Any, violations: list[Violation]) -> float:
        if type(raw) not in (int, float):
            raise wire.not_a_scalar(raw, "Double")
        return float(raw)


class Flag(Shape):
    """A boolean. AWS also takes one spelt as a string."""

    def read(self, raw: Any, violations: list[Violation]) -> bool:
        if type(raw) is bool:
            return raw
        if type(raw) is str and raw.lower() in _SPELT_FLAGS:
            return _SPELT_FLAGS[raw.lower()]
        raise wire.not_a_scalar(raw, "Boolean")

    def show(self, value: bool) -> str:
        return str(value).lower()


class AttributeValue(Shape):
    """One attribute value. Its JSON types are checked here, and its meaning by `normalise`."""

    java_class = f"{wire.JAVA_PACKAGE}AttributeValue"

    def read(self, raw: Any, violations: list[Violation]) -> Any:
        if type(raw) is not dict:
            raise wire.not_a_structure(raw, "AttributeValue", in_collection=False)
        return self.read_element(raw, violations)

    def read_element(self, raw: Any, violations: list[Violation]) -> Any:
        Walk().value(raw)
        return raw or {}


class Attributes(Shape):
    """A map of attribute values: an item or a key."""

    java_class = f"java.util.Map<java.lang.String, {AttributeValue.java_class}>"

    def read(self, raw: Any, violations: list[Violation]) -> Any:
        return read_item(raw)


class ExpressionValues(Attributes):
    def read(self, raw: Any, violations: list[Violation]) -> Any:
        return read_values(raw)


class ListOf(_Bounded):
    def __init__(self, member: Shape, least: int | None = None, most: int | None = None) -> None:
        super().__init__(least, most)
        self.member = member
        self.java_class = f"java.util.List<{member.java_class}>"

    def read(self, raw: Any, violations: list[Violation]) -> list[Any]:
        if type(raw) is not list:
            raise wire.not_a_list(raw)
        inner: list[Violation] = []
        elements = []
        for number, element in enumerate(raw, 1):
            known = len(inner)
            elements.append(self.member.read_element(element, inner))
            if len(inner) > known:
                _locate(inner[known:], f"{number}.member")
        for rule in self.broken_bounds(len(raw)):
            violations.append(self.violation(elements, rule))
        violations += inner
        return elements

    def show(self, value: list[Any]) -> str:
        return f"[{', '.join(map(self.member.show, value))}]"


class MapOf(_Bounded):
    def __init__(self, member: Shape, least: int | None = None, most: int | None = None) -> None:
        super().__init__(least, most)
        self.member = member

    def read(self, raw: Any, violations: list[Violation]) -> Json:
        if type(raw) is not dict:
            raise wire.not_a_map(raw, self.member.java_class)
        entries = {}
        for key, value in raw.items():
            if value is not None or self.member.reads_null:
                known = len(violations)
                entries[key] = self.member.read_element(value, violations)
                if len(violations) > known:
                    _locate(violations[known:], f"{key}.member")
        if self.least or self.most:
            violations += [self.violation(entries, r) for r in self.broken_bounds(len(entries))]
        return entries

    def show(self, value: Json) -> str:
        return "{" + ", ".join(f"{k}={self.member.show(v)}" for k, v in value.items()) + "}"


class Structure(Shape):
    def __init__(self, name: str, /, **members: Shape) -> None:
        self.name = name
        self.members = members
        self.java_class = wire.JAVA_PACKAGE + name

    def read(self, raw: Any, violations: list[Violation]) -> Json:
        if type(raw) is not dict:
            raise wire.not_a_structure(raw, self.name, in_collection=False)
        members = {}
        for name, shape in self.members.items():
            if name not in raw and not shape.is_required:
                continue
            known = len(violations)
            if (value := raw.get(name)) is not None:
                members[name] = shape.read(value, violations)
            elif shape.is_required:
                violations.append(shape.absence())
            if len(violations) > known:
                _locate(violations[known:], name, _lower_camel(name))
        return members

    def check(self, raw: Any) -> Json:
        """Read a whole request, or raise the error that lists its violations."""
        violations: list[Violation] = []
        request = self.read(raw, violations)
        if violations:
            raise _report(violations)
        return request

    def read_element(self, raw: Any, violations: list[Violation]) -> Json:
        if raw is not None and type(raw) is not dict:
            raise wire.not_a_structure(raw, self.name, in_collection=True)
        return self.read(raw or {}, violations)

    def show(self, value: Json) -> str:
        shown = (
            f"{_lower_camel(name)}={shape.show(value[name]) if name in value else 'null'}"
            for name, shape in self.members.items()
        )
        return f"{self.name}({', '.join(shown)})"


def _locate(violations: list[Violation], step: str, old_spelling: str | None = None) -> None:
    for violation in violations:
        violation.path.append((step, old_spelling or step))


def _lower_camel(name: str) -> str:
    return name[0].lower() + name[1:]
