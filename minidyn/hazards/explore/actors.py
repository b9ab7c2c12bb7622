"""Who takes part in a run.

An `Actor` stands for one process, with a clock of its own. A `Task` is a line of steps in it: the
actor's function, or a thread, a pool's job or an asyncio task that it started. A `Fiber` is a real
thread. An event loop is one fiber with many tasks.

A task's id says where it came from, so it is the same in every order: `b` is the second actor,
`bA` the first task that it started, and `bAB` the second that this one started.
"""

import ctypes
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from reprlib import Repr
from string import ascii_lowercase, ascii_uppercase
from types import FrameType
from typing import Any

from minidyn.app import scope
from minidyn.app.functions.isolation import ProcessState
from minidyn.app.iam.roles import RoleBlock
from minidyn.hazards.explore.steps import Footprint, Step
from minidyn.insight.calls.origin import Origin

LETTERS = ascii_lowercase

_GRACE_SECONDS = 0.5


class Stopped(BaseException):
    """Unwinds an actor that has crashed, or whose run is over. `except Exception` lets it by."""


@dataclass(eq=False)
class Life:
    """One call of an actor's function. After a crash, the actor has a new one."""

    is_over: bool = False
    roles: tuple[RoleBlock, ...] = ()
    """The `role()` blocks that it entered last, for its requests over HTTP."""
    pools: dict[object, Any] = field(default_factory=dict)
    """Its own counterpart of each thread pool that it has used."""


@dataclass(eq=False)
class Actor:
    id: str
    name: str
    function: Callable[[], Any]
    random_state: Any = None
    life: Life = field(default_factory=Life)
    offset: float = 0
    """How far its clock is ahead of the run's start. It catches up with steps that it follows."""
    elapsed: float = 0
    """How long it has slept or stalled, which is what its timers go by."""
    delay: float = 0
    """What hazards have added to `offset`."""
    sleeps: int = 0
    read_clock_at: Origin | None = None
    has_read_clock: bool = False
    has_met_outage: bool = False
    has_ended: bool = False
    result: Any = None

    def pass_time(self, seconds: float) -> None:
        self.offset += seconds
        self.elapsed += seconds


@dataclass(slots=True, eq=False)
class Task:
    id: str
    actor: Actor
    clock: Counter[str] = field(default_factory=Counter)
    """Vector clock of what its next step follows."""
    steps: list[Step] = field(default_factory=list)
    footprint: Footprint = field(default_factory=Footprint)
    """Covers those of all its steps."""
    next_step: Step | None = None
    children: int = 0
    naps: int = 0
    """How often it has slept since its last step."""
    impatient_rounds: int = 0
    """How many steps it has taken in a row of a wait that gives way to nobody."""

    def follow(self, other: "Task") -> None:
        """Note that it has waited for all that `other` has done."""
        self.clock = self.clock | other.clock

    def next_child_id(self) -> str:
        """Each Z stands for 25 earlier children."""
        many, few = divmod(self.children, len(ascii_uppercase) - 1)
        self.children += 1
        return self.id + "Z" * many + ascii_uppercase[few]


@dataclass(slots=True)
class Wait:
    """What a fiber is parked for: a step, a condition or a time. With none, it is yet to start."""

    step: Step | None = None
    until: Callable[[], object] | None = None
    deadline: float | None = None
    """On its actor's `elapsed`."""
    is_patient: bool = False
    """True if its time passes only when nobody else can move, as for a timeout."""
    since: int = 0


@dataclass(eq=False)
class Fiber:
    task: Task
    life: Life
    process: ProcessState
    is_daemon: bool = False
    thread: threading.Thread | None = None
    gate: SimpleQueue[None] = field(default_factory=SimpleQueue)
    has_ended: bool = False
    origin: Origin | None = None
    """The user's line, if that is not on this thread's stack."""
    is_retrying: bool = False
    """Whether the SDK is about to send its last request again."""
    helpers: int = 0
    """How many jobs that it has given to other fibers are unfinished."""
    owner: "Fiber | None" = None
    """For a server's thread: the fiber that caused its request, and is blocked until the reply."""
    answered: Task | None = None
    """For an owner: the task of its latest request over HTTP."""
    expected: float | None = None
    """For an owner: how many requests over HTTP it is waiting for, if that is known."""

    @property
    def actor(self) -> Actor:
        return self.task.actor

    @property
    def current_task(self) -> Task:
        """Call in its own thread."""
        task: Task | None = scope.current().subtask
        return task if task and task.actor is self.actor else self.task

    def frame(self) -> FrameType | None:
        return sys._current_frames().get((self.thread and self.thread.ident) or 0)


class Workers:
    """The threads that fibers run on. A task has the same one in every run, as starting is slow."""

    def __init__(self) -> None:
        self._idle: dict[str, tuple[threading.Thread, SimpleQueue[Callable[[], None] | None]]] = {}
        self._all: list[tuple[threading.Thread, SimpleQueue[Callable[[], None] | None]]] = []

    def run(self, fiber: Fiber, work: Callable[[], None]) -> None:
        key = fiber.task.id
        if (worker := self._idle.pop(key, None)) is None:
            jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
            thread = threading.Thread(None, _serve, f"minidyn {key}", [jobs], daemon=True)
            self._all.append(worker := (thread, jobs))
            with scope.entered(**scope.Scope()._asdict()):
                thread.start()
            hide_daemon(thread)
        fiber.thread = worker[0]
        worker[1].put(work)
        worker[1].put(partial(self._idle.__setitem__, key, worker))

    def close(self) -> None:
        for _, jobs in self._all:
            jobs.put(None)
        for thread, _ in self._all:
            thread.join(_GRACE_SECONDS)


def _serve(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    try:
        while job := jobs.get():
            job()
    except Stopped:
        return


def hide_daemon(thread: threading.Thread) -> None:
    """Keep a started thread's children from inheriting its being a daemon."""
    vars(thread)["_daemonic"] = False


def interrupt(thread: threading.Thread) -> None:
    """Raise `Stopped` in a thread. A loop that makes no request can be reached in no other way."""
    ident = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(Stopped))


def names_of(functions: Sequence[Callable[[], Any]]) -> list[str]:
    names = list(map(_name, functions))
    return [f"{name} #{n + 1}" if names.count(name) > 1 else name for n, name in enumerate(names)]


def _name(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        brief = Repr()
        brief.maxlevel, brief.maxstring, brief.maxother = 1, 16, 16
        arguments = [*function.args, *function.keywords.values()]
        return f"{_name(function.func)}({', '.join(map(brief.repr, arguments))})"
    name = getattr(function, "__name__", type(function).__name__)
    return "actor" if name == "<lambda>" else name


def at_line(origin: Origin | None) -> str:
    return f" at {origin}" if origin else ""
