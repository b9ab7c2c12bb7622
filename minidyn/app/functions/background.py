"""A server's delivery. Like Lambda, it polls each shard, and runs one batch of each at a time."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from minidyn.app.functions.definitions import Code, Command, Function, SkipNotice, Trigger, grouped
from minidyn.app.functions.delivery import Attempt, Drain, Request, attempt, claim
from minidyn.app.functions.pipes import run_trigger
from minidyn.app.functions.registry import Functions
from minidyn.app.functions.remote import Children, Processes, invoke_at, run_command
from minidyn.app.functions.results import DeliveryError, FunctionError, Interrupted, Unavailable
from minidyn.app.functions.shards import Cursor, Outcome, Shard
from minidyn.app.services.outbox import Outbox
from minidyn.dynamodb.errors import DynamoError

_POLL_SECONDS = 0.25
_LONGEST_BACKOFF = 4
_STOP_SECONDS = 1
_INTERRUPT_SECONDS = 0.005
_MOST_IMPORTS_AT_ONCE = 4
"""Each has a time limit, and a container may be allowed far fewer cores than it sees."""


class Background:
    def __init__(
        self,
        functions: Functions,
        environment: Mapping[str, str],
        report: Callable[[Trigger, Outcome | DynamoError], None],
        *,
        runs_templates: bool,
        endpoint: str | None,
    ) -> None:
        """`environment` is each process's, and `endpoint` runs the functions that we can't.

        `report` hears of each batch, and of each time that the data file refuses a cursor.
        """
        self._functions = functions
        self._report = report
        self._runs_templates = runs_templates
        self._endpoint = endpoint
        self._processes = Processes(functions, environment)
        self._children = Children(self._processes)
        self._outbox = Outbox(None, lambda _: None)
        """For pipes. A server logs their calls and does not keep them."""
        self._outbox.on_outcome = functions.service.hook(Outbox).on_outcome
        self._workers: dict[tuple[str, str], threading.Thread] = {}
        self._backoffs: dict[tuple[str, str], tuple[Cursor | None, float]] = {}
        """For a shard whose batch has failed: its cursor, and when to try again from there."""
        self._losses: dict[str, tuple[DeliveryError, int]] = {}
        """By namespace, the first that `drain` has yet to raise, and how many there have been."""
        self._turn = threading.Lock()
        """Held to start workers, and by `drain` to keep any from starting or going on."""
        self._is_draining = False
        self._startup = threading.Lock()
        self._stopping = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="minidyn-triggers", daemon=True)

    def check(self) -> list[str]:
        """Raise `ValueError` for a trigger that is invalid. Returns notices of what is assumed."""
        with self._functions.database.lock:
            shards = self._functions.shards() if self._runs_templates else []
            for shard in shards:
                shard.trigger.check()
        used = dict.fromkeys(
            (function, self._functions.isolated_key(shard.namespace))
            for shard in {shard.trigger: shard for shard in shards}.values()
            if self.runs(shard.trigger)
            for function in shard.trigger.functions
        )
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_IMPORTS_AT_ONCE))
        try:
            for importing in [pool.submit(self._import, *each) for each in used]:
                importing.result()
        finally:
            # After an error or Ctrl-C, `stop` ends the imports that are under way.
            pool.shutdown(wait=False, cancel_futures=True)
        return [notice for function, _ in used for notice in function.notices.values()]

    def skipped(self, namespace: str | None) -> list[str]:
        """Notices of the triggers that are not run."""
        with self._functions.database.lock:
            triggers = [shard.trigger for shard in self._functions.shards(namespace)]
        return grouped(
            each.skip_notice(has_endpoint=self._endpoint is not None)
            or SkipNotice(each.place, "the trigger is skipped; give --triggers")
            for each in triggers
            if not self.runs(each)
        )

    def runs(self, trigger: Trigger) -> bool:
        can_run = trigger.skip_notice(has_endpoint=self._endpoint is not None) is None
        return isinstance(trigger.override, Command) or (self._runs_templates and can_run)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Start to poll once the block has ended. A drain or a rollback waits until then."""
        with self._startup:
            self._functions.background = self
            try:
                yield
            except BaseException:
                self._stopping.set()
                raise
            self._poller.start()

    def stop(self) -> None:
        """A batch that is cut short keeps its place, and spends no retry."""
        self._stopping.set()
        self._processes.close()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in [self._poller, *list(self._workers.values())]:
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))

    def drain(self, namespace: str | None) -> None:
        """Deliver all that waits, with no backoff.

        Raises `DeliveryError` if that can't be done, or if records were lost since the last call.
        """

        def wants(shard: Shard) -> bool:
            return namespace in (None, shard.namespace) and self.runs(shard.trigger)

        self._await_start()
        with self._turn:
            self._is_draining = True
            try:
                for worker in self._workers.values():
                    worker.join()
                drain = Drain(self._functions, self._run, wants, report=self._note)
                drain.to_the_end()
            finally:
                self._is_draining = False
        if found := self._take_losses(namespace) + [(each, 1) for each in drain.blocked.values()]:
            others = sum(count for _, count in found) - 1
            raise DeliveryError(f"{found[0][0]}; and {others:,} more" if others else found[0][0])

    @contextmanager
    def rolling_back(self, namespace: str | None) -> Iterator[None]:
        """Keep every handler out of the block, and out of the state that it leaves.

        Children and commands are killed. A function at the endpoint can only be waited for.
        """
        self._await_start()
        functions = self._functions
        with functions.database.lock:
            functions.paused.append(namespace)
        try:
            while any(namespace in (None, name) for name, _ in list(functions.busy)):
                self._processes.interrupt(namespace)
                time.sleep(_INTERRUPT_SECONDS)
            yield
            self._take_losses(namespace)
            self._children.force_cold_start(namespace)
            self._backoffs.clear()
        finally:
            functions.paused.remove(namespace)

    def _await_start(self) -> None:
        with self._startup:
            if self._stopping.is_set():
                raise DynamoError("ServiceUnavailable", "the server is stopping")

    def _take_losses(self, namespace: str | None) -> list[tuple[DeliveryError, int]]:
        with self._functions.database.lock:
            return [self._losses.pop(n) for n in list(self._losses) if namespace in (None, n)]

    def _import(self, function: Function, access_key: str | None) -> None:
        if isinstance(function.code, Code):
            try:
                with self._children.lend(function, function.code, access_key) as child:
                    child.start()
            except FunctionError as error:
                place = "" if function.place in str(error) else f"{function.place}: "
                raise ValueError(f"{place}{error}") from None

    def _poll(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            with self._turn, self._functions.database.lock:
                self._workers = {k: each for k, each in self._workers.items() if each.is_alive()}
                for shard in self._functions.shards():
                    if shard.key not in self._workers and self._is_due(shard):
                        worker = threading.Thread(target=self._work, args=[shard], daemon=True)
                        self._workers[shard.key] = worker
                        worker.start()

    def _is_due(self, shard: Shard) -> bool:
        cursor, until = self._backoffs.get(shard.key, (None, 0))
        is_resting = time.monotonic() < until and cursor == shard.cursor()
        return bool(shard.waiting()[1]) and self.runs(shard.trigger) and not is_resting

    def _work(self, shard: Shard) -> None:
        functions = self._functions
        try:
            while not (self._is_draining or self._stopping.is_set()):
                if (batch := claim(functions, shard)) is None:
                    return
                for latest in attempt(functions, shard, batch, self._run, report=self._note):
                    if self._backs_off(shard, latest):
                        return
        except DynamoError as error:  # The disk is full, so the records wait.
            self._report(shard.trigger, error)
            with functions.database.lock:
                self._backoffs[shard.key] = shard.cursor(), time.monotonic() + _LONGEST_BACKOFF

    def _backs_off(self, shard: Shard, latest: Attempt) -> bool:
        """Whether the same batch is to come again, which it then does only after a while."""
        error = latest.invocation.error if latest.invocation else None
        with self._functions.database.lock:
            cursor = shard.cursor()
        if isinstance(error, Interrupted):
            return True
        if isinstance(error, Unavailable):
            seconds: float = _LONGEST_BACKOFF / 2
        elif error is not None and cursor and cursor.attempts:
            seconds = min(_POLL_SECONDS * 2 ** min(cursor.attempts - 2, 10), _LONGEST_BACKOFF)
        else:
            return False
        self._backoffs[shard.key] = cursor, time.monotonic() + seconds
        return True

    def _note(self, shard: Shard, latest: Attempt) -> None:
        self._report(shard.trigger, latest.outcome)
        if latest.loss:
            with self._functions.database.lock:
                first, count = self._losses.get(shard.namespace, (latest.loss, 0))
                self._losses[shard.namespace] = first, count + 1

    def _run(self, trigger: Trigger, request: Request) -> Any:
        if isinstance(trigger.override, Command):
            return run_command(self._processes, trigger.override.line, trigger.function, request)
        return run_trigger(trigger, request, self._invoke, self._outbox)

    def _invoke(self, function: Function, request: Request) -> Any:
        if isinstance(function.code, Code):
            with self._children.lend(function, function.code, request.access_key) as child:
                return child.invoke(request)
        assert self._endpoint
        return invoke_at(self._endpoint, function, request)
