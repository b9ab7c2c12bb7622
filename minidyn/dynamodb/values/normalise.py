"""The one walk over attribute values, which checks them, makes them canonical and measures them.

AWS finds two kinds of fault at different times. A wrong JSON type, such as `{"S": 1}`, is found
while the request is parsed, so the walk raises it at once. A wrong meaning, such as `{"SS": []}`,
waits its turn among the operation's other checks, so the walk only notes the first and goes on:

    sent = read_item(raw)            with the request's shape: raises for a wrong type
    item, size = sized_item(sent)    in the handler: raises for a wrong meaning

A sound item is walked in the first step alone. A canonical value shares with the value that was
sent every part that needed no change, which is usually the whole.
"""

from base64 import b64decode
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import chain
from typing import Any

import orjson

from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import INVALID, DynamoError, Stage, validation_error
from minidyn.dynamodb.values import TYPES, Item, Json, Value, binary_size, text_size, wire
from minidyn.dynamodb.values.numbers import canonical_number, number_size

OPERAND_LEVELS = limits.NESTING_LEVELS + 1
"""An operand may be one level too deep to store, and still be compared."""

RESULT_TOO_DEEP = "Nesting Levels have exceeded supported limits"
TOO_DEEP = f"{RESULT_TOO_DEEP}: Attributes in the item have nested levels beyond supported limit"
NO_TYPE = "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes"
SEVERAL_TYPES = (
    "Supplied AttributeValue has more than one datatypes set, "
    "must contain exactly one of the supported datatypes"
)
_EMPTY_SET = {
    "SS": "An string set  may not be empty",
    "NS": "An number set  may not be empty",
    "BS": "Binary sets should not be empty",
}
_NULL_MEMBER = {
    "SS": "An string set may not have a null string as a member",
    "NS": "An number set may not have a null number as a member",
    "BS": "Binary sets may not contain null values",
}
# Code points sort as their UTF-8 bytes do, so strings need no key.
_MEMBER_ORDER: dict[str, Callable[[str], Any] | None] = {"SS": None, "NS": Decimal, "BS": b64decode}
_MEMBER_SIZE: dict[str, Callable[[str], int]] = {
    "SS": text_size,
    "NS": number_size,
    "BS": binary_size,
}
_NULL_IS_FALSE = f"{INVALID}Null attribute value types must have the value of true"
_DOCUMENT_OVERHEAD = 3
_SURELY_SHORT_NAME = limits.ATTRIBUTE_NAME_SIZE // 4
"""In characters, each of which takes at most four bytes."""


class UntypedValue(DynamoError):
    """A value of no type or of several, which AWS always leaves to its older validator."""

    def __init__(self, message: str) -> None:
        super().__init__("ValidationException", message)


class OverLimit(DynamoError):
    """A name too long or a value too deep. A transaction says which placeholder held it."""

    def __init__(self, message: str) -> None:
        super().__init__("ValidationException", message, Stage.REQUEST)


class _Sound(dict[str, Any]):
    """Values by name as they were sent, with what the walk made of them, having found no fault."""

    __slots__ = ("canonical",)
    canonical: dict[str, Value]

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy may be changed, so it is a plain dict.
        return dict, (dict(self),)


class SoundItem(_Sound):
    __slots__ = ("size",)
    size: int


class SoundValues(_Sound):
    __slots__ = ("sizes",)
    sizes: dict[str, int]


def read_item(raw: Any) -> Json:
    """Check the JSON types of an item or a key. The result equals `raw`."""
    walk = Walk()
    canonical = walk.attributes(raw)
    if walk.fault:
        return dict(raw)
    sound = SoundItem(raw)
    sound.canonical, sound.size = canonical, walk.size
    return sound


def read_values(raw: Any) -> Json:
    """`read_item` for an expression's values. Each is measured apart, for an update to use."""
    if not isinstance(raw, dict):
        raise wire.not_of_kind(raw, "M")
    sound, is_sound = SoundValues(raw), True
    sound.canonical, sound.sizes = {}, {}
    for key, sent in raw.items():
        walk = Walk()
        sound.canonical[key], sound.sizes[key] = walk.value(sent), walk.size
        is_sound &= not walk.fault
    return sound if is_sound else dict(raw)


