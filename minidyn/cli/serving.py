"""A server's life, for `serve` and `run`: take the port, load, answer, and put all away."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import click

from minidyn.cli.settings import Settings
from minidyn.emulator.assembly import Assembly
from minidyn.engine.database import Caller, Database
from minidyn.engine.expiry import sweep
from minidyn.errors import DynamoError
from minidyn.server import Server
from minidyn.server.loaded_state import LoadedState
from minidyn.server.request_log import LogWriter

_SWEEP_SECONDS = 2
_SWEEP_SHARE = 0.02
"""Of one core. A sweep searches whole tables, so large ones are swept less often."""


@contextmanager
def serving(settings: Settings, region: str) -> Iterator[Server]:
    if sys.stderr is None:
        # It was closed. Left so, its descriptor would go to a socket or to the data file.
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    parts = Assembly(settings.options, region, settings.s3)
    database = parts.database
    with ExitStack() as cleanup:
        log = None
        if not settings.quiet:
            log = cleanup.enter_context(closing(LogWriter(sys.stderr.fileno()))).add
        seeds = _Seeds(parts, settings) if settings.load else None
        loaded_state = LoadedState(
            parts.service,
            region,
            seeds.replay if seeds else None,
            stale_seconds=settings.stale_reads,
            allows_reset=settings.allow_reset or settings.data is None,
        )
        # The port comes before the data file, so that a port in use leaves no file behind.
        server = _bind(parts, settings, loaded_state, log)
        cleanup.callback(server.stop)
        is_empty = settings.data is None or _open_data_file(settings.data, database, cleanup)
        if is_empty:
            with _reported(DynamoError, ValueError):
                loaded_state.establish()
        elif seeds:
            by_key = settings.options.isolate == "access-key"
            effect = "seeds only new access keys" if by_key else "adds nothing to it"
            click.echo(f"Notice: {settings.data} exists, so --load {effect}.", err=True)
        cleanup.enter_context(_sweeping(database))
        server.start()
        try:
            yield server
        finally:
            server.stop()  # Before the data file closes, so that no request finds it closed.


class _Seeds:
    """The files of --load, parsed once."""

    def __init__(self, parts: Assembly, settings: Settings) -> None:
        from minidyn.files.loading import LoadError, read_seed

        self._service = parts.service
        self._shows_progress = sys.stderr.isatty()
        with _reported(LoadError):
            self._seed = read_seed(
                settings.load,
                table=settings.table,
                key=settings.key,
                parameters=settings.param,
                region=parts.region,
                account_id=settings.options.account_id,
            )

    def replay(self, caller: Caller) -> None:
        from minidyn.files.loading import apply_seed

        apply_seed(self._service, caller, self._seed, progress=self._shows_progress)
        self._shows_progress = False


def _bind(
    parts: Assembly,
    settings: Settings,
    loaded_state: LoadedState,
    log: Callable[[str], None] | None,
) -> Server:
    try:
        server = Server(
            parts.service,
            parts.insight,
            parts.region,
            host=settings.host,
            port=settings.port,
            cors=settings.cors,
            log=log,
            loaded_state=loaded_state,
        )
    except OSError as error:
        # Python pads the system's words. A failed name look-up has a negative number of its own.
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        place = f"{settings.host}:{settings.port}"
        raise click.ClickException(f"cannot listen on {place}: {reason}") from None
    if not server.is_local:
        click.echo(
            f"Warning: minidyn has no authentication. Anyone who can reach {server.url} "
            "can read and change all of its data.",
            err=True,
        )
    return server


def _open_data_file(path: Path, database: Database, cleanup: ExitStack) -> bool:
    """Returns whether the file is new."""
    from minidyn.persistence.data_file import DataFile, DataFileError

    with _reported(DataFileError):
        return cleanup.enter_context(closing(DataFile(path, database))).is_new


@contextmanager
def _reported(*kinds: type[Exception]) -> Iterator[None]:
    """End with one line, not a traceback."""
    try:
        yield
    except kinds as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _sweeping(database: Database) -> Iterator[None]:
    stopping = threading.Event()

    def sweep_until_stopped() -> None:
        took = 0.0
        while not stopping.wait(max(_SWEEP_SECONDS, took / _SWEEP_SHARE)):
            began = time.thread_time()
            # With the disk full, expired items wait for a later sweep.
            with suppress(DynamoError):
                sweep(database)
            took = time.thread_time() - began

    thread = threading.Thread(target=sweep_until_stopped, name="minidyn-ttl", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
