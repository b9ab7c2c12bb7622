"""The DynamoDB API over HTTP, at `POST /`."""

import zlib
from collections.abc import Callable, Iterable
from time import perf_counter
from wsgiref.types import WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.exceptions import NotFound
from werkzeug.http import parse_accept_header

from minidyn.app.iam.roles import Roles
from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import LostConnection
from minidyn.dynamodb.protocol import CONTENT_TYPE, Reply, Service
from minidyn.server import sts
from minidyn.server.callers import Callers
from minidyn.server.request_log import describe

_CONTENT_TYPES = (CONTENT_TYPE, "application/json")
_LARGEST_UNCOMPRESSED = 4 * limits.KB
_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}


class _ApiResponse(Response):
    """A reply whose headers the protocol has completed, so that Werkzeug need not go over them.

    `headers` holds only those that are added afterwards.
    """

    default_mimetype = None

    def __init__(self, reply: Reply) -> None:
        super().__init__([reply.body], reply.status)
        self._reply = reply

    def get_wsgi_response(
        self, environ: WSGIEnvironment
    ) -> tuple[Iterable[bytes], str, list[tuple[str, str]]]:
        return [self._reply.body], self.status, [*self._reply.headers.items(), *self.headers]


class Api:
    """The view that hands a request to the protocol, and logs it."""

    def __init__(
        self, service: Service, callers: Callers, log: Callable[[str], None] | None
    ) -> None:
        self._service = service
        self._callers = callers
        self._log = log

    def __call__(self, request: Request) -> Response:
        began = perf_counter()
        environ = request.environ
        content_type = environ.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        caller = self._callers.of(environ)
        if content_type not in _CONTENT_TYPES:
            if content_type == sts.CONTENT_TYPE and request.form.get("Action") == "AssumeRole":
                return sts.assume_role(self._service.hook(Roles), request, caller.access_key)
            raise NotFound
        target = environ.get("HTTP_X_AMZ_TARGET", "")
        encoding = environ.get("HTTP_CONTENT_ENCODING", "")
        reply = self._service.handle(target, environ["wsgi.input"].read(), caller, encoding)
        if self._log and caller.is_logged:
            self._log(describe(target, reply, perf_counter() - began))
        if reply.exchange and isinstance(reply.exchange.error, LostConnection):
            raise reply.exchange.error
        reply = _compressed(reply, environ.get("HTTP_ACCEPT_ENCODING", ""))
        reply.headers["Content-Type"] = content_type
        return _ApiResponse(reply)


def _compressed(reply: Reply, accept_encoding: str) -> Reply:
    """Compress a large reply for a client that asks, as AWS does."""
    if len(reply.body) <= _LARGEST_UNCOMPRESSED or not (coding := _preferred(accept_encoding)):
        return reply
    body = zlib.compress(reply.body, zlib.Z_BEST_SPEED, _WINDOW_BITS[coding])
    headers = {
        "Content-Encoding": coding,
        "Content-Length": str(len(body)),
        # SDKs check the bytes as they arrive, before inflating them.
        "x-amz-crc32": str(zlib.crc32(body)),
    }
    return reply._replace(headers=reply.headers | headers, body=body)


def _preferred(accept_encoding: str) -> str | None:
    """The heaviest coding, or the first named of equals. AWS gives `identity` no weight."""
    accepted = parse_accept_header(accept_encoding.lower())
    named = [name for name in accepted.values() if name in _WINDOW_BITS]
    best = max([*named, *_WINDOW_BITS], key=accepted.quality)
    return best if accepted.quality(best) else None
