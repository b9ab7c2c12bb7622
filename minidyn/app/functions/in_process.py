"""`invoke`, `trigger` and `deliver`, which run handlers in the caller's thread."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, cast
from uuid import uuid4

import orjson

from minidyn.app import scope
from minidyn.app.environment import Changes, credential_changes, endpoint_changes
from minidyn.app.functions import runtime
from minidyn.app.functions.bundles import bundle_of
from minidyn.app.functions.definitions import Code, Function, Handler, Trigger, grouped
from minidyn.app.functions.delivery import Drain, Request
from minidyn.app.functions.isolation import Sandbox
from minidyn.app.functions.pipes import run_trigger
from minidyn.app.functions.registry import functions_of
from minidyn.app.functions.results import Delivery, RuntimeExit
from minidyn.app.functions.runtime import ExecutionEnvironment
from minidyn.app.functions.shards import PAYLOAD_SIZE, Shard
from minidyn.app.iam.roles import Roles
from minidyn.app.iam.tokens import new_scope_token
from minidyn.app.patching import patched
from minidyn.app.scope import RunningFunction
from minidyn.app.services import sealing
from minidyn.app.services.outbox import Outbox
from minidyn.dynamodb.api.hooks import InvocationId
from minidyn.dynamodb.engine.database import DEFAULT_ACCESS_KEY
from minidyn.dynamodb.protocol import Service


@dataclass
class _Warm:
    key: object
    sandbox: Sandbox
    environment: ExecutionEnvironment | None = None
    """None for a test's own callable."""
    token: str = field(default_factory=new_scope_token)
    is_busy: bool = False


