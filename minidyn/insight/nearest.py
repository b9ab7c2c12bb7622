"""The stored keys that look most like one that was not found.

Positions spell their keys, so the search decodes no item. Comparing every key
would still be slow. But one slip leaves either the start or the end of a key
intact, so the likely ones are its neighbours when keys are sorted forwards or
backwards, without inspection. Only those few are compared closely.
"""

from bisect import bisect_left
from difflib import SequenceMatcher
from itertools import islice

from minidyn.insight.positions import key_parts
from minidyn.insight.text import Source
from minidyn.storage.keys import HASH_SIZE
from minidyn.values import Item

_NEIGHBOURS = 15
_BYTES_COMPARED = 120


class KeyFinder:
    """Searches by the first `depth` attributes of a key, among the first `reach` rows."""

    def __init__(self, source: Source, depth: int, reach: int) -> None:
        self._source = source
        self._depth = depth
        positions = islice(source.rows.positions(b"", None), reach)
        self._positions = {self._spelling(position): position for position in positions}
        self._forwards = sorted(self._positions)
        self._backwards = sorted(spelling[::-1] for spelling in self._positions)

    def nearest(self, position: bytes, most: int) -> list[Item]:
        wanted, rows = self._spelling(position), self._source.rows
        spellings = _around(self._forwards, wanted)
        spellings += [found[::-1] for found in _around(self._backwards, wanted[::-1])]
        candidates = [self._positions[spelling] for spelling in spellings]
        # The same item collection counts even when it lies out of reach.
        beside = (rows.positions(b"", position, forward=False), rows.positions(position, None))
        candidates += [at for side in beside for at in islice(side, most)]

        def likeness(candidate: bytes) -> tuple[bool, bool, float]:
            spelling = self._spelling(candidate)
            matcher = SequenceMatcher(None, spelling[:_BYTES_COMPARED], wanted[:_BYTES_COMPARED])
            same_partition = candidate[:HASH_SIZE] == position[:HASH_SIZE]
            return spelling == wanted, same_partition, matcher.ratio()

        distinct = {self._spelling(candidate): candidate for candidate in candidates}
        records = map(rows.get, sorted(distinct.values(), key=likeness, reverse=True)[:most])
        return [self._source.key.key_of(record.item()) for record in records if record]

    def _spelling(self, position: bytes) -> bytes:
        return b"\0".join(key_parts(position, self._depth)).lower()


def _around(spellings: list[bytes], wanted: bytes) -> list[bytes]:
    at = bisect_left(spellings, wanted)
    return spellings[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
