"""Takes a routed request to its emulator, and lets the emulator's clock do the waiting.

botocore's own loop runs the hooks and the retries, but on a copy of the client's endpoint whose
connection is a `FakeHttpSession`. The copy belongs to one call, so nothing is left to undo.
"""

from copy import copy
from typing import Any

from botocore.awsrequest import AWSResponse
from botocore.hooks import first_non_none_response

from minidyn.intercept.decoding import DirectParser
from minidyn.intercept.listeners import is_watched
from minidyn.intercept.routes import ROUTE, URL, Original, Route
from minidyn.protocol import Reply


def send_request(original: Original, endpoint: Any, request_dict: Any, model: Any) -> Any:
    route = route_of(endpoint, request_dict)
    if route is None:
        return original(endpoint, request_dict, model)
    first_reply = None
    if not is_watched(endpoint, model):
        first_reply = route.answer(request_dict["headers"], request_dict["body"])
        if first_reply.status == 200:
            return as_response(AWSResponse, first_reply), _parse(endpoint, model, first_reply)
    return original(FakeHttpSession(endpoint, route, first_reply).stand_in, request_dict, model)


def route_of(endpoint: Any, request_dict: Any) -> Route | None:
    """None also for a stand-in, whose call has passed through one patch already."""
    route: Route | None = request_dict["context"].get(ROUTE)
    return None if isinstance(endpoint.http_session, FakeHttpSession) else route


def as_response(response_class: Any, reply: Reply) -> Any:
    response = response_class(URL, reply.status, reply.headers, None)
    response._content = reply.body
    return response


def _parse(endpoint: Any, model: Any, reply: Reply) -> Any:
    headers = {name.lower(): value for name, value in reply.headers.items()}
    parsed = DirectParser.like(endpoint._response_parser_factory).parse(
        {"status_code": reply.status, "headers": headers, "body": reply.body}, model.output_shape
    )
    parsed["ResponseMetadata"]["RetryAttempts"] = 0
    return parsed


class FakeHttpSession:
    """The connection, the parser factory and the back-off of one call's `stand_in` endpoint."""

    def __init__(self, endpoint: Any, route: Route, first_reply: Reply | None = None) -> None:
        self._endpoint = endpoint
        self._route = route
        self._first_reply = first_reply
        self._has_answered = False

    @property
    def stand_in(self) -> Any:
        stand_in = copy(self._endpoint)
        stand_in.http_session = stand_in._response_parser_factory = self
        stand_in._needs_retry = self.needs_retry
        return stand_in

    def send(self, request: Any) -> Any:
        return as_response(AWSResponse, self._answer(request))

    def create_parser(self, protocol: str) -> Any:
        factory = self._endpoint._response_parser_factory
        # A hook may have answered in our place, with anything at all.
        return DirectParser.like(factory) if self._has_answered else factory.create_parser(protocol)

    def needs_retry(self, *attempt: Any) -> Any:
        return self._back_off(self._ask_about_retry(*attempt))

    def _answer(self, request: Any) -> Reply:
        reply = self._first_reply or self._route.answer(request.headers, request.body)
        self._first_reply, self._has_answered = None, True
        return reply

    def _ask_about_retry(
        self, attempts: int, model: Any, request_dict: Any, response: Any, exception: Any
    ) -> Any:
        self._has_answered = False
        return self._endpoint._event_emitter.emit(
            f"needs-retry.{model.service_model.service_id.hyphenize()}.{model.name}",
            response=response,
            endpoint=self._endpoint,
            operation=model,
            attempts=attempts,
            caught_exception=exception,
            request_dict=request_dict,
        )

    def _back_off(self, answers: list[tuple[Any, Any]]) -> bool:
        for hook, _ in answers:
            # Once throttled, adaptive mode would pace all the client's calls in real time.
            if str(getattr(hook, "__module__", None)).endswith("botocore.retries.adaptive"):
                hook.__self__._enabled = False
        seconds = first_non_none_response(answers)
        if seconds is None or seconds is False:
            return False
        self._route.destination.pass_time(seconds)
        return True
