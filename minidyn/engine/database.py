"""One emulated account: its store, clock and options, behind one lock."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from minidyn import limits
from minidyn.clock import Clock
from minidyn.engine.staleness import StaleView
from minidyn.engine.throttling import RateLimiter
from minidyn.engine.transfers import Transfers
from minidyn.errors import DynamoError
from minidyn.storage.store import Namespace, PersistenceError, Store

Isolation = Literal["region", "none", "access-key"]
Result = TypeVar("Result")

DEFAULT_ACCESS_KEY = "minidyn"
"""Stands for a caller that has no credentials of its own."""
ROLE_TOKEN_PREFIX = "minidyn-role:"
"""A session token that starts with this names the caller's role."""


class Caller(NamedTuple):
    region: str
    access_key: str = DEFAULT_ACCESS_KEY
    address: str = "127.0.0.1"
    """The host by which the caller reached us, for DescribeEndpoints."""
    session_token: str = ""
    is_held_to_roles: bool = True
    sees_stale_reads: bool = True
    waits_for_transitions: bool = True
    is_throttled: bool = True
    meets_faults: bool = True
    is_logged: bool = True

    @property
    def role(self) -> str | None:
        """The role that the session token names, if it names one."""
        token = self.session_token
        return token[len(ROLE_TOKEN_PREFIX) :] if token.startswith(ROLE_TOKEN_PREFIX) else None

    def exempt(self) -> "Caller":
        """The same caller as the loader and the console are: spared all that the flags name."""
        return self._replace(
            is_held_to_roles=False,
            sees_stale_reads=False,
            waits_for_transitions=False,
            is_throttled=False,
            meets_faults=False,
            is_logged=False,
        )


@dataclass(frozen=True)
class Options:
    account_id: str = "123456789012"
    isolate: Isolation = "region"
    hash_seed: int = 0
    transition_seconds: float = 0
    enforce_capacity: bool = False
    item_collection_limit: int = limits.ITEM_COLLECTION_SIZE


class Database:
    def __init__(self, options: Options, transfers: Transfers) -> None:
        self.options = options
        self.transfers = transfers
        self.lock = threading.RLock()
        self.store = Store(options.hash_seed)
        self.journal = self.store.journal
        self.clock = Clock(self.journal.remember)
        self.rate_limiter = RateLimiter(self.journal) if options.enforce_capacity else None
        self.stale_view: StaleView | None = None
        self.load_initial_state: Callable[[Caller], None] | None = None
        """Called when a caller's namespace is first made, to give it the loaded state."""
        self._is_persisting = False

    def namespace_name(self, caller: Caller) -> str:
        isolate = self.options.isolate
        if isolate == "region":
            return caller.region
        return caller.access_key if isolate == "access-key" else ""

    def namespace_of(self, caller: Caller) -> Namespace:
        name = self.namespace_name(caller)
        if name not in self.store.namespaces:
            self.store.add_namespace(name)
            if self.load_initial_state:
                self.load_initial_state(caller)
        return self.store.namespaces[name]

    def clear(self) -> None:
        """Forget all data and spent capacity. Call inside `atomically`."""
        for name in list(self.store.namespaces):
            self.store.drop_namespace(name)
        if self.rate_limiter:
            self.rate_limiter.refill()

    def atomically(self, work: Callable[[], Result]) -> Result:
        """Run `work` alone. If the data file cannot keep what it did, memory forgets it too."""
        with self.lock:
            persistence = self.store.persistence
            if persistence is None or self._is_persisting:
                return work()
            mark = self.journal.mark()
            self._is_persisting = True
            try:
                # Refused work may still have written, if only by settling a table.
                try:
                    result = work()
                except DynamoError:
                    persistence.commit()
                    raise
                persistence.commit()
                return result
            except DynamoError:
                raise
            except BaseException as error:
                self.journal.restore(mark)
                persistence.rollback()
                if isinstance(error, PersistenceError):
                    raise DynamoError("InternalServerError", str(error)) from error
                raise
            finally:
                self._is_persisting = False
                self.journal.release(mark)
