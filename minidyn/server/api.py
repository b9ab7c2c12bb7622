"""The DynamoDB API over HTTP. Every SDK call comes this way, so it builds no request object."""

from collections.abc import Callable
from time import perf_counter
from wsgiref.types import WSGIEnvironment

from minidyn.protocol import CONTENT_TYPE, Service
from minidyn.server.callers import Callers
from minidyn.server.compression import compressed
from minidyn.server.replies import Answer, answer
from minidyn.server.request_log import describe

_CONTENT_TYPES = (CONTENT_TYPE, "application/json")


class Api:
    def __init__(
        self, service: Service, callers: Callers, log: Callable[[str], None] | None
    ) -> None:
        self._service = service
        self._callers = callers
        self._log = log

    def __call__(self, environ: WSGIEnvironment) -> Answer:
        content_type = environ.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        is_call = environ["REQUEST_METHOD"] == "POST" and not environ["PATH_INFO"].strip("/")
        if not is_call or content_type not in _CONTENT_TYPES:
            return answer(404, b"<UnknownOperationException/>\n")
        began = perf_counter()
        caller = self._callers.of(environ)
        target = environ.get("HTTP_X_AMZ_TARGET", "")
        body = environ["wsgi.input"].read()
        reply = self._service.handle(target, body, caller, environ.get("HTTP_CONTENT_ENCODING", ""))
        if self._log and caller.is_logged:
            self._log(describe(target, reply, perf_counter() - began))
        reply = compressed(reply, environ.get("HTTP_ACCEPT_ENCODING", ""))
        reply.headers["Content-Type"] = content_type
        return Answer(reply.status, list(reply.headers.items()), reply.body)
