"""Whose turn it is. One fiber runs at a time, in the order that a scheduler chooses.

A fiber runs until it parks: with a step in hand, or to wait for a time or for another fiber. It
then passes the turn, to the first of these that there is:

1. a fiber whose wait is over;
2. a sleeper whose actor has nothing else to do. That actor's time passes;
3. the step that the scheduler chooses, among those that are not polling;
4. whichever poller, or wait with a timeout, has waited longest.

So the scheduler sees only steps that could be taken, and its choices with its plan are all that it
takes to repeat the run.
"""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Literal, Protocol

from minidyn.app import scope
from minidyn.app.functions.isolation import ProcessState
from minidyn.hazards.explore import polling
from minidyn.hazards.explore.actors import (
    Actor,
    Fiber,
    Stopped,
    Task,
    Wait,
    Workers,
    at_line,
    interrupt,
)
from minidyn.hazards.explore.results import ExplorationError
from minidyn.hazards.explore.steps import Pin, Plan, Step, order_after

MOST_STEPS = 10_000

_MOST_TURNS = 200_000
_NAPS_IN_A_ROW = 100
"""After so many sleeps with no step, a task is taken to be waiting for another."""
_GRACE_SECONDS = 0.5
_real_sleep = time.sleep


class Scheduler(Protocol):
    plan: Plan

    def choose(self, runnable: Sequence[Step]) -> Step:
        """Choose among the steps in hand. May raise `Diverged`, or `ExplorationError`."""


class Diverged(Exception):
    """A task did not do what it did when the same choices were made before."""

    def __init__(self, task: str) -> None:
        self.task = task


class _Here(threading.local):
    execution: "Execution | None" = None
    fiber: Fiber | None = None


here = _Here()
"""What this thread is part of. Not in the scope, which threads that are no fibers inherit too."""


