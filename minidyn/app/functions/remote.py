"""Runs a function outside this process: in a child, at an endpoint, or as a command.

Each raises `FunctionError` if the function fails, and `Unavailable` if it could not be started.
"""

import json
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from minidyn.app.functions.bundles import Bundle, bundle_of
from minidyn.app.functions.definitions import Code, Function
from minidyn.app.functions.delivery import Request
from minidyn.app.functions.processes import Process, ProcessGroups
from minidyn.app.functions.registry import Functions
from minidyn.app.functions.results import (
    ChildReply,
    FunctionError,
    Interrupted,
    RuntimeExit,
    Unavailable,
    ending,
)
from minidyn.app.functions.runtime import result_of, variables_of
from minidyn.app.iam.roles import Roles
from minidyn.app.iam.tokens import new_scope_token
from minidyn.app.scope import RunningFunction, Scope
from minidyn.app.services.outbox import Outbox
from minidyn.dynamodb.api.hooks import InvocationId

_SPARE_CHILDREN = 16
"""How many may be idle beyond one for each function, for the sake of isolated keys."""
_IMPORT_SECONDS = 30
_ENDPOINT_GRACE_SECONDS = 120
"""An endpoint may have to build a container first."""
_unpacking = threading.Lock()
"""So that functions which share an archive, and start together, unpack it once."""


class Started(NamedTuple):
    process: Process
    token: str
    """The session token in its environment."""
    access_key: str | None


class Processes:
    """A server's children and commands, and which of them are at work."""

    def __init__(self, functions: Functions, environment: Mapping[str, str]) -> None:
        self.functions = functions
        self.groups = ProcessGroups()
        self._environment = environment
        self._working: set[Started] = set()
        self._is_closed = False

    def start(
        self,
        command: str | list[str],
        variables: Mapping[str, str],
        access_key: str | None,
        stdout: int,
    ) -> Started:
        token, key = new_scope_token(), {"AWS_ACCESS_KEY_ID": access_key} if access_key else {}
        environment = {**self._environment, **variables, **key, "AWS_SESSION_TOKEN": token}
        try:
            return Started(self.groups.start(command, environment, stdout), token, access_key)
        except OSError as error:
            raise Unavailable(f"it cannot be started: {error.strerror or error}") from None

    @contextmanager
    def working(self, started: Started, seconds: float) -> Iterator[None]:
        """Kill the process if the block takes too long or is interrupted, and then raise."""
        timer = threading.Timer(seconds, self.groups.kill, [started.process])
        timer.daemon, began = True, time.monotonic()
        timer.start()
        self._working.add(started)
        try:
            yield
        except FunctionError:
            if self._is_closed:
                raise Interrupted("the server is stopping") from None
            if started.token in self.functions.fenced:
                raise Interrupted("a restore or a reset ended it") from None
            if time.monotonic() - began >= seconds:
                raise FunctionError(f"Task timed out after {seconds:.2f} seconds") from None
            raise
        finally:
            self._working.discard(started)
            timer.cancel()

    def interrupt(self, access_key: str | None) -> None:
        """Kill those that are at work for a key, or for any. Their last requests are refused."""
        for started in list(self._working):
            if access_key in (None, started.access_key):
                self.functions.fenced.add(started.token)
                self.groups.kill(started.process)

    def close(self) -> None:
        self._is_closed = True
        self.groups.close()


def run_command(processes: Processes, line: str, function: Function, request: Request) -> None:
    started = processes.start(line, {}, request.access_key, stdout=sys.stderr.fileno())
    process = started.process
    try:
        with processes.working(started, function.timeout):
            process.communicate(request.payload + b"\n")
            if process.returncode:
                raise FunctionError(f"it ended with {ending(process.returncode)}")
    finally:
        processes.groups.end(process)


