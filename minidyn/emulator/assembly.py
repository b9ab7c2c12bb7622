"""An emulator's parts, joined: what `Emulator`, the plugin and the command line all stand on."""

from typing import TYPE_CHECKING

from minidyn.engine.database import Caller, Database, Options
from minidyn.files.transfers import S3Transfers
from minidyn.insight import Insight
from minidyn.protocol import Service

if TYPE_CHECKING:
    from minidyn.intercept import InProcessTransport
    from minidyn.server import Server


class Assembly:
    def __init__(self, options: Options, region: str, s3: object = None) -> None:
        self.region = region
        self.database = Database(options, S3Transfers(s3))
        self.service = Service(self.database)
        self.insight = Insight(self.database)
        self.service.attach(self.insight)
        self.is_closed = False
        self._transport: InProcessTransport | None = None
        self._server: Server | None = None

    def caller(self, region: str | None = None) -> Caller:
        """The emulator acting for itself, as when it loads a file."""
        return Caller(region or self.region).exempt()

    def transport(self) -> "InProcessTransport":
        """The way in from botocore, made on first use."""
        from minidyn.intercept import InProcessTransport

        with self.database.lock:
            if self._transport is None:
                self._transport = InProcessTransport(self.service, self.region)
            return self._transport

    def server(self) -> "Server":
        """A server on loopback, started on first use."""
        from minidyn.server import Server

        with self.database.lock:
            if self._server is None:
                self._server = Server(self.service, self.insight, self.region)
                self._server.start()
            return self._server

    def stop_server(self) -> None:
        if self._server is not None:
            self._server.stop()
            self._server = None

    def close(self) -> None:
        self.is_closed = True
        if self._transport is not None:
            self._transport.close()
        self.stop_server()
