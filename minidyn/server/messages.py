"""HTTP/1.1 messages: a request's bytes become a WSGI environ, and an answer becomes bytes.

The standard library reads headers with its e-mail parser, which costs several
times as much as a whole GetItem. This reads only what HTTP allows.
"""

import re
import time
from functools import lru_cache
from io import BufferedReader
from urllib.parse import unquote
from wsgiref.handlers import format_date_time
from wsgiref.types import WSGIEnvironment

from minidyn import limits
from minidyn.server.replies import Answer, Headers, error_answer

HEAD_SIZE = 16 * limits.KB
"""AWS's limit on the request line, and again on all the headers together."""

_TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_TARGET = r"(?:http://[^/? ]*)?(/[^? ]*)?(?:\?([^ ]*))?"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) {_TARGET} (HTTP/1\.[01])\r?\n")
_CHUNK_LINE = re.compile(rb"([0-9A-Fa-f]+)[ \t]*(;[^\r\n]*)?\r?\n")
_BLANK_LINES = (b"\r\n", b"\n")


class Unreadable(Exception):
    """A request whose end cannot be found, so that its connection cannot go on."""

    def __init__(self, text: str, status: int = 400, code: str = "BadRequest") -> None:
        self.answer: Answer = error_answer(status, code, text)


def read_head(stream: BufferedReader, environ: WSGIEnvironment) -> None:
    """Add the request line and the headers to `environ`."""
    line = stream.readline(HEAD_SIZE)
    if line in _BLANK_LINES:  # Some clients end a body with a line break of their own.
        line = stream.readline(HEAD_SIZE)
    match = _REQUEST_LINE.fullmatch(line.decode("latin-1"))
    if match is None:
        raise Unreadable("The request line is not HTTP/1.1, or is longer than 16 KB")
    method, path, query, protocol = match.groups("")
    environ["REQUEST_METHOD"] = method
    environ["PATH_INFO"] = unquote(path, "latin-1") or "/"
    environ["QUERY_STRING"] = query
    environ["SERVER_PROTOCOL"] = protocol
    _read_headers(stream, environ)


def _read_headers(stream: BufferedReader, environ: WSGIEnvironment) -> None:
    room = HEAD_SIZE
    while (line := stream.readline(room + 2)) not in _BLANK_LINES:
        room -= len(line)
        if room < 0:
            raise Unreadable("The headers are larger than 16 KB")
        name, colon, value = line.decode("latin-1").partition(":")
        key = _environ_key(name) if colon else None
        if key is None:
            raise Unreadable("A header is malformed or cut short")
        value = value.strip(" \t\r\n")
        environ[key] = f"{environ[key]},{value}" if key in environ else value


@lru_cache(maxsize=128)
def _environ_key(name: str) -> str | None:
    if not re.fullmatch(_TOKEN, name):
        return None
    if "_" in name:  # Kept in lower case, so that Content_Length cannot pass for Content-Length.
        return f"HTTP_{name.lower()}"
    key = name.upper().replace("-", "_")
    return key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"


def body_length(environ: WSGIEnvironment) -> int | None:
    """How many bytes follow the head, or None if they come in chunks."""
    if coding := environ.pop("HTTP_TRANSFER_ENCODING", None):
        if coding.lower() != "chunked" or "CONTENT_LENGTH" in environ:
            raise Unreadable("Transfer-Encoding must be chunked, and without a Content-Length")
        return None
    digits = environ.get("CONTENT_LENGTH", "0")
    if not digits.isdecimal() or len(digits) > 100:
        raise Unreadable("Content-Length is not a length")
    return _within_limit(int(digits))


def read_body(stream: BufferedReader, length: int | None) -> bytes:
    if length is None:
        return _read_chunks(stream)
    body = stream.read(length)
    if len(body) < length:
        raise Unreadable("The body is cut short")
    return body


def _read_chunks(stream: BufferedReader) -> bytes:
    body = bytearray()
    while match := _CHUNK_LINE.fullmatch(stream.readline(limits.KB)):
        size = int(match[1], 16)
        if size == 0:
            _read_headers(stream, {})
            return bytes(body)
        _within_limit(len(body) + size)
        body += read_body(stream, size)
        if stream.readline(2) not in _BLANK_LINES:
            break
    raise Unreadable("A chunk is malformed or cut short")


def _within_limit(size: int) -> int:
    if size > limits.REQUEST_SIZE:
        raise Unreadable("The request body is larger than 16 MiB", 413, "RequestEntityTooLarge")
    return size


def keeps_alive(environ: WSGIEnvironment) -> bool:
    asked = environ.get("HTTP_CONNECTION", "").lower()
    if environ["SERVER_PROTOCOL"] == "HTTP/1.0":
        return "keep-alive" in asked
    return "close" not in asked


def render(status: str, headers: Headers, body: bytes, keep_alive: bool) -> bytes:
    """The whole reply, so that it leaves in one write."""
    fields = "\r\n".join(map(": ".join, headers))
    head = (
        f"HTTP/1.1 {status}\r\n{fields}\r\nDate: {_date(int(time.time()))}\r\n"
        f"Connection: {'keep-alive' if keep_alive else 'close'}\r\n\r\n"
    )
    return head.encode("latin-1") + body


_date = lru_cache(maxsize=1)(format_date_time)
