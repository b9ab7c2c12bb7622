"""Exact 38-digit numbers, held as canonical text: plain decimal, no surplus zeros.

A vector is a list of numbers, seen as 32-bit floats.
"""

import re
from array import array
from collections.abc import Sequence
from decimal import Context, Decimal
from math import isinf

from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import Stage, validation_error
from minidyn.dynamodb.values import Value

OVERFLOW = (
    "Number overflow. Attempting to store a number with magnitude larger than supported range"
)
UNDERFLOW = (
    "Number underflow. Attempting to store a number with magnitude smaller than supported range"
)
TOO_PRECISE = "Attempting to store more than 38 significant digits in a Number"
_NOT_A_NUMBER = "The parameter cannot be converted to a numeric value"

# `Decimal` alone would also take spaces, underscores, NaN and digits past U+FFFF.
_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*+)(?:\.([0-9]*+))?(?:[eE]([+-]?)([0-9]++))?")
_ALREADY_CANONICAL = re.compile(
    r"0|-?(?:[1-9][0-9]{0,18}+(?:\.[0-9]{1,19}+(?<!0))?|0\.[0-9]{1,38}+(?<!0))"
)

# Wide enough that no sum of two numbers in range is rounded.
_EXACT = Context(prec=300)

# A negative number ends in a closing byte, unless it has this many pairs of digits.
_MOST_PAIRS = 20


COMPONENT_SIZE = 4
LARGEST_FLOAT32 = 3.4028234663852886e38


def canonical_number(text: str) -> str:
    """`"0042.1200"` becomes `"42.12"`; what DynamoDB cannot hold is refused."""
    if _ALREADY_CANONICAL.fullmatch(text):
        return text
    sign, digits, exponent = _parse(text)
    significant = digits.rstrip("0")
    # Zero has no leading digit, so AWS judges it by its exponent as written.
    magnitude = exponent + max(len(digits) - 1, 0)
    if len(significant) > limits.NUMBER_DIGITS:
        raise validation_error(TOO_PRECISE, Stage.REQUEST)
    if magnitude > limits.LARGEST_EXPONENT:
        wraps_round = exponent == 2**31 - 1
        raise validation_error(
            OVERFLOW, Stage.REQUEST, old_message=UNDERFLOW if wraps_round else None
        )
    if magnitude < limits.SMALLEST_EXPONENT:
        raise validation_error(UNDERFLOW, Stage.REQUEST)
    if not significant:
        return "0"
    return f"{Decimal(f'{sign}{significant}e{magnitude - len(significant) + 1}'):f}"


def _parse(text: str) -> tuple[str, str, int]:
    """Split a number into sign, digits without leading zeros, and power of ten."""
    if not text.isascii():
        # AWS reads the digits of any script that Java holds in one character.
        text = "".join(str(int(c)) if c.isdecimal() and c <= "\uffff" else c for c in text)
    if match := _NUMBER.fullmatch(text):
        sign, whole, fraction, exponent_sign, exponent_digits = match.groups("")
        # Twenty digits are enough to exceed 64 bits, and spare `int` a long conversion.
        exponent = int(exponent_sign + (exponent_digits.lstrip("0")[:20] or "0"))
        if -(2**63) <= exponent < 2**63:
            return sign, (whole + fraction).lstrip("0"), exponent - len(fraction)
    raise validation_error(
        f"{_NOT_A_NUMBER}: {text}", Stage.REQUEST, old_message=None if text else _NOT_A_NUMBER
    )


def add(left: str, right: str) -> str:
    return _result(_EXACT.add(Decimal(left), Decimal(right)))


def subtract(left: str, right: str) -> str:
    return _result(_EXACT.subtract(Decimal(left), Decimal(right)))


def _result(number: Decimal) -> str:
    if not number:
        return "0"
    number = _EXACT.normalize(number)
    too_precise = len(number.as_tuple().digits) > limits.NUMBER_DIGITS
    if too_precise or number.adjusted() > limits.LARGEST_EXPONENT:
        raise validation_error(OVERFLOW, Stage.ITEM)
    if number.adjusted() < limits.SMALLEST_EXPONENT:
        raise validation_error(UNDERFLOW, Stage.ITEM)
    return f"{number:f}"


def number_size(number: str) -> int:
    """A byte for the exponent, one per pair of digits, and a negative number's closing byte.

    Digits pair up outward from the point, and pairs of zeros at either end take no room.
    """
    if number[-1] != "0" and number.isdigit():
        return 1 + (len(number) + 1) // 2
    if number == "0":
        return 1
    whole, _, fraction = number.lstrip("-0").partition(".")
    pairs = (len(whole) + 1) // 2 + (len(fraction) + 1) // 2
    if not fraction:
        pairs -= (len(whole) - len(whole.rstrip("0"))) // 2
    elif not whole:
        pairs -= (len(fraction) - len(fraction.lstrip("0"))) // 2
    return 1 + pairs + (number[0] == "-" and pairs < _MOST_PAIRS)


def number_bytes(number: str) -> bytes:
    """AWS's own encoding of a number key. Its byte order is numeric order.

    It writes the magnitude as 0.p1 p2 ... times a power of 100: 999.9 is 0.09 99 90 by 100².
    """
    if number == "0":
        return b"\x80"
    all_pairs, whole_pairs = _digit_pairs(number)
    significant = all_pairs.lstrip(b"\0")
    exponent = whole_pairs - (len(all_pairs) - len(significant))
    pairs = [pair - 6 * (pair >> 4) for pair in significant.rstrip(b"\0")]
    if number[0] != "-":
        return bytes([192 + exponent, *(pair + 1 for pair in pairs)])
    # The closing byte sorts -1 after -1.5, which would otherwise extend it.
    closing = [102] if len(pairs) < _MOST_PAIRS else []
    return bytes([63 - exponent, *(101 - pair for pair in pairs), *closing])


def _digit_pairs(number: str) -> tuple[bytes, int]:
    """The digits, paired outward from the point, and how many pairs stand before it."""
    whole, _, fraction = number.lstrip("-").partition(".")
    digits = "0" * (len(whole) % 2) + whole + fraction + "0" * (len(fraction) % 2)
    # Read as hexadecimal, each pair of decimal digits becomes one byte.
    return bytes.fromhex(digits), (len(whole) + 1) // 2


def float32(number: float) -> float:
    """The nearest 32-bit float; infinite beyond their range."""
    return array("f", [number])[0]


def vector_of(value: Value) -> Sequence[float] | None:
    """None unless `value` is a list of numbers that 32-bit floats can hold."""
    elements = value.get("L")
    if elements is None or not all("N" in element for element in elements):
        return None
    vector = array("f", [float(element["N"]) for element in elements])
    return None if any(map(isinf, vector)) else vector


def shortest_text(component: float) -> str:
    """The fewest digits that still name this 32-bit float."""
    candidates = (float(f"{component:.{digits}g}") for digits in range(1, 10))
    return repr(next(number for number in candidates if float32(number) == component))
