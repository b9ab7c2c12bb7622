"""Makes the emulators of one pytest run, loaded as the ini file says."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

import pytest

from minidyn.api.hooks import Exchange, Hook
from minidyn.emulator.facade import Emulator, assembly_of
from minidyn.engine.database import Caller
from minidyn.errors import DynamoError
from minidyn.intercept import configured_region
from minidyn.values import Json


class Emulators:
    def __init__(self, config: pytest.Config) -> None:
        self._files = [config.rootpath / name for name in config.getini("minidyn_load")]
        self._until_the_end = ExitStack()
        config.add_cleanup(self._until_the_end.close)
        self._shared: list[tuple[dict[str, Any], Emulator]] = []
        self._early: _ImportTimeCalls | None = None
        self.on_new: Callable[[Emulator], None] = lambda _: None
        self.on_test_end: Callable[[Emulator], None] = lambda _: None
        """Called before the rollback, if there is one."""

    def new(self, options: Mapping[str, Any], source: str = "minidyn_options") -> Emulator:
        with _blaming(source):
            emulator = Emulator(**options)
        if self._files:
            with _blaming("minidyn_load"):
                emulator.load(*self._files)
        self.on_new(emulator)
        return emulator

    def shared(self, options: dict[str, Any]) -> Emulator:
        """One for each set of options, as a folder or a module may override `minidyn_options`."""
        for theirs, emulator in self._shared:
            if theirs == options and not assembly_of(emulator).is_closed:
                return emulator
        emulator = self._take_over(options) or self.new(options)
        self._until_the_end.callback(emulator.close)
        self._shared.append((options, emulator))
        return emulator

    def retire(self, emulator: Emulator) -> None:
        """Share it no more: pytest has torn down the fixtures that seeded it."""
        self._shared = [pair for pair in self._shared if pair[1] is not emulator]

    def intercept_to_the_end(self, emulator: Emulator) -> None:
        self._until_the_end.enter_context(emulator.intercept())

    def intercept_imports(self) -> None:
        """Catch the calls that come before any fixture, and so before the options are known."""
        try:
            emulator = self.new({})
        except pytest.fail.Exception as mistake:
            raise pytest.UsageError(mistake.msg) from None
        self.intercept_to_the_end(emulator)
        self._early = _ImportTimeCalls(emulator)

    def _take_over(self, options: dict[str, Any]) -> Emulator | None:
        """An emulator with these options that holds whatever was done at import time."""
        early, self._early = self._early, None
        if early is None:
            return None
        assembly_of(early.emulator).service.detach(early)
        # A conftest may have set the region since.
        if not options and assembly_of(early.emulator).region == configured_region():
            self.on_new(early.emulator)
            return early.emulator
        emulator = self.new(options)
        early.replay_into(emulator)
        return emulator


class _ImportTimeCalls(Hook):
    """Keeps the requests that an emulator gets, to repeat them on one with other options."""

    def __init__(self, emulator: Emulator) -> None:
        self.emulator = emulator
        self._requests: list[tuple[str, Json, Caller]] = []
        assembly_of(emulator).service.attach(self)

    def before_handler(self, exchange: Exchange) -> None:
        self._requests.append((exchange.operation, exchange.request, exchange.caller))

    def replay_into(self, emulator: Emulator) -> None:
        for request in self._requests:
            with suppress(DynamoError):
                assembly_of(emulator).service.call(*request)


def checked(options: object) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        refuse(f"minidyn_options must return a dict of keywords, not {options!r}")
    return dict(options)


def refuse(message: str) -> NoReturn:
    """The mistake is in the user's settings, so a traceback through our code would only hide it."""
    raise pytest.fail.Exception(message, pytrace=False) from None


@contextmanager
def _blaming(setting: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError) as error:
        refuse(f"{setting}: {error}")
