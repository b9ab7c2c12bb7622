"""The roles that an emulator knows, and which of them a request is under.

That is the first of these that there is:

1. the role that the caller's session token names;
2. the innermost open block that the calling thread or task entered;
3. the innermost block of the thread whose block has been open longest.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING

from minidyn.api.hooks import Authorisation, Exchange, Hook
from minidyn.engine.database import Database
from minidyn.errors import DynamoError

if TYPE_CHECKING:
    from minidyn.iam.evaluation import Role

_NAMES_OFFERED = 8

RoleReader = Callable[[], "Role"]
"""Reads a template's role when it is first used, or raises `ValueError`."""


@dataclass(frozen=True, eq=False)
class _Block:
    enforce: Callable[[Exchange], None]
    thread: int
    is_confined: bool


_entered: ContextVar[tuple[_Block, ...]] = ContextVar("minidyn role blocks", default=())
_confines: ContextVar[bool] = ContextVar("minidyn confines role blocks", default=False)


def confine_blocks() -> None:
    """From now on, a block that this context enters holds only this context and its copies."""
    _confines.set(True)


class Roles(Hook):
    """The hook that holds requests to roles. `Service` runs it only while one is in use."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loaded: Mapping[str, RoleReader] = {}
        self.open_blocks: tuple[_Block, ...] = ()
        """Oldest first. A block ends with its `with`, and no snapshot ends or revives one."""

    def define(self, readers: Mapping[str, RoleReader]) -> None:
        """Add roles by name, undoably, in place of any namesakes. Call under the lock."""
        self._database.journal.assign(self, "_loaded", {**self._loaded, **readers})

    def reset(self) -> None:
        if self._loaded:
            self._database.journal.assign(self, "_loaded", {})

    def find(self, name: str) -> "Role":
        """A loaded role, or that of a loaded function."""
        if name not in self._loaded:
            nearest = get_close_matches(name, self._loaded, _NAMES_OFFERED, 0)
            known = f"nearest: {', '.join(nearest)}" if nearest else "no template has loaded any"
            raise LookupError(f"no function or role {name!r}; {known}")
        with self._database.lock:
            return self._loaded[name]()

    @contextmanager
    def held_to(self, role: "Role", *, confined: bool = False) -> Iterator[None]:
        """Hold the process to `role`, or if `confined` only the current thread or task."""
        block = _Block(_enforcer(role), threading.get_ident(), confined or _confines.get())
        try:
            with self._database.lock:
                self.open_blocks += (block,)
            _entered.set((*_entered.get(), block))
            yield
        finally:
            with self._database.lock:
                self.open_blocks = _without(block, self.open_blocks)
            # Not by the variable's token: an async fixture ends in another context than it began.
            _entered.set(_without(block, _entered.get()))

    def before_handler(self, exchange: Exchange) -> None:
        caller = exchange.caller
        if not caller.is_held_to_roles:
            return
        if caller.session_token and caller.role is not None:
            _enforcer(self._claimed(caller.role, exchange))(exchange)
        elif block := self._current():
            block.enforce(exchange)

    def _current(self) -> _Block | None:
        # A task may outlive the blocks that it inherited, and some may be another emulator's.
        for block in reversed(_entered.get()):
            if block in self.open_blocks:
                return block
        shared = [block for block in self.open_blocks if not block.is_confined]
        return next((b for b in reversed(shared) if b.thread == shared[0].thread), None)

    def _claimed(self, name: str, exchange: Exchange) -> "Role":
        try:
            return self.find(name)
        except (LookupError, ValueError) as error:
            exchange.authorisation = Authorisation(name, denials=(str(error),))
            text = "The security token included in the request is invalid."
            raise DynamoError("UnrecognizedClientException", text) from None


def _enforcer(role: "Role") -> Callable[[Exchange], None]:
    # Every emulator imports this module, and few of them need the evaluator.
    from minidyn.iam.enforcement import enforce

    return partial(enforce, role)


def _without(block: _Block, blocks: tuple[_Block, ...]) -> tuple[_Block, ...]:
    return tuple(other for other in blocks if other is not block)
