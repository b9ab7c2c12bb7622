"""What a server starts with, and what a reset returns it to.

Nothing is copied or journalled: the files are parsed once, and replayed.
"""

from collections.abc import Callable

from minidyn.clock import set_offset
from minidyn.engine.database import Caller
from minidyn.engine.staleness import StaleView
from minidyn.protocol import Service


class LoadedState:
    def __init__(
        self,
        service: Service,
        region: str,
        replay: Callable[[Caller], None] | None = None,
        *,
        stale_seconds: float = 0,
        allows_reset: bool = True,
    ) -> None:
        """`replay` writes the loaded files into the namespace of the caller that it is given."""
        self.allows_reset = allows_reset
        self._service = service
        self._database = database = service.database
        self._region = region
        self._replay = replay
        self._stale_seconds = stale_seconds
        self._by_access_key = database.options.isolate == "access-key"
        if self._by_access_key and replay:
            database.load_initial_state = self._load_initial_state
        self._start_lagging()

    def establish(self) -> None:
        """Load an empty database."""
        caller = Caller(self._region)
        if self._by_access_key:
            # Making a namespace loads it. One is made now, so that a bad file fails at once.
            self._database.atomically(lambda: self._database.namespace_of(caller))
        else:
            self._database.atomically(lambda: self._load_initial_state(caller))

    def reset(self, caller: Caller) -> None:
        database = self._database

        def drop_own_namespace() -> None:
            if caller.access_key in database.store.namespaces:
                database.store.drop_namespace(caller.access_key)

        def start_again() -> None:
            self._service.reset()
            set_offset(database.clock, 0)
            self._start_lagging()
            self.establish()

        database.atomically(drop_own_namespace if self._by_access_key else start_again)

    def _start_lagging(self) -> None:
        if self._stale_seconds:
            journal = self._database.journal
            journal.assign(self._database, "stale_view", StaleView(journal, self._stale_seconds))

    def _load_initial_state(self, caller: Caller) -> None:
        if self._replay is None:
            return
        # Loaded items were always there, so even a stale read finds them.
        view, self._database.stale_view = self._database.stale_view, None
        try:
            self._replay(Caller(self._region, caller.access_key).exempt())
        finally:
            self._database.stale_view = view
