"""An emulator's parts, joined: what `Emulator`, the plugin and the command line all stand on."""

import os
from typing import TYPE_CHECKING

from minidyn.emulator.forks import ForkGuard
from minidyn.engine.database import Caller, Database, Options
from minidyn.files.transfers import S3Transfers
from minidyn.insight import Insight
from minidyn.protocol import Service

if TYPE_CHECKING:
    from minidyn.intercept import InProcessTransport
    from minidyn.modelling.sql import Sql
    from minidyn.server import Server


class Assembly:
    def __init__(self, options: Options, region: str, s3: object = None) -> None:
        self.region = region
        self.database = Database(options, S3Transfers(s3))
        self.service = Service(self.database)
        self.insight = Insight(self.database)
        self.service.attach(self.insight)
        self.fork_guard = ForkGuard(self.service)
        self.is_closed = False
        self._transport: InProcessTransport | None = None
        self._sql: Sql | None = None
        self._servers: dict[int, Server] = {}
        """By process id. A forked child can call on its parent's, but neither run nor stop it."""

    def caller(self, region: str | None = None) -> Caller:
        """The emulator acting for itself, as when it loads a file."""
        return Caller(region or self.region).exempt()

    def transport(self) -> "InProcessTransport":
        """The way in from botocore, made on first use."""
        from minidyn.intercept import InProcessTransport

        with self.database.lock:
            if self._transport is None:
                self._transport = InProcessTransport(self.service, self.region, self._parents_url)
            return self._transport

    def sql(self) -> "Sql":
        """Made on first use."""
        from minidyn.modelling.sql import Sql

        with self.database.lock:
            if self._sql is None:
                self._sql = Sql(self.database)
            return self._sql

    def server(self) -> "Server":
        """A server on loopback, started on first use."""
        from minidyn.server import Server

        with self.database.lock:
            owner = self.fork_guard.parent or os.getpid()
            if owner not in self._servers:
                if self.fork_guard.parent:
                    raise RuntimeError(
                        "a forked process has only a copy of the emulator; "
                        "read its `url` before forking"
                    )
                self._servers[owner] = Server(self.service, self.insight, self.region)
                self._servers[owner].start()
            return self._servers[owner]

    def stop_server(self) -> None:
        if server := self._servers.pop(os.getpid(), None):
            server.stop()

    def _parents_url(self) -> str | None:
        parent = self.fork_guard.parent
        return self._servers[parent].url if parent in self._servers else None

    def close(self) -> None:
        self.is_closed = True
        if self._transport is not None:
            self._transport.close()
        if self._sql is not None:
            self._sql.close()
        self.stop_server()
