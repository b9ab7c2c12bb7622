"""The replies that the server makes up itself, for requests that reach no operation."""

import os
import zlib
from http import HTTPStatus
from typing import NamedTuple

import orjson

from minidyn.protocol import CONTENT_TYPE

Headers = list[tuple[str, str]]

STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


class Answer(NamedTuple):
    status: int
    headers: Headers
    body: bytes


def answer(status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> Answer:
    """With the headers that AWS puts on every reply."""
    headers = [
        ("x-amzn-RequestId", os.urandom(26).hex().upper()),
        ("x-amz-crc32", str(zlib.crc32(body))),
        ("Content-Type", content_type),
        ("Content-Length", str(len(body))),
    ]
    return Answer(status, headers, body)


def error_answer(status: int, code: str, text: str) -> Answer:
    """An error in the shape that SDKs know how to show."""
    body = {"__type": f"com.amazon.coral.service#{code}", "message": text}
    return answer(status, orjson.dumps(body), CONTENT_TYPE)
