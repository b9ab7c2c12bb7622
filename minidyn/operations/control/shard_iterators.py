"""A shard iterator holds all that reading needs, so the emulator keeps nothing for one.

stream ARN | 1 | the place in the log, and the time of issue, as 16 hex digits each
"""

import re

from minidyn.errors import DynamoError, validation_error

_LIFETIME_MILLISECONDS = 15 * 60 * 1000
_ITERATOR = re.compile(r"([^|]+)\|1\|([0-9a-f]{16})([0-9a-f]{16})")


def iterator_text(arn: str, place: int, now: float) -> str:
    return f"{arn}|1|{place:016x}{int(now * 1000):016x}"


def read_iterator(text: str, now: float) -> tuple[str, int]:
    """The stream's ARN and the place to read from."""
    match = _ITERATOR.fullmatch(text)
    if match is None:
        raise validation_error("Invalid ShardIterator")
    arn, place, issued = match.groups()
    if int(now * 1000) - int(issued, 16) > _LIFETIME_MILLISECONDS:
        raise DynamoError(
            "ExpiredIteratorException",
            "The shard iterator has expired and can no longer be used to retrieve stream records.",
        )
    return arn, int(place, 16)