def sized_item(raw: Json) -> tuple[Item, int]:
    """The canonical item and its size."""
    if type(raw) is SoundItem:
        return raw.canonical, raw.size
    walk = Walk()
    item = walk.attributes(raw)
    if walk.fault:
        # AWS reads an item's names, then measures its depth, and only then reads its values.
        for name in raw:
            check_attribute_name(name)
        raise OverLimit(TOO_DEEP) if walk.is_too_deep else walk.fault
    return item, walk.size


def normalise_item(raw: Json) -> Item:
    return sized_item(raw)[0]


def normalise_value(raw: Json | None, levels: int = limits.NESTING_LEVELS) -> Value:
    """`levels` is how deep the value may go, counting itself."""
    walk = Walk(levels)
    value = walk.value(raw)
    if walk.fault:
        raise walk.fault
    return value


def check_depth(value: Value, levels: int = limits.NESTING_LEVELS) -> None:
    """Refuse a value that an update has nested too deeply."""
    level = [value]
    for _ in range(levels):
        maps = [each["M"].values() for each in level if "M" in each]
        lists = [each["L"] for each in level if "L" in each]
        if not (level := list(chain(*maps, *lists))):
            return
    raise validation_error(RESULT_TOO_DEEP, Stage.ITEM)


class Walk:
    """One walk over an item or a value. After a `fault`, its results and `size` mean nothing.

    `only_measures` is for values that are canonical already, and skips the costly checks.
    """

    __slots__ = ("_levels", "_only_measures", "_texts", "_untexted_size", "fault", "is_too_deep")

    def __init__(self, levels: int = limits.NESTING_LEVELS, *, only_measures: bool = False) -> None:
        self.fault: DynamoError | None = None
        self.is_too_deep = False
        self._levels = levels
        self._only_measures = only_measures
        # Strings dominate most items, and are cheapest measured together.
        self._texts: list[str] = []
        self._untexted_size = 0

    @property
    def size(self) -> int:
        return self._untexted_size + text_size("".join(self._texts))

    def attributes(self, raw: Any) -> Item:
        """An item, which is a map without a map's overhead."""
        if not isinstance(raw, dict):
            raise wire.not_of_kind(raw, "M")
        self._untexted_size -= _DOCUMENT_OVERHEAD + len(raw)
        item: Item = self._document(raw, "M", 0)
        return item

    def value(self, raw: Any, depth: int = 1) -> Value:
        """A value, which is a list's only element without a list's overhead."""
        self._untexted_size -= _DOCUMENT_OVERHEAD + 1
        value: Value = self._document([raw], "L", depth - 1)[0]
        return value

    def _document(self, raw: Any, document_kind: str, depth: int) -> Any:
        """A map's or a list's content: `raw` itself, unless a value in it is not canonical."""
        canonical, texts, depth = raw, self._texts, depth + 1
        self._untexted_size += _DOCUMENT_OVERHEAD + len(raw)
        if document_kind == "M":
            texts.append(names := "".join(raw))
            if "" in raw or len(names) > _SURELY_SHORT_NAME:
                self._check_names(raw)
        for place, sent in raw.items() if document_kind == "M" else enumerate(raw):
            if depth > self._levels and self._stops_at(sent, depth):
                continue
            try:
                (kind,) = sent
                content = sent[kind]
                # Most values are plain strings, and not worth a call each.
                if kind == "S" and type(content) is str:
                    texts.append(content)
                    continue
                json_type, read = _READERS[kind]
            except (TypeError, ValueError, LookupError):
                content = None
            if content is None:
                value = self._irregular(sent, depth)
            elif type(content) is not json_type:
                raise wire.not_of_kind(content, kind)
            elif (changed := read(self, content, kind, depth)) is content:
                continue
            else:
                value = {kind: changed}
            if canonical is raw:
                canonical = raw.copy()
            canonical[place] = value
        return canonical

    def _note(self, fault: DynamoError) -> None:
        self.fault = self.fault or fault

    def _check_names(self, names: Iterable[str]) -> None:
        try:
            for name in names:
                check_attribute_name(name)
        except DynamoError as fault:
            self._note(fault)

    def _stops_at(self, raw: Any, depth: int) -> bool:
        """Note a value that is too deep. Past an operand's depth, only S and N are looked at."""
        self.is_too_deep = True
        self._note(OverLimit(TOO_DEEP))
        if depth <= OPERAND_LEVELS or type(raw) is not dict:
            return False
        for kind, content in raw.items():
            if kind in ("S", "N") and not isinstance(content, str | None):
                raise wire.not_of_kind(content, kind)
        return True

    def _irregular(self, raw: Any, depth: int) -> Value:
        """Anything but an object of one type. Null and unknown members do not count."""
        if raw is not None and type(raw) is not dict:
            raise wire.not_a_structure(raw, "AttributeValue", in_collection=True)
        typed = [{k: c} for k, c in (raw or {}).items() if k in TYPES and c is not None]
        if len(typed) != 1:
            self._note(UntypedValue(SEVERAL_TYPES if typed else NO_TYPE))
        values = [self.value(each, depth) for each in typed]
        return values[0] if values else {}

    # Each of these gives the canonical content of one type.

    def _string(self, content: Any, kind: str, depth: int) -> Any:
        self._texts.append(content)
        return content

    def _number(self, content: Any, kind: str, depth: int) -> Any:
        try:
            number = content if self._only_measures else canonical_number(content)
        except DynamoError as fault:
            self._note(fault)
            return content
        self._untexted_size += number_size(number)
        return number

    def _binary(self, content: Any, kind: str, depth: int) -> Any:
        if not self._only_measures:
            wire.check_base64(content)
        self._untexted_size += binary_size(content)
        return content

    def _flag(self, content: Any, kind: str, depth: int) -> Any:
        if kind == "NULL" and not content:
            self._note(validation_error(_NULL_IS_FALSE, Stage.REQUEST))
        self._untexted_size += 1
        return content

    def _set(self, content: Any, kind: str, depth: int) -> Any:
        if not self._only_measures:
            _check_member_types(kind, content)
        try:
            members = content if self._only_measures else _normalise_set(kind, content)
        except DynamoError as fault:
            self._note(fault)
            return content
        self._untexted_size += sum(map(_MEMBER_SIZE[kind], members))
        return content if members == content else members