class InProcess:
    def __init__(
        self, service: Service, url: Callable[[], str], warn: Callable[[str], None]
    ) -> None:
        self._url = url
        self._service = service
        self._functions = functions_of(service)
        self._warn = warn

    def environment(self, name: str) -> dict[str, str]:
        function = self._functions.find(name)
        self._warn_of_variables(function)
        return dict(function.variables)

    def invoke(self, name: str, event: object) -> Any:
        __tracebackhide__ = True
        function = self._functions.find(name)
        try:
            payload = json.dumps(event, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            raise TypeError(f"an event must be JSON: {error}") from None
        if len(payload) > PAYLOAD_SIZE:
            raise ValueError("RequestEntityTooLargeException: an event may be at most 6 MB")
        request = Request(self._functions.next_invocation(function), str(uuid4()), payload)
        return self._run_code(function, request)

    def handler(self, given: object) -> Function | Handler:
        """What `Emulator.trigger` was given, once it is known that it can run."""
        if callable(given):
            return given
        if not isinstance(given, str):
            raise TypeError(f"a handler is a callable or a loaded function's name, not {given!r}")
        function = self._functions.find(given)
        self._warm_up(function)
        return function

    def deliver(self, raise_errors: bool) -> Delivery:
        __tracebackhide__ = True
        with self._service.database.lock:
            shards = self._functions.shards()
            for shard in shards:
                shard.trigger.check()
            skipped = (shard for shard in shards if shard.skip_notice())
            notices = grouped(s.skip_notice() for s in skipped if s.backlog() or not s.cursor())
        for notice in notices:
            self._warn(notice)
        drain = Drain(self._functions, self._run, self._can_run, prepare=self._prepare)
        drain.to_the_end()
        # Nothing in the result could tell of records that the stream has dropped.
        if drain.errors and (raise_errors or drain.has_overflowed):
            first, *others = drain.errors
            if others:
                first.add_note(f"and {len(others):,} more; see deliver(raise_errors=False)")
            raise first
        return drain.delivery

    def _can_run(self, shard: Shard) -> bool:
        return shard.trigger.skip_notice() is None

    def _warn_of_variables(self, function: Function) -> None:
        for notice in filter(self._functions.is_first_notice, function.notices.values()):
            self._warn(notice)

    def _prepare(self, shard: Shard) -> None:
        for function in shard.trigger.functions:
            self._warm_up(function, self._functions.isolated_key(shard.namespace))

    def _run(self, trigger: Trigger, request: Request) -> Any:
        __tracebackhide__ = True
        function = trigger.function
        if not callable(trigger.override):
            return run_trigger(trigger, request, self._run_code, self._service.hook(Outbox))
        warm, event = self._warm(function, request.access_key), orjson.loads(request.payload)
        with self._entered(function, warm, request.id, request.access_key):
            reply = runtime.call(trigger.override, function, event, request.request_id)
        return runtime.result_of(reply)

    def _run_code(self, function: Function, request: Request) -> Any:
        __tracebackhide__ = True
        with self._inside(function, request.id, request.access_key) as environment:
            reply = environment.invoke(json.loads(request.payload), request.request_id)
        return runtime.result_of(reply)

    def _warm_up(self, function: Function, access_key: str | None = None) -> None:
        """Import the handler, so that a failure to is not taken for an invocation's."""
        environment = self._warm(function, access_key).environment
        if environment is None or environment.handler is None:
            with self._inside(function, InvocationId(function.key, 0), access_key) as environment:
                environment.initialise()

    @contextmanager
    def _inside(
        self, function: Function, invocation: InvocationId, access_key: str | None
    ) -> Iterator[ExecutionEnvironment]:
        __tracebackhide__ = True
        warm = self._warm(function, access_key)
        if warm.environment is None:
            raise ValueError(f"{function.place}: it cannot run in this process, as {function.code}")
        try:
            with self._entered(function, warm, invocation, access_key):
                yield warm.environment
        except Exception as error:
            # Its process would have ended, so the next invocation starts cold.
            has_ended = isinstance(error, RuntimeExit) or warm.environment.handler is None
            if has_ended and self._functions.warm.get(warm.key) is warm:
                self._functions.warm.pop(warm.key, None)
            raise

    @contextmanager
    def _entered(
        self,
        function: Function,
        warm: _Warm,
        invocation: InvocationId,
        access_key: str | None,
    ) -> Iterator[None]:
        """Give the block the function's role and sandbox, and seal it."""
        roles, outbox = self._service.hook(Roles), self._service.hook(Outbox)
        running = RunningFunction(function.key, invocation, function.role, outbox, warm.token)
        url = self._url()

        def changes() -> Changes:
            found = endpoint_changes(os.environ, url)
            if not outbox.keeps_credentials:
                found |= credential_changes(os.environ) | {"AWS_SESSION_TOKEN": warm.token}
                found["AWS_ACCESS_KEY_ID"] = access_key or DEFAULT_ACCESS_KEY
            return found

        with ExitStack() as stack:
            stack.enter_context(patched(sealing.patch_points()))
            stack.enter_context(warm.sandbox.entered(function.timeout, changes))
            warm.is_busy = True
            stack.callback(setattr, warm, "is_busy", False)
            if function.role:
                # The scope alone would miss a caller that has neither its context nor its token.
                stack.enter_context(roles.held_to(function.role.read()))
            inner = stack.enter_context(scope.entered(function=running, access_key=access_key))
            stack.enter_context(roles.bound(warm.token, inner))
            yield
        self._functions.returned(invocation)

    def _warm(self, function: Function, access_key: str | None) -> _Warm:
        """The function's execution environment, for this task and since the newest snapshot.

        Modules cannot be rolled back. So those from before a snapshot are set aside while it is
        held, and a restore retires the ones that came after it.
        """
        functions, journal, code = self._functions, self._functions.database.journal, function.code
        with functions.database.lock:
            moments = tuple((mark.number, mark.length) for mark in journal.marks[-1:])
            keys = ((function, scope.current().task, access_key, moments, n) for n in count())
            key = next(k for k in keys if k not in functions.warm or not functions.warm[k].is_busy)
            if key not in functions.warm:
                self._warn_of_variables(function)
                warm = _Warm(key, Sandbox({}))
                if isinstance(code, Code):
                    environment = ExecutionEnvironment(function, code, bundle_of(function, code))
                    warm = _Warm(key, environment.sandbox, environment)
                journal.remember(functions.retire, key, namespace=access_key)
                functions.warm[key] = warm
            return cast(_Warm, functions.warm[key])
