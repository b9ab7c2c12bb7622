"""`NextToken`, for the lists of jobs and of Contributor Insights.

A token is the last entry's place in the order, so it outlives that entry. It is hex, in the
lengths that AWS's model asks for, and starts with a checksum that ties it to one list.
"""

from xxhash import xxh64_digest

from minidyn.errors import validation_error
from minidyn.values import Json

_WORD = 8
_SHORTEST = 7 * _WORD


def paged(
    member: str, entries: dict[str, Json], token: str | None, limit: int, *, descending: bool
) -> Json:
    """A reply with a page of `entries`, in the order of their keys, under the name `member`."""
    places = sorted(entries, reverse=descending)
    if token is not None:
        last = _place(member, token)
        places = [place for place in places if (place < last if descending else place > last)]
    reply: Json = {member: [entries[place] for place in places[:limit]]}
    if len(places) > limit:
        reply["NextToken"] = _token(member, places[limit - 1])
    return reply


def _token(member: str, place: str) -> str:
    data = xxh64_digest((member + place).encode()) + place.encode()
    return data.ljust(max(_SHORTEST, len(data) + -len(data) % _WORD), b"\0").hex()


def _place(member: str, token: str) -> str:
    try:
        place = bytes.fromhex(token)[_WORD:].rstrip(b"\0").decode()
    except ValueError:
        place = ""
    if token != _token(member, place):
        raise validation_error(f"Invalid Request: Provided nextToken is invalid: {token}")
    return place
