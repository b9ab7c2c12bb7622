"""The WSGI app: the front door that every request passes."""

from collections.abc import Callable
from functools import cache
from wsgiref.types import StartResponse, WSGIEnvironment

from minidyn.server.api import Api
from minidyn.server.origins import OriginPolicy, wants_a_page
from minidyn.server.replies import STATUS_LINES, Answer, answer, error_answer
from minidyn.server.request_log import printable

CONSOLE_PATH = "/_minidyn/"
_HEALTH_PATH = "/_minidyn/health"

Handler = Callable[[WSGIEnvironment], Answer]


class App:
    def __init__(
        self, api: Api, make_routes: Callable[[], Handler], origins: OriginPolicy, region: str
    ) -> None:
        """`make_routes` waits for its first request: importing Werkzeug would slow start-up."""
        self._api = api
        self._routes = cache(make_routes)
        self._origins = origins
        self._health_text = f"healthy: dynamodb.{region}.amazonaws.com ".encode()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        try:
            status, headers, body = self._admit(environ)
        except Exception:
            status, headers, body = _report_bug(environ)
        start_response(STATUS_LINES[status], headers)
        return [body]

    def _admit(self, environ: WSGIEnvironment) -> Answer:
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        reveals_data = method == "GET" and path.startswith(CONSOLE_PATH) and path != _HEALTH_PATH
        if objection := self._origins.objection(environ, reveals_data=reveals_data):
            return error_answer(403, "AccessDeniedException", objection)
        if "HTTP_ORIGIN" not in environ:
            return self._dispatch(environ, method, path)
        reply = answer(200, b"") if method == "OPTIONS" else self._dispatch(environ, method, path)
        reply.headers.extend(self._origins.grant(environ))
        return reply

    def _dispatch(self, environ: WSGIEnvironment, method: str, path: str) -> Answer:
        if method in ("GET", "HEAD"):
            if path == _HEALTH_PATH:
                return answer(200, b'{"status":"ok"}', "application/json")
            if path == CONSOLE_PATH.rstrip("/") or (path == "/" and wants_a_page(environ)):
                redirect = answer(302, b"")
                redirect.headers.append(("Location", CONSOLE_PATH))
                return redirect
            if path == "/":
                return answer(200, self._health_text)
        if path.startswith(CONSOLE_PATH):
            return self._routes()(environ)
        return self._api(environ)


def _report_bug(environ: WSGIEnvironment) -> Answer:
    import traceback

    lines = ["minidyn failed to answer a request:", *traceback.format_exc().split("\n")]
    environ["wsgi.errors"].write("\n".join(map(printable, lines)))
    return error_answer(
        500, "InternalFailure", "minidyn failed; its standard error has the traceback"
    )
