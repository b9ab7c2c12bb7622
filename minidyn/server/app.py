"""The WSGI app: checks each request's origin, and routes it through one URL map.

A rule's endpoint is its view, a function from a `Request` to a `Response`.
"""

import traceback
from collections.abc import Callable, Iterable
from functools import lru_cache
from wsgiref.types import StartResponse, WSGIEnvironment

import orjson
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, Rule

from minidyn.dynamodb.errors import LostConnection
from minidyn.server.api import Api
from minidyn.server.origins import OriginPolicy, wants_a_page
from minidyn.server.responses import aws_error, aws_response
from minidyn.terminal import printable_lines

CONSOLE_PATH = "/_minidyn/"
_HEALTH_PATH = "/_minidyn/health"


class Route(Rule):
    """A rule that is only ever matched."""

    def _compile_builder(self, append_unknown: bool = True) -> Callable[..., tuple[str, str]]:
        # Werkzeug would compile code to build each rule's URL, at a thirtieth of a launch.
        return lambda *_, **__: ("", self.rule)


class App:
    def __init__(
        self, api: Api, rules: Iterable[Route], origins: OriginPolicy, region: str
    ) -> None:
        """`rules` are the routes under /_minidyn/."""
        self._origins = origins
        self._region = region
        own_rules = [
            Route("/", methods=["POST"], endpoint=api),
            Route("/", methods=["GET"], endpoint=self._root),
            Route("/ping", methods=["GET"], endpoint=self._root),
            Route(CONSOLE_PATH.rstrip("/"), methods=["GET"], endpoint=_redirect_to_console),
            Route(_HEALTH_PATH, methods=["GET"], endpoint=_health),
        ]
        # No rule depends on the host, so one binding serves every request.
        urls = Map([*own_rules, *rules], merge_slashes=False).bind("localhost")
        self._match = lru_cache(maxsize=16)(urls.match)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ, populate_request=False)
        try:
            response = self._respond(request)
        except LostConnection:
            raise  # The server hangs up.
        except Exception:
            response = _report_bug(request)
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        method, path, environ = request.method, request.path, request.environ
        reveals_data = method == "GET" and path.startswith(CONSOLE_PATH) and path != _HEALTH_PATH
        if objection := self._origins.objection(environ, reveals_data=reveals_data):
            return aws_error(403, "AccessDeniedException", objection)
        if "HTTP_ORIGIN" not in environ:
            return self._dispatch(request)
        response = aws_response(200) if method == "OPTIONS" else self._dispatch(request)
        response.headers.extend(self._origins.cors_headers(environ))
        return response

    def _dispatch(self, request: Request) -> Response:
        is_minidyns = request.path.startswith(CONSOLE_PATH)
        try:
            view, arguments = self._match(request.path, request.method)
            response: Response = view(request, **arguments)
        except HTTPException as error:
            if not is_minidyns:
                return aws_response(404, b"<UnknownOperationException/>\n")
            response = _error_as_json(error)
        if is_minidyns:
            response.headers.setdefault("X-Content-Type-Options", "nosniff")
            response.headers.remove("Date")  # A file comes with one, and the server adds its own.
        return response

    def _root(self, request: Request) -> Response:
        """AWS's health check, except in a browser."""
        if wants_a_page(request.environ):
            return _redirect_to_console(request)
        return aws_response(200, f"healthy: dynamodb.{self._region}.amazonaws.com ".encode())


def _redirect_to_console(_: Request) -> Response:
    response = aws_response(302)
    response.location = CONSOLE_PATH
    return response


def _health(_: Request) -> Response:
    return aws_response(200, b'{"status":"ok"}', "application/json")


def _error_as_json(error: HTTPException) -> Response:
    if isinstance(error.response, Response):
        return error.response
    body = orjson.dumps({"message": error.description})
    return Response(body, error.code, error.get_headers(), mimetype="application/json")


def _report_bug(request: Request) -> Response:
    report = f"minidyn failed to answer a request:\n{traceback.format_exc()}"
    request.environ["wsgi.errors"].write(printable_lines(report))
    return aws_error(500, "InternalFailure", "minidyn failed; its standard error has the traceback")