class Child:
    """A process that runs one Python function. It is replaced after a crash or an edit."""

    def __init__(
        self, processes: Processes, function: Function, code: Code, access_key: str | None
    ) -> None:
        self.is_warm = False
        self._processes = processes
        self._roles = processes.functions.service.hook(Roles)
        self._outbox = processes.functions.service.hook(Outbox)
        self._function = function
        self._code = code
        self._access_key = access_key
        self._started: Started | None = None
        self._started_at = 0.0
        self._files: list[Path] = []

    def start(self) -> None:
        """Have a process ready, with the code as it now is."""
        if self._started and self._is_stale(self._started):
            self.stop()
        if self.is_warm:
            return
        try:
            with _unpacking:
                bundle = bundle_of(self._function, self._code)
        except ImportError as error:
            raise FunctionError(str(error)) from None
        self._started = self._started or self._spawn(bundle)
        importing = InvocationId(self._function.key, 0)
        reply = self._ask((replace(self._function, role=None), bundle), importing, _IMPORT_SECONDS)
        if reply.error:
            self.stop()
            raise FunctionError(reply.error, reply.traceback)
        self.is_warm = True

    def invoke(self, request: Request) -> Any:
        self.start()
        reply = self._ask((request.request_id, request.payload), request.id, self._function.timeout)
        if reply.error:
            raise FunctionError(reply.error, reply.traceback)
        return result_of(reply.result)

    def stop(self) -> None:
        if self._started:
            self._processes.groups.end(self._started.process)
        self._started, self.is_warm = None, False

    def _spawn(self, bundle: Bundle) -> Started:
        self._started_at = time.time()
        # Windows reads TZ only at the start. The rest wait until the worker has been imported.
        zone = {"TZ": variables_of(self._function, self._code, bundle)["TZ"]}
        # No bytecode is written, as Python would take it for good after an edit within the second.
        command = [sys.executable, "-BPu", "-Xutf8", "-m", "minidyn.app.functions.worker"]
        return self._processes.start(command, zone, self._access_key, subprocess.PIPE)

    def _ask(self, message: object, invocation: InvocationId, seconds: float) -> ChildReply:
        started, function = self._started, self._function
        assert started and started.process.stdin
        running = RunningFunction(function.key, invocation, function.role)
        meaning = Scope(function=running, access_key=self._access_key)
        with self._roles.bound(started.token, meaning), self._processes.working(started, seconds):
            with suppress(OSError):  # It has ended, and reading will say how.
                pickle.dump((message, set(self._roles.loaded)), started.process.stdin)
                started.process.stdin.flush()
            while isinstance(reply := self._read(started.process), str):
                self._outbox.on_outcome(function.key, reply)
        archives = filter(Path.is_file, (*self._code.folders, *self._code.layers))
        self._files = [*map(Path, reply.files), *archives]
        if not reply.error:
            self._processes.functions.returned(invocation)
        return reply

    def _read(self, process: Process) -> ChildReply | str:
        assert process.stdout
        try:
            reply: ChildReply | str = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = process.wait()
            self.stop()
            raise RuntimeExit(status) from None
        return reply

    def _is_stale(self, started: Started) -> bool:
        if started.token in self._processes.functions.fenced or started.process.poll() is not None:
            return True
        try:
            stats = map(Path.stat, self._files)
            return any(max(each.st_mtime, each.st_ctime) >= self._started_at for each in stats)
        except OSError:
            return True


class Children:
    """One for each function and isolated key. The least recently used make room for others."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._idle: dict[tuple[Function, str | None], Child] = {}
        self._lent: set[tuple[Function, str | None]] = set()
        self._returned = threading.Condition()

    @contextmanager
    def lend(self, function: Function, code: Code, access_key: str | None) -> Iterator[Child]:
        """Waits while another of the function's triggers has the child."""
        key = function, access_key
        with self._returned:
            self._returned.wait_for(lambda: key not in self._lent)
            self._lent.add(key)
            child = self._idle.pop(key, None) or Child(self._processes, function, code, access_key)
        try:
            yield child
        finally:
            with self._returned:
                self._lent.remove(key)
                self._idle[key] = child
                names = {each.name for each, _ in self._idle}
                if len(self._idle) > len(names) + _SPARE_CHILDREN:
                    self._idle.pop(next(iter(self._idle))).stop()
                self._returned.notify_all()

    def force_cold_start(self, access_key: str | None) -> None:
        """Have a key's functions, or all, import their own modules afresh."""
        with self._returned:
            for (_, key), child in self._idle.items():
                if access_key in (None, key):
                    child.is_warm = False


def invoke_at(endpoint: str, function: Function, request: Request) -> Any:
    """Call Lambda's Invoke API. A URL that ends in /invocations is called as it is."""
    url = urlsplit(endpoint)
    path = url.path.rstrip("/")
    if not path.endswith("/invocations"):
        path += f"/2015-03-31/functions/{quote(function.name, safe='')}/invocations"
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    headers = {"Content-Type": "application/json", "X-Amz-Invocation-Type": "RequestResponse"}
    seconds = function.timeout + _ENDPOINT_GRACE_SECONDS
    with closing(connect(url.netloc, timeout=seconds)) as connection:
        try:
            connection.connect()
        except OSError as error:
            raise Unavailable(f"{endpoint} cannot be reached: {error.strerror or error}") from None
        try:
            connection.request("POST", path, request.payload, headers)
            response = connection.getresponse()
            body = response.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            raise FunctionError(f"{endpoint} gave no reply: {error}") from None
    if response.status != 200:
        # Lambda names its own errors, and runs nothing. A bare 500 or 502 is a crash behind it.
        is_named = "X-Amzn-ErrorType" in response.headers or '"__type"' in body
        kind = Unavailable if is_named or response.status not in (500, 502, 504) else FunctionError
        raise kind(f"{endpoint} answered {response.status} for {function.name}: {body}")
    return _result(body, "X-Amz-Function-Error" in response.headers)


def _result(body: str, is_flagged: bool) -> Any:
    """Lambda's own runtime emulator sends no header with an error, and a timeout as plain text."""
    try:
        result = json.loads(body)
    except ValueError:
        result, is_flagged = None, is_flagged or "Task timed out" in body
    if isinstance(result, dict) and result.keys() >= {"errorType", "errorMessage"}:
        frames = result.get("stackTrace") or result.get("trace")
        traceback = "\n".join(map(str, frames)) if isinstance(frames, list) else None
        raise FunctionError(f"{result['errorType']}: {result['errorMessage']}", traceback)
    if is_flagged:
        raise FunctionError(body or "it failed, and gave no reason")
    return result
