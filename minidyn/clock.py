"""The emulator's only source of time."""

import time
from collections.abc import Callable
from datetime import timedelta


class Clock:
    """Follows `time.time()` plus an offset, until it is frozen."""

    def __init__(self, remember: Callable[..., None]) -> None:
        self._remember = remember
        self._offset = 0.0
        self._frozen_at: float | None = None

    def now(self) -> float:
        """Seconds since the epoch."""
        # Looked up on each call, so that freezegun and time-machine apply.
        return (time.time() if self._frozen_at is None else self._frozen_at) + self._offset

    def freeze(self) -> None:
        """Stop the clock: from now on only `advance` moves it."""
        if self._frozen_at is None:
            self._change(self._offset, time.time())

    def advance(
        self,
        seconds: float = 0,
        *,
        milliseconds: float = 0,
        minutes: float = 0,
        hours: float = 0,
        days: float = 0,
        weeks: float = 0,
    ) -> None:
        """Move the clock forward."""
        step = timedelta(days, seconds, 0, milliseconds, minutes, hours, weeks).total_seconds()
        if step < 0:
            raise ValueError(f"the clock only moves forward, not by {step} seconds")
        if self.now() + step > _END_OF_YEAR_9999:
            raise ValueError("the clock cannot move past the year 9999")
        self._change(self._offset + step, self._frozen_at)

    def _change(self, offset: float, frozen_at: float | None) -> None:
        self._remember(self._set, self._offset, self._frozen_at)
        self._set(offset, frozen_at)

    def _set(self, offset: float, frozen_at: float | None) -> None:
        self._offset, self._frozen_at = offset, frozen_at


def offset_of(clock: Clock) -> float:
    """How far the clock has been advanced. Not a method, as all of a clock's are public."""
    return clock._offset


def set_offset(clock: Clock, seconds: float) -> None:
    """Have the clock follow real time again, so many seconds ahead."""
    clock._change(seconds, None)


# Later times have no `datetime`, so neither we nor an SDK could show them.
_END_OF_YEAR_9999 = 253_402_214_400