_READERS: dict[str, tuple[type, Callable[[Walk, Any, str, int], Any]]] = {
    "S": (str, Walk._string),
    "N": (str, Walk._number),
    "B": (str, Walk._binary),
    "BOOL": (bool, Walk._flag),
    "NULL": (bool, Walk._flag),
    "M": (dict, Walk._document),
    "L": (list, Walk._document),
    "SS": (list, Walk._set),
    "NS": (list, Walk._set),
    "BS": (list, Walk._set),
}
"""For each type of value, the JSON type of its content, and the method that reads that."""


def sorted_set(kind: str, members: Iterable[str]) -> list[str]:
    """Canonical members in the order that AWS returns them."""
    return sorted(members, key=_MEMBER_ORDER[kind])


def check_attribute_name(name: str) -> None:
    if not name:
        raise validation_error("Empty attribute name", Stage.REQUEST)
    if text_size(name) > limits.ATTRIBUTE_NAME_SIZE:
        raise OverLimit("Attribute name is too large, must be less than 65536 bytes")


def _check_member_types(kind: str, members: list[Any]) -> None:
    for member in members:
        if type(member) is not str:
            if member is not None:
                raise wire.not_of_kind(member, kind[0])
        elif kind == "BS":
            wire.check_base64(member)


def _normalise_set(kind: str, members: list[str]) -> list[str]:
    if not members:
        raise validation_error(INVALID + _EMPTY_SET[kind], Stage.REQUEST)
    if None in members:
        raise validation_error(INVALID + _NULL_MEMBER[kind])
    if kind == "NS":
        members = [canonical_number(member) for member in members]
    if len(set(members)) < len(members):
        raise _duplicates(kind, members)
    return sorted_set(kind, members)


def _duplicates(kind: str, members: list[str]) -> DynamoError:
    if kind == "NS":
        text = "Input collection contains duplicates"
        return validation_error(f"{INVALID}{text}.", Stage.REQUEST, old_message=text)
    # The newer validator moves members into a sorted set, and shows both at the first repeat.
    seen: set[str] = set()
    while members[len(seen)] not in seen:
        seen.add(members[len(seen)])
    shown = [orjson.dumps(m).decode() for m in sorted_set(kind, seen) + members[len(seen) :]]
    separator, tail = (",", "of type BS") if kind == "BS" else (", ", "")
    template = INVALID + "Input collection [{}]" + tail + " contains duplicates."
    return validation_error(
        template.format(separator.join(shown)),
        Stage.REQUEST,
        old_message=template.format(", ".join(members)),
    )
