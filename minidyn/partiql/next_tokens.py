"""`NextToken`: where a SELECT stopped, tied to the request that it stopped in.

    base64(checksum | request's digest | read's number | position)

The checksum tells a garbled token from one that belongs to another request.
"""

from base64 import b64decode, b64encode
from decimal import Decimal
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_digest

from minidyn.errors import DynamoError, validation_error
from minidyn.values import Json

_DIGEST_SIZE = 8
_FLAT_TYPES = ("S", "B", "BOOL", "NULL", "SS", "NS", "BS")


class Bookmark(NamedTuple):
    read: int = 0
    after: bytes = b""
    """The last position read. Empty if that read has yet to start."""


def invalid_token() -> DynamoError:
    return validation_error("Invalid NextToken")


def write(request: Json, bookmark: Bookmark) -> str:
    body = _digest(request) + bytes([bookmark.read]) + bookmark.after
    return b64encode(xxh3_64_digest(body) + body).decode()


def read(request: Json) -> Bookmark:
    if "NextToken" not in request:
        return Bookmark()
    try:
        token = b64decode(request["NextToken"], validate=True)
    except ValueError:
        raise invalid_token() from None
    checksum, body = token[:_DIGEST_SIZE], token[_DIGEST_SIZE:]
    if len(body) <= _DIGEST_SIZE or checksum != xxh3_64_digest(body):
        raise invalid_token()
    # AWS hands out a token for a list or map parameter, but never takes it back.
    has_document = any(
        value.get(kind) is not None for value in request.get("Parameters", ()) for kind in "LM"
    )
    if has_document or body[:_DIGEST_SIZE] != _digest(request):
        raise validation_error("NextToken does not match request")
    return Bookmark(body[_DIGEST_SIZE], body[_DIGEST_SIZE + 1 :])


def _digest(request: Json) -> bytes:
    # A number keeps its scale, so `1E2` is not `100`.
    parameters = [
        str(Decimal(value["N"])) if value.get("N") else [value.get(kind) for kind in _FLAT_TYPES]
        for value in request.get("Parameters", ())
    ]
    return xxh3_64_digest(orjson.dumps([request["Statement"], parameters]))
