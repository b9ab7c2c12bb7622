"""The routes by which a test in any language resets the server, adds faults and moves the clock.

Each body mirrors a Python call: its members are that method's arguments.
"""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, get_args

from werkzeug import Request, Response
from werkzeug.exceptions import BadRequest, Conflict, Forbidden, InternalServerError
from werkzeug.routing import Rule

from minidyn.api.faults import FaultKind, Faults
from minidyn.errors import DynamoError
from minidyn.protocol import Service
from minidyn.server.callers import Callers
from minidyn.server.loaded_state import LoadedState
from minidyn.server.responses import json_body, json_response
from minidyn.values import Json

_FAULT_KINDS = get_args(FaultKind)


class Control:
    def __init__(self, service: Service, loaded_state: LoadedState, callers: Callers) -> None:
        self._database = service.database
        self._faults = service.faults
        self._loaded_state = loaded_state
        self._callers = callers

    def rules(self) -> list[Rule]:
        routes = [
            ("POST", "reset", self._reset),
            ("GET", "faults", self._list_faults),
            ("POST", "faults", self._add_fault),
            ("DELETE", "faults", self._clear_faults),
            ("GET", "clock", self._read_clock),
            ("POST", "clock/freeze", self._freeze_clock),
            ("POST", "clock/advance", self._advance_clock),
        ]
        return [
            Rule(f"/_minidyn/{path}", methods=[method], endpoint=endpoint)
            for method, path, endpoint in routes
        ]

    def _reset(self, request: Request) -> Response:
        if not self._loaded_state.allows_reset:
            raise Forbidden(
                "this server keeps a data file; start it with --allow-reset to reset it"
            )
        try:
            self._change(lambda: self._loaded_state.reset(self._callers.of(request.environ)))
        except ValueError as error:  # Over an existing data file, this is the files' first use.
            raise Conflict(f"nothing was reset: {error}") from None
        return json_response({"status": "ok"})

    def _list_faults(self, _: Request) -> Response:
        return json_response({"faults": list(map(asdict, self._faults.waiting))})

    def _add_fault(self, request: Request) -> Response:
        members = json_body(request)
        kind = members.pop("kind", None)
        if kind not in _FAULT_KINDS:
            raise BadRequest(f"kind must be one of {', '.join(_FAULT_KINDS)}")
        if type(members.get("applied", False)) is not bool:
            raise BadRequest("applied must be true or false")
        _call(getattr(Faults(self._faults), kind), members)
        return self._list_faults(request)

    def _clear_faults(self, request: Request) -> Response:
        self._change(self._faults.reset)
        return self._list_faults(request)

    def _read_clock(self, _: Request) -> Response:
        return json_response({"now": self._database.clock.now()})

    def _freeze_clock(self, request: Request) -> Response:
        self._change(self._database.clock.freeze)
        return self._read_clock(request)

    def _advance_clock(self, request: Request) -> Response:
        members = json_body(request)
        if not members or any(type(amount) not in (int, float) for amount in members.values()):
            raise BadRequest('give the step as numbers, such as {"hours": 2, "minutes": 30}')
        self._change(lambda: _call(self._database.clock.advance, members))
        return self._read_clock(request)

    def _change(self, work: Callable[[], object]) -> None:
        try:
            self._database.atomically(work)
        except DynamoError as error:  # The data file could not take it.
            raise InternalServerError(error.message) from error


def _call(method: Callable[..., Any], members: Json) -> None:
    signature = inspect.signature(method)
    try:
        signature.bind(**members)
    except TypeError as error:
        raise BadRequest(f"{error}; the members are {', '.join(signature.parameters)}") from None
    try:
        method(**members)
    except ValueError as error:
        raise BadRequest(str(error)) from None
    except OverflowError:
        raise BadRequest("the number is too large") from None
