"""DynamoDB's JSON protocol: a target and bytes in; a status, headers and bytes out.

Nothing here knows of sockets or boto3, so every way in gets the same answers.
"""

import os
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from minidyn import limits
from minidyn.engine.context import Context
from minidyn.engine.database import Caller, Database
from minidyn.errors import DynamoError, malformed
from minidyn.operations.catalogue import operation_named, operation_targeted
from minidyn.operations.faults import run_with_faults
from minidyn.operations.operation import Operation
from minidyn.operations.wording import format_error
from minidyn.values import Json

CONTENT_TYPE = "application/x-amz-json-1.0"

_NAMESPACES = {
    "ValidationException": "com.amazon.coral.validate",
    "ThrottlingException": "com.amazon.coral.availability",
    "SerializationException": "com.amazon.coral.service",
    "AccessDeniedException": "com.amazon.coral.service",
    "UnknownOperationException": "com.amazon.coral.service",
    "RequestEntityTooLarge": "com.amazon.coral.service",
}
_CAPITALISED_MESSAGE = frozenset(
    {
        "SerializationException",
        "AccessDeniedException",
        "TransactionCanceledException",
        "IdempotentParameterMismatchException",
        "TransactionInProgressException",
    }
)
_STATUSES = {
    "ReplicatedWriteConflictException": 409,
    "RequestEntityTooLarge": 413,
    "InternalServerError": 500,
    "InternalFailure": 500,
    "ServiceUnavailable": 503,
}
_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}


class Exchange(NamedTuple):
    """One request and what came of it. The context lists what it read, wrote and cost."""

    operation: str
    request: Json
    """Empty if the request did not fit its shape."""
    context: Context
    error: DynamoError | None


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes
    exchange: Exchange | None
    """None if the request never reached an operation."""


class Service:
    def __init__(self, database: Database, observe: Callable[[Exchange], None]) -> None:
        """`observe` hears, under the lock, of each request whose caller is not internal."""
        self.database = database
        self._observe = observe

    def handle(self, target: str, body: bytes, caller: Caller, encoding: str = "") -> Reply:
        """`target` and `encoding` are the headers X-Amz-Target and Content-Encoding."""
        exchanges: list[Exchange] = []
        try:
            raw = _parse(_inflate(body, encoding) if encoding else body)
            if (operation := operation_targeted(target)) is None:
                raise DynamoError("UnknownOperationException", None)
            status, content = 200, self._run(operation, raw, caller, exchanges)
        except DynamoError as error:
            status, content = _STATUSES.get(error.code, 400), _error_body(error)
        headers = {
            "x-amzn-RequestId": os.urandom(26).hex().upper(),
            "x-amz-crc32": str(zlib.crc32(content)),
            "Content-Type": CONTENT_TYPE,
            "Content-Length": str(len(content)),
        }
        return Reply(status, headers, content, exchanges[0] if exchanges else None)

    def call(self, operation: str, request: Json, caller: Caller) -> Json:
        """`handle` for the layers above: JSON in and out, and a refusal raised as `DynamoError`."""
        content = self._run(operation_named(operation), request, caller, [])
        reply: Json = orjson.loads(content or b"{}")
        return reply

    def _run(
        self, operation: Operation, raw: Any, caller: Caller, exchanges: list[Exchange]
    ) -> bytes:
        def work() -> bytes:
            context = Context(self.database, caller)
            request: Json = {}
            refusal = None
            try:
                request = operation.read(raw)
                if self.database.faults.waiting and not caller.internal:
                    reply = run_with_faults(context, operation, request)
                else:
                    reply = operation.handler(context, request)
            except DynamoError as error:
                refusal = format_error(error, operation.wording)
            exchanges.append(Exchange(operation.name, request, context, refusal))
            if not caller.internal:
                self._observe(exchanges[0])
            if refusal:
                raise refusal
            return b"" if reply is None else orjson.dumps(reply)

        return self.database.atomically(work)


def _parse(body: bytes) -> Json:
    if len(body) > limits.REQUEST_SIZE:
        raise _too_large()
    try:
        # orjson also refuses bad UTF-8, lone surrogates and nesting past 1,024 levels.
        raw = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise malformed(None) from None
    if not isinstance(raw, dict):
        raise malformed(None)
    return raw


def _inflate(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding == "identity":
        return body
    if encoding not in _WINDOW_BITS:
        raise malformed(f"Unsupported Content-Encoding: {encoding}")
    inflated = bytearray()
    # A gzip body may be several members, one after another.
    for _ in range(limits.COMPRESSED_MEMBERS):
        inflater = zlib.decompressobj(_WINDOW_BITS[encoding])
        try:
            inflated += inflater.decompress(body, limits.REQUEST_SIZE + 1 - len(inflated))
        except zlib.error:
            break
        if len(inflated) > limits.REQUEST_SIZE:
            raise _too_large()
        if not inflater.eof:
            break
        if not (body := inflater.unused_data):
            return bytes(inflated)
    raise malformed(f"The request body is not valid {encoding} data")


def _too_large() -> DynamoError:
    return DynamoError("RequestEntityTooLarge", "The request body is larger than 16 MiB")


def _error_body(error: DynamoError) -> bytes:
    namespace = _NAMESPACES.get(error.code, "com.amazonaws.dynamodb.v20120810")
    body: Json = {"__type": f"{namespace}#{error.code}"}
    if error.message is not None:
        body["Message" if error.code in _CAPITALISED_MESSAGE else "message"] = error.message
    return orjson.dumps(body | error.extra)