class Execution:
    def __init__(self, scheduler: Scheduler, workers: Workers, most_steps: int) -> None:
        self.tasks: dict[str, Task] = {}
        self.actors: list[Actor] = []
        self.steps: list[Step] = []
        self.struck: dict[Pin, int] = {}
        """The pins of the plan that have struck, each after so many steps."""
        self.events: SimpleQueue[ExplorationError | Literal["ended", "arrival"]] = SimpleQueue()
        """What the watchdog is to know."""
        self.parked: dict[Fiber, Wait] = {}
        self.holder: Fiber | None = None
        """The fiber that has the turn, or that had it last."""
        self.is_idle = True
        """Whether the turn is free: whoever parks next passes it."""
        self.turns = 0
        self.chosen: Step | None = None
        """The step that was chosen last."""
        self.failure: BaseException | None = None
        self.failed_task: Task | None = None
        """None if it was the check that failed."""
        self.lock = threading.RLock()
        self.before_choice: Callable[[], None] = lambda: None
        self._scheduler = scheduler
        self._workers = workers
        self._most_steps = most_steps
        self._fibers: list[Fiber] = []
        self._ticket = count()
        self.is_over = False
        self._ended: SimpleQueue[None] = SimpleQueue()

    def add_task(self, actor: Actor, parent: Task | None = None) -> Task:
        task = Task(parent.next_child_id() if parent else actor.id, actor)
        if parent:
            task.follow(parent)
        self.tasks[task.id] = task
        return task

    def add_fiber(
        self, task: Task, work: Callable[[], None], wait: Wait | None = None
    ) -> tuple[Fiber, Callable[[], None]]:
        """A parked fiber, and what a new thread must run to be that fiber."""
        fiber = Fiber(task, task.actor.life, ProcessState.current())
        with self.lock:
            self._fibers.append(fiber)
            self.parked[fiber] = wait or Wait()

        def run() -> None:
            here.execution, here.fiber = self, fiber
            try:
                with suppress(Stopped), scope.entered(task=fiber.life, subtask=task):
                    self._await_turn(fiber)
                    work()
            finally:
                here.execution = here.fiber = None
                with self.lock:
                    fiber.has_ended = True
                    self._pass_turn_of(fiber)
                self._ended.put(None)

        return fiber, run

    def spawn(self, task: Task, work: Callable[[], None], wait: Wait | None = None) -> Fiber:
        """Run `work` on a thread of ours, under the current scope, when its turn comes."""
        fiber, run = self.add_fiber(task, work, wait)
        self._workers.run(fiber, scope.inheriting(run))
        return fiber

    def park(self, fiber: Fiber, wait: Wait) -> None:
        """Give up the turn, in the fiber's own thread, until it comes back."""
        if fiber.life.is_over:
            raise Stopped
        with self.lock:
            self.add_wait(fiber, wait)
            self._pass_turn_of(fiber)
        self._await_turn(fiber)

    def add_wait(self, fiber: Fiber, wait: Wait) -> None:
        wait.since = next(self._ticket)
        self.parked[fiber] = wait

    def wait(
        self,
        fiber: Fiber,
        until: Callable[[], object] | None,
        seconds: float | None = None,
        *,
        is_sleep: bool = False,
    ) -> bool:
        """Wait for something in Python, or for a time. Returns whether it has come about."""
        task, actor = fiber.current_task, fiber.actor
        deadline = None if seconds is None else actor.elapsed + max(seconds, 0)
        is_patient = not is_sleep or task.naps >= _NAPS_IN_A_ROW
        self.park(fiber, Wait(None, until, deadline, is_patient))
        if until and until():
            return True
        task.naps += 1
        actor.sleeps += 1
        return False

    def record(self, step: Step) -> None:
        """Note that a step has been taken."""
        task = self.tasks[step.task]
        # A task that keeps to other items is not searched step by step. For a range, the test
        # would cost as much as the search.
        rivals = {
            name: each.steps
            for name, each in self.tasks.items()
            if step.footprint.ranges or each.footprint.conflicts_with(step.footprint)
        }
        order_after(step, task.clock, rivals)
        task.footprint.cover(step.footprint)
        task.actor.offset = step.offset = max(task.actor.offset, step.offset)
        step.position = len(self.steps)
        self.steps.append(step)
        task.steps.append(step)
        task.clock, task.next_step, task.naps = step.clock, None, 0

    def fail(self, task: Task, error: BaseException) -> None:
        with self.lock:
            if not self.is_over:
                self.failure, self.failed_task = error, task
                self.end("ended")

    def end(self, how: ExplorationError | Literal["ended"]) -> None:
        if not self.is_over:
            self.is_over = True
            self.events.put(how)

    def stop(self) -> None:
        """Unwind every fiber that is left, one at a time. Call from outside them."""
        with self.lock:
            self.is_over = True
            for fiber in (*self._fibers, *self.parked):
                fiber.life.is_over = True
            parked, self.parked = list(self.parked), {}
        for fiber in parked:
            fiber.process.install(ProcessState.current())
            fiber.gate.put(None)
            if not fiber.owner:
                self._await_end(fiber, _GRACE_SECONDS)
        # The running one last, as it may be waiting for a lock that another held.
        for fiber in self._fibers:
            # One that waits for another process needs time for that to give up.
            seconds = _GRACE_SECONDS * (10 if fiber.answered else 1)
            if not self._await_end(fiber, seconds) and fiber.thread:
                interrupt(fiber.thread)
                self._await_end(fiber, _GRACE_SECONDS)

    def in_hand(self, actor: Actor | None = None) -> list[Step]:
        waits = self.parked.items()
        return [w.step for f, w in waits if w.step and actor in (None, f.actor)]

    def siblings_of(self, fiber: Fiber) -> list[Wait]:
        """What the other threads of a fiber's actor are parked for."""
        others = (each for each in self.parked if each is not fiber and not each.owner)
        return [self.parked[each] for each in others if each.actor is fiber.actor]

    def where(self, step: Step) -> str:
        return f"{self.tasks[step.task].actor.name}{at_line(step.origin)}"

    def divergence(self, name: str) -> ExplorationError:
        task = self.tasks.get(name) or self.tasks[name[0]]
        step = task.next_step
        doing = f"makes a {step.operation}{at_line(step.origin)}" if step else "makes no request"
        return ExplorationError(
            f"{task.actor.name} took another path when a run was repeated: after "
            f"{len(task.steps)} of its steps it {doing}, unlike before. Given the "
            "same replies, an actor must make the same requests. Look for a random choice, a cache "
            "that the first run fills, or other state in Python that outlives a run"
        )

    def pass_turn(self) -> None:
        """Let the next fiber go, if any can. Call under the lock."""
        if self.is_over:
            return None
        try:
            self.before_choice()
            following = self._next_fiber()
        except Diverged as diverged:
            return self.end(self.divergence(diverged.task))
        except ExplorationError as problem:
            return self.end(problem)
        self.is_idle = following is None
        if following:
            del self.parked[following]
            self.give_turn(following)
            following.gate.put(None)
        elif all(actor.has_ended for actor in self.actors) and not any(self.running()):
            self.end("ended")
        return None

    def give_turn(self, fiber: Fiber) -> None:
        last, self.holder, self.is_idle = self.holder, fiber, False
        self.turns += 1
        if last is fiber:
            return
        present = ProcessState.current()
        fiber.process.install(present)
        if last:
            last.process = present
        if not last or last.actor is not fiber.actor:
            if last:
                last.actor.random_state = random.getstate()
            random.setstate(fiber.actor.random_state)

    def running(self) -> Iterator[Fiber]:
        """The fibers that have neither parked nor ended, such as one that waits for a reply."""
        return (f for f in self._fibers if not (f.has_ended or f in self.parked))

    def _await_turn(self, fiber: Fiber) -> None:
        fiber.gate.get()
        if fiber.life.is_over:
            raise Stopped

    def _await_end(self, fiber: Fiber, seconds: float) -> bool:
        with suppress(Exception):
            while not fiber.has_ended:
                self._ended.get(timeout=seconds)
        return fiber.has_ended

    def _pass_turn_of(self, fiber: Fiber) -> None:
        # One that was blocked outside Python may come back while another has the turn.
        if self.holder is fiber or self.is_idle:
            self.pass_turn()

    def _next_fiber(self) -> Fiber | None:
        if len(self.steps) >= self._most_steps or self.turns >= _MOST_TURNS:
            raise self._endless()
        if fiber := self._woken():
            return fiber
        timers = [f for f, w in self.parked.items() if not w.step and self._is_timed(f, w)]
        for fiber in timers:
            if not (self.parked[fiber].is_patient or self.in_hand(fiber.actor)):
                return self._first_due(fiber.actor, timers)
        enabled = [w.step for w in self.parked.values() if w.step and (not w.until or w.until())]
        runnable = polling.runnable(enabled, self.steps, self.tasks)
        if not runnable:
            waiting = [*timers, *(f for f, wait in self.parked.items() if wait.step in enabled)]
            if not waiting:
                return None
            longest = min(waiting, key=lambda fiber: self.parked[fiber].since)
            if (step := self.parked[longest].step) is None:
                if longest.task.naps >= _NAPS_IN_A_ROW:
                    _real_sleep(0.0001)  # What it waits for may be outside the run.
                return self._first_due(longest.actor, timers)
            step.was_last_resort, runnable = True, [step]
        self.chosen = chosen = self._scheduler.choose(sorted(runnable, key=lambda step: step.task))
        for fiber in timers:
            chosen.holds_timer |= fiber.actor.id == chosen.task[0]
        return next(fiber for fiber, wait in self.parked.items() if wait.step is chosen)

    def _woken(self) -> Fiber | None:
        for fiber, wait in self.parked.items():
            if fiber.life.is_over:
                return fiber
            if wait.step:
                continue
            if wait.until() if wait.until else wait.deadline is None:
                return fiber
            if self._is_timed(fiber, wait) and (wait.deadline or 0) <= fiber.actor.elapsed:
                return fiber
        return None

    def _is_timed(self, fiber: Fiber, wait: Wait) -> bool:
        """Once an actor has returned, its daemons and its idle loops sleep for good."""
        is_idle = fiber.is_daemon or fiber.task.naps >= _NAPS_IN_A_ROW
        return wait.deadline is not None and not (is_idle and fiber.actor.has_ended)

    def _first_due(self, actor: Actor, timers: Sequence[Fiber]) -> Fiber:
        due = {fiber: self.parked[fiber].deadline or 0 for fiber in timers if fiber.actor is actor}
        first = min(due, key=due.__getitem__)
        actor.pass_time(due[first] - actor.elapsed)
        actor.elapsed = due[first]
        return first

    def _endless(self) -> ExplorationError:
        latest = (task.next_step or task.steps[-1] for task in self.tasks.values() if task.steps)
        going = {step.task[0]: self.where(step) for step in latest}
        stuck = " and ".join(going.get(a.id, a.name) for a in self.actors if not a.has_ended)
        struck = (step for step in self.steps if step.hazard)
        hazards = "".join(f", in a run with a {s.hazard} of {self.where(s)}" for s in struck)
        limit = f"{self._most_steps:,} steps" if self.turns < _MOST_TURNS else "endless sleeps"
        return ExplorationError(f"{stuck or 'a thread'} had not ended after {limit}{hazards}")
