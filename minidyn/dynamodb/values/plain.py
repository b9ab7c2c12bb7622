"""Converting between attribute values and plain Python ones, such as str, Decimal and dict."""

from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import validation_error
from minidyn.dynamodb.values import Item, Json, Value
from minidyn.dynamodb.values.normalise import TOO_DEEP


class Number(str):
    """A number's own digits, which a float would round."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def typed_value(
    plain: Any,
    convert_object: Callable[[Json, int], Value] | None = None,
    levels: int = limits.NESTING_LEVELS,
) -> Value:
    """Parsed JSON, whose numbers are `Number`s, as an attribute value that is yet to be checked.

    An object becomes a map, unless `convert_object` is there to take it and the `levels` left.
    """
    if not levels:
        raise validation_error(TOO_DEEP)
    if isinstance(plain, str):
        return {"N": str(plain)} if type(plain) is Number else {"S": plain}
    if isinstance(plain, list):
        return {"L": [typed_value(element, convert_object, levels - 1) for element in plain]}
    if not isinstance(plain, dict):
        return {"NULL": True} if plain is None else {"BOOL": plain}
    return convert_object(plain, levels) if convert_object else typed_map(plain, None, levels)


def typed_map(
    members: Json, convert_object: Callable[[Json, int], Value] | None, levels: int
) -> Value:
    return {"M": {n: typed_value(v, convert_object, levels - 1) for n, v in members.items()}}


def plain_item(item: Item) -> dict[str, Any]:
    # Most values are strings, and not worth a call each.
    return {
        name: value["S"] if "S" in value else plain_value(value) for name, value in item.items()
    }


def plain_value(value: Value) -> Any:
    ((kind, content),) = value.items()
    return _DECODERS[kind](content)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "S": str,
    "N": Decimal,
    "B": b64decode,
    "BOOL": bool,
    "NULL": lambda _: None,
    "SS": set,
    "NS": lambda members: set(map(Decimal, members)),
    "BS": lambda members: set(map(b64decode, members)),
    "L": lambda elements: [plain_value(element) for element in elements],
    "M": plain_item,
}
