"""Reads one HTTP/1.1 request from a connection, within AWS's limits on size.

httptools does the parsing: the standard library reads headers with its e-mail parser, which costs
more than a whole GetItem. It is fed whole lines, so that it never sees bytes past a limit, or
those of the next request.
"""

from functools import lru_cache
from io import BufferedIOBase
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIEnvironment

import httptools

from minidyn.dynamodb import limits

_HEAD_SIZE = 16 * limits.KB
"""AWS's limit on the request line, and again on all the headers together."""
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


class UnreadableRequest(Exception):
    """A request whose end cannot be found, so that its connection cannot go on."""

    def __init__(self, message: str, status: int = 400, code: str = "BadRequest") -> None:
        self.message, self.status, self.code = message, status, code


def read_head(stream: BufferedIOBase, environ: WSGIEnvironment) -> bool:
    """Add the request line and headers to `environ`. Returns whether to keep the connection."""
    head = _Head(environ)
    parser = httptools.HttpRequestParser(head)
    line = stream.readline(_HEAD_SIZE)
    if not line.strip():  # Some clients end a body with a line break of their own.
        line = stream.readline(_HEAD_SIZE)
    _feed(parser, _with_crlf(line))
    if not line.endswith(b"\n") or parser.get_http_version() not in ("1.0", "1.1"):
        raise UnreadableRequest("The request line is not HTTP/1.1, or is longer than 16 KB")
    lines, room = [], _HEAD_SIZE
    while (line := stream.readline(room + 2)) not in (b"\r\n", b"\n"):
        room -= len(line)
        if room < 0 or not line:
            raise UnreadableRequest("The headers are larger than 16 KB, or cut short")
        lines.append(line)
    _feed(parser, _with_crlf(b"".join(lines) + line))
    environ["REQUEST_METHOD"] = parser.get_method().decode()
    environ["PATH_INFO"], environ["QUERY_STRING"] = _path_and_query(head.target)
    environ["SERVER_PROTOCOL"] = f"HTTP/{parser.get_http_version()}"
    return parser.should_keep_alive()


@lru_cache(maxsize=16)
def _path_and_query(target: bytes) -> tuple[str, str]:
    try:
        url = httptools.parse_url(target)
    except httptools.HttpParserInvalidURLError:
        raise UnreadableRequest("The request's target is not a URL") from None
    path = unquote_to_bytes(url.path or b"/")
    return path.decode("latin-1"), (url.query or b"").decode("latin-1")


def body_length(environ: WSGIEnvironment, largest: int) -> int | None:
    """How many bytes follow the head, or None if they come in chunks."""
    if coding := environ.pop("HTTP_TRANSFER_ENCODING", None):
        if coding.lower() != "chunked":
            raise UnreadableRequest("Transfer-Encoding must be chunked")
        return None
    # The parser has checked the number, but allows more leading zeros than `int` does.
    length = int(environ.get("CONTENT_LENGTH", "").lstrip("0") or 0)
    _check_size(length, largest)
    return length


def read_body(stream: BufferedIOBase, length: int | None, largest: int) -> bytes:
    if length is None:
        return _read_chunks(stream, largest)
    body = stream.read(length)
    if len(body) < length:
        raise UnreadableRequest("The body is cut short")
    return body


def _read_chunks(stream: BufferedIOBase, largest: int) -> bytes:
    chunks = _Chunks()
    # The head's parser skips the body of a request that offers an upgrade, as Java's client does.
    parser = httptools.HttpRequestParser(chunks)
    parser.feed_data(_CHUNKED_HEAD)
    while not chunks.is_complete:
        line = stream.readline(_HEAD_SIZE)
        chunks.bytes_since_data += len(line)
        _feed(parser, line)
        if not line or chunks.bytes_since_data > _HEAD_SIZE:
            raise UnreadableRequest("A chunk is cut short, or its trailers are larger than 16 KB")
        _check_size(len(chunks.body), largest)
    return bytes(chunks.body)


class _Head:
    """Takes the parser's callbacks for a request line and headers."""

    def __init__(self, environ: WSGIEnvironment) -> None:
        self._environ = environ
        self.target = b""

    def on_url(self, part: bytes) -> None:
        self.target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text = _environ_key(name), value.decode("latin-1").rstrip(" \t")
        environ = self._environ
        environ[key] = f"{environ[key]},{text}" if key in environ else text


class _Chunks:
    """Takes the parser's callbacks for a chunked body."""

    def __init__(self) -> None:
        self.body = bytearray()
        self.bytes_since_data = 0
        self.is_complete = False

    def on_body(self, part: bytes) -> None:
        self.body += part
        self.bytes_since_data = 0

    def on_message_complete(self) -> None:
        self.is_complete = True


def _with_crlf(lines: bytes) -> bytes:
    """HTTP lets a server take a bare line feed in the head, and netcat sends one."""
    return lines.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _feed(parser: httptools.HttpRequestParser, data: bytes) -> None:
    try:
        parser.feed_data(data)
    except httptools.HttpParserUpgrade:
        pass  # An offer of another protocol, which a server may ignore.
    except httptools.HttpParserError as error:
        raise UnreadableRequest(f"The request is not valid HTTP: {error}") from None


@lru_cache(maxsize=128)
def _environ_key(name: bytes) -> str:
    text = name.decode("latin-1")
    if "_" in text:  # Kept in lower case, so that Content_Length cannot pass for Content-Length.
        return f"HTTP_{text.lower()}"
    key = text.upper().replace("-", "_")
    return key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        message = f"The request body is larger than {largest // limits.KB**2} MiB"
        raise UnreadableRequest(message, 413, "RequestEntityTooLarge")
