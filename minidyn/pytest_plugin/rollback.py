"""Undoes what one test did to one emulator."""

import pytest

from minidyn.emulator.facade import Emulator, assembly_of


class Rollback:
    def __init__(self, emulator: Emulator) -> None:
        self._database = assembly_of(emulator).database
        self._earlier_marks = list(self._database.journal.marks)
        with self._database.lock:
            self._mark = self._database.journal.mark()

    def undo(self) -> None:
        mark, journal = self._mark, self._database.journal
        with self._database.lock:
            if mark.ended_because is None:
                journal.restore(mark)
                journal.release(mark)
                return
            # The test restored a snapshot older than itself, which took our mark with it.
            survivors = [each for each in self._earlier_marks if each.ended_because is None]
            if survivors:
                journal.restore(survivors[-1])
            if not survivors or survivors[-1].length != mark.length:
                pytest.fail(_WENT_TOO_FAR, pytrace=False)


_WENT_TOO_FAR = (
    "minidyn: this test restored a snapshot taken before it began, and so undid what fixtures had "
    "put in the emulator since. Restore only snapshots that the test took, or call "
    "minidyn.reset(), which is rolled back."
)
