"""The undo journal: rolling back costs what was written, not what is stored.

Whatever changes state first says how to take the change back:

    journal.remember(settings.__setitem__, "mode", settings["mode"])
    settings["mode"] = "new"

`restore` then runs those calls in reverse. With no mark held, nothing is kept.
"""

from collections.abc import Callable, Sequence
from typing import Any


class StaleMarkError(ValueError):
    """The state that a mark stood for is gone."""


class Mark:
    """A moment that a journal can return to."""

    __slots__ = ("ended_because", "length")

    def __init__(self, length: int) -> None:
        self.length = length
        self.ended_because: str | None = None


class Journal:
    def __init__(self) -> None:
        self._undo: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._marks: list[Mark] = []

    def __len__(self) -> int:
        return len(self._undo)

    @property
    def marks(self) -> Sequence[Mark]:
        """The marks that are held, oldest first. It is a live view."""
        return self._marks

    def remember(self, undo: Callable[..., object], *arguments: Any) -> None:
        if self._marks:
            self._undo.append((undo, arguments))

    def assign(self, owner: object, attribute: str, value: object) -> None:
        """Set an attribute, undoably."""
        self.remember(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, value)

    def put(self, mapping: dict[Any, Any], key: object, value: object) -> None:
        """Set a key, or remove it if `value` is None, undoably."""
        self.remember(_put, mapping, key, mapping.get(key))
        _put(mapping, key, value)

    def mark(self) -> Mark:
        self._marks.append(Mark(len(self._undo)))
        return self._marks[-1]

    def restore(self, mark: Mark) -> None:
        """Return to `mark`, which stays usable. Later marks do not."""
        if mark not in self._marks:
            reason = mark.ended_because or "it belongs to another emulator"
            raise StaleMarkError(f"this snapshot is stale: {reason}")
        while self._marks[-1] is not mark:
            self._marks.pop().ended_because = "an earlier snapshot was restored after it was taken"
        while len(self._undo) > mark.length:
            undo, arguments = self._undo.pop()
            undo(*arguments)

    def release(self, mark: Mark) -> None:
        """Give `mark` up, and keep the changes made since."""
        if mark in self._marks:
            self._marks.remove(mark)
            mark.ended_because = "it was released when its `with` block or its test ended"
        if not self._marks:
            self._undo.clear()


def _put(mapping: dict[Any, Any], key: object, value: object) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
